import copy
import json
import re

import pytest

from telo_jupyter.modules.ai.result import Result, Step, Table, ToolRun
from telo_jupyter.notebook.views import answer, live
from telo_jupyter.notebook.views.result.trace import LiveTrace
from telo_jupyter.plugin.calls.cost import Charges, Pricing
from telo_jupyter.plugin.calls.usage import Usage

CHARGES = Charges({(Pricing("gpt-4o", vendor="openai"), Usage(480, 0)): 1})
PIXEL = {"type": "image", "mediaType": "image/png", "data": "iVBORw0KGgo="}


def call(name="population", state="done", content="231800", **fields):
    arguments = fields.pop("arguments", {"city": "Porto"})
    return ToolRun("call_7", name, arguments, state=state, content=content, seconds=0.25, **fields)


def step(*calls, **fields):
    usual = {"usage": Usage(6, 3, 9), "model_seconds": 0.75, "tool_seconds": 0.25 * len(calls)}
    usual["finish_reason"] = "tool-calls" if calls else "stop"
    return Step(calls=list(calls), **usual | fields)


def run(*steps, name="Analyst", **fields):
    usual = {"state": "finished", "finish_reason": "stop", "text": "It is **big**."}
    steps = [*steps, step(text=usual["text"])] if "state" not in fields else list(steps)
    return Result(name, "tiny", iterations=steps, max_steps=8, **usual | fields)


def words(html):
    return " ".join(re.sub(r"<[^>]*>", "", html).replace("&quot;", '"').split())


def cards(html):
    """Each step's summary, and whether it is open."""
    found = re.findall(r"<details style=\"[^\"]*\"( open)?><summary[^>]*>(.*?)</summary>", html)
    return [(words(summary), bool(is_open)) for is_open, summary in found]


def test_done_steps_fold_to_a_line_and_the_others_stay_open():
    result = run(
        step(call()),
        step(call(), call("drop", "failed", "Error: locked", origin="OSError in T")),
        step(call("drop", "denied", "Error: the user said no.")),
        stable=True,
    )
    html = answer.html(result)
    assert cards(html) == [
        ('[0]✓population(city="Porto") → 2318009 tokens', False),
        ('[1]✕population(city="Porto"), drop(city="Porto") · 1 of 2 failed: locked9 tokens', True),
        ('[2]⊘drop(city="Porto") · denied9 tokens', True),
    ]
    for said in "finished after 3 steps · 1 failed call", "lockedOSError in T", "The user said no.":
        assert said in words(html)
    assert html.index("<strong>big</strong>") > html.rindex("</details>")


def test_the_bar_splits_model_time_from_tool_time_without_the_wait_for_approval():
    html = answer.html(run(step(call(), tool_seconds=60)))
    assert "width:75%" in html
    assert "model 750 ms, tools 250 ms" in html


def test_a_recorded_run_and_its_replay_are_saved_alike():
    def recorded(seconds, **fields):
        inner = run(step(call(), model_seconds=seconds), name="Inner", stable=True, **fields)
        outer = ToolRun(f"id{seconds}", "ask", {}, state="done", seconds=seconds, nested=[inner])
        return run(step(outer, call(), model_seconds=seconds), stable=True, **fields)

    first, again = recorded(3.0, charges=CHARGES), recorded(0.01, replayed=True)
    assert answer.html(first) == answer.html(again)
    assert answer.plain(first) == answer.plain(again)


def test_results_are_drawn_as_what_they_are():
    html = answer.html(
        run(
            step(call(table=Table(["city"], [["Braga"]], 120, 1), printed="Looking\n")),
            step(call(content=[PIXEL])),
            step(call(content="\n".join(f"line {n}" for n in range(40)))),
            step(call(arguments={"sql": "SELECT 1\nFROM a_table_with_a_long_name", "limit": 3})),
        )
    )
    assert ">Braga</td>" in html
    assert "120 rows × 1 column. The model saw the first row." in html
    assert "Printed Looking" in words(html)
    assert 'src="data:image/png;base64,iVBORw0KGgo="' in html
    assert html.index("line 3") < html.index("All 40 lines") < html.index("line 39")
    assert '<span class="k">SELECT</span> <span class="m">1</span>\n' in html
    assert "population(limit=3, …)" in words(html)


def test_an_agent_called_as_a_tool_is_inside_the_card_of_its_step():
    inner = run(step(call("census")), name="Inner")
    html = answer.html(run(step(call("ask", nested=[inner]))))
    assert html.index("<details") < html.index("Inner") < html.index("census")
    assert html.index("census") < html.rindex("</details>")


@pytest.mark.parametrize("state", ["done", "failed", "denied", "running"])
def test_text_from_a_tool_or_a_model_stays_text(state):
    text = '<x y="1"> $a$ \\(b\\) \x1b[2J'
    images = [{**PIXEL, "data": text}, {**PIXEL, "mediaType": "image/svg+xml"}]
    calls = [
        call(text, state, text, arguments={text: text}, printed=text, origin=text),
        call(text, state, images, arguments={text: f"{text}\n" * 20}),
        call(text, state, table=Table([text], [[text]], 1, 1), nested=[run(name=text)]),
        call(text, state, displayed=tuple((f"text/{kind}", text) for kind in ("html", "plain"))),
        call(text, state, arguments=None, invalid_arguments=text),
    ]
    steps = [step(rejected=text), *map(step, calls), step(*calls)]
    result = run(*steps, name=text, state="running" if state == "running" else "failed")
    for html in answer.html(result), "".join(LiveTrace(result).blocks()):
        assert not re.search("<x|<img|\x1b", html)
        outside_code = re.sub(r"<(pre|code)\b.*?</\1>", "", html, flags=re.DOTALL)
        assert not re.search(r"[$\\](?!</span>)", outside_code)
    assert "\x1b" not in answer.plain(result)


