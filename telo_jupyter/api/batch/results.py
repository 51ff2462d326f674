"""What has become of each row of a batch."""

import time
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from telo_jupyter.errors import TeloError
from telo_jupyter.plugin.calls.cost import Estimate, Totals
from telo_jupyter.plugin.calls.usage import Usage

NOT_RUN = "ERR_NOT_RUN"
#: A column of those batches only whose model is an `Ai.Fallback`.
ANSWERED_BY = "answered_by"
SOURCES = "sources"
#: From the highest: the least confidence of each band that a view counts, and its name.
BANDS = {0.99: "0.99 or more", 0.9: "0.9 to 0.99", 0.7: "0.7 to 0.9", 0: "under 0.7"}

#: A column with more distinct values than this holds no labels.
_MOST_LABELS = 1000
#: The rate is that of so many latest rows, so that it follows a server that slows down.
_PACED_ROWS = 200
_LATEST_ROWS = 5


@dataclass(slots=True)
class Outcome:
    request_key: str | None = None
    text: str | None = None
    finish_reason: str | None = None
    code: str | None = NOT_RUN
    error: str | None = f"{NOT_RUN}: The batch stopped before this row was finished."
    usage: Usage = field(default_factory=Usage)
    value: Any = None
    #: By column, such as `confidence` or `mood_confidence`, if it was asked for.
    confidence: dict[str, float | None] | None = None
    #: Of an `Ai.Fallback`, the model that gave the answer.
    answered_by: str | None = None
    #: Where the passages that the model was given are from, by their numbers.
    sources: str | None = None
    #: The answer's log-probabilities, further choices, citations and images, as JSON text.
    extras: str | None = None
    notices: Sequence[str] = ()

    def succeed(self) -> None:
        self.code = self.error = None

    def fail(self, error: TeloError) -> None:
        """What did arrive goes into the error, where nobody takes it for an answer."""
        self.code, self.error = error.code, f"{error.code}: {error.message}"
        if self.text:
            self.error += f"\nIts text: {self.text}"
        self.text = self.value = self.confidence = None

    @property
    def answer(self) -> dict[str, Any]:
        """By column: the fields where there are any, and else the value or the text."""
        if isinstance(self.value, dict):
            return self.value
        return {"text": self.text} if self.value is None else {"value": self.value}

    @property
    def provenance(self) -> dict[str, Any]:
        """By column: what is said about the answer."""
        answerer = {ANSWERED_BY: self.answered_by} if self.answered_by else {}
        return {**(self.confidence or {}), **answerer}


@dataclass
class Group:
    """The rows that have one label, or that failed in one way."""

    #: The position of the topmost, which is the same in whatever order rows finish.
    first: int
    count: int = 0

    def add(self, position: int) -> None:
        self.first, self.count = min(self.first, position), self.count + 1


class Tally:
    """What a view shows of the finished rows. Neither adding nor reading grows with the table."""

    def __init__(self) -> None:
        self.latest: deque[int] = deque(maxlen=_LATEST_ROWS)
        #: By code, and by whether the token limit cut the answer.
        self.causes: dict[tuple[str, bool], Group] = {}
        #: By column. `None` for one that has turned out to hold no labels.
        self.labels: dict[str, dict[str | int | None, Group] | None] = {}
        #: By column: how many rows each model answered, or each band of confidence has.
        self.provenance: dict[str, Counter[str]] = {}

    def add(self, position: int, outcome: Outcome) -> None:
        self.latest.append(position)
        if outcome.code:
            is_cut = outcome.finish_reason == "length"
            self.causes.setdefault((outcome.code, is_cut), Group(position)).add(position)
            return
        for column, cell in outcome.provenance.items():
            counts = self.provenance.setdefault(column, Counter())
            counts[cell if column == ANSWERED_BY else _band(cell)] += 1
        for column, cell in outcome.answer.items():
            if (groups := self.labels.setdefault(column, {})) is None:
                continue
            labels = cell if isinstance(cell, list) else [cell]
            is_countable = all(isinstance(label, str | int | None) for label in labels)
            if is_countable:
                for label in labels:
                    groups.setdefault(label, Group(position)).add(position)
            if not is_countable or len(groups) > _MOST_LABELS:
                self.labels[column] = None


def _band(confidence: float | None) -> str:
    if confidence is None:
        return "none"
    return next(name for least, name in BANDS.items() if confidence >= least)


class Pace:
    """How fast rows finish."""

    def __init__(self) -> None:
        self._times = deque([time.monotonic()], maxlen=_PACED_ROWS + 1)

    def add(self) -> None:
        self._times.append(time.monotonic())

    def rows_per_second(self) -> float:
        return (len(self._times) - 1) / max(time.monotonic() - self._times[0], 1e-6)

    def __str__(self) -> str:
        rate = self.rows_per_second()
        if rate >= 1:
            return f"{rate:,.1f} rows/s"
        return f"{1 / rate:,.1f} s a row" if rate else ""


class BatchResults:
    def __init__(self, count: int) -> None:
        self.outcomes = [Outcome() for _ in range(count)]
        #: This run's own: reused rows are not in them.
        self.answered = self.failed = 0
        self.totals = Totals()
        #: Kept up as rows finish: pricing `totals` again for each would take ever longer.
        self.estimate = Estimate()
        #: Rows taken from an earlier table, and answered rows that the cache supplied.
        self.reused = self.cached = 0
        self.cache_fault: str | None = None
        #: Rows of the table to resume that a person edited, and that match no row of this batch.
        self.lost_edits = 0
        self.stopped_by: str | None = None
        self.tally = Tally()
        #: Without the rows that the cache supplied, which say nothing of the time left.
        self.pace = Pace()
        #: Why rows are waiting, while any is.
        self.notice = ""
        self.is_stopping = False

    def count(self, totals: Totals) -> None:
        self.totals.add(totals)
        self.estimate += totals.charges.estimate()

    @property
    def done(self) -> int:
        return self.answered + self.failed + self.reused

    @property
    def has_answers(self) -> bool:
        return bool(self.answered or self.reused)

    @property
    def tokens(self) -> int:
        """Those that this run spent."""
        return self.totals.usage.total_tokens or 0

    def tokens_used(self) -> str:
        tokens = f"{self.tokens:,} tokens"
        return f"at least {tokens}" if self.totals.uncounted_calls else tokens

    def warnings(self) -> list[str]:
        """Of all but the rows without an answer."""
        notices = dict.fromkeys(notice for each in self.outcomes for notice in each.notices)
        return [warning for warning in (*notices, self.cache_fault) if warning]

    def shortfall(self) -> str | None:
        """A sentence that counts the rows without an answer, if there are any."""
        codes = Counter(each.code for each in self.outcomes if each.code)
        if not codes:
            return None
        counted = ", ".join(f"{count:,} {code}" for code, count in sorted(codes.items()))
        stopped = f" The batch reached its {self.stopped_by} limit." if self.stopped_by else ""
        # A mistake such as a misspelt option fails every row, and a few rows do not stop a batch.
        errors = (each.error for each in self.outcomes if each.code == "ERR_INVALID_INPUT")
        cause = f"\n{next(errors)}" if "ERR_INVALID_INPUT" in codes and not self.has_answers else ""
        return (
            f"{codes.total():,} of {len(self.outcomes):,} rows failed or have no answer "
            f"({counted}).{stopped} See the 'error' column.{cause}"
        )
