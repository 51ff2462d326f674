"""`telo.evaluate`. The server echoes, so a prompt answers with the column that it reads."""

import json
import pickle
from typing import Literal

import pandas as pd
import polars as pl
import pytest
from pydantic import BaseModel

from telo_jupyter.errors import InvokeError
from telo_jupyter.notebook.views.evaluation import saved
from tests.support.chat_server import ChatServer
from tests.support.retriever import retriever
from tests.support.sure_server import MOOD, SureServer, declare, token

PRICE = {"input": 100_000, "output": 100_000}  # The server's 9 tokens then cost $0.90.
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def prompt(telo, name, template, **fields):
    fields = {"kind": "Ai.Prompt", "metadata": {"name": name}, "template": template, **fields}
    telo.declare("{model: !ref M, " + json.dumps(fields)[1:])


@pytest.fixture
def table():
    columns = {
        "a": ['"good"', '"bad"', '"good"', '"bad"', '"good"'],
        "b": ['"good"', '"good"', '"bad"', '"bad"', '"good"'],
        "label": ["Good", "bad ", "good", "good", None],
    }
    return pd.DataFrame(columns, index=[10, 11, 12, 13, 14])


@pytest.fixture(autouse=True)
def candidates(telo, server):
    declare(telo, server, price=PRICE)
    prompt(telo, "A", "${{ inputs.a }}", schema=MOOD)
    prompt(telo, "B", "${{ inputs.b }}", schema=MOOD, system="Be B.")


@pytest.fixture
def cache(monkeypatch, tmp_path):
    monkeypatch.setenv("TELO_CACHE", "on")
    monkeypatch.setenv("TELO_CACHE_DIR", str(tmp_path / "cache"))


def test_the_summary_and_the_rows(telo, server, table):
    report = telo.evaluate("A, B", table, expected="label")
    summary = report.summary
    assert list(summary.index) == ["A", "B"]
    assert " ".join(summary) == "n score low high failed total_tokens cost seconds p_value"
    figures = summary.loc["A"].drop(["seconds", "p_value"]).tolist()
    assert figures == pytest.approx([4, 0.75, 0.3006, 0.9544, 0, 36, 3.6], abs=1e-4)
    assert (summary.score["B"], summary.p_value["B"]) == pytest.approx((0.25, 0.5))
    assert (report.best, report.left_out, len(server.requests)) == ("A", 1, 8)
    rows = report.rows
    assert " ".join(rows) == "candidate a b expected answer score error"
    assert list(rows.index[rows.score == 0]) == [13, 11, 12, 13]
    assert report.confusion().to_dict("index") == {
        "bad": {"bad": 1, "good": 0},
        "good": {"bad": 1, "good": 2},
    }
    assert report.classes("B").loc["good"].tolist() == pytest.approx([3, 0.5, 1 / 3, 0.4])


def test_polars_and_dicts_give_the_same_scores(telo, table):
    records = table.astype(object).where(table.notna(), None).to_dict("records")
    report = telo.evaluate([telo["A"], "B"], pl.DataFrame(records[::-1]), expected="label")
    assert report.summary["candidate", "score"].rows() == [("A", 0.75), ("B", 0.25)]
    assert report.rows["position"].to_list() == [1, 2, 3, 4] * 2
    assert report.confusion().columns == ["expected", "bad", "good"]
    assert telo.evaluate("A", records, expected="label").summary.score["A"] == 0.75


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas])
def test_a_column_of_32_bit_floats_means_the_numbers_as_typed(telo, library):
    prompt(telo, "Rate", "${{ inputs.a }}", schema={"type": "number"})
    rates = pd.Series([0.1, 1234.56, 0.3, None], dtype="float32")
    table = library(pd.DataFrame({"a": ["0.1", "1234.56", "0.3001", "1"], "rate": rates}))
    assert list(telo.evaluate("Rate", table, expected="rate").rows["score"]) == [1, 1, 0]


