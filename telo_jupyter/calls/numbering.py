"""Which of several identical requests this one is."""

from collections.abc import MutableMapping
from dataclasses import dataclass, field


@dataclass
class Numbering:
    _next: MutableMapping[str, int] = field(default_factory=dict)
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
