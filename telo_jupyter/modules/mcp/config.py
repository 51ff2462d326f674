"""The fields of the two clients."""

import os
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, ConfigDict, Field

from telo_jupyter.modules.mcp.contract import SessionProvider
from telo_jupyter.plugin import Config, RefersTo
from telo_jupyter.plugin.locations import Locates
from telo_jupyter.plugin.system.http import checked_headers

ProtocolVersion = Literal["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"]


class ClientInfo(Config):
    name: str = Field(description="The client's name.")
    version: str = Field(description="The client's version.")


class ClientConfig(Config):
    model_config = ConfigDict(hide_input_in_errors=True)

    client_info: ClientInfo | None = Field(
        None, description="How the client introduces itself. Default: `telo-mcp-client`, `0.1.0`."
    )
    protocol_version: ProtocolVersion | None = Field(
        None, description="The revision of MCP to ask for. Default: one that the server speaks."
    )
    timeout: float = Field(
        300,
        gt=0,
        allow_inf_nan=False,
        description="Seconds to wait for the server to start, and for each reply.",
    )


def _path_of_command(command: str, _: Path) -> str | None:
    return command if "/" in command else None


def _path_of_argument(word: str, folder: Path) -> str | None:
    """A server starts in the manifest's folder, so `server.py` is a path too."""
    is_there = ("." in word or "/" in word) and os.path.exists(folder / word)  # noqa: PTH110
    return word if is_there or word.startswith(("./", "../")) else None


class StdioConfig(ClientConfig):
    command: Annotated[str, Locates(path=_path_of_command)] = Field(
        min_length=1,
        description="The server's program. `python` is the Python that runs the notebook.",
    )
    args: Annotated[list[str], Locates(path=_path_of_argument)] = Field(
        [], repr=False, description="Its arguments. `./x` and `../x` start beside the manifest."
    )
    env: dict[str, str] = Field(
        {}, repr=False, description="Its environment variables. It inherits no keys."
    )
    shutdown_grace_ms: float = Field(
        5000,
        ge=0,
        allow_inf_nan=False,
        description="Milliseconds between asking the server to terminate and killing it.",
    )


class HttpConfig(ClientConfig):
    url: str = Field(
        repr=False, description="The server's address, such as `http://localhost:8000/mcp`."
    )
    headers: Annotated[dict[str, str], AfterValidator(checked_headers)] = Field(
        {}, repr=False, description="HTTP headers for each request, such as `Authorization`."
    )
    session_provider: Annotated[SessionProvider | None, RefersTo("mcp-client#SessionProvider")] = (
        Field(None, description="Gives the session's id at each call, in place of a handshake.")
    )
