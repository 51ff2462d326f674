"""An agent's run: a header, a card for each step, and the answer."""

from telo_jupyter.errors import counted
from telo_jupyter.modules.ai.result import Result, Step, ToolRun
from telo_jupyter.notebook.views import captions
from telo_jupyter.notebook.views.html import markup
from telo_jupyter.notebook.views.html.markdown import rendered
from telo_jupyter.notebook.views.result import passages, reply, tool_calls

_MAX_NESTED = 20
_CALLS_IN_SUMMARY = 3
_LONGEST_REASON = 110


class Trace:
    """Draws one run and those nested in it. A step that has ended is drawn once."""

    def __init__(self, *, timed: bool, live: bool = False) -> None:
        self._timed = timed
        self._live = live
        self._cards: dict[Step, str] = {}
        #: The Python expression for each nested run.
        self._paths: dict[Result, str] = {}

    def whole(self, result: Result) -> str:
        running, steps = result.state == "running", captions.numbered(result)
        cards = [self.card(result, *each) for each in (steps[:-1] if running else steps)]
        if running and steps:
            number, step = steps[-1]
            text = _thought(step) + rendered(step.text)
            cards += _open_card(
                number, step, [text, *(self.call(result, step, c) for c in step.calls)]
            )
        cards.append(passages.section(result.sources))
        return self.header(result) + "".join(cards) + reply.ending(result, live=self._live)

    def header(self, result: Result) -> str:
        running = result.state == "running"
        ended = result.iterations[:-1] if running else result.iterations
        name = f"<b>{markup.text(result.name)}</b>"
        if running:
            used, limit = len(result.steps), result.max_steps or 1
            bar = f'<span class="telo-used" style="width:{min(100, 100 * used // limit)}%"></span>'
            line = name + markup.span("bar", bar)
            facts = [f"{used} of at most {counted(limit, 'step')}"]
        else:
            state, verb = _ending(result)
            line = tool_calls.sign(state) + name
            count = counted(len(result.steps), "step")
            facts = [f"{verb} after {count}" if result.steps else verb]
        if failed := _failed_calls(result):
            facts.append(counted(failed, "failed call"))
        total = result.usage.total_tokens
        facts.append(captions.summed(result, "" if total is None else counted(total, "token")))
        facts.append(captions.price(result.charges) if self._timed else "")
        line += markup.span("facts", markup.text(" · ".join(filter(None, facts))))
        if self._timed and ended:
            times = _times(sum(s.model_seconds for s in ended), sum(map(_tool_seconds, ended)))
            line += markup.span("meta", times)
        return markup.div("header", line)

    def card(self, result: Result, number: int, step: Step) -> str:
        """Of a step that has ended."""
        if step not in self._cards:
            last = step is result.iterations[-1]
            answers = last and result.state == "finished" and not (step.calls or step.rejected)
            self._cards[step] = (self._answer if answers else self._folded)(result, number, step)
        return self._cards[step]

    def call(self, result: Result, step: Step, call: ToolRun, *, headed: bool = True) -> str:
        nested = call.nested[:_MAX_NESTED]
        for index, each in enumerate(nested):
            place = f"calls[{step.calls.index(call)}].nested[{index}]"
            self._paths[each] = f"{self._path(result, step)}.{place}"
        inside = "".join(markup.div("nested", self._nested(each)) for each in nested)
        if more := len(call.nested) - len(nested):
            inside += markup.div("quiet", f"And {counted(more, 'more model call')}.")
        inside = tool_calls.printed(call) + tool_calls.displayed(call) + inside
        inside += tool_calls.result(call)
        if not headed:
            return inside
        return tool_calls.heading(call, timed=self._timed) + markup.div("indent", inside)

    def _path(self, result: Result, step: Step) -> str:
        """The Python expression for a step that called tools."""
        run = self._paths.get(result) or result.variable or "RESULT"
        return f"{run}.steps[{result.steps.index(step)}]"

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
        # A reason is worth a second line.
        summary = markup.span(
            "grow" if state == "done" else "flowing", _summary(result, step, state)
        )
        line = _index(number, step) + tool_calls.sign(state) + summary
        line += tool_calls.always_mark(step.calls)
        # The summary of a lone, short call already says all that its heading would.
        lone = len(step.calls) == 1 and not step.text and tool_calls.is_brief(step.calls[0])
        body = reply.reasoning(step.reasoning) + rendered(step.text)
        body += "".join(self.call(result, step, call, headed=not lone) for call in step.calls)
        if step.rejected:
            body += markup.div("warning", markup.text(f"Sent back: {step.rejected}"))
        body += markup.div("warning", captions.cut_short(step.finish_reason))
        facts = captions.tokens(step.usage)
        if self._timed:
            facts += f" · {_plain_times(step)}"
        if step.calls and step.finish_reason:
            facts += f" · go on from here with {markup.code(f'--after {self._path(result, step)}')}"
        style = {"done": "card", "failed": "card-failed"}.get(state, "card-held")
        is_open = state != "done" or any(map(tool_calls.is_query, step.calls))
        return (
            f'<details class="telo-{style}"{" open" if is_open else ""}>'
            f'<summary class="telo-summary">{markup.span("line", line + self._measures(step))}'
            f"</summary>{markup.div('body', body + markup.div('footer', facts))}</details>"
        )

    def _measures(self, step: Step) -> str:
        total = step.usage.total_tokens
        facts = [] if total is None else [counted(total, "token")]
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
        if result.sources:
            current, last = [*current, last, passages.section(result.sources)], ""
        ending = reply.ending(result, live=True)
        return [self._trace.header(result), *self._settled, *current, last + ending]

    def _current(self, number: int, step: Step) -> list[str]:
        thinks = not (step.calls or step.finish_reason)
        text = self._reply.blocks(step.reasoning, step.text, typed=False, thinks=thinks)
        return _open_card(number, step, [*text, *(self._call(step, call) for call in step.calls)])

    def _call(self, step: Step, call: ToolRun) -> str:
        now = _call_version(call)
        if call not in self._calls or self._calls[call][0] != now:
            self._calls[call] = now, self._trace.call(self._result, step, call)
        return self._calls[call][1]


