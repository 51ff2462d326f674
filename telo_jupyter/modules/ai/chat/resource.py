"""What models, text kinds and agents have in common: each answers into a `Result`."""

from contextlib import aclosing
from typing import Protocol

from telo_jupyter.errors import TeloError
from telo_jupyter.modules.ai.chat.conversation import Chat
from telo_jupyter.modules.ai.result import Result
from telo_jupyter.plugin import Json, Resource
from telo_jupyter.plugin.calls import Parts


class ChatController(Protocol):
    async def new_result(self) -> Result: ...

    async def chat(self) -> Chat: ...


class ChatResource(Resource):
    async def new_result(self) -> Result:
        """An empty result that names the model. No model or server starts for it."""
        return await self.instance.call(ChatController.new_result)

    async def chat(self) -> Chat:
        """How it asks its model as of now. An agent's tools are listed for it."""
        return await self.instance.call(ChatController.chat)

    async def filled(self, inputs: Json) -> Json:
        """A call's inputs as its chat takes them. An `Ai.Prompt` fills its template here."""
        return inputs

    async def answer(self, inputs: Json, result: Result, streaming: bool) -> Result:
        """Fill `result` in. Every failure is raised."""
        chat = await self.chat()
        await drain(chat.converse(await self.filled(inputs), result, streaming))
        return result


async def drain(parts: Parts) -> None:
    async with aclosing(parts):
        async for _ in parts:
            pass


async def with_error_part(parts: Parts, result: Result) -> Parts:
    """As Telo's streams end: some failures are a last `error` part, and the others are raised."""
    try:
        async with aclosing(parts):
            async for part in parts:
                yield part
    except TeloError:
        if result.error_part is None:
            raise
        yield result.error_part
