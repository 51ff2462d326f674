"""The figures as Markdown tables."""

from __future__ import annotations

from collections.abc import Iterator
from statistics import median

from table import Entry, Row, Target


def amount(figure: str, value: float) -> str:
    if figure == "bytes":
        return f"{value / 1e3:,.0f} kB"
    if figure == "saved":
        return f"{value / 1e3:,.0f} kB saved"
    if figure == "memory":
        return f"{value / 1e6:,.0f} MB"
    if figure == "share":
        return f"{value:.0%} of the allowed rate"
    if figure == "refused":
        return f"{value:.1%} refused"
    if figure == "rate":
        return f"{value:.1f} tokens/s"
    time = f"{value:.2f} s" if value >= 0.1 else f"{value * 1e3:.3g} ms"
    return time + {"cpu": " CPU", "opening": " to open"}.get(figure, "")


def summary(entry: Entry) -> str:
    return ", ".join(amount(figure, entry.median(figure)) for figure in entry.rounds[0])


def verdict(row: Row, target: Target) -> list[str]:
    """The cells of a target's line."""
    ours, figure = row.entries[0], target.figure
    values = [each[figure] for each in ours.rounds]
    if target.against is None:
        against, measured = "", amount(figure, median(values))
        limit = amount(figure, target.limit)
    else:
        other = next(entry for entry in row.entries if entry.label == target.against)
        # Round by round, since a round's entries ran back to back under the same load.
        values = [value / each[figure] for value, each in zip(values, other.rounds, strict=True)]
        against, limit = f"{other.label}: {amount(figure, other.median(figure))}", target.limit
        spread = f" ({min(values):.2f} to {max(values):.2f})" * (len(values) > 1)
        measured = f"{median(values):.2f}{spread * (figure != 'bytes')}"
    is_floor = figure in ("rate", "share")
    is_met = median(values) >= target.limit if is_floor else median(values) <= target.limit
    return [
        amount(figure, ours.median(figure)),
        against,
        measured * bool(against),
        f"{'≥' if is_floor else '≤'} {limit}",
        "met" if is_met else "**missed**",
    ]


def targets_table(rows: list[Row]) -> Iterator[str]:
    yield "| Job | telo-jupyter | Against | Ratio (range) | Target | |"
    yield "|---" * 6 + "|"
    for row in rows:
        for number, target in enumerate(row.targets):
            yield _line([row.title * (number == 0), *verdict(row, target)])


def others_table(rows: list[Row]) -> Iterator[str]:
    """Whatever was measured and has no target."""
    yield "| Job | Also measured |"
    yield "|---|---|"
    for row in rows:
        ours, *others = row.entries
        used = {target.against for target in row.targets}
        compared = {target.figure for target in row.targets if target.against}
        rest = [e for e in others if e.label not in used or e.rounds[0].keys() - compared]
        if ours.rounds[0].keys() - {target.figure for target in row.targets}:
            rest.insert(0, ours)
        if rest:
            yield _line([row.title, "; ".join(f"{e.label}: {summary(e)}" for e in rest)])


def _line(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"