def test_a_failed_row_counts_as_wrong_and_is_shown_as_failed(telo, table):
    table.loc[10, "a"] = None
    with pytest.warns(UserWarning, match="1 of 4 rows of A failed"):
        report = telo.evaluate("A", table, expected="label")
    assert report.summary.loc["A", ["n", "score", "failed"]].tolist() == [4, 0.5, 1]
    assert report.rows.error[10].startswith("ERR_MISSING_VALUE")
    assert report.confusion().loc["good", "(failed)"] == 1


@pytest.mark.parametrize(
    "change, message",
    [
        ({"expected": "lable"}, "Did you mean 'label'"),
        ({"expected": None}, "Say what a good answer is"),
        ({"expected": "other"}, 'never give these expected values: "fine"'),
        ({"expected": "empty"}, "has no expected values"),
        ({"names": "A,Lacking"}, "needs the input 'text'"),
        ({"names": "A,Peeking"}, "would be shown the answer"),
        ({"names": "A,M"}, "has no template"),
        ({"names": "A,A"}, "named twice"),
        ({"names": "A,Record"}, "has the fields mood, why"),
        ({"names": "A,Record", "field": "mod"}, "Did you mean 'mood'"),
        ({"names": "A,Free", "confidence": True}, "has no schema"),
        ({"field": "mood"}, "No candidate's answer has fields"),
        ({"models": "B"}, "--models takes models"),
        ({"models": "M,Unpriced", "maxCost": 5}, "needs a price"),
        ({"score": lambda answer: 1}, "takes the answer and the row"),
        ({"score": "B"}, "needs the input 'answer'"),
        ({"score": "Chatty"}, "needs a schema"),
        ({"score": "Needy"}, "needs the input 'rubric'"),
        ({"aa": "x"}, "No candidate has the input 'aa'"),
    ],
)
def test_a_mistake_is_refused_before_any_call(telo, server, table, change, message):
    declare(telo, server, "Unpriced")
    prompt(telo, "Lacking", "${{ inputs.text }}")
    prompt(telo, "Peeking", "${{ inputs.a }} ${{ inputs.label }}")
    prompt(telo, "Free", "${{ inputs.a }}")
    prompt(telo, "Chatty", "${{ inputs.answer }}")
    prompt(telo, "Needy", "${{ inputs.answer }} ${{ inputs.rubric }}", schema={"type": "boolean"})
    prompt(telo, "Record", "${{ inputs.a }}", schema=record(mood=MOOD, why={"type": "string"}))
    keywords = {"names": "A,B", "expected": "label"} | change
    with pytest.raises(InvokeError, match=message):
        telo.evaluate(keywords.pop("names"), table.assign(other="fine", empty=" "), **keywords)
    assert not server.requests


def record(**fields):
    return {"type": "object", "properties": fields, "required": list(fields)}


def test_a_field_is_scored_by_name_or_by_the_expected_columns(telo):
    prompt(telo, "R", "${{ inputs.text }}", schema=record(mood=MOOD, urgent={"type": "boolean"}))
    rows = [{"text": '{"mood": "good", "urgent": true}', "mood": "bad", "flag": 1}]
    assert telo.evaluate("R", rows, expected="mood").rows.answer[0] == "good"
    assert telo.evaluate("R", rows, expected="flag", field="urgent").summary.score["R"] == 1
    whole = telo.evaluate("R", rows, score=lambda answer, row: answer.urgent and answer["urgent"])
    assert whole.summary.score["R"] == 1


def test_adding_a_candidate_pays_only_for_it_and_keeps_the_others_cost(telo, server, table, cache):
    telo.evaluate("A", table, expected="label")
    summary = telo.evaluate("B,A", table, expected="label").summary
    assert len(server.requests) == 8
    assert summary.total_tokens.tolist() == [36, 36]
    assert summary.cost.tolist() == pytest.approx([3.6, 3.6])
    telo.evaluate("A", table, expected="label", fresh=True)
    assert len(server.requests) == 12


