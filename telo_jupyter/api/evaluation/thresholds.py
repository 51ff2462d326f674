"""Keeping only the surer rows: how many are left, and how many of those are right."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import floor

from telo_jupyter.api.evaluation.distributions import chance_of_at_least
from telo_jupyter.api.evaluation.significance import RISK

#: So many thresholds are put to the test, evenly spread over the rows.
_TESTED = 10


@dataclass(frozen=True)
class Cutoff:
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
        self.cutoffs: list[Cutoff] = []
        for kept, (confidence, is_right) in enumerate(ranked, 1):
            right += is_right
            below = ranked[kept][0] if kept < len(ranked) else None
            if below != confidence:
                self.cutoffs.append(Cutoff(confidence, kept, right, below))

    def spread(self, count: int) -> list[Cutoff]:
        """At most `count` cutoffs, one at each equal step through the rows."""
        total, steps = self.cutoffs[-1].kept if self.cutoffs else 0, dict[int, Cutoff]()
        for cutoff in self.cutoffs:
            steps.setdefault(cutoff.kept * count // total, cutoff)
        return [cutoff for step, cutoff in steps.items() if step]

    def seen(self, accuracy: float) -> Cutoff | None:
        """The widest cutoff that reaches `accuracy` on these rows. It is fitted to their luck."""
        return next(
            (cutoff for cutoff in reversed(self.cutoffs) if cutoff.accuracy >= accuracy), None
        )

    def proven(self, accuracy: float) -> Cutoff | None:
        """The widest cutoff whose accuracy on new rows is at least `accuracy`, but for `RISK`.

        Each cutoff gets an exact binomial test with an equal part of the risk. One that passes, or
        that has too few rows to pass at all, hands its part on to the next.
        """
        cutoffs, widest, risk = self.spread(_TESTED), None, 0.0
        for cutoff in cutoffs:
            risk += RISK / len(cutoffs)
            if chance_of_at_least(cutoff.right, cutoff.kept, accuracy) <= risk:
                widest = cutoff
            elif accuracy**cutoff.kept <= risk:
                risk = 0.0
        return widest
