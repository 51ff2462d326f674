"""A model behind the chat completions protocol."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import TYPE_CHECKING

from telo_jupyter.modules.openai.chat_reader import ChatReader
from telo_jupyter.modules.openai.chat_request import ChatRequest
from telo_jupyter.modules.openai.dialect import Dialect
from telo_jupyter.modules.remote.endpoint import Endpoint
from telo_jupyter.modules.remote.failures import Failure
from telo_jupyter.modules.remote.reading import collect, read_parts
from telo_jupyter.modules.remote.retries import Retrier
from telo_jupyter.plugin import Context, Json

if TYPE_CHECKING:
    from telo_jupyter.modules.openai.sdk import Connection

__all__ = ["ChatClient", "Endpoint"]


class ChatClient:
    """Takes `{messages, options?, tools?, schema?}`, and fails with `InvokeError`.

    It belongs to the event loop of its first call.
    """

    def __init__(self, endpoint: Endpoint, context: Context) -> None:
        if endpoint.key:
            context.protect(endpoint.key)
        self._endpoint = endpoint
        self._context = context
        self._retrier = Retrier(endpoint, context)
        self._dialect = Dialect.expected_of(endpoint)
        self._connection: Connection | None = None
        self._connecting = asyncio.Lock()

    async def invoke(self, request: Json) -> Json:
        return await collect(self._parts(request, stream=False))

    def stream(self, request: Json) -> AsyncGenerator[Json, None]:
        return self._parts(request, stream=True)

    async def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            await connection.close()

    def _parts(self, request: Json, stream: bool) -> AsyncGenerator[Json, None]:
        return self._retrier.run(lambda: self._attempt(request, stream))

    async def _attempt(self, inputs: Json, stream: bool) -> AsyncGenerator[Json, None]:
        request = ChatRequest(inputs, self._endpoint, self._context.label, stream)
        connection = self._connection or await self._connect()
        first = dialect = self._dialect
        while True:
            sent = request.body(dialect)
            body = connection.exchange("/chat/completions", request.encode(sent))
            reader = ChatReader(self._endpoint.origin, request.names)
            try:
                async with aclosing(read_parts(body, reader, self._endpoint.timeout)) as parts:
                    async for part in parts:
                        yield part
            except Failure as failure:
                adapted = dialect.adapted_to(failure, sent)
                if adapted is None or request.body(adapted) == sent:
                    raise
                dialect = adapted
            else:
                if dialect != first:
                    self._dialect = dialect
                return

    async def _connect(self) -> Connection:
        async with self._connecting:
            if self._connection is None:
                # On a thread, so that other streams flow and an interrupt is heard meanwhile.
                self._connection = await asyncio.to_thread(
                    _connection_to, self._endpoint, self._context
                )
            return self._connection


def _connection_to(endpoint: Endpoint, context: Context) -> Connection:
    from telo_jupyter.modules.openai.sdk import Connection

    return Connection(endpoint, context.redact)
