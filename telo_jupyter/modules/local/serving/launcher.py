"""Keeping one model's server running: it is fetched and started when needed."""

import asyncio
from collections.abc import Sequence

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.local.prepare import prepare, require_extra
from telo_jupyter.modules.local.serving.server import Server
from telo_jupyter.plugin import Context, Json, Progress


class Launcher:
    """`names` are the named models that `model` may be. `job` goes to the `serve` worker."""

    def __init__(self, model: str, names: Sequence[str], job: Json, context: Context) -> None:
        self._model = model
        self._names = names
        self._job = job
        self._context = context
        self._server: Server | None = None
        self._starting = asyncio.Lock()

    async def running_server(self) -> Server:
        async with self._starting:
            if not (self._server and self._server.is_running):
                await self._stop_server()
                self._server = await self._start()
            return self._server

    async def stop(self) -> None:
        async with self._starting:
            await self._stop_server()

    async def _start(self) -> Server:
        model, context = self._model, self._context
        require_extra(context.label)
        try:
            path = await prepare(model, context.directory, context.report, context.env, self._names)
            context.report(Progress(f"Loading {path.stem}"))
            return await Server.start(path, model, self._job, context)
        except InvokeError as error:
            raise InvokeError(error.code, context.redact(f"{context.label}: {error}")) from None
        finally:
            context.report(None)

    async def _stop_server(self) -> None:
        server, self._server = self._server, None
        if server:
            await server.stop()
