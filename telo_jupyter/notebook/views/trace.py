"""An agent's run: a header, a card for each step, and the answer."""

from telo_jupyter.modules.ai.result import Result, Step, ToolRun
from telo_jupyter.notebook.views import captions, reply, tool_calls
from telo_jupyter.notebook.views.html import markup
from telo_jupyter.notebook.views.html.markdown import rendered

_MOST_NESTED = 20
_CALLS_IN_SUMMARY = 3


class Trace:
    """Draws one run and those nested in it. A step that has ended is drawn once."""

    def __init__(self, *, timed: bool, live: bool = False) -> None:
        self._timed = timed
        self._live = live
        self._cards: dict[Step, str] = {}

    def whole(self, result: Result) -> str:
        running, steps = result.state == "running", captions.numbered(result)
        cards = [self.card(result, *each) for each in (steps[:-1] if running else steps)]
        if running and steps:
            number, step = steps[-1]
            text = _thought(step) + rendered(step.text)
            cards += _open_card(result, number, step, [text, *map(self.call, step.calls)])
        return self.header(result) + "".join(cards) + reply.ending(result, live=self._live)

    def header(self, result: Result) -> str:
        steps, limit = captions.numbered(result), result.max_steps or 1
        used = steps[-1][0] if steps else 0
        running = result.state == "running"
        count = f"step {used or 1} of {limit}" if running else f"{used} of {limit} steps"
        share = min(100, round(100 * used / limit))
        meter = markup.span("bar", f'<span class="telo-used" style="width:{share}%"></span>')
        total = result.usage.total_tokens
        used_tokens = "" if total is None else markup.counted(total, "token")
        facts = [count, captions.summed(result, used_tokens)]
        facts.append(captions.price(result) if self._timed else "")
        summary = markup.text(" · ".join(filter(None, facts)))
        line = f"<b>{markup.text(result.name)}</b>{meter}{markup.span('meta', summary)}"
        ended = [step for _, step in (steps[:-1] if running else steps)]
        if self._timed and ended:
            times = _times(sum(s.model_seconds for s in ended), sum(map(_tool_seconds, ended)))
            line += markup.span("grow", " ") + markup.span("meta", times)
        return markup.div("header", line)

    def card(self, result: Result, number: int, step: Step) -> str:
        """Of a step that has ended."""
        if step not in self._cards:
            last = step is result.iterations[-1]
            answers = last and result.state == "finished" and not (step.calls or step.rejected)
            self._cards[step] = (self._answer if answers else self._folded)(result, number, step)
        return self._cards[step]

    def call(self, call: ToolRun, *, headed: bool = True) -> str:
        nested = call.nested[:_MOST_NESTED]
        inside = "".join(markup.div("nested", self._nested(each)) for each in nested)
        if more := len(call.nested) - len(nested):
            inside += markup.div("quiet", f"And {markup.counted(more, 'more model call')}.")
        inside = tool_calls.printed(call) + inside + tool_calls.result(call)
        if not headed:
            return inside
        return tool_calls.heading(call, timed=self._timed) + markup.div("indent", inside)

    def _nested(self, result: Result) -> str:
        if result.max_steps:
            return self.whole(result)
        return markup.div("header", f"<b>{markup.text(result.name)}</b>") + reply.whole(result)

    def _answer(self, result: Result, number: int, step: Step) -> str:
        label = markup.span("grow", markup.span("blue", "<b>Answer</b>"))
        line = markup.div("row", label + self._measures(step))
        return markup.div("answer", line + reply.reasoning(step.reasoning) + reply.body(result))

    def _folded(self, result: Result, number: int, step: Step) -> str:
        state = _state(result, step)
        summary = markup.span("grow", _summary(step, state))
        line = f"{markup.span('number', str(number))}{tool_calls.sign(state)}{summary}"
        # The summary of a lone, short call already says all that its heading would.
        lone = len(step.calls) == 1 and not step.text and tool_calls.is_brief(step.calls[0])
        body = reply.reasoning(step.reasoning) + rendered(step.text)
        body += "".join(self.call(call, headed=not lone) for call in step.calls)
        if step.rejected:
            body += markup.div("warning", markup.text(f"Sent back: {step.rejected}"))
        body += markup.div("warning", captions.cut_short(step.finish_reason))
        facts = captions.tokens(step.usage)
        if self._timed:
            facts += f" · {_plain_times(step)}"
        style = {"done": "card", "failed": "card-failed"}.get(state, "card-held")
        return (
            f'<details class="telo-{style}"{"" if state == "done" else " open"}>'
            f'<summary class="telo-summary">{markup.span("line", line + self._measures(step))}'
            f"</summary>{markup.div('body', body + markup.div('footer', facts))}</details>"
        )

    def _measures(self, step: Step) -> str:
        total = step.usage.total_tokens
        facts = [] if total is None else [markup.counted(total, "token")]
        seconds = step.model_seconds + _tool_seconds(step)
        if not (self._timed and seconds):
            return markup.span("meta", "".join(facts))
        share = round(100 * step.model_seconds / seconds)
        bar = markup.span("split", f'<span class="telo-model" style="width:{share}%"></span>')
        return markup.span("meta", " · ".join([*facts, captions.duration(seconds)])) + bar


