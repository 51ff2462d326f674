"""`AiMcp.ToolProvider`: the tools of an MCP server, for agents."""

from typing import Any

from telo_jupyter.modules.ai.tools.provider import TOOL_PROVIDER
from telo_jupyter.modules.mcp.results import content_for_model, raise_if_error
from telo_jupyter.modules.mcp.tools import ToolsConfig
from telo_jupyter.plugin import Context, Json, Kind, Module


class ToolProvider:
    def __init__(self, config: ToolsConfig, context: Context) -> None:
        self._client = config.client
        self._name = context.name

    async def list_tools(self) -> list[Json]:
        """Asked afresh, over the open connection: approval must not rest on hints gone stale."""
        return [_definition(tool) for tool in await self._client.tools()]

    async def instructions(self) -> str | None:
        return await self._client.instructions()

    async def call_tool(self, name: str, arguments: Json) -> Any:
        result = await self._client.call(name, arguments)
        raise_if_error(result, f'AiMcp.ToolProvider "{self._name}"', name)
        return content_for_model(result)


def _definition(tool: Json) -> Json:
    hints = tool["annotations"] if isinstance(tool.get("annotations"), dict) else {}
    schema = tool.get("inputSchema") or {"type": "object", "additionalProperties": True}
    read_only = hints.get("readOnlyHint") is True
    description = tool.get("description") or tool.get("title") or hints.get("title")
    return {
        "name": tool["name"],
        **({"description": str(description)} if description else {}),
        # The agent judges whether what is no object is a schema at all.
        "parameters": schema if isinstance(schema, dict) else {"allOf": [schema]},
        "hints": {
            "readOnly": read_only,
            "destructive": not read_only and hints.get("destructiveHint") is not False,
        },
    }


module = Module(
    "ai-mcp",
    [
        Kind(
            "ToolProvider",
            "Offers the tools of an MCP server to agents.",
            ToolProvider,
            ToolsConfig,
            extends=TOOL_PROVIDER,
        )
    ],
)