def version(result: Result) -> object:
    """A cheap value that differs whenever the result would be drawn differently."""
    latest = [
        (step.text, step.finish_reason, step.tool_seconds, *map(_call_version, step.calls))
        for step in result.iterations[-1:]
    ]
    about = result.state, result.model, result.replayed, len(result.iterations), len(result.sources)
    return about, result.text, result.reasoning, latest


def _call_version(call: ToolRun) -> object:
    output = call.printed, call.displayed
    return call.state, call.content, output, call.seconds, [*map(version, call.nested)]


def _open_card(number: int, step: Step, parts: list[str]) -> list[str]:
    """The step under way. It is cut into blocks, so that its earlier parts are not sent again."""
    states = {call.state for call in step.calls}
    doing = "The model is writing" if step.text or step.reasoning else "Waiting for the model"
    if step.calls:
        doing = "Calling tools"
    line = markup.span("grow", f"<b>{doing}</b>")
    if step.finish_reason:
        line += markup.span("meta", captions.tokens(step.usage))
    sign = tool_calls.sign("waiting" if "waiting" in states else "running")
    first, *others = [part for part in parts if part] or [""]
    first = markup.div("row", _index(number, step) + sign + line) + first
    if not others:
        return [markup.div("active", first)]
    middle = [markup.div("active-middle", part) for part in others[:-1]]
    return [markup.div("active-top", first), *middle, markup.div("active-end", others[-1])]


def _index(number: int, step: Step) -> str:
    return markup.span("number", f"[{number}]") if step.calls else ""


def _ending(result: Result) -> tuple[str, str]:
    """The state whose sign heads a run that has ended, and how it ended."""
    if result.state == "failed":
        return "failed", "failed"
    if result.state == "interrupted":
        return "interrupted", "stopped"
    if result.stopped_by:
        return "warned", "reached its limit"
    if captions.cut_short(result.finish_reason):
        return "warned", "cut short"
    return "warned" if _failed_calls(result) else "done", "finished"


def _failed_calls(result: Result) -> int:
    """Those of nested runs included."""
    calls = [call for step in result.iterations for call in step.calls]
    return sum((call.state == "failed") + sum(map(_failed_calls, call.nested)) for call in calls)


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
        return "warned" if "warned" in map(tool_calls.shown_state, step.calls) else "done"
    return "denied" if "denied" in states else "interrupted"


def _summary(result: Result, step: Step, state: str) -> str:
    """What the step did, on one line."""
    if not step.calls:
        if step.rejected:
            return _because("The answer did not fit the schema", step.rejected)
        return _because(tool_calls.state_word(state), result.error.message if result.error else "")
    summary = ", ".join(map(tool_calls.brief_signature, step.calls[:_CALLS_IN_SUMMARY]))
    if more := len(step.calls[_CALLS_IN_SUMMARY:]):
        summary += f" and {more} more"
    if state != "done":
        such = [call for call in step.calls if tool_calls.shown_state(call) == state]
        some = f"{len(such)} of {len(step.calls)} " if 0 < len(such) < len(step.calls) else ""
        if state == "warned":
            trouble = next(tool_calls.troubles_inside(such[0]), such[0].notice.strip("[]"))
            return f"{summary} · {markup.span('amber', _briefly(trouble))}"
        why = tool_calls.reason(such[0]) if such and state == "failed" else ""
        return _because(f"{summary} · {some}{tool_calls.state_word(state)}", why)
    outcomes = "; ".join(map(tool_calls.outcome, step.calls[:_CALLS_IN_SUMMARY]))
    return f"{summary} → {markup.phrase(outcomes)}"


def _because(what: str, why: str) -> str:
    return f"{what}: {_briefly(why)}" if why else what


def _briefly(reason: str) -> str:
    return markup.phrase(markup.one_line(reason, _LONGEST_REASON))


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
