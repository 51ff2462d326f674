"""`Mcp.Client` and `Mcp.SessionProvider`: what any of them, ours or a user's, must give."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any, NotRequired, Protocol

from pydantic import Field
from typing_extensions import TypedDict

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.ai import shapes
from telo_jupyter.plugin import Context, Json, Kind, Resource

ERR_TRANSPORT = "ERR_MCP_TRANSPORT"
ERR_PROTOCOL = "ERR_MCP_PROTOCOL"
ERR_JSON_RPC = "ERR_MCP_JSON_RPC_ERROR"
ERR_SESSION_INVALID = "ERR_MCP_SESSION_INVALID"
ERR_TOOL = "ERR_MCP_TOOL_ERROR"

MAX_PAGES = 1000


class SessionExpiredError(InvokeError):
    """The server turned a request away without running it, as it no longer knows the session."""


def closed_during_call(context: Context) -> InvokeError:
    return InvokeError("ERR_INVOKE_CANCELLED", f"{context.label} was closed during this call.")


class _Tool(TypedDict):
    name: Annotated[str, Field(min_length=1)]


class _Page(TypedDict):
    tools: list[_Tool]
    nextCursor: NotRequired[str | None]


class _Block(TypedDict):
    type: str
    text: NotRequired[str]
    data: NotRequired[str | bytes]
    mimeType: NotRequired[str | None]
    resource: NotRequired[Json]


class _CallResult(TypedDict):
    content: NotRequired[list[_Block]]
    isError: NotRequired[bool | None]


class _Session(TypedDict):
    sessionId: Annotated[str, Field(pattern="^[!-~]+$")]


class InstructedClient(Protocol):
    async def instructions(self) -> str | None: ...


class Client(Resource):
    async def instructions(self) -> str | None:
        """What the server said of itself when it was last connected to."""
        if not await self.instance.has(InstructedClient.instructions):
            return None
        return await self.instance.call(InstructedClient.instructions)

    async def tools(self) -> list[Json]:
        """Every page of the server's tools, as it describes them."""
        return await all_tools(self.invoke, self.label)

    async def call(self, name: str, arguments: Json) -> Json:
        """The tool's result, which may be one that has `isError`."""
        params = {"name": name, "arguments": arguments}
        result = await self.invoke({"method": "tools/call", "params": params})
        return _checked(_CallResult, result, self.label, "tools/call")


class SessionController(Protocol):
    async def provide(self) -> Json: ...


class SessionProvider(Resource):
    async def session_id(self) -> str:
        session = await self.instance.call(SessionController.provide)
        shapes.check_output(_Session, session, self.label, "what provide() gave")
        return str(session["sessionId"])


async def all_tools(invoke: Callable[[Json], Awaitable[Any]], label: str) -> list[Json]:
    tools: list[Json] = []
    cursors: set[str] = set()
    params: Json = {}
    while len(cursors) < MAX_PAGES:
        # An empty cursor is a cursor, yet some servers mean "no more" by it. Asked for that page,
        # they refuse, or start again.
        may_be_over = params.get("cursor") == ""
        try:
            reply = await invoke({"method": "tools/list", "params": params})
        except InvokeError as error:
            if may_be_over and (error.code == ERR_JSON_RPC or error.data == {"status": 400}):
                return tools
            raise
        page = _checked(_Page, reply, label, "tools/list")
        if (
            may_be_over
            and all(tool in tools for tool in page["tools"])
            and page.get("nextCursor") in cursors
        ):
            return tools
        tools += [tool for tool in page["tools"] if not (may_be_over and tool in tools)]
        cursor = page.get("nextCursor")
        if cursor is None or (may_be_over and cursor == ""):
            return tools
        if cursor in cursors:
            raise InvokeError(ERR_PROTOCOL, f"{label}: the server's list of tools repeats a page.")
        cursors.add(cursor)
        params = {"cursor": cursor}
    message = f"{label}: the server's list of tools has more than {MAX_PAGES:,} pages."
    raise InvokeError(ERR_PROTOCOL, message)


def _checked(shape: Any, result: Any, label: str, method: str) -> Json:
    if fault := shapes.fault_in(shape, result):
        raise InvokeError(ERR_PROTOCOL, f"{label}: in the server's reply to {method}, {fault}.")
    return dict(result)


CLIENT = Kind(
    "Client",
    "A connection to an MCP server: takes `{method, params}` and gives the JSON-RPC result.",
    capability="Telo.Invocable",
    resource=Client,
)
SESSION_PROVIDER = Kind(
    "SessionProvider",
    "Supplies an HTTP session that was opened elsewhere: `provide()` gives `{sessionId}`.",
    capability="Telo.Provider",
    resource=SessionProvider,
)
