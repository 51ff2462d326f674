"""Declare language models, prompts, tools and agents in Telo's YAML, and run them in a notebook."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from telo_jupyter.errors import InvokeError, TeloError

if TYPE_CHECKING:
    from telo_jupyter.api.application import Telo, current
    from telo_jupyter.api.handle import Handle
    from telo_jupyter.modules.ai.result import Result

__all__ = ["Handle", "InvokeError", "Result", "Telo", "TeloError", "current"]

# Imported on first use, so that `%load_ext` costs nothing.
_HOMES = {
    "Telo": "api.application",
    "current": "api.application",
    "Handle": "api.handle",
    "Result": "modules.ai.result",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def load_ipython_extension(shell: Any) -> None:
    import_module(f"{__name__}.notebook.extension").load(shell)


def unload_ipython_extension(shell: Any) -> None:
    import_module(f"{__name__}.notebook.extension").unload(shell)
