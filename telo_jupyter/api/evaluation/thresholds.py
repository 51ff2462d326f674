"""Keeping only the surer rows: how many are left, and how many of those are right."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import floor

from telo_jupyter.api.evaluation.distributions import chance_of_at_least
from telo_jupyter.api.evaluation.significance import RISK

#: So many thresholds are put to the test, evenly spread over the rows.
_TESTED = 10


@dataclass(frozen=True)
class Cut:
    """The rows whose confidence is at least `confidence`."""

    confidence: float
    kept: int
    right: int
    #: The highest confidence among the rows that are left out.
    next_below: float | None

    @property
    def accuracy(self) -> float:
        return self.right / self.kept

    @property
    def threshold(self) -> float:
        """A short number that keeps the same rows."""
        below = -1 if self.next_below is None else self.next_below
        rounded = (floor(self.confidence * 10**places) / 10**places for places in range(2, 16))
        return next((each for each in rounded if below < each <= self.confidence), self.confidence)


class Curve:
    def __init__(self, rows: Iterable[tuple[float, bool]]) -> None:
        """Each row is a confidence, and whether the answer was right."""
        ranked, right = sorted(rows, reverse=True), 0
        #: From the surest rows to all of them. No threshold can part rows that are equally sure.
        self.cuts: list[Cut] = []
        for kept, (confidence, is_right) in enumerate(ranked, 1):
            right += is_right
            below = ranked[kept][0] if kept < len(ranked) else None
            if below != confidence:
                self.cuts.append(Cut(confidence, kept, right, below))

    def spread(self, count: int) -> list[Cut]:
        """At most `count` cuts, one at each equal step through the rows."""
        total, steps = self.cuts[-1].kept if self.cuts else 0, dict[int, Cut]()
        for cut in self.cuts:
            steps.setdefault(cut.kept * count // total, cut)
        return [cut for step, cut in steps.items() if step]

    def seen(self, accuracy: float) -> Cut | None:
        """The widest cut that reaches `accuracy` on these rows. It is fitted to their luck."""
        return next((cut for cut in reversed(self.cuts) if cut.accuracy >= accuracy), None)

    def proven(self, accuracy: float) -> Cut | None:
        """The widest cut whose accuracy on new rows is at least `accuracy`, but for `RISK`.

        Each cut gets an exact binomial test with an equal part of the risk. A cut that passes, or
        that has too few rows to pass at all, hands its part on to the next.
        """
        cuts, widest, risk = self.spread(_TESTED), None, 0.0
        for cut in cuts:
            risk += RISK / len(cuts)
            if chance_of_at_least(cut.right, cut.kept, accuracy) <= risk:
                widest = cut
            elif accuracy**cut.kept <= risk:
                risk = 0.0
        return widest
