"""The kind `Ai.Prompt`: its fields, its controller, and the resource that others call."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any, Protocol

from pydantic import Field

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.ai.chat.answer_type import AnswerType
from telo_jupyter.modules.ai.chat.conversation import Chat
from telo_jupyter.modules.ai.chat.inputs import prompt_reader
from telo_jupyter.modules.ai.chat.resource import ChatResource
from telo_jupyter.modules.ai.chat.text import Text, TextConfig
from telo_jupyter.modules.ai.content.prompts import PromptReader
from telo_jupyter.modules.ai.prompt.checking import (
    check_prompt,
    inputs_fault,
    of_examples,
    output_fault,
)
from telo_jupyter.modules.ai.prompt.inputs import INPUTS, Inputs, expressions_in
from telo_jupyter.modules.ai.prompt.template import Example, Pieces, Template
from telo_jupyter.plugin import Config, Context, Expression, Json, Kind, PerCall, RefersTo, as_text
from telo_jupyter.plugin.calls import Parts

_ANSWERERS = "ai#Model | ai#Text | ai#TextStream | ai#Agent | ai#AgentStream"


class ExampleEntry(Config):
    inputs: Json = Field(description="The template's inputs, by name.")
    output: Any = Field(description="The answer to them. It must fit `schema`.")


class PromptConfig(TextConfig):
    model: Annotated[ChatResource, RefersTo(_ANSWERERS)] = Field(  # type: ignore[assignment]
        description="The model, text kind or agent that answers."
    )
    system: Annotated[Any, PerCall((INPUTS,))] = Field(
        None, description="The system text, unless a call gives its own. It may read `inputs`."
    )
    template: Annotated[Any, PerCall((INPUTS,))] = Field(
        description="The question. Its inputs are the names that it reads: `${{ inputs.review }}`."
    )
    examples: list[ExampleEntry] = Field(
        [], description="Questions with their answers, sent as earlier turns."
    )


class PromptController(Protocol):
    async def template(self) -> Template: ...

    async def filled(self, inputs: Json, reader: PromptReader) -> Json: ...


class PromptResource(ChatResource):
    async def template(self) -> Template:
        """Its inputs, its examples and the type of its answer. No model starts for it."""
        return await self.instance.call(PromptController.template)

    async def filled(self, inputs: Json) -> Json:
        return await self.instance.call(PromptController.filled, inputs, prompt_reader(self))


class Prompt(Text):
    config: PromptConfig

    def __init__(self, config: PromptConfig, context: Context) -> None:
        super().__init__(config, context)
        self._inputs = Inputs.read_by(context.label, config.system, config.template)
        self._system_has_inputs = bool(Inputs.read_by(context.label, config.system).names)

    async def invoke(self, inputs: Json) -> Json:
        return await super().invoke(await self.filled(inputs, prompt_reader(self.config.model)))

    async def stream(self, inputs: Json) -> Parts:
        return await super().stream(await self.filled(inputs, prompt_reader(self.config.model)))

    async def input_schema(self) -> Json:
        return self._inputs.schema()

    async def chat(self) -> Chat:
        """Its own fields lie over those of a text kind or an agent, as a call's would."""
        config, beneath = self.config, await self.config.model.chat()
        has_fixed_system = config.system is not None and not self._system_has_inputs
        own = {
            "system": await self._text(config.system) if has_fixed_system else None,
            "options": {**beneath.fields.get("options", {}), **config.options},
            "schema": await self._schema(),
        }
        fields = beneath.fields | {name: each for name, each in own.items() if each is not None}
        chat = replace(beneath, label=self.context.label, fields=fields, is_model=False)
        chat = self._with_context(chat)
        if chat.retriever:
            return replace(chat, retriever=replace(chat.retriever, examples=len(config.examples)))
        return chat

    async def filled(self, inputs: Json, reader: PromptReader) -> Json:
        template = await self.template()
        return await self.context.on_caller(lambda: template.fill(inputs, reader))

    async def template(self) -> Template:
        config = self.config
        schema = (await self.chat()).fields.get("schema")
        answer_type = None if schema is None else AnswerType.of(schema)
        return Template(
            self._inputs,
            await self._pieces(config.template),
            await self._pieces(config.system) if self._system_has_inputs else None,
            await self._scope(),
            list(self._checked_examples(answer_type)),
            answer_type,
        )

    def _checked_examples(self, answer_type: AnswerType | None) -> Iterator[Example]:
        inputs = of_examples(self._inputs, self.config.template)
        for index, entry in enumerate(self.config.examples):
            fault = inputs_fault(entry.inputs, inputs) or output_fault(entry.output, answer_type)
            if fault:
                message = f"examples[{index}] of {self.context.label}: {fault}"
                raise InvokeError("ERR_INVALID_CONFIG", message)
            yield Example(entry.inputs, entry.output)

    async def _text(self, field: Any) -> str:
        return as_text(await self.context.evaluate(field, {}))

    async def _pieces(self, text: Any) -> Pieces:
        return [
            part if isinstance(part, str) or _reads_inputs(part) else await self._text(part)
            for part in (text.parts() if isinstance(text, Expression) else [as_text(text)])
        ]

    async def _scope(self) -> Json:
        """Fetched now, so that a template is filled with no waiting."""
        scope: Json = {}
        for part in filter(_reads_inputs, expressions_in(self.config.system, self.config.template)):
            for root, member in part.reads():
                if root != INPUTS:
                    value = await self.context.evaluate(part.reading((root, member)), {})
                    members = value if member is None else {member: value}
                    scope[root] = {**scope.get(root, {}), **members}
        return scope


def _reads_inputs(expression: Expression) -> bool:
    return any(root == INPUTS for root, _ in expression.reads())


PROMPT = Kind(
    "Prompt",
    "Fills a template with named inputs, and asks a model, a text kind or an agent.",
    Prompt,
    PromptConfig,
    "Telo.Invocable",
    resource=PromptResource,
    check=check_prompt,
)