def test_a_finished_run_has_no_meter():
    html = answer.html(run(step(call()), stable=True))
    assert words(html).startswith("✓Analystfinished after 1 step")
    assert "height:6px" not in html


def test_each_card_gives_the_expression_for_its_step():
    inner = run(step(call("census")), name="Inner")
    result = run(step(rejected="No."), step(call()), step(call(), call(nested=[inner])))
    assert "--after RESULT.steps[0]" in answer.html(result)
    result.variable = "r"
    paths = re.findall("--after (.*?)<", answer.html(result))
    steps = [result.steps[0], inner.steps[0], result.steps[1]]
    assert [eval(path, {"r": result}) for path in paths] == steps


def test_a_nested_agent_is_summed_up_by_its_answer_or_by_what_failed_in_it():
    def asking(inner):
        return step(call("ask", content=json.dumps(inner.to_dict()), arguments={}, nested=[inner]))

    deep = run(step(call("drop", "failed", "Error: locked")), name="Deep")
    html = answer.html(run(asking(run()), asking(run(asking(deep))), stable=True))
    assert cards(html)[:2] == [
        ("[0]✓ask() → It is big.9 tokens", False),
        ("[1]!ask() · drop failed in Deep: locked9 tokens", True),
    ]


def test_colour_codes_and_lines_that_were_written_over_are_dropped():
    red = "\x1b[1;31mred\x1b[0m"
    result = run(step(call(content=red, printed=f"10%\r100%\r\n{red}")))
    assert "Printed 100% red red" in words(answer.html(result))
    assert "    100%\n    red\n  done: red" in answer.plain(result)


def test_a_run_that_ended_early_says_so():
    unfinished = step(text="Let me", finish_reason=None)
    html = answer.html(run(step(call()), unfinished, state="interrupted", stable=True))
    assert cards(html)[1] == ("■unfinished9 tokens", True)
    assert "stopped after 1 step" in html
    html = answer.html(run(step(call()), state="finished", stopped_by="maxSteps"))
    assert "reached its maxSteps limit" in html
    assert "Answer" not in html


def test_an_ended_card_is_not_sent_again_so_it_stays_as_the_reader_left_it():
    result = run(step(call()), step(call(state="running", content="")), state="running")
    trace = LiveTrace(result)
    before = trace.blocks()
    result.iterations[1].calls[0].state = "done"
    result.iterations.append(step(text="So", finish_reason=None))
    after = trace.blocks()
    assert "2 of at most 8 steps" in before[0]
    assert "The model is writing" in after[-1]
    assert "231800" in before[1]
    assert after[1] == before[1]


def test_a_terminal_follows_the_run_and_ends_with_the_plain_form(capsys):
    first = step(call(printed="Looking\n"), call("drop", "denied", "Error: no."), text="Checking.")
    done = run(first)
    result = run(state="running", text="")
    view = live.open_view(result)
    waiting = copy.deepcopy(first)
    waiting.calls[1].state = "waiting"
    for result.iterations in [step(text="Check", finish_reason=None)], [waiting]:
        view.draw(None)
    so_far = capsys.readouterr().out
    assert so_far.endswith('> drop(city="Porto")\n')
    vars(result).update(vars(done))
    view.close()
    assert so_far + capsys.readouterr().out == answer.plain(done) + "\n"
    assert answer.plain(done).split("\n") == [
        "[Analyst]",
        "Checking.",
        "[step 0]",
        '> population(city="Porto")',
        "  printed: Looking",
        "  done: 231800",
        '> drop(city="Porto")',
        "  denied: no.",
        "",
        "It is **big**.",
        "",
        "[tiny · tokens unknown · stop]",
    ]


STEPS = """
import threading, types
from telo_jupyter.plugin.calls.usage import Usage
from telo_jupyter.modules.ai.result import Result, Step, ToolRun
from telo_jupyter.notebook.views import buttons, draft, live

clock = types.SimpleNamespace(now=100.0)
live.time = draft.time = buttons.time = types.SimpleNamespace(monotonic=lambda: clock.now)

def steps(count, seconds_each):
    result = Result("Analyst", "tiny", max_steps=count)
    view = live.open_view(result)
    for number in range(count):
        call = ToolRun("id", "add", {"a": number, "b": 1}, state="running", seconds=0.001)
        step = Step(calls=[call], usage=Usage(600, 30, 630), finish_reason="tool-calls")
        step.model_seconds = step.tool_seconds = 0.001
        result.iterations.append(step)
        view.draw(None, now=True)
        call.state, call.content = "done", str(number + 1)
        clock.now += seconds_each
        view.draw(None)
    result.state = "finished"
    view.close()
"""


def bytes_sent(kernel, code):
    return sum(len(json.dumps(message, default=str)) for message in kernel.ok(code).messages)


@pytest.mark.parametrize("seconds_each", [0.001, 0.1])
def test_fifty_quick_steps_send_at_most_300_kb_and_leave_no_thread(module_kernel, seconds_each):
    module_kernel.ok(STEPS)
    fifty = bytes_sent(module_kernel, f"steps(50, {seconds_each})")
    assert fifty <= 300_000
    assert bytes_sent(module_kernel, f"steps(500, {seconds_each})") <= 12 * fifty
    assert "telo-view" not in module_kernel.value("[t.name for t in threading.enumerate()]")
