"""`Mcp.StdioClient` and `Mcp.HttpClient`. Each connects at its first call, and after a loss."""

from __future__ import annotations

import asyncio
import json
import warnings
from abc import ABC, abstractmethod
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Literal, NotRequired
from urllib.parse import urlsplit, urlunsplit

from pydantic_core import to_jsonable_python

from telo_jupyter.errors import InvokeError, missing_extra
from telo_jupyter.modules.ai import shapes
from telo_jupyter.modules.ai.session import calling
from telo_jupyter.modules.mcp.config import ClientConfig, HttpConfig, StdioConfig
from telo_jupyter.modules.mcp.contract import (
    CLIENT,
    ERR_JSON_RPC,
    ERR_TRANSPORT,
    SessionExpiredError,
    closed_during_call,
)
from telo_jupyter.plugin import Context, Json, Kind, with_base64
from telo_jupyter.plugin.secrets import protect_settings, secrets_in_arguments
from telo_jupyter.plugin.system.http import is_http_address

if TYPE_CHECKING:
    from telo_jupyter.modules.mcp.connection import Connection
    from telo_jupyter.modules.mcp.stdio import StdioConnection


class _Request(shapes.Closed):
    method: Literal["tools/list", "tools/call"]
    params: NotRequired[Json]


class _ListParams(shapes.Closed):
    cursor: NotRequired[str | None]


class CallParams(shapes.Closed):
    name: str
    arguments: NotRequired[Json]


class _Client(ABC):
    #: What has happened when a new connection replaces one that was in use.
    renewal: str

    def __init__(self, config: ClientConfig, context: Context) -> None:
        self.context = context
        self.protocol_version = config.protocol_version
        #: The last is the current one. Earlier ones stay until their calls have ended.
        self._connections: list[Connection] = []
        self._closed = False
        #: A connection that had run tools was replaced, and nobody has been told yet.
        self._lost_state = False

    @abstractmethod
    def connect(self) -> Connection: ...

    async def invoke(self, inputs: Json) -> Json:
        method, params = self._checked(inputs)
        if not self._connections:
            if not find_spec("mcp"):
                raise missing_extra(self.context.label, "mcp")
            # On a thread, so that other streams flow and an interrupt is noticed meanwhile.
            await asyncio.to_thread(import_module, "telo_jupyter.modules.mcp.connection")
        try:
            result = await self._request(method, params)
        except InvokeError as error:
            # The new server's refusal, such as of a handle that it never gave, needs explaining.
            if error.code == ERR_JSON_RPC:
                self._tell_of_lost_state(method)
            raise
        self._tell_of_lost_state(method)
        return result

    async def instructions(self) -> str | None:
        return self._connections[-1].instructions if self._connections else None

    async def close(self) -> None:
        self._closed = True
        await asyncio.gather(*(connection.close() for connection in self._connections))

    async def _request(self, method: str, params: Json) -> Json:
        try:
            return await self._connection().request(method, params)
        except SessionExpiredError:
            return await self._connection().request(method, params)

    def _tell_of_lost_state(self, method: str) -> None:
        """With the first tool call after the loss. No model reads the answer to a listing."""
        if not (self._lost_state and method == "tools/call"):
            return
        self._lost_state = False
        notice = (
            f"{self.context.name}: {self.renewal} before this call. "
            "What it held in memory from earlier calls is gone."
        )
        if tool := calling().tool:
            tool.notice = f"[{notice}]"
        else:
            warnings.warn(notice, RuntimeWarning, stacklevel=1)

    def _connection(self) -> Connection:
        if self._closed:
            raise closed_during_call(self.context)
        if not (self._connections and self._connections[-1].is_usable):
            if self._connections and self._connections[-1].may_hold_state:
                self._lost_state = True
            for connection in self._connections:
                connection.retire()
            unfinished = [each for each in self._connections if not each.has_ended]
            self._connections = [*unfinished, self.connect()]
        return self._connections[-1]

    def _checked(self, inputs: Json) -> tuple[str, Json]:
        label = self.context.label
        shapes.check_inputs(_Request, inputs, label)
        method, params = inputs["method"], inputs.get("params", {})
        shapes.check_inputs(CallParams if method == "tools/call" else _ListParams, params, label)
        try:
            # Found later, this would end the connection, and with it other people's calls.
            params = to_jsonable_python(with_base64(params), bytes_mode="base64")
            json.dumps(params, allow_nan=False, ensure_ascii=False).encode()
        except ValueError as error:
            message = f"The inputs of {label} cannot be sent as JSON: {error}"
            raise InvokeError("ERR_INVALID_INPUT", message) from None
        return method, params


class StdioClient(_Client):
    renewal = "the server stopped, and was started again"

    def __init__(self, config: StdioConfig, context: Context) -> None:
        super().__init__(config, context)
        self._config = config
        protect_settings(config.env.items(), context)
        for secret in secrets_in_arguments(config.args):
            context.protect(secret)
        self._command, *self._arguments = map(self._located, [config.command, *config.args])
        self._current: StdioConnection | None = None

    def connect(self) -> Connection:
        from telo_jupyter.modules.mcp.stdio import StdioConnection

        self._current = StdioConnection(self._command, self._arguments, self._config, self.context)
        return self._current

    async def snapshot(self) -> Json:
        pid = self._current.pid if self._current else None
        return {"command": self._command, "argv": self._arguments, "pid": pid}

    def _located(self, word: str) -> str:
        if not word.startswith(("./", "../")):
            return word
        # Not resolved: an environment's python is a link, and works only under its own name.
        return f"{self.context.directory.absolute()}/{word.removeprefix('./')}"


class HttpClient(_Client):
    renewal = "the server's session was lost, and a new one was opened"

    def __init__(self, config: HttpConfig, context: Context) -> None:
        super().__init__(config, context)
        self._config = config
        protect_settings([("", config.url), *config.headers.items()], context)
        self._url = config.url.strip()
        if not is_http_address(self._url):
            raise InvokeError(
                ERR_TRANSPORT,
                f"{context.label}: 'url' must be an http or https address, "
                "such as http://localhost:8000/mcp.",
            )

    def connect(self) -> Connection:
        from telo_jupyter.modules.mcp.http import HttpConnection

        return HttpConnection(self._url, self._config, self.context)

    async def snapshot(self) -> Json:
        provider, parts = self._config.session_provider, urlsplit(self._url)
        agreed = self._connections[-1].protocol_version if self._connections else None
        return {
            "url": urlunsplit(parts._replace(netloc=parts.netloc.rpartition("@")[2])),
            "sessionProviderName": provider.name if provider else None,
            "protocolVersion": agreed or self.protocol_version,
        }


STDIO_CLIENT = Kind(
    "StdioClient",
    "Starts an MCP server as a program, and talks to it over its standard input and output.",
    StdioClient,
    StdioConfig,
    extends=CLIENT,
)
HTTP_CLIENT = Kind(
    "HttpClient",
    "Talks to an MCP server over Streamable HTTP.",
    HttpClient,
    HttpConfig,
    extends=CLIENT,
)
