"""A connection over Streamable HTTP."""

import base64
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import httpx2
from mcp import ClientSession, MCPError, types
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.mcp.config import HttpConfig
from telo_jupyter.modules.mcp.connection import HANDSHAKE, STAND_INS, Connection, may_have_run
from telo_jupyter.modules.mcp.contract import (
    ERR_PROTOCOL,
    ERR_SESSION_INVALID,
    ERR_TRANSPORT,
    SessionExpiredError,
)
from telo_jupyter.modules.mcp.logs import redacting_logs
from telo_jupyter.plugin import Context, Json
from telo_jupyter.plugin.system.context_variables import set_within
from telo_jupyter.plugin.system.http import certificates_for, is_loopback, public_address

_MAX_EVENT_BYTES = 256 << 20
_SESSION_CODES = (-32001, -32002)
_CONTENT_TYPES = ("application/json", "text/event-stream")


@dataclass
class _Exchange:
    """The HTTP side of one call, of which the SDK's errors say nothing."""

    session_id: str | None = None
    response: httpx2.Response | None = None


# The SDK sends each message in the context of the task that gave it.
_exchange: ContextVar[_Exchange] = ContextVar("telo_mcp_exchange")


def _unless_reported(record: logging.LogRecord) -> bool:
    """The SDK logs, with a traceback, the failures that we raise."""
    return _exchange.get(None) is None


logging.getLogger("mcp.client.streamable_http").addFilter(_unless_reported)