class LiveTrace:
    """A run as blocks. Ended steps never change again, so a card that was opened stays open."""

    def __init__(self, result: Result) -> None:
        self._result = result
        self._trace = Trace(timed=True, live=True)
        self._settled: list[str] = []
        self._settled_steps = 0
        self._reply = reply.GrowingReply()
        self._calls: dict[ToolRun, tuple[object, str]] = {}

    def blocks(self) -> list[str]:
        result = self._result
        running, steps = result.state == "running", captions.numbered(result)
        ended = steps[:-1] if running else steps
        if fresh := ended[self._settled_steps :]:
            self._settled.append("".join(self._trace.card(result, *each) for each in fresh))
            self._settled_steps = len(ended)
            self._reply, self._calls = reply.GrowingReply(), {}
        *current, last = self._current(*steps[-1]) if running and steps else [""]
        ending = reply.ending(result, live=True)
        return [self._trace.header(result), *self._settled, *current, last + ending]

    def _current(self, number: int, step: Step) -> list[str]:
        thinks = not (step.calls or step.finish_reason)
        text = self._reply.blocks(step.reasoning, step.text, typed=False, thinks=thinks)
        return _open_card(self._result, number, step, [*text, *map(self._call, step.calls)])

    def _call(self, call: ToolRun) -> str:
        now = _call_version(call)
        if call not in self._calls or self._calls[call][0] != now:
            self._calls[call] = now, self._trace.call(call)
        return self._calls[call][1]


def version(result: Result) -> object:
    """A cheap value that differs whenever the result would be drawn differently."""
    latest = [
        (step.text, step.finish_reason, step.tool_seconds, *map(_call_version, step.calls))
        for step in result.iterations[-1:]
    ]
    about = result.state, result.model, result.replayed, len(result.iterations)
    return about, result.text, result.reasoning, latest


def _call_version(call: ToolRun) -> object:
    return call.state, call.content, call.printed, call.seconds, [*map(version, call.nested)]


def _open_card(result: Result, number: int, step: Step, parts: list[str]) -> list[str]:
    """The step under way. It is cut into blocks, so that its earlier parts are not sent again."""
    states = {call.state for call in step.calls}
    doing = "the model is writing" if step.text or step.reasoning else "waiting for the model"
    if step.calls:
        doing = "waiting for approval" if "waiting" in states else "running tools"
    where = f"of {result.max_steps} · {doing}"
    line = markup.span("grow", f"<b>Step {number}</b> {markup.span('quiet', where)}")
    if step.finish_reason:
        line += markup.span("meta", captions.tokens(step.usage))
    sign = tool_calls.sign("waiting" if "waiting" in states else "running")
    first, *others = [part for part in parts if part] or [""]
    first = markup.div("row", sign + line) + first
    if not others:
        return [markup.div("active", first)]
    middle = [markup.div("active-middle", part) for part in others[:-1]]
    return [markup.div("active-top", first), *middle, markup.div("active-end", others[-1])]


def _thought(step: Step) -> str:
    thinks = step.reasoning and not (step.text or step.calls)
    return reply.thinking(step.reasoning) if thinks else reply.reasoning(step.reasoning)


def _state(result: Result, step: Step) -> str:
    states = {call.state for call in step.calls}
    if step.rejected or "failed" in states:
        return "failed"
    if not (step.calls and step.finish_reason):
        return "failed" if result.state == "failed" else "interrupted"
    if states == {"done"}:
        return "warned" if any(call.notice for call in step.calls) else "done"
    return "denied" if "denied" in states else "interrupted"


def _summary(step: Step, state: str) -> str:
    """What the step did, on one line."""
    if not step.calls:
        return (
            "The answer did not fit the schema" if step.rejected else tool_calls.state_word(state)
        )
    summary = ", ".join(map(tool_calls.brief_signature, step.calls[:_CALLS_IN_SUMMARY]))
    if more := len(step.calls[_CALLS_IN_SUMMARY:]):
        summary += f" and {more} more"
    if state != "done":
        count = sum(tool_calls.shown_state(call) == state for call in step.calls)
        some = f"{count} of {len(step.calls)} " if 0 < count < len(step.calls) else ""
        return f"{summary} · {some}{tool_calls.state_word(state)}"
    outcomes = "; ".join(map(tool_calls.outcome, step.calls[:_CALLS_IN_SUMMARY]))
    return f"{summary} → {markup.text(outcomes)}"


def _tool_seconds(step: Step) -> float:
    """The step's own figure counts the wait for approval, and the sum counts overlaps twice."""
    return min(step.tool_seconds, sum(call.seconds for call in step.calls))


def _times(model: float, tools: float) -> str:
    """The totals, which are also the key to the bars' colours."""
    return (
        f"{markup.span('blue', '■')} model {captions.duration(model)} &ensp;"
        f"{markup.span('violet', '■')} tools {captions.duration(tools)}"
    )


def _plain_times(step: Step) -> str:
    tools = f", tools {captions.duration(_tool_seconds(step))}" if step.calls else ""
    return f"model {captions.duration(step.model_seconds)}{tools}"
