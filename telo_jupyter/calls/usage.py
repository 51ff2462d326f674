"""The calls of one application, by model."""

from __future__ import annotations

from dataclasses import dataclass, field

from telo_jupyter.calls.cost import Bill, Tariff
from telo_jupyter.modules.ai.result import Usage


@dataclass
class ModelUsage:
    """One line of `%telo usage`."""

    resource: str
    model: str
    #: Calls that reached the model, and of those the ones whose tokens are not known.
    calls: int = 0
    uncounted_calls: int = 0
    usage: Usage = field(default_factory=Usage)
    replayed_calls: int = 0
    replayed_usage: Usage = field(default_factory=Usage)
    bill: Bill = field(default_factory=Bill, repr=False)

    def enter(self, usage: Usage, tariff: Tariff | None) -> None:
        """A call that has no tariff was replayed."""
        if tariff is None:
            self.replayed_calls += 1
            self.replayed_usage += usage
        else:
            self.calls += 1
            self.uncounted_calls += usage.total_tokens is None
            self.usage += usage
            self.bill[tariff, usage] += 1

    @property
    def cost(self) -> float | None:
        """Estimated US dollars, or `None` if that is not known for every call."""
        return self.bill.estimate().total


class Ledger(dict[tuple[str, str], ModelUsage]):
    def __missing__(self, key: tuple[str, str]) -> ModelUsage:
        return self.setdefault(key, ModelUsage(*key))
