"""`%ai_eval` in a real kernel. The server echoes, so a prompt answers with the column it reads."""

import re
import threading

import pytest

SETUP = """import pandas as pd
table = pd.DataFrame({"a": ["x", "y", "x"], "b": ["x", "x", "y"], "true label": ["x", "y", "x"]})
table["label"] = table["true label"]"""
PROMPTS = """%%telo
kind: Ai.Prompt
metadata: {name: A}
model: !ref M
template: "${{ inputs.a }}"
---
kind: Ai.Prompt
metadata: {name: B}
model: !ref M
system: Be B.
template: "${{ inputs.b }}"
"""


@pytest.fixture(autouse=True)
def candidates(kernel):
    kernel.ok(SETUP)
    kernel.ok(PROMPTS)


def scores(kernel):
    return kernel.value("report.summary.score.round(2).to_dict()")


def test_it_is_shown_once_and_again_by_its_variable(kernel):
    cell = kernel.ok('%ai_eval A, B table --expected "true label" --into report')
    (shown,) = cell.shown
    assert "A scores highest, but its lead over B (p = 0.50) may be luck." in cell.text
    assert "3 rows" in str(cell.of_type("comm_open", "comm_msg"))
    assert scores(kernel) == {"A": 1, "B": 0.33}
    assert kernel.ok("report").shown == kernel.ok("%telo last").shown == [shown]


def test_the_options_reach_the_evaluation(kernel):
    kernel.ok("%ai_eval A,B table --score (lambda x, row: x == row.b) --models M --into report")
    assert scores(kernel) == {"A@M": 0.33, "B@M": 1}
    kernel.ok("%ai_eval A,B table --expected label -i b=${{ row.a }} --concurrency 1 --into report")
    assert scores(kernel) == {"A": 1, "B": 1}
    kernel.ok("%%ai_eval A,Bot table --expected label --into report\n${{ row.b }}")
    assert scores(kernel) == {"A": 1, "Bot": 0.33}


@pytest.mark.parametrize(
    "code, message",
    [
        ("%ai_eval A", "Write %ai_eval A,B EXPR"),
        ("%ai_eval A B table --expected label", "commas between the candidates"),
        ("%ai_eval A table --expected true label", "'label' is no option"),
        ("%ai_eval A table --score Jugde", "no function or declared judge"),
        ("%ai_eval A table --expected label -i aa=1", "has no input 'aa'"),
        ("%ai_eval A table --expected label --max-cost 1", "needs a price"),
        ("%%ai_eval A table --expected label\nWhy?", "none would be asked"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_sent(kernel, server, code, message):
    assert message in kernel.run(code).error
    assert not server.requests


def test_a_dry_run_estimates_each_candidate_and_the_judge_and_sends_nothing(kernel, server):
    judge = PROMPTS.split("---")[0].replace("A}", "J}\nschema: {type: boolean}")
    kernel.ok(judge.replace("inputs.a", "inputs.answer"))
    text = kernel.ok("%ai_eval A,B table --score J --dry-run").text
    assert text.startswith("Rows to ask: 12 (of 12 rows)\nTokens in: about")
    assert re.findall(r"(?m)^(.+?) +(\d+) +about", text) == [
        ("A", "3"),
        ("B", "3"),
        ("J, as judge", "6"),
    ]
    assert "the cache may have its verdict" in text
    assert not server.requests


def test_stop_keeps_the_finished_rows_and_a_rerun_pays_for_the_rest(kernel, server, tmp_path):
    gate = threading.Event()
    for answer in "xyxz":
        server.reply(answer)
    server.reply(gate, "z")

    def is_waiting(message):
        if "1 of 3 rows" in str(message["content"]) and server.waiting.is_set():
            threading.Timer(1, gate.set).start()
            return len(server.requests) == 5
        return False

    kernel.ok(f"%env TELO_CACHE=on\n%env TELO_CACHE_DIR={tmp_path}")
    try:
        line = "%ai_eval A,B table --expected label --concurrency 1 --into report"
        cell = kernel.run(line, interrupt_when=is_waiting)
        assert "Interrupted" in cell.error
        assert "stopped with 1 answer still to score" in cell.text
        assert kernel.value("report.summary.n.tolist(), report.best") == ([3, 2], None)
        kernel.ok(line)
        assert len(server.requests) == 6
    finally:
        kernel.ok("%env TELO_CACHE=off")
