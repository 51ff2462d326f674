"""`Ai.Text` and `Ai.TextStream`: a model with a system text and options."""

from __future__ import annotations

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated, Any

from pydantic import Field, field_validator

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.ai.chat.answer_type import AnswerType
from telo_jupyter.modules.ai.chat.conversation import Conversation
from telo_jupyter.modules.ai.chat.model import Model
from telo_jupyter.modules.ai.chat.question import Question
from telo_jupyter.modules.ai.chat.resource import ChatResource, Keyer, drain, with_error_part
from telo_jupyter.modules.ai.result import Result
from telo_jupyter.plugin import Config, Context, Expression, Json, Kind, RefersTo, Stream, walk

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
    schema_: Json | None = Field(
        None, alias="schema", description="A JSON Schema for the answer, which arrives in `value`."
    )

    @field_validator("schema_")
    @classmethod
    def _is_a_schema(cls, schema: Json | None) -> Json | None:
        if schema is not None and not any(isinstance(n, Expression) for _, n in walk(schema)):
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
        result = await self.new_result()
        await drain(self.answer(inputs, result, False))
        return result.to_dict()

    async def stream(self, inputs: Json) -> AsyncGenerator[Json, None]:
        """Mistakes in the inputs are raised now. The model is contacted on the first read."""
        result = await self.new_result()
        conversation = await self.conversation(inputs, result)
        return with_error_part(conversation.parts(True), result)

    async def answer(
        self, inputs: Json, result: Result, streaming: bool
    ) -> AsyncGenerator[Json, None]:
        async with aclosing((await self.conversation(inputs, result)).parts(streaming)) as parts:
            async for part in parts:
                yield part

    async def new_result(self) -> Result:
        result = await self.config.model.new_result()
        result.name = self.context.name
        return result

    async def preview(self, inputs: Json) -> Json:
        conversation = await self.conversation(inputs, await self.new_result())
        return await self.config.model.preview_of(conversation.question)

    async def keyer(self) -> Keyer:
        return await self.config.model.keyer_for(self.question)

    async def input_schema(self) -> Json:
        return PROMPT_SCHEMA

    async def conversation(self, inputs: Json, result: Result) -> Conversation:
        return Conversation(self.config.model, self.question(inputs), result)

    def question(self, inputs: Json, **rules: Any) -> Question:
        config, label = self.config, self.context.label
        return Question.of(
            inputs,
            label,
            system=config.system,
            options=config.options,
            schema=config.schema_,
            **rules,
        )


class TextStream(Text):
    async def invoke(self, inputs: Json) -> Json:
        return {"output": Stream(await self.stream(inputs))}


TEXT = Kind(
    "Text",
    "Asks a model and gives its whole answer.",
    Text,
    TextConfig,
    "Telo.Invocable",
    None,
    ChatResource,
)
TEXT_STREAM = Kind(
    "TextStream",
    "Asks a model and gives its answer as a stream of parts.",
    TextStream,
    TextConfig,
    "Telo.Invocable",
    resource=ChatResource,
)
