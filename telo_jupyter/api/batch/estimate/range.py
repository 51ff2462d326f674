"""An amount that is not known exactly."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Range:
    low: float = 0
    likely: float = 0
    high: float = 0

    def __add__(self, other: Range) -> Range:
        return Range(self.low + other.low, self.likely + other.likely, self.high + other.high)

    def __mul__(self, times: Range | float) -> Range:
        by = times if isinstance(times, Range) else Range(times, times, times)
        return Range(self.low * by.low, self.likely * by.likely, self.high * by.high)

    def __round__(self) -> Range:
        return Range(round(self.low), round(self.likely), round(self.high))
