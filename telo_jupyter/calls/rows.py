"""The batch, and the row of it, that a call is made for."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field

from telo_jupyter.calls.cache_store import CacheStore
from telo_jupyter.calls.numbering import Numbering
from telo_jupyter.errors import ERR_AUTHENTICATION, ERR_NO_CONFIDENCE, TeloError
from telo_jupyter.plugin.calls import Call, call_depth
from telo_jupyter.plugin.calls.budget import Budget, budgets
from telo_jupyter.plugin.calls.cost import Totals

current_row: ContextVar[BatchRow | None] = ContextVar("telo_row", default=None)


_HITS_EVERY_ROW = {
    ERR_AUTHENTICATION,
    ERR_NO_CONFIDENCE,
    "ERR_INVALID_ENVIRONMENT",
    "ERR_INVOKE_CANCELLED",
    "ERR_MANIFEST_VALIDATION_FAILED",
    "ERR_MISSING_EXTRA",
    "ERR_MODEL_NOT_FOUND",
    "ERR_PRICE_UNKNOWN",
    "ERR_QUOTA_EXCEEDED",
    "ERR_RECORDING_FILE",
    "ERR_RECORDING_MISS",
    "ERR_USAGE_UNKNOWN",
}


def stops_the_batch(error: TeloError) -> bool:
    return error.code in _HITS_EVERY_ROW or error.is_outage


class RowNotRun(asyncio.CancelledError):
    """The batch was stopped while this row waited to be sent."""


@dataclass(eq=False)
class BatchState:
    #: `None` where the cache is off.
    cache: CacheStore | None
    #: Whether to ask again for what the cache has.
    fresh: bool
    #: Shows why the rows are waiting. An empty text removes it.
    show_notice: Callable[[str], None]
    stopping: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass
class BatchRow:
    """Its requests are numbered by its position, in whatever order the rows finish."""

    batch: BatchState
    #: The key of the row's first request, and the row's number among those with that key.
    key: str
    number: int
    #: What `key` would be for the `Call.plainer` of that request.
    plainer_key: str = ""
    totals: Totals = field(default_factory=Totals)
    calls: list[Call] = field(default_factory=list)
    #: A call that is deeper than this, such as a tool's, is not the row's own.
    depth: int = field(default_factory=call_depth.get)
    #: The row of another batch, whose tool runs this one.
    outer: BatchRow | None = field(default_factory=current_row.get)
    #: The keys of its own requests so far. A provider that wraps a model may repeat one.
    asked: set[str] = field(default_factory=set)
    #: For the requests that are not its own, or that it repeats.
    numbering: Numbering = field(default_factory=Numbering)
    #: A `maxCost` kept one of its calls from being sent, so whatever it gave is not its answer.
    is_out_of_money: bool = False

    #: Those that hold for the whole row. A tool may set a further one for its own calls.
    budgets: tuple[Budget, ...] = field(default_factory=budgets.get)

    def note_refusal(self, *, is_replayed: bool) -> None:
        """A call was not sent for a `maxCost`. In a replay, which spends nothing, it was once."""
        if any(is_replayed or budget.left <= 0 for budget in self.budgets):
            self.is_out_of_money = True
        if self.outer:
            self.outer.note_refusal(is_replayed=is_replayed)

    def count(self, totals: Totals) -> None:
        self.totals.add(totals)
        if self.outer:
            self.outer.count(totals)
