"""A server made with the SDK. It speaks over stdio, or over HTTP on the port that it is given."""

import asyncio
import os
import socket
import sys
from pathlib import Path

import uvicorn
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

server = MCPServer("workshop", log_level="ERROR")
READS = ToolAnnotations(read_only_hint=True)
meeting = asyncio.Barrier(2)


@server.tool(title="Addition", annotations=READS)
async def add(a: int, b: int, context: Context) -> int:
    """Adds two numbers."""
    await context.report_progress(1, 2)
    return a + b


@server.tool(annotations=READS, structured_output=False)
async def meet(name: str) -> str:
    """Returns only once another call is here too."""
    await meeting.wait()
    return name


@server.tool(annotations=ToolAnnotations(destructive_hint=False), structured_output=False)
def repeat(text: str, times: int = 1) -> str:
    return text * times


@server.tool(structured_output=False)
def write(path: str) -> str:
    with Path(path).open("a") as file:
        file.write("x")
    return "written"


@server.tool()
def refuse() -> str:
    raise ToolError("The shelf is empty.")


@server.tool(structured_output=False)
def picture() -> Image:
    return Image(data=b"hello", format="png")


@server.tool(annotations=READS)
async def hang(path: str) -> str:
    await asyncio.to_thread(write, path)
    await asyncio.Event().wait()


@server.tool()
def crash(path: str) -> str:
    write(path)
    os._exit(3)


if __name__ == "__main__":
    if len(sys.argv) == 1:
        server.run()
    else:
        listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
        print(listener.getsockname()[1], flush=True)
        config = uvicorn.Config(server.streamable_http_app(), log_level="error")
        uvicorn.Server(config).run([listener])
