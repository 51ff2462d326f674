"""`Ai.Model`: the contract, and the checked face that referrers see of any provider."""

from __future__ import annotations

from collections.abc import AsyncGenerator
from contextlib import aclosing

from telo_jupyter.modules.ai import shapes
from telo_jupyter.modules.ai.conversation import Conversation
from telo_jupyter.modules.ai.parts import reply_of
from telo_jupyter.modules.ai.provider import provider_parts
from telo_jupyter.modules.ai.question import Question
from telo_jupyter.modules.ai.result import Result
from telo_jupyter.modules.ai.speaker import Speaker
from telo_jupyter.plugin import Json, Kind


class Model(Speaker):
    async def invoke(self, inputs: Json) -> Json:
        shapes.check_inputs(shapes.Request, inputs, self.label)
        async with aclosing(self.exchange(inputs, await self.new_result(), False)) as parts:
            return reply_of([part async for part in parts])

    async def stream(self, inputs: Json) -> AsyncGenerator[Json, None]:
        shapes.check_inputs(shapes.Request, inputs, self.label)
        async with aclosing(self.exchange(inputs, await self.new_result(), True)) as parts:
            async for part in parts:
                yield part

    def exchange(
        self, request: Json, result: Result, streaming: bool
    ) -> AsyncGenerator[Json, None]:
        """One request and its answer, made for `result`. Every call to a provider comes here."""
        return provider_parts(self.lifecycle, request, streaming)

    async def snapshot(self) -> Json:
        if await self.lifecycle.has("snapshot"):
            snapshot = await super().snapshot()
            return {key: value for key, value in snapshot.items() if key != "apiKey"}
        return {
            key: value for key, value in (await self.lifecycle.settings()).items() if key != "kind"
        }

    async def new_result(self) -> Result:
        name = (await self.lifecycle.settings()).get("model")
        return Result(self.name, name if isinstance(name, str) else self.name)

    async def answer(
        self, inputs: Json, result: Result, streaming: bool
    ) -> AsyncGenerator[Json, None]:
        question = Question.of(inputs, self.label, shape=shapes.ModelInputs)
        async with aclosing(
            Conversation(self, question, result, bare=True).parts(streaming)
        ) as parts:
            async for part in parts:
                yield part

    async def preview(self, inputs: Json) -> Json:
        return await self.preview_of(Question.of(inputs, self.label, shape=shapes.ModelInputs))

    async def preview_of(self, question: Question) -> Json:
        own = (await self.lifecycle.settings()).get("options")
        request = question.request(question.messages)
        options = {**(own if isinstance(own, dict) else {}), **request["options"]}
        return {"model": (await self.new_result()).model, **request, "options": options}


MODEL = Kind(
    "Model",
    "A language model. Providers extend it.",
    capability="Telo.Provider",
    resource=Model,
)