def test_models_are_crossed_with_the_candidates(telo, server, table):
    with ChatServer() as other:
        declare(telo, other, "N", price={"input": 0, "output": 0})
        summary = telo.evaluate("A,B", table, expected="label", models=["M", "N"]).summary
    assert list(summary.index) == ["A@M", "A@N", "B@M", "B@N"]
    assert summary.cost.tolist() == pytest.approx([3.6, 0, 3.6, 0])
    assert [each.body["model"] for each in other.requests] == ["n"] * 8
    assert other.requests[-1].body["messages"][0]["content"].startswith("Be B.")


def test_a_model_and_a_function_stand_beside_a_prompt(telo, names, table):
    def rule(b: str):
        return {"mood": b.strip('"'), "why": "A rule."}

    names["rule"] = rule
    telo.declare("kind: Python.Function\nmetadata: {name: Rule}\nfunction: rule")
    report = telo.evaluate(
        "A,M,Rule", table, expected="label", field="mood", prompt=lambda row: "Good."
    )
    assert report.summary.score.tolist() == [0.75, 0.75, 0.25]
    assert report.summary.loc["Rule", ["total_tokens", "cost"]].tolist() == [0, 0]
    assert "no model" in saved.plain(report)
    assert report.confusion("M")["good"].tolist() == [1, 3]


def test_an_agent_keeps_its_tools_on_another_model(telo, server, names):
    def look_up(name: str) -> str:
        return "Oslo"

    names["look_up"] = look_up
    tools = "[{provider: {kind: Python.Tools, functions: [look_up]}}]"
    telo.declare(f"kind: Ai.Agent\nmetadata: {{name: Bot}}\nmodel: !ref M\ntoolProviders: {tools}")
    with ChatServer() as other:
        declare(telo, other, "N")
        other.reply(tool_calls=[("look_up", {"name": "Norway"})])
        other.reply("Oslo.")
        rows = [{"prompt": "Norway's capital?", "city": "Oslo"}]
        summary = telo.evaluate("Bot", rows, expected="city", models="N").summary
    assert summary.loc["Bot@N", ["score", "total_tokens"]].tolist() == [1, 18]
    assert other.requests[1].body["messages"][-1]["content"] == "Oslo"
    assert not server.requests


def test_a_fallback_on_trial_passes_its_unsure_rows_on(telo):
    rows = [{"a": "good 0.95", "label": "good"}, {"a": "good 0.6", "label": "bad"}]
    with SureServer() as cheap, SureServer() as dear:
        declare(telo, cheap, "Cheap"), declare(telo, dear, "Dear")
        dear.tokens(token('"'), token("bad", 0.9, good=0.1), token('"'))
        models = "models: [!ref Cheap, !ref Dear]\nminConfidence: 0.8"
        telo.declare(f"kind: Ai.Fallback\nmetadata: {{name: Both}}\n{models}")
        report = telo.evaluate("A", rows, expected="label", models="Cheap,Both", confidence=True)
    assert report.summary.score.tolist() == [0.5, 1]
    assert report.rows.confidence.tolist() == pytest.approx([0.95, 0.6, 0.95, 0.9])


def test_an_input_goes_to_the_candidates_that_have_it(telo, table):
    report = telo.evaluate("A,B", table, expected="label", b=lambda row: row.a)
    assert report.summary.score.tolist() == [0.75, 0.75]


def test_an_example_that_is_also_a_row_is_noticed(telo, table):
    examples = [{"inputs": {"a": ' "BAD"'}, "output": "bad"}]
    prompt(telo, "A", "${{ inputs.a }}", schema=MOOD, examples=examples)
    with pytest.warns(UserWarning, match="A has 2 rows of this table among its examples"):
        telo.evaluate("A,B", table, expected="label")


