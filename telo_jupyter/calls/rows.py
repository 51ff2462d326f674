"""The row of a batch that a call is made for."""

from __future__ import annotations

from contextvars import ContextVar
from dataclasses import dataclass, field

from telo_jupyter.calls.numbering import Numbering
from telo_jupyter.plugin.calls import call_depth
from telo_jupyter.plugin.cost import Totals

current_row: ContextVar[BatchRow | None] = ContextVar("telo_row", default=None)


@dataclass
class BatchRow:
    """Its requests are numbered by its position, in whatever order the rows finish."""

    #: The key of the row's first request, and the row's number among those with that key.
    key: str
    number: int
    totals: Totals = field(default_factory=Totals)
    #: A call that is deeper than this, such as a tool's, is not the row's own.
    depth: int = field(default_factory=call_depth.get)
    #: The row of another batch, whose tool runs this one.
    outer: BatchRow | None = field(default_factory=current_row.get)
    #: The keys of its own requests so far. A provider that wraps a model may repeat one.
    asked: set[str] = field(default_factory=set)
    #: For the requests that are not its own, or that it repeats.
    numbering: Numbering = field(default_factory=Numbering)

    def count(self, totals: Totals) -> None:
        self.totals.add(totals)
        if self.outer:
            self.outer.count(totals)
