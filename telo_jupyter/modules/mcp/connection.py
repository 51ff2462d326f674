"""One session with a server. Importing the SDK is slow, so do it on the first call."""

import asyncio
import contextvars
from abc import ABC, abstractmethod
from contextlib import AbstractAsyncContextManager, suppress
from typing import Any

import anyio
from mcp import ClientSession, MCPError, types
from mcp.client import MCPMessage, SendNext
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
#: What the SDK says in place of a body that is no JSON-RPC error.
STAND_INS = ("Server returned an error response", "Not Found", "Session terminated")
_OF_ANOTHER_REVISION = (types.UNSUPPORTED_PROTOCOL_VERSION, types.METHOD_NOT_FOUND)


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
        #: Each tool as the server last listed it, by name.
        self._listed: dict[str, Json] = {}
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

    @property
    def instructions(self) -> str | None:
        return self._session.instructions if self._session else None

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
        if method == "tools/call":
            result = await session.call_tool(params["name"], params.get("arguments", {}))
            self._has_run_a_tool = True
            return result.model_dump(mode="json", by_alias=True, exclude_unset=True)
        page = await session.list_tools(params=types.PaginatedRequestParams(**params))
        tools = [self._listed[tool.name] for tool in page.tools]
        return page.model_dump(mode="json", by_alias=True, exclude_unset=True) | {"tools": tools}

    async def initialize(self, session: ClientSession) -> None:
        """The handshake comes first: older servers ignore, or die of, the newer `discover`."""
        if self.wanted_version in MODERN_PROTOCOL_VERSIONS:
            try:
                return await self._discover(session)
            except MCPError as error:
                if error.code != types.METHOD_NOT_FOUND:
                    raise
            return await self._handshake(session, LATEST_HANDSHAKE_VERSION)
        try:
            return await self._handshake(session, self.wanted_version or LATEST_HANDSHAKE_VERSION)
        except MCPError as error:
            may_be_newer = error.code in _OF_ANOTHER_REVISION and error.message not in STAND_INS
            if self.wanted_version or not may_be_newer:
                raise
            refusal = error
        try:
            return await self._discover(session)
        except (MCPError, ValidationError):
            if not (versions := _versions_offered(refusal)):
                raise refusal from None
        return await self._handshake(session, versions[-1])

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

    async def _keep_odd_tools(self, message: MCPMessage[Any], call_next: SendNext) -> Json:
        """The SDK refuses a whole list over one odd tool, so it sees only what it needs of each."""
        result = await call_next(message)
        if message.method != "tools/list" or not isinstance(result.get("tools"), list):
            return result
        brief = []
        for tool in result["tools"]:
            match tool:
                case {"name": str(name)}:
                    self._listed[name] = tool
                    brief.append({"name": name, "inputSchema": _properties_alone(tool)})
                case _:
                    brief.append(tool)
        return {**result, "tools": brief}

    async def _discover(self, session: ClientSession) -> None:
        await session.discover()
        # In this revision a call repeats some arguments as headers. The list says which.
        with suppress(MCPError):  # Whoever asks for the list is told.
            await all_tools(
                lambda r: self.send(session, r["method"], r["params"]), self.context.label
            )

    async def _handshake(self, session: ClientSession, version: str) -> None:
        params = types.InitializeRequestParams(
            protocol_version=version,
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
                        middleware=[self._keep_odd_tools],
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


def _properties_alone(tool: Json) -> Json:
    match tool:
        case {"inputSchema": {"properties": dict(properties)}}:
            fields = {name: each for name, each in properties.items() if isinstance(each, dict)}
            return {"type": "object", "properties": fields}
    return {"type": "object"}


def _versions_offered(refusal: MCPError) -> list[str]:
    """Those with a handshake that a server names as it refuses ours, the oldest first."""
    offered = refusal.data.get("supported") if isinstance(refusal.data, dict) else None
    return [v for v in HANDSHAKE_PROTOCOL_VERSIONS if isinstance(offered, list) and v in offered]


def may_have_run(method: str) -> str:
    if method == "tools/call":
        return " The tool may have run, so the call was not repeated."
    return ""
