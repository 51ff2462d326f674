"""What the AI resources of one runtime share, and what a caller sets for the calls it makes."""

from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

from telo_jupyter.modules.ai.result import ToolRun
from telo_jupyter.plugin.system.context_variables import set_within


@dataclass
class Session:
    #: In a notebook, a tool that may be destructive asks first, unless its entry says otherwise.
    asks_by_default: bool = False


@dataclass(frozen=True)
class Calling:
    """Holds for a call, and for the calls that its tools make."""

    approve_all: bool = False
    #: A widget shows what tools print, so it need not reach stdout too.
    shows_prints: bool = False
    #: The tool call that is running.
    tool: ToolRun | None = None
    #: The characters at which its result will be cut.
    result_limit: int | None = None
    #: The label of the resource whose result is the tool's, with no expression in between.
    read_by_model: str | None = None


_calling: ContextVar[Calling] = ContextVar("telo_calling", default=Calling())  # noqa: B039


def calling() -> Calling:
    return _calling.get()


def calling_with(**changes: Any) -> AbstractContextManager[None]:
    return set_within(_calling, replace(_calling.get(), **changes))
