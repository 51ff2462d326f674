"""A connection over a server's standard input and output.

The SDK's own transport tells neither the server's pid nor its exit status, has a fixed grace
period, and prints a traceback for each line that a server prints by mistake.
"""

import json
import os
import shutil
import sys
import sysconfig
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import anyio
from anyio.abc import ObjectReceiveStream, ObjectSendStream
from mcp import ClientSession, types
from mcp.client.stdio import get_default_environment
from mcp.shared.exceptions import ConnectionClosedError
from mcp.shared.message import SessionMessage

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.mcp.config import StdioConfig
from telo_jupyter.modules.mcp.connection import HANDSHAKE, UNREADABLE, Connection, may_have_run
from telo_jupyter.modules.mcp.contract import ERR_TRANSPORT
from telo_jupyter.plugin import Context, map_texts, well_formed
from telo_jupyter.plugin.secrets import protect_settings
from telo_jupyter.plugin.system.processes import MAX_LINE_BYTES, ChildProcess, inherited

_INHERITED = (
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
    *("NODE_EXTRA_CA_CERTS", "VIRTUAL_ENV", "CONDA_PREFIX"),
)
_SHOWN_LINES = 15
_SHOWN_CHARACTERS = 2000


class StdioConnection(Connection):
    def __init__(
        self, command: str, arguments: list[str], config: StdioConfig, context: Context
    ) -> None:
        super().__init__(config, context)
        self._command, self._arguments, self._config = command, arguments, config
        self._process: ChildProcess | None = None
        self._hung_up = False

    @property
    def pid(self) -> int | None:
        server = self._process.program() if self._process else None
        return server.pid if server else None

    @property
    def is_usable(self) -> bool:
        has_died = self.protocol_version is not None and self.pid is None
        return super().is_usable and not (self._hung_up or has_died)

    @asynccontextmanager
    async def transport(self) -> AsyncIterator[Any]:
        process = self._process = await self._start()
        to_session, incoming = anyio.create_memory_object_stream[SessionMessage]()
        outgoing, from_session = anyio.create_memory_object_stream[SessionMessage]()
        with to_session, incoming, outgoing, from_session:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._read, process, to_session)
                tasks.start_soon(self._write, process, from_session)
                yield incoming, outgoing
                tasks.cancel_scope.cancel()

    async def initialize(self, session: ClientSession) -> None:
        await super().initialize(session)
        assert self._process
        self._process.program()  # Found now, it can be ended even if its guard is killed.

    async def release(self) -> None:
        if self._process:
            await self._process.stop(seconds_to_leave=1)

    async def error_for(self, error: Exception, method: str) -> InvokeError:
        if self._process and isinstance(error, ConnectionClosedError):
            when = "before it was ready."
            if method != HANDSHAKE:
                await self.end()
                when = f"during {method}.{may_have_run(method)} The next call starts it again."
            cause = f"the server {self._process.how_it_ended()} {when}"
            return self.failure(ERR_TRANSPORT, cause + self._last_output())
        explained = await super().error_for(error, method)
        if isinstance(error, TimeoutError):
            explained.message += self._last_output()
        return explained

    async def _start(self) -> ChildProcess:
        config, directory = self._config, self.context.directory
        program = _find_program(self._command, config.env, directory)
        if program is None:
            has_arguments = " " in config.command and not config.args
            fix = (
                "Put its arguments in 'args'." if has_arguments else "Install it, or fix its path."
            )
            cause = f"found no program '{self._command}' that can be run. {fix}"
            raise self.failure(ERR_TRANSPORT, cause)
        env = _environment(config.env)
        protect_settings(env.items(), self.context)
        argv, grace_seconds = [program, *self._arguments], config.shutdown_grace_ms / 1000
        try:
            with anyio.CancelScope(shield=True):  # Cancelled halfway, the guard would be lost.
                process = await ChildProcess.start(argv, env, directory, grace_seconds)
        except OSError as error:
            raise self.failure(ERR_TRANSPORT, f"cannot start the server: {error}") from None
        return process

    async def _read(self, process: ChildProcess, session: ObjectSendStream[SessionMessage]) -> None:
        async with session:
            try:
                while line := await process.stdout.readline():
                    if message := _message_in(line):
                        await session.send(SessionMessage(message))
                    else:
                        process.log(line)
            except ValueError:
                process.log(f"\n(A message was over {MAX_LINE_BYTES >> 20} MiB.)\n".encode())
            except (OSError, anyio.BrokenResourceError):
                pass
            self._hung_up = True

    async def _write(
        self, process: ChildProcess, session: ObjectReceiveStream[SessionMessage]
    ) -> None:
        async for sent in session:
            line = sent.message.model_dump_json(by_alias=True, exclude_unset=True)
            with suppress(OSError):  # The reader reports a server that has gone.
                process.stdin.write(line.encode() + b"\n")
                await process.stdin.drain()

    def _last_output(self) -> str:
        log = self.context.redact(self._process.last_output()) if self._process else ""
        output = "\n".join(log.splitlines()[-_SHOWN_LINES:])[-_SHOWN_CHARACTERS:]
        return f"\nIts last output:\n{output}" if output else ""


def _environment(given: Mapping[str, str]) -> dict[str, str]:
    usual = get_default_environment() | inherited(*_INHERITED)
    # Jupyter starts a kernel without activating its environment, where %pip installs servers.
    path, scripts = usual.get("PATH", os.defpath), sysconfig.get_path("scripts")
    if scripts not in path.split(os.pathsep):
        path = scripts + os.pathsep + path
    return {**usual, "PATH": path, **given}


def _find_program(command: str, given: Mapping[str, str], directory: Path) -> str | None:
    if command in ("python", "python3") and "PATH" not in given:
        return sys.executable
    if Path(command).name != command:
        command = str(directory.absolute() / os.path.expanduser(command))  # noqa: PTH111
    return shutil.which(command, path=_environment(given)["PATH"])


def _message_in(line: bytes) -> types.JSONRPCMessage | None:
    """Nothing for a line that is no part of the protocol, such as a greeting."""
    try:
        data = json.loads(line.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        return None
    # A server in JavaScript that shortens a text may leave half an emoji.
    data = map_texts(data, well_formed)
    with suppress(ValueError):
        return types.jsonrpc_message_adapter.validate_python(data, by_name=False)
    is_reply = isinstance(data, dict) and "jsonrpc" in data and "method" not in data
    if is_reply and type(data.get("id")) in (int, str):
        error = types.ErrorData(code=types.PARSE_ERROR, message=UNREADABLE)
        return types.JSONRPCError(jsonrpc="2.0", id=data["id"], error=error)
    return None
