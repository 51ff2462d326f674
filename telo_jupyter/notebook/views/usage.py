"""The table of `%telo usage`."""

from telo_jupyter.calls.usage import ModelUsage

_HEADERS = ["Name", "Model", "Calls", "Tokens in", "Tokens out", "Price"]
#: Shown only where some call was of that sort.
_OPTIONAL_HEADERS = ["Replayed calls", "Replayed tokens", "Cached calls", "Failed calls"]


def usage_table(lines: list[ModelUsage]) -> tuple[list[str], list[list[str]]]:
    rows = [_row(line) for line in lines]
    if len(lines) > 1:
        rows.append(_row(_total(lines)))
    columns = zip([*_HEADERS, *_OPTIONAL_HEADERS], *rows, strict=True)
    shown = [column for column in columns if column[0] in _HEADERS or set(column[1:]) != {"0"}]
    headers, *rows = map(list, zip(*shown, strict=True))
    return headers, rows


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
        f"{line.cached_calls:,}",
        f"{line.failed_calls:,}",
    ]
