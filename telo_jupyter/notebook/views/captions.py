"""The words around an answer, the same in HTML and in plain text."""

from telo_jupyter.errors import counted
from telo_jupyter.modules.ai.result import Result, Step
from telo_jupyter.notebook.views.html.markup import one_line
from telo_jupyter.plugin import Progress
from telo_jupyter.plugin.calls.cost import Charges
from telo_jupyter.plugin.calls.usage import Usage

UNFINISHED = "unfinished"
_CUT_SHORT = {
    "length": "This answer was cut off by the token limit.",
    "content-filter": "This answer was stopped by the provider's content filter.",
    "error": "The model reported an error, so this answer may be incomplete.",
}


def notice(result: Result) -> str:
    """What the run had to do without, and why the answer is not whole, if it is not."""
    return "\n".join(filter(None, [*result.notices, _why_not_whole(result)]))


def _why_not_whole(result: Result) -> str:
    if result.state == "failed":
        partial = result.text or result.max_steps
        what = "run" if result.max_steps else "answer"
        return f"Failed: this {what} is partial." if partial else "Failed."
    # The cell's error announces an interrupt, and the footer marks what it left.
    if result.state != "finished":
        return ""
    if result.stopped_by:
        return f"The agent reached its {result.stopped_by} limit before it had an answer."
    empty = not (result.text.strip() or result.images) and result.finish_reason != "tool-calls"
    return cut_short(result.finish_reason) or ("The model gave no text." if empty else "")


def cut_short(finish_reason: str | None) -> str:
    return _CUT_SHORT.get(finish_reason or "", "")


def numbered(result: Result) -> list[tuple[int, Step]]:
    """Each turn with the index that it has in `result.steps`, if it calls tools."""
    steps, number = [], 0
    for step in list(result.iterations):
        steps.append((number, step))
        if step.calls:
            number += 1
    return steps


def footer(result: Result, *, live: bool = False) -> str:
    who = one_line(result.model or result.name, 80)
    is_fallback = any(step.answered_by for step in list(result.iterations))
    facts = [f"answered by {who}" if is_fallback else who]
    if result.state != "running":
        facts += [
            confidence(result),
            summed(result, tokens(result.usage)),
            "" if result.stable and not live else price(result.charges),
        ]
        facts.append((result.finish_reason or "") if result.state == "finished" else UNFINISHED)
    if result.replayed and (live or not result.stable):
        facts.append("replayed")
    return " · ".join(filter(None, facts))


def confidence(result: Result) -> str:
    if not isinstance(by_field := result.confidence, dict):
        return "" if by_field is None else f"confidence {probability(by_field)}"
    fields = (f"{one_line(name, 40)} {probability(each)}" for name, each in by_field.items())
    return f"confidence: {', '.join(fields)}"


def probability(number: float | None) -> str:
    """Rounded down, so that it never reads as certain, or as meeting a threshold that it misses."""
    return "unknown" if number is None else f"{number:.8f}"[:4]


def tokens(usage: Usage) -> str:
    def count(number: int | None, side: str, part: int | None, kind: str) -> str:
        share = f" ({part:,} {kind})" if part else ""
        return f"{'unknown' if number is None else format(number, ',')} {side}{share}"

    if usage.prompt_tokens is None and usage.completion_tokens is None:
        total = usage.total_tokens
        return "tokens unknown" if total is None else counted(total, "token")
    sent = count(usage.prompt_tokens, "tokens in", usage.cached_tokens, "cached")
    return f"{sent}, {count(usage.completion_tokens, 'out', usage.reasoning_tokens, 'reasoning')}"


def summed(result: Result, count: str) -> str:
    """`count`, marked where it is the sum of only some turns."""
    is_partial = result.usage.total_tokens is not None and result.has_uncounted_turns
    return f"at least {count}" if is_partial else count


def price(charges: Charges) -> str:
    """Nothing where nothing is charged: for a local model, or a replay."""
    estimate = charges.estimate()
    return str(estimate) if estimate.dollars or estimate.unpriced_calls else ""


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{seconds:.1f} s"


def amount(progress: Progress) -> str:
    """`12 of 720 MB`, or nothing for a wait that has no measure."""
    if not progress.done and not progress.total:
        return ""
    scale, unit = 1, progress.unit
    if unit == "B":
        large = (progress.total or progress.done) >= 10**7
        scale, unit = (10**6, "MB") if large else (10**3, "kB")
    total = f" of {progress.total / scale:,.0f}" if progress.total else ""
    note = f" · {progress.note}" if progress.note else ""
    return f"{progress.done / scale:,.0f}{total} {unit}{note}"
