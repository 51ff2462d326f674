"""A server that is reached over HTTP, and its routes that answer with one JSON object."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from telo_jupyter.errors import REQUEST_WAS_SENT
from telo_jupyter.modules.hosted.response.reading import read_whole
from telo_jupyter.modules.hosted.transport.endpoint import Endpoint
from telo_jupyter.modules.hosted.transport.failures import Failure
from telo_jupyter.plugin import Context, Json, compact_json, well_formed

if TYPE_CHECKING:
    from telo_jupyter.modules.hosted.transport.http import Connection, Form


class Service:
    """It belongs to the event loop of its first call."""

    def __init__(self, endpoint: Endpoint, context: Context) -> None:
        if endpoint.key:
            context.protect(endpoint.key)
        self.endpoint = endpoint
        self._context = context
        self._connection: Connection | None = None
        self._connecting = asyncio.Lock()

    @property
    def address(self) -> str:
        return self.endpoint.origin

    async def connect(self) -> None:
        # The call that follows meets the same failure, and reports it.
        with suppress(Failure):
            self._connection = self._connection or await self._open()

    async def post(self, path: str, /, **body: Any) -> Json:
        """For a route that costs nothing. It fails with `InvokeError`."""
        with self.explaining():
            return await self._reply(path, body)

    async def ask(self, path: str, body: Json | Form) -> Json:
        """For a route that is paid for. It raises `Failure`, so call it under `explaining`."""
        try:
            return await self._reply(path, body)
        except asyncio.CancelledError as stop:
            stop.add_note(REQUEST_WAS_SENT)
            raise

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Turns a `Failure`, which may hold a key, into an error that is fit to show."""
        try:
            yield
        except Failure as failure:
            raise failure.to_error(self.endpoint, self._context) from None

    async def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            await connection.close()

    async def _reply(self, path: str, body: Json | Form) -> Json:
        connection = self._connection or await self._open()
        sent = well_formed(compact_json(body)).encode() if isinstance(body, dict) else body
        received = await read_whole(connection.post(path, sent), self.endpoint.timeout)
        try:
            reply = json.loads(received)
        except (ValueError, RecursionError):
            reply = received.decode(errors="replace")
        if not isinstance(reply, dict):
            raise Failure.unreadable(reply)
        if reply.get("error"):
            raise Failure.reported(reply)
        return reply

    def _connect(self) -> Connection:
        from telo_jupyter.modules.hosted.transport.http import Connection

        return Connection(self.endpoint)

    async def _open(self) -> Connection:
        async with self._connecting:
            if self._connection is None:
                # On a thread, so that other streams flow and an interrupt is noticed meanwhile.
                self._connection = await asyncio.to_thread(self._connect)
            return self._connection
