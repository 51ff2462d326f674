"""Which of several identical requests this one is."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from telo_jupyter.modules.ai.result import ToolRun


@dataclass
class Numbering:
    _next: dict[str, int] = field(default_factory=dict)
    _given_back: dict[str, set[int]] = field(default_factory=dict)

    def take(self, key: str) -> int:
        if free := self._given_back.get(key):
            free.remove(number := min(free))
            return number
        self.skip_past(key, number := self._next.get(key, 0))
        return number

    def give_back(self, key: str, number: int) -> None:
        """A request that failed is not stored, so it must leave no gap for a replay to fall in."""
        self._given_back.setdefault(key, set()).add(number)

    def skip_past(self, key: str, number: int) -> None:
        self._next[key] = max(self._next.get(key, 0), number + 1)


@dataclass
class Lane:
    """One row of a batch. Its requests are numbered by its position, whenever they are made."""

    #: The key of the row's first request, and the row's number among those with that key.
    key: str
    number: int
    #: The tool that runs the batch, if any. A request under another tool is not the row's own.
    tool: ToolRun | None
    #: For the requests that the row's tools make.
    numbering: Numbering = field(default_factory=Numbering)
    #: The keys of its own requests so far. A provider that wraps a model may repeat one.
    asked: set[str] = field(default_factory=set)
