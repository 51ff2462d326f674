"""For labels: which was given for which, and each one's precision and recall."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from typing import Any


class NoLabel(Enum):
    """What stands in a confusion matrix for an answer that is none of the labels."""

    OTHER = "(other)"
    FAILED = "(failed)"


@dataclass(frozen=True)
class ClassFigures:
    label: Any
    #: The rows that expect it.
    n: int
    #: `None` where it was never given, and where it was never expected.
    precision: float | None
    recall: float | None
    f1: float


class Confusion:
    def __init__(self, pairs: Iterable[tuple[Any, Any]]) -> None:
        """Each pair is the expected label and the given one."""
        self.counts = Counter(pairs)
        self._expected: Counter[Any] = Counter()
        self._given: Counter[Any] = Counter()
        for (expected, given), count in self.counts.items():
            self._expected[expected] += count
            self._given[given] += count
        found = {*self._expected, *self._given} - {*NoLabel}
        self.labels = sorted(found, key=_in_order)
        #: The matrix's columns.
        self.answers = [*self.labels, *(each for each in NoLabel if each in self._given)]

    def figures(self, label: Any) -> ClassFigures:
        right, expected, given = (
            self.counts[label, label],
            self._expected[label],
            self._given[label],
        )
        precision = right / given if given else None
        recall = right / expected if expected else None
        return ClassFigures(label, expected, precision, recall, 2 * right / (expected + given))


def _in_order(label: Any) -> tuple[bool, Any]:
    is_number = isinstance(label, int | float)
    return not is_number, label if is_number else str(label)
