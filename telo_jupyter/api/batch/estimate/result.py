"""What a dry run of a batch gives."""

from __future__ import annotations

from dataclasses import dataclass

from telo_jupyter.api.batch.estimate.range import Range
from telo_jupyter.errors import counted

_NOTHING = Range()


@dataclass(frozen=True)
class BatchEstimate:
    """Estimates add up, so `sum(estimates)` is that of several batches."""

    rows: int = 0
    #: Rows that the cache, a recording or `resume` supplies.
    cached_rows: int = 0
    #: Rows that would fail unsent, as for a missing value.
    skipped_rows: int = 0
    #: Of the other rows. Each is `None` where it cannot be told. The cost is in US dollars.
    input_tokens: Range | None = _NOTHING
    output_tokens: Range | None = _NOTHING
    cost: Range | None = _NOTHING
    #: What the figures leave out.
    notes: tuple[str, ...] = ()

    @property
    def rows_to_ask(self) -> int:
        return self.rows - self.cached_rows - self.skipped_rows

    def __add__(self, other: BatchEstimate) -> BatchEstimate:
        return BatchEstimate(
            self.rows + other.rows,
            self.cached_rows + other.cached_rows,
            self.skipped_rows + other.skipped_rows,
            _sum(self.input_tokens, other.input_tokens),
            _sum(self.output_tokens, other.output_tokens),
            _sum(self.cost, other.cost),
            tuple(dict.fromkeys(self.notes + other.notes)),
        )

    def __radd__(self, zero: int) -> BatchEstimate:
        return self if zero == 0 else NotImplemented

    def facts(self, *, with_cost: bool = True) -> list[tuple[str, str, str]]:
        """Each as a label, the likely figure, and what there is to add."""
        others = {"cached": self.cached_rows, "cannot be sent": self.skipped_rows}
        aside = "".join(f", {count:,} {what}" for what, count in others.items() if count)
        facts = [("Rows to ask", f"{self.rows_to_ask:,}", f"of {counted(self.rows, 'row')}{aside}")]
        if not self.rows_to_ask:
            return facts
        facts += [
            ("Tokens in", *_in_tokens(self.input_tokens)),
            ("Tokens out", *_in_tokens(self.output_tokens)),
        ]
        return [*facts, ("Cost", *_in_dollars(self.cost))] if with_cost else facts

    def as_text(self, *, with_cost: bool = True) -> str:
        lines = [
            f"{label}: {figure} ({aside})" if aside else f"{label}: {figure}"
            for label, figure, aside in self.facts(with_cost=with_cost)
        ]
        return "\n".join([*lines, *self.notes])

    def __repr__(self) -> str:
        return self.as_text()


def _sum(one: Range | None, other: Range | None) -> Range | None:
    return None if one is None or other is None else one + other


def _in_tokens(tokens: Range | None) -> tuple[str, str]:
    if tokens is None:
        return "unknown", ""
    low, likely, high = (f"{_two_digits(n):,.0f}" for n in (tokens.low, tokens.likely, tokens.high))
    return f"about {likely}", f"{low} to {high}"


def _in_dollars(cost: Range | None) -> tuple[str, str]:
    if cost is None:
        return "unknown", ""
    if cost.high < 0.01:
        return "under $0.01" if cost.high else "free", ""
    low, likely, high = (_dollars(_two_digits(n)) for n in (cost.low, cost.likely, cost.high))
    return f"about {likely}", f"{low} to {high}"


def _dollars(amount: float) -> str:
    return f"${amount:,.{0 if amount >= 10 else 2}f}"


def _two_digits(number: float) -> float:
    """More would claim what is not known."""
    return float(f"{number:.2g}")
