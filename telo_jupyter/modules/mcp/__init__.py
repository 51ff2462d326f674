"""Clients of Model Context Protocol servers. `provider` offers their tools to agents."""

from telo_jupyter.modules.mcp.clients import HTTP_CLIENT, STDIO_CLIENT
from telo_jupyter.modules.mcp.contract import CLIENT, SESSION_PROVIDER
from telo_jupyter.modules.mcp.tools import TOOLS_CALL, TOOLS_LIST
from telo_jupyter.plugin import Module

module = Module(
    "mcp-client", [CLIENT, STDIO_CLIENT, HTTP_CLIENT, SESSION_PROVIDER, TOOLS_CALL, TOOLS_LIST]
)