def test_a_function_gives_graded_scores(telo, table):
    report = telo.evaluate("A,B", table, score=lambda answer, row: len(answer) / 4)
    assert report.summary.n.tolist() == [5, 5]
    assert report.summary.score["A"] == pytest.approx(0.9)


@pytest.mark.parametrize(
    "score, fault",
    [
        (lambda answer, row: row.lable, "raised AttributeError.*Did you mean 'label'"),
        (lambda answer, row: None, "gave None"),
        (lambda answer, row: -1, "gave -1"),
        (lambda answer, row: float("nan"), "gave nan"),
    ],
)
def test_a_faulty_function_ends_the_run_and_keeps_the_answers(telo, server, table, score, fault):
    with pytest.raises(InvokeError, match=f"row 10 of A.*{fault}") as raised:
        telo.evaluate("A,B", table, score=score)
    assert len(server.requests) == len(raised.value.partial.rows) == 5
    assert raised.value.partial.rows.score.isna().all()


def test_a_judge_gets_the_answer_the_expected_value_and_the_row(telo, server, table, cache):
    template = '${{ inputs.answer == inputs.expected && inputs.a != "" }}'
    prompt(telo, "Judge", template, schema={"type": "boolean"})
    report = telo.evaluate("A,B", table, expected="label", score="Judge")
    assert report.summary.score.tolist() == [0.25, 0]
    assert report.summary.total_tokens.tolist() == [36, 36]
    assert len(server.requests) == 8 + 5


def test_a_row_that_the_judge_fails_on_is_a_failed_row(telo, table):
    prompt(telo, "Judge", '${{ inputs.answer == "good" ? "2" : "?" }}', schema={"type": "integer"})
    with pytest.warns(UserWarning, match="2 of 5 rows of A failed"):
        rows = telo.evaluate("A", table, score=telo["Judge"]).rows
    assert rows.score.tolist() == [2, 0, 2, 0, 2]
    assert rows.error[11].startswith("The judge failed. ERR_SCHEMA_MISMATCH")
    assert rows.answer[11] == "bad"


def test_a_cost_limit_holds_for_all_candidates_and_a_rerun_goes_on(telo, server, table, cache):
    with pytest.warns(UserWarning, match="reached its cost limit with 2 answers still to score"):
        report = telo.evaluate("A,B", table, expected="label", maxCost=5)
    assert (report.summary.n.tolist(), report.summary.failed.sum()) == ([4, 2], 0)
    assert report.best is None
    assert telo.evaluate("A,B", table, expected="label", maxCost=5).best == "A"
    assert len(server.requests) == 8


def test_a_threshold_is_given_only_where_the_rows_prove_it(telo):
    sure = [{"a": f"good 0.9{n:02}", "label": "good"} for n in range(1, 61)]
    unsure = [{"a": f"good 0.6{n:02}", "label": "bad"} for n in range(40)]
    with SureServer() as server:
        declare(telo, server)
        report = telo.evaluate("A", sure + unsure, expected="label", confidence=True)
    assert report.rows.confidence[0] == pytest.approx(0.901)
    assert report.threshold(0.9) == 0.9
    assert 0.6 < report.threshold(0.9, proven=False) < 0.64
    with pytest.raises(InvokeError, match=r"From 0\.9 up, A has 60 of 60 right, which may be luck"):
        report.threshold(0.99)
    with pytest.raises(InvokeError, match="between 0 and 1"):
        report.threshold(90)


def test_a_fallbacks_cost_holds_the_answers_that_were_paid_for_earlier(telo, cache):
    rows = [{"a": "good 0.95", "label": "good"}, {"a": "good 0.6", "label": "bad"}]
    with SureServer() as both:
        declare(telo, both, "Cheap", price={"input": 1_000, "output": 1_000})
        declare(telo, both, "Dear", price=PRICE)
        models = "models: [!ref Cheap, !ref Dear]\nminConfidence: 0.8"
        telo.declare(f"kind: Ai.Fallback\nmetadata: {{name: Both}}\n{models}")
        for _ in range(2):
            report = telo.evaluate(
                "A", rows, expected="label", models="Cheap,Both", confidence=True
            )
            assert report.summary.cost.tolist() == pytest.approx([0.018, 0.918])
    assert len(both.requests) == 3


