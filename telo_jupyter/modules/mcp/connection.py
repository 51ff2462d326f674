"""One session with a server. Importing the SDK is slow, so do it on the first call."""

import asyncio
import contextvars
from abc import ABC, abstractmethod
from contextlib import AbstractAsyncContextManager
from typing import Any

import anyio
from mcp import ClientSession, MCPError, types
from mcp.types.version import (
    HANDSHAKE_PROTOCOL_VERSIONS,
    LATEST_HANDSHAKE_VERSION,
    MODERN_PROTOCOL_VERSIONS,
)
from pydantic import ValidationError

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.mcp.config import ClientConfig
from telo_jupyter.modules.mcp.contract import (
    ERR_JSON_RPC,
    ERR_PROTOCOL,
    ERR_TRANSPORT,
    all_tools,
    closed_during_call,
)
from telo_jupyter.plugin import Context, Json, dotted

HANDSHAKE = "initialize"
#: How an error begins that stands for a reply that could not be read. The SDK's begin so too.
UNREADABLE = "Failed to parse"


class Connection(ABC):
    """The SDK must be entered and left in one task, so each connection has a task of its own."""

    def __init__(self, config: ClientConfig, context: Context) -> None:
        self.context = context
        self.timeout = config.timeout
        self.wanted_version = config.protocol_version
        info = config.client_info
        self.client_info = types.Implementation(
            name=info.name if info else "telo-mcp-client", version=info.version if info else "0.1.0"
        )
        self._session: ClientSession | None = None
        self._start_failure: Exception | None = None
        self._started = asyncio.Event()
        self._scope = anyio.CancelScope()
        self._calls = 0
        self._has_run_a_tool = False
        self._retired = False
        self._closed = False
        # It outlives the call that needed it first, and so takes nothing of that call's context.
        self._task = asyncio.create_task(self._serve(), context=contextvars.Context())

    @abstractmethod
    def transport(self) -> AbstractAsyncContextManager[Any]:
        """Gives the SDK's pair of message streams."""

    @abstractmethod
    async def release(self) -> None:
        """End what `transport` started."""

    @property
    def is_usable(self) -> bool:
        return not (self._retired or self._closed or self.has_ended)

    @property
    def may_hold_state(self) -> bool:
        """Whether something that a tool did may end with this connection."""
        return self._has_run_a_tool

    @property
    def has_ended(self) -> bool:
        return self._task.done()

    @property
    def protocol_version(self) -> str | None:
        return self._session.protocol_version if self._session else None

    async def request(self, method: str, params: Json) -> Json:
        self._calls += 1
        try:
            await self._started.wait()
            if self._closed:
                raise closed_during_call(self.context)
            if self._session is None:
                assert self._start_failure
                raise self._start_failure
            try:
                async with asyncio.timeout(self.timeout):
                    return await self.send(self._session, method, params)
            except Exception as error:
                if self._closed:
                    raise closed_during_call(self.context) from None
                raise await self.error_for(error, method) from None
        finally:
            self._calls -= 1
            if self._retired:
                self.retire()

    def retire(self) -> None:
        """Take no more calls, and end once those under way have."""
        self._retired = True
        if not self._calls:
            self._scope.cancel()

    async def close(self) -> None:
        self._closed = True
        await self.end()

    async def end(self) -> None:
        self._scope.cancel()
        await asyncio.shield(self._task)

    async def send(self, session: ClientSession, method: str, params: Json) -> Json:
        result: types.Result
        if method == "tools/call":
            result = await session.call_tool(params["name"], params.get("arguments", {}))
            self._has_run_a_tool = True
        else:
            result = await session.list_tools(params=types.PaginatedRequestParams(**params))
        return result.model_dump(mode="json", by_alias=True, exclude_unset=True)

    async def initialize(self, session: ClientSession) -> None:
        """The handshake comes first: older servers ignore, or die of, the newer `discover`."""
        if self.wanted_version not in MODERN_PROTOCOL_VERSIONS:
            try:
                return await self._handshake(session)
            except MCPError as error:
                if self.wanted_version or error.code != types.UNSUPPORTED_PROTOCOL_VERSION:
                    raise
        await session.discover()
        # In this revision a call repeats some arguments as headers. The list says which.
        await all_tools(lambda r: self.send(session, r["method"], r["params"]), self.context.label)
        return None

    async def error_for(self, error: Exception, method: str) -> InvokeError:
        if isinstance(error, InvokeError):
            return error
        if isinstance(error, TimeoutError):
            cause = f"no reply to {method} came within {self.timeout:g} s (timeout)."
            return self.failure(ERR_TRANSPORT, cause + may_have_run(method))
        if isinstance(error, ValidationError):
            first = error.errors()[0]
            fault = f"{dotted(first['loc'])}: {first['msg']}"
            return self.failure(ERR_PROTOCOL, f"the reply to {method} is not valid MCP ({fault}).")
        if not isinstance(error, MCPError):
            return self.failure(ERR_PROTOCOL, f"{method} failed: {error}")
        if error.code == types.PARSE_ERROR and error.message.startswith(UNREADABLE):
            return self.failure(ERR_PROTOCOL, f"the reply to {method} is not valid JSON-RPC 2.0.")
        cause = f"the server answered {method} with error {error.code}: {error.message}"
        data = {"code": error.code, "message": error.message, "data": error.data}
        return self.failure(ERR_TRANSPORT if method == HANDSHAKE else ERR_JSON_RPC, cause, data)

    def failure(self, code: str, cause: str, data: Any = None) -> InvokeError:
        return InvokeError(code, f"{self.context.label}: {cause}", data)

    async def _handshake(self, session: ClientSession) -> None:
        params = types.InitializeRequestParams(
            protocol_version=self.wanted_version or LATEST_HANDSHAKE_VERSION,
            capabilities=types.ClientCapabilities(),
            client_info=self.client_info,
        )
        request = types.InitializeRequest(params=params)
        result = await session.send_request(request, types.InitializeResult)
        if result.protocol_version not in HANDSHAKE_PROTOCOL_VERSIONS:
            cause = f"the server speaks MCP {result.protocol_version}, which this client does not."
            raise self.failure(ERR_PROTOCOL, cause)
        session.adopt(result)
        await session.send_notification(types.InitializedNotification())

    async def _serve(self) -> None:
        failure: Exception | None = None
        try:
            with self._scope:
                async with (
                    self.transport() as (incoming, outgoing),
                    ClientSession(
                        incoming,
                        outgoing,
                        client_info=self.client_info,
                        # By then the tool has run, and its result is better shown than lost.
                        validate_tool_results=False,
                    ) as session,
                ):
                    with anyio.fail_after(self.timeout):
                        await self.initialize(session)
                    self._session = session
                    self._started.set()
                    await anyio.sleep_forever()
        except Exception as error:
            failure = error
            while isinstance(failure, ExceptionGroup):
                failure = failure.exceptions[0]
        try:
            await self.release()
            if failure and self._session is None:
                self._start_failure = await self.error_for(failure, HANDSHAKE)
        finally:
            self._started.set()


def may_have_run(method: str) -> str:
    if method == "tools/call":
        return " The tool may have run, so the call was not repeated."
    return ""
