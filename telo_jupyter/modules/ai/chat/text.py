"""`Ai.Text` and `Ai.TextStream`: a model with a system text and options."""

from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field, field_validator

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.ai.chat.answer_type import AnswerType
from telo_jupyter.modules.ai.chat.conversation import Chat
from telo_jupyter.modules.ai.chat.model import Model
from telo_jupyter.modules.ai.chat.resource import ChatResource, drain, with_error_part
from telo_jupyter.modules.ai.chat.retrieval import Retriever
from telo_jupyter.modules.ai.result import Result
from telo_jupyter.plugin import (
    Config,
    Context,
    Expression,
    Json,
    Kind,
    RefersTo,
    Resource,
    Stream,
    walk,
)
from telo_jupyter.plugin.calls import Parts
from telo_jupyter.plugin.locations import Locates
from telo_jupyter.plugin.targets import python_target, target_fault

#: What a model is shown when a text kind or an agent is its tool.
PROMPT_SCHEMA = {
    "type": "object",
    "properties": {"prompt": {"type": "string", "description": "What to ask."}},
    "required": ["prompt"],
    "additionalProperties": False,
}


class TextConfig(Config):
    model: Annotated[Model, RefersTo("ai#Model")] = Field(description="The model that answers.")
    system: str | None = Field(None, description="The system text, unless a call gives its own.")
    options: Json = Field({}, description="Laid over the model's options, and under a call's.")
    schema_: Annotated[Json | str | None, Locates(target=python_target)] = Field(
        None,
        alias="schema",
        description="A JSON Schema for the answer, which arrives in `value`, or `python:TARGET` "
        "for a Python type.",
    )
    context: Annotated[Resource | None, RefersTo("Telo.Invocable")] = Field(
        None, description="An index, such as a `Docs.Index`, whose passages go with each question."
    )
    max_passages: int = Field(3, ge=1, description="The most passages that `context` adds.")

    @field_validator("schema_")
    @classmethod
    def _is_a_schema(cls, schema: Json | str | None) -> Json | str | None:
        if isinstance(schema, str):
            if (target := python_target(schema)) is None:
                raise ValueError("Write a JSON Schema, or name a Python type: python:Verdict")
            if fault := target_fault(target):
                raise ValueError(fault)
        elif schema is not None and not any(isinstance(n, Expression) for _, n in walk(schema)):
            try:
                AnswerType.of(schema)
            except InvokeError as error:
                raise ValueError(error.message) from None
        return schema


class Text:
    def __init__(self, config: TextConfig, context: Context) -> None:
        self.config = config
        self.context = context

    async def invoke(self, inputs: Json) -> Json:
        result, chat = await self.new_result(), await self.chat()
        await drain(chat.converse(inputs, result, streaming=False))
        return result.to_dict()

    async def stream(self, inputs: Json) -> Parts:
        """Mistakes in the inputs are raised now. The model is contacted on the first read."""
        result, chat = await self.new_result(), await self.chat()
        return with_error_part(chat.converse(inputs, result, streaming=True), result)

    async def new_result(self) -> Result:
        result = await self.config.model.new_result()
        result.name = self.context.name
        return result

    async def chat(self) -> Chat:
        config, of_model = self.config, await self.config.model.chat()
        fields = {
            "system": config.system,
            "options": config.options,
            "schema": await self._schema(),
        }
        own = replace(of_model, label=self.context.label, fields=fields, is_model=False)
        return self._with_context(own)

    def _with_context(self, chat: Chat) -> Chat:
        if self.config.context is None:
            return chat
        return replace(chat, retriever=Retriever(self.config.context, self.config.max_passages))

    async def _schema(self) -> Any:
        """A type is looked up for each run, so that a redefined class takes effect."""
        if (target := python_target(self.config.schema_)) is None:
            return self.config.schema_
        try:
            found = await self.context.target(target)
            AnswerType.of(found)
        except InvokeError as error:
            message = f"The schema of {self.context.label}: {error.message}"
            raise InvokeError(error.code, message) from None
        return found

    async def input_schema(self) -> Json:
        return PROMPT_SCHEMA


class TextStream(Text):
    async def invoke(self, inputs: Json) -> Json:
        return {"output": Stream(await self.stream(inputs))}


TEXT = Kind(
    "Text",
    "Asks a model and gives its whole answer.",
    Text,
    TextConfig,
    "Telo.Invocable",
    resource=ChatResource,
)
TEXT_STREAM = Kind(
    "TextStream",
    "Asks a model and gives its answer as a stream of parts.",
    TextStream,
    TextConfig,
    "Telo.Invocable",
    resource=ChatResource,
)
