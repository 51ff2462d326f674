"""A small MCP server for the tutorial: a pantry, kept in memory."""

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("pantry", log_level="ERROR")
grams = {"flour": 1500, "sugar": 400, "rice": 2000}


@server.tool(annotations=ToolAnnotations(read_only_hint=True), structured_output=False)
def amount_left(ingredient: str) -> str:
    """Say how much of an ingredient is left in the pantry."""
    return f"{grams.get(ingredient.lower(), 0)} grams"


@server.tool(structured_output=False)
def throw_away(ingredient: str) -> str:
    """Throw an ingredient away."""
    return f"Threw away {grams.pop(ingredient.lower(), 0)} grams of {ingredient}."


if __name__ == "__main__":
    server.run()