class HttpConnection(Connection):
    def __init__(self, url: str, config: HttpConfig, context: Context) -> None:
        super().__init__(config, context)
        self._url, self._config = url, config
        self._address = public_address(url)
        self._http: httpx2.AsyncClient | None = None

    @property
    def may_hold_state(self) -> bool:
        # A provided session outlives the connection, and the newer revisions have no session.
        if self._config.session_provider or self.protocol_version in MODERN_PROTOCOL_VERSIONS:
            return False
        return super().may_hold_state

    @asynccontextmanager
    async def transport(self) -> AsyncIterator[Any]:
        _exchange.set(_Exchange())
        try:
            url = httpx2.URL(self._url)
            self._http = self._http_client(url)
        except (ImportError, OSError, ValueError, httpx2.InvalidURL) as error:
            cause = f"cannot use {self._address}, or the proxy or certificate settings: {error}"
            raise self.failure(ERR_TRANSPORT, cause) from None
        with redacting_logs(self.context.redact):
            # The SDK follows a redirect only within the address's own origin.
            async with streamable_http_client(
                str(url.copy_with(userinfo=b"")),
                http_client=self._http,
                max_sse_event_size=_MAX_EVENT_BYTES,
                keep_open_on_network_error=True,
            ) as streams:
                yield streams

    async def release(self) -> None:
        if self._http:
            await self._http.aclose()

    async def initialize(self, session: ClientSession) -> None:
        if self._config.session_provider is None:
            await super().initialize(session)
            return
        opened_elsewhere = types.InitializeResult(
            protocol_version=self.wanted_version or "2024-11-05",
            capabilities=types.ServerCapabilities(),
            server_info=types.Implementation(name=self.context.name, version=""),
        )
        session.adopt(opened_elsewhere)

    async def request(self, method: str, params: Json) -> Json:
        provider = self._config.session_provider
        session_id = await provider.session_id() if provider else None
        with set_within(_exchange, _Exchange(session_id)), redacting_logs(self.context.redact):
            return await super().request(method, params)

    async def error_for(self, error: Exception, method: str) -> InvokeError:
        response = _exchange.get().response
        if isinstance(error, ConnectionClosedError):
            return self._cut_off(error, method, response)
        if not isinstance(error, MCPError) or response is None:
            return await super().error_for(error, method)
        if method != HANDSHAKE and _rejects_session(error, response):
            return self._session_lost(error, method, response)
        if not response.is_success:
            return self._refused(error, response)
        content_type = response.headers.get("content-type", "no content type")
        if not content_type.lower().startswith(_CONTENT_TYPES):
            cause = f"{self._address} answered with {content_type}. Is it an MCP server's address?"
            return self.failure(ERR_TRANSPORT, cause)
        return await super().error_for(error, method)

    def _http_client(self, url: httpx2.URL) -> httpx2.AsyncClient:
        headers = httpx2.Headers(self._config.headers)
        if url.userinfo:
            basic = base64.b64encode(f"{url.username}:{url.password}".encode()).decode()
            self.context.protect(basic)
            headers.setdefault("Authorization", f"Basic {basic}")
        verify = certificates_for(self._url)
        return httpx2.AsyncClient(
            verify=verify,
            headers=headers,
            # A transport of our own turns off the environment's proxies, not its certificates.
            transport=httpx2.AsyncHTTPTransport(verify=verify) if is_loopback(self._url) else None,
            timeout=httpx2.Timeout(None, connect=10),
            event_hooks={"request": [_add_session_id], "response": [_note_response]},
        )

    def _cut_off(
        self, error: MCPError, method: str, response: httpx2.Response | None
    ) -> InvokeError:
        reason = error.__cause__
        if reason is None and response is not None and response.is_success:
            cause = f"{self._address} ended its reply to {method} with no result."
            return self.failure(ERR_PROTOCOL, cause + may_have_run(method))
        self.retire()
        unsent = httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError
        if isinstance(reason, unsent) and response is None:
            why = str(reason) or "the connection timed out"
            cause = f"cannot reach {self._address} ({why}). Is the server running?"
        else:
            cause = f"the connection to {self._address} was lost during {method}."
            cause += may_have_run(method)
        return self.failure(ERR_TRANSPORT, cause)

    def _session_lost(self, error: MCPError, method: str, response: httpx2.Response) -> InvokeError:
        answer = f"HTTP {response.status_code}{_server_message(error)}"
        cause = f"{self._address} rejected the session ({answer})."
        if self._config.session_provider:
            return self.failure(ERR_SESSION_INVALID, cause)
        self.retire()
        # Under a 200 the same codes also stand for a timeout, after which a tool may have run.
        if response.is_client_error or method == "tools/list":
            return SessionExpiredError(ERR_SESSION_INVALID, f"{self.context.label}: {cause}")
        return self.failure(ERR_SESSION_INVALID, cause + may_have_run(method))

    def _refused(self, error: MCPError, response: httpx2.Response) -> InvokeError:
        status = response.status_code
        answer = f"HTTP {status} {response.reason_phrase}".strip() + _server_message(error)
        if response.next_request:
            target = public_address(str(response.next_request.url))
            cause = (
                f"redirects to {target}, where headers do not follow. If you trust it, set 'url'."
            )
        elif status in (401, 403):
            cause = f"refused access ({answer}). Check the credentials in 'headers'."
        elif status in (404, 405, 410):
            cause = (
                f"answered {answer}. Check the path, which often ends in /mcp. "
                "The older /sse transport is not supported."
            )
        else:
            cause = f"answered {answer}."
        return self.failure(ERR_TRANSPORT, f"{self._address} {cause}", {"status": status})


def _rejects_session(error: MCPError, response: httpx2.Response) -> bool:
    if MCP_SESSION_ID not in response.request.headers:
        return False
    if response.is_success:
        return error.code in _SESSION_CODES
    # Many servers answer 400 where the specification asks for 404.
    is_about_session = error.code in _SESSION_CODES or "session" in error.message.lower()
    return response.status_code in (404, 410) or (response.status_code == 400 and is_about_session)


def _server_message(error: MCPError) -> str:
    return "" if error.message in STAND_INS else f": {error.message}"


async def _add_session_id(request: httpx2.Request) -> None:
    if (exchange := _exchange.get(None)) and exchange.session_id:
        request.headers[MCP_SESSION_ID] = exchange.session_id


async def _note_response(response: httpx2.Response) -> None:
    if response.request.method == "POST" and (exchange := _exchange.get(None)):
        exchange.response = response
