"""`Mcp.ToolsCall` and `Mcp.ToolsList`: a server's tools without a model."""

from typing import Annotated

from pydantic import Field

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.ai import shapes
from telo_jupyter.modules.mcp.clients import CallParams
from telo_jupyter.modules.mcp.contract import ERR_PROTOCOL, Client
from telo_jupyter.modules.mcp.results import raise_if_error
from telo_jupyter.plugin import Config, Context, Json, Kind, RefersTo


class ToolsConfig(Config):
    client: Annotated[Client, RefersTo("mcp-client#Client")] = Field(description="The MCP client.")


class ToolsCall:
    def __init__(self, config: ToolsConfig, context: Context) -> None:
        self._client = config.client
        self._context = context

    async def invoke(self, inputs: Json) -> Json:
        shapes.check_inputs(CallParams, inputs, self._context.label)
        result = await self._client.call(inputs["name"], inputs.get("arguments", {}))
        raise_if_error(result, f'Mcp.ToolsCall "{self._context.name}"', inputs["name"])
        if "content" not in result:
            message = f"{self._client.label}: the server's reply to tools/call has no 'content'."
            raise InvokeError(ERR_PROTOCOL, message)
        kept = ("content", "structuredContent")
        return {key: result[key] for key in kept if result.get(key) is not None}

    async def input_schema(self) -> Json:
        return {
            "type": "object",
            "properties": {"name": {"type": "string"}, "arguments": {"type": "object"}},
            "required": ["name"],
            "additionalProperties": False,
        }


class ToolsList:
    def __init__(self, config: ToolsConfig, context: Context) -> None:
        self._client = config.client
        self._label = context.label

    async def invoke(self, inputs: Json) -> Json:
        if inputs:
            raise InvokeError("ERR_INPUT_INVALID", f"{self._label} takes no inputs.")
        return {"tools": await self._client.tools()}

    async def input_schema(self) -> Json:
        return {"type": "object", "properties": {}, "additionalProperties": False}


TOOLS_CALL = Kind(
    "ToolsCall",
    "Calls a tool of an MCP server: takes `{name, arguments}` and gives its content.",
    ToolsCall,
    ToolsConfig,
    "Telo.Invocable",
)
TOOLS_LIST = Kind(
    "ToolsList", "Lists the tools of an MCP server.", ToolsList, ToolsConfig, "Telo.Invocable"
)
