"""The table of `%telo usage`."""

from __future__ import annotations

from telo_jupyter.calls.usage import ModelUsage


def usage_table(lines: list[ModelUsage]) -> tuple[list[str], list[list[str]]]:
    headers = ["Name", "Model", "Calls", "Tokens in", "Tokens out", "Price"]
    replays = any(line.replayed_calls for line in lines)
    rows = [_row(line) for line in lines]
    if len(lines) > 1:
        rows.append(_row(_total(lines)))
    if replays:
        return [*headers, "Replayed calls", "Replayed tokens"], rows
    return headers, [row[: len(headers)] for row in rows]


def _total(lines: list[ModelUsage]) -> ModelUsage:
    total = ModelUsage(resource="Total", model="")
    for line in lines:
        total.add(line)
    return total


def _row(line: ModelUsage) -> list[str]:
    def count(tokens: int | None, calls: int, uncounted: int = 0) -> str:
        if tokens is None:
            return "unknown" if calls else "0"
        return f"at least {tokens:,}" if uncounted else f"{tokens:,}"

    return [
        line.resource,
        line.model,
        f"{line.calls:,}",
        count(line.usage.prompt_tokens, line.calls, line.uncounted_calls),
        count(line.usage.completion_tokens, line.calls, line.uncounted_calls),
        str(line.charges.estimate()).removeprefix("price ") or "nothing",
        f"{line.replayed_calls:,}",
        count(line.replayed_usage.total_tokens, line.replayed_calls),
    ]
