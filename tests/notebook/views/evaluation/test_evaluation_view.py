"""The saved form of an evaluation."""

import base64
import json
import re
from xml.etree import ElementTree

import pytest

from telo_jupyter.api.batch.estimate.range import Range
from telo_jupyter.api.batch.estimate.result import BatchEstimate
from telo_jupyter.notebook.views.evaluation import estimate, saved
from tests.support.sure_server import MOOD, SureServer, declare

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def evaluate(telo, names):
    """With candidates that are functions: `a` answers with the column of its name, and so on."""

    def run(candidates, rows, **keywords):
        for name in candidates:
            names[name] = eval(f"lambda {name}: {name}")
            telo.declare(
                f"kind: Python.Function\nmetadata: {{name: {name.upper()}}}\nfunction: {name}"
            )
        return telo.evaluate(list(candidates.upper()), rows, **keywords)

    return run


def right_on(**counts):
    """Of 40 rows, each candidate has the first so many right."""
    return [
        {"label": "x"} | {name: "x" if n < count else "y" for name, count in counts.items()}
        for n in range(40)
    ]


@pytest.mark.parametrize(
    "counts, verdict",
    [
        ({"a": 30, "b": 36}, "B is really ahead of A (p = 0.031)."),
        ({"a": 30, "b": 30}, "A and B have the same score."),
        (
            {"a": 30, "b": 36, "c": 34},
            "B scores highest, but its lead over C (p = 0.50) and A (p = 0.094) may be luck.",
        ),
        (
            {"a": 10, "b": 36, "c": 34},
            "B is really ahead of A (p < 0.001). Its lead over C (p = 0.50) may be luck.",
        ),
    ],
)
def test_the_verdict(evaluate, counts, verdict):
    report = evaluate("".join(counts), right_on(**counts), expected="label")
    assert verdict in saved.plain(report).splitlines()


def test_rows_where_candidates_disagree_come_first(evaluate):
    rows = [{"label": "x", "a": "y", "b": "y"}, {"label": "x", "a": "x", "b": "y"}, {"a": "x"}]
    text = saved.plain(evaluate("ab", rows, expected="label"))
    assert "2 rows against label · 1 with no expected value left out" in text
    assert (
        "2 rows with a wrong answer. The candidates disagree on 1.\n"
        "   a  b  expected  A  B\n"
        "1  x  y  x         x  y\n"
        "0  y  y  x         y  y\n"
    ) in text


def test_a_row_keeps_its_number_when_rows_above_it_are_left_out(evaluate):
    rows = [{"a": "x"}, {"a": "x", "label": "x"}, {"a": "y", "label": "x"}]
    assert "\n2  y  x         y\n" in saved.plain(evaluate("a", rows, expected="label"))


def test_text_stays_text_and_unread_columns_and_secrets_stay_out(evaluate, telo):
    telo.runtime.environment.protect("hunter2-hunter2")
    row = {"a": "<script>hunter2-hunter2", "label": "<img src=x>$1$", "note": "private"}
    report = evaluate("a", [row] * 2, expected="label")
    html = saved.html(report)
    assert "&lt;script&gt;" in html and "&lt;img" in html
    assert not re.search("<script|<img|hunter2|private", html)
    assert not re.search("hunter2|private", saved.plain(report))


def test_its_size_does_not_grow_with_the_rows_or_the_labels(evaluate):
    rows = [dict.fromkeys("abc", f"{n} " * 300) | {"label": f"L{n % 40}"} for n in range(400)]
    report = evaluate("abc", rows, expected="label")
    assert "weakest of 40 labels" in saved.plain(report)
    assert len(saved.html(report)) + len(saved.plain(report)) < 50_000


def test_a_run_that_ends_before_its_judge_starts_keeps_the_answers(telo, server):
    declare(telo, server, price={"input": 100_000, "output": 100_000})
    telo.declare("""
        kind: Ai.Prompt
        metadata: {name: Judge}
        model: !ref M
        template: ${{ inputs.answer }}
        schema: {type: boolean}
    """)
    report = telo.evaluate("M", [{"prompt": "true"}] * 3, score="Judge", maxCost=1)
    assert report.rows.answer.tolist() == ["true", "true"]
    assert "not scored" in saved.html(report)
    assert "reached its cost limit with 3 answers still to score" in saved.plain(report)


def test_confidence_is_plotted_and_a_replay_saves_the_same(telo, tmp_path):
    rows = [{"prompt": f"good 0.{999 - n}", "y": "good" if n < 30 else "bad"} for n in range(40)]
    rows.insert(0, {"prompt": "neither 0.5", "y": "bad"})
    views = []
    with SureServer() as server:
        for _ in range(3):
            server.reply("Neither.")
        declare(telo, server, price={"input": 1, "output": 1})
        for mode in ("auto", "replay"):
            telo.record(tmp_path / "calls.jsonl", mode)
            report = telo.evaluate(
                "M", rows, expected="y", schema=MOOD, confidence=True, concurrency=1
            )
            views.append(json.dumps([saved.html(report), saved.plain(report)]))
    assert views[0] == views[1] and len(server.requests) == 43
    assert re.search(r"95%  ≥ 0.969 keeps 76% \(31\) +not proven", saved.plain(report))
    (picture,) = re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', saved.html(report))
    line = ElementTree.fromstring(base64.b64decode(picture)).find("{*}polyline")
    heights = [float(point.split(",")[1]) for point in line.get("points").split()]
    assert len(set(heights[:30])) == 1 and heights[29] < heights[30] < heights[39]


def test_what_candidates_have_in_common_is_said_once(evaluate):
    rows = [*right_on(a=30, b=30), {"label": "x", "a": None, "b": None}]
    shown = saved.plain(evaluate("ab", rows, expected="label"))
    assert "They are right on the same rows." in shown
    assert shown.count("ERR_MISSING_VALUE") == 1 and "A and B: 1 row" in shown


def test_a_function_does_not_hide_a_dry_runs_cost(evaluate):
    estimates = {
        "Prompt": BatchEstimate(40, cost=Range(2.84, 40.4, 58)),
        "Rule": BatchEstimate(40, input_tokens=None, output_tokens=None, cost=None),
    }
    _, shown = estimate.html_and_plain(evaluate("a", right_on(a=1), expected="label"), estimates)
    assert "Cost: about $40 ($2.80 to $58)\nThese totals leave out Rule." in shown
