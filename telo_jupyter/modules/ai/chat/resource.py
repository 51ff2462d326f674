"""What models, text kinds and agents have in common: each answers into a `Result`."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Protocol

from telo_jupyter.errors import TeloError
from telo_jupyter.modules.ai.chat.question import Question
from telo_jupyter.modules.ai.result import Result
from telo_jupyter.plugin import Json, Resource

#: From inputs to the key of their first request, and that question.
Keyer = Callable[[Json], tuple[str, Question]]


class ChatController(Protocol):
    async def new_result(self) -> Result: ...

    def answer(
        self, inputs: Json, result: Result, streaming: bool
    ) -> AsyncGenerator[Json, None]: ...

    async def preview(self, inputs: Json) -> Json: ...

    async def keyer(self) -> Keyer: ...


class ChatResource(Resource):
    async def new_result(self) -> Result:
        """An empty result that names the model. No model starts for it."""
        result: Result = await self.instance.call(ChatController.new_result)
        return result

    def answer(self, inputs: Json, result: Result, streaming: bool) -> AsyncGenerator[Json, None]:
        """Telo's stream parts, while `result` fills in. Every failure is raised."""
        return self.instance.iterate(ChatController.answer, inputs, result, streaming)

    async def preview(self, inputs: Json) -> Json:
        """The first request that `inputs` would lead to, with the model's name."""
        return dict(await self.instance.call(ChatController.preview, inputs))

    async def keyer(self) -> Keyer:
        """For a batch, which must know the requests of many rows before it sends any."""
        keyer: Keyer = await self.instance.call(ChatController.keyer)
        return keyer


async def drain(parts: AsyncGenerator[Json, None]) -> None:
    async with aclosing(parts):
        async for _ in parts:
            pass


async def with_error_part(
    parts: AsyncGenerator[Json, None], result: Result
) -> AsyncGenerator[Json, None]:
    """As Telo's streams end: some failures are a last `error` part, and the others are raised."""
    try:
        async with aclosing(parts):
            async for part in parts:
                yield part
    except TeloError:
        if result.error_part is None:
            raise
        yield result.error_part