def test_passages_fit_the_model_on_trial_and_not_the_candidates_own(telo, server):
    retriever(telo, *({"text": "leave " * 250, "source": f"{n}.md"} for n in range(3)))
    telo.declare(
        "kind: Ai.Text\nmetadata: {name: Librarian}\ncontext: !ref Handbook\n"
        "model: {kind: Local.Model, contextSize: 512}"
    )
    telo.evaluate("Librarian", [{"prompt": "leave", "label": "25"}], expected="label", models="M")
    assert server.requests[0].body["messages"][-1]["content"].count(".md") == 3


def test_an_agents_cost_holds_its_tools_calls_on_a_second_run_too(telo, server, cache):
    telo.declare(
        "kind: Ai.Tools\nmetadata: {name: Tools}\ntools: [{tool: !ref A}]\n---\n"
        "kind: Ai.Agent\nmetadata: {name: Boss}\nmodel: !ref M\n"
        "toolProviders: [{provider: !ref Tools}]"
    )
    server.reply(tool_calls=[("A", {"a": '"good"'})])
    for _ in range(2):
        report = telo.evaluate("Boss", [{"prompt": "good", "label": "good"}], expected="label")
        assert report.summary.cost["Boss"] == pytest.approx(2.7)
    assert len(server.requests) == 3


def test_a_batch_of_the_winner_reuses_answers_that_had_a_confidence(telo, cache):
    rows = [{"a": f"good 0.{n}", "label": "good"} for n in range(6, 10)]
    with SureServer() as server:
        declare(telo, server)
        telo.evaluate("A", rows[:3], expected="label", confidence=True)
        assert telo["A"].estimate(rows).cached_rows == 3
        assert list(telo["A"].map(rows).value) == ["good"] * 4
    assert len(server.requests) == 4


def test_answers_from_passages_that_had_a_confidence_are_reused_too(telo, cache):
    retriever(telo)
    telo.declare(
        "kind: Ai.Prompt\nmetadata: {name: Asked}\nmodel: !ref M\ncontext: !ref Handbook\n"
        f"template: ${{{{ inputs.a }}}}\nschema: {json.dumps(MOOD)}"
    )
    with SureServer() as server:
        declare(telo, server)
        for confidence in (True, False):
            server.tokens(token('"'), token("good", 0.9, bad=0.1), token('"'))
            answers = telo["Asked"].map([{"a": "Is the leave good?"}], confidence=confidence)
            assert list(answers.value) == ["good"]
    assert len(server.requests) == 1


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(
    "scoring",
    [{"expected": "label", "confidence": True}, {"score": "Judge"}, {"score": lambda x, row: 1}],
)
def test_it_is_pickled_whole_and_without_the_key(telo, library, scoring):
    class Verdict(BaseModel):
        mood: Literal["good", "bad"]
        why: str

    rows = library({"a": ["good 0.9", "bad 0.6"], "label": ["good", "good"]})
    prompt(telo, "Judge", "${{ inputs.answer == 'good' }}", schema={"type": "boolean"})
    with SureServer() as server:
        with pytest.warns(UserWarning, match="holds a key"):
            declare(telo, server, "Sure", apiKey="a-key-for-this-test", price=PRICE)
        report = telo.evaluate("A", rows, models="Sure", schema=Verdict, field="mood", **scoring)
    stored = pickle.dumps(report)
    loaded = pickle.loads(stored)
    assert b"a-key-for-this-test" not in stored
    assert loaded.summary.equals(report.summary) and loaded.rows.equals(report.rows)
    assert saved.html(loaded) == saved.html(report)
