"""What has become of each row of a batch."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from telo_jupyter.errors import TeloError
from telo_jupyter.plugin.calls.cost import Estimate, Totals
from telo_jupyter.plugin.calls.usage import Usage

NOT_RUN = "ERR_NOT_RUN"


@dataclass(slots=True)
class Outcome:
    request_key: str | None = None
    text: str | None = None
    finish_reason: str | None = None
    code: str | None = NOT_RUN
    error: str | None = f"{NOT_RUN}: The batch stopped before this row was finished."
    usage: Usage = field(default_factory=Usage)
    value: Any = None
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
        self.text = self.value = None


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

    def count(self, totals: Totals) -> None:
        self.totals.add(totals)
        self.estimate += totals.charges.estimate()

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
        notices = dict.fromkeys(notice for each in self.outcomes for notice in each.notices)
        return [warning for warning in (*notices, self.cache_fault, self.shortfall()) if warning]

    def shortfall(self) -> str | None:
        """A sentence that counts the rows without an answer, if there are any."""
        codes = Counter(each.code for each in self.outcomes if each.code)
        if not codes:
            return None
        counted = ", ".join(f"{count:,} {code}" for code, count in sorted(codes.items()))
        stopped = f" The batch reached its {self.stopped_by} limit." if self.stopped_by else ""
        return (
            f"{codes.total():,} of {len(self.outcomes):,} rows failed or have no answer "
            f"({counted}).{stopped} See the 'error' column."
        )
