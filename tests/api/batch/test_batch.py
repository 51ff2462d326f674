import asyncio
import io
import itertools
import os
import signal
from typing import Annotated

import pandas as pd
import polars as pl
import pytest
from pydantic import AfterValidator, BaseModel

from telo_jupyter import InvokeError, TeloError
from tests.support.scripted import calls, scripted

COLUMNS = ["text", "finish_reason", "error", "prompt_tokens", "completion_tokens", "total_tokens"]


class Label(BaseModel):
    count: int
    tags: list[str]


def prompts(model):
    return [request["messages"][-1]["content"] for request in model.requests]


def test_rows_keep_their_order_index_and_exact_integers(telo):
    released = asyncio.Event()

    async def slow(request):
        await released.wait()
        return request["messages"][-1]["content"]

    scripted(telo, slow, lambda request: released.set() or request["messages"][-1]["content"])
    frame = pd.DataFrame({"id": [2**60 + 1, 2, 3], "items": [0.5, 1.5, 2.5]}, index=["z", "a", "a"])
    out = telo["M"].map(frame, prompt=lambda row: f"{row.id} {row['items']} {row.items}")
    assert list(out.columns) == [*COLUMNS, "request_key"]
    assert list(out.index) == ["z", "a", "a"]
    assert list(out.text) == [f"{2**60 + 1} 0.5 0.5", "2 1.5 1.5", "3 2.5 2.5"]
    assert out.error.isna().all()
    assert list(out.total_tokens) == [6, 6, 6]


@pytest.mark.parametrize(
    ("rows", "prompt", "kind"),
    [
        (pl.DataFrame({"x": ["a", "b"]}), lambda row: row.x, pl.DataFrame),
        (pl.Series(["a", "b"]), str, pl.DataFrame),
        (pd.Series(["a", "b"]), str, pd.DataFrame),
        (iter("ab"), str, pd.DataFrame),
    ],
)
def test_polars_series_and_iterables(telo, rows, prompt, kind):
    scripted(telo)
    out = telo["M"].map(rows, prompt=prompt)
    assert (type(out), list(out["text"])) == (kind, ["a", "b"])


def test_concurrency_is_bounded(telo):
    running, most = set(), []

    async def reply(request):
        running.add(id(request))
        most.append(len(running))
        await asyncio.sleep(0.01)
        running.remove(id(request))
        return "ok"

    scripted(telo, *[reply] * 12)
    telo["M"].map(range(12), prompt=str, concurrency=3)
    assert max(most) == 3


def test_a_failed_cut_or_empty_row_is_marked_counted_and_no_answer(telo):
    cut = {"text": "Half an", "finishReason": "length"}
    scripted(telo, "fine", InvokeError("ERR_ODD", "Odd."), cut, " ")
    with pytest.warns(UserWarning, match=r"4 of 5 rows failed .*1 ERR_ODD, 1 ERR_TRUNCATED"):
        out = telo["M"].map([1, 2, 3, 4, 0], prompt=lambda n: str(1 / n), concurrency=1)
    assert list(out.text) == ["fine", None, None, None, None]
    assert out.error[2].endswith("Its text: Half an")
    assert out.finish_reason[2] == "length"
    assert "division by zero" in out.error[4]


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_a_schema_gives_a_typed_column_for_each_field(telo, make):
    scripted(telo, f'{{"count": {2**60 + 1}, "tags": ["a"]}}', InvokeError("ERR_X", "x"))
    with pytest.warns(UserWarning):
        out = telo["M"].map(make({"x": [1, 2]}), prompt=str, schema=Label, concurrency=1)
    assert list(out.columns) == ["count", "tags", *COLUMNS, "request_key"]
    assert (out["count"][0], list(out["tags"][0])) == (2**60 + 1, ["a"])
    assert list(telo["M"].map(make({"x": []}), prompt=str, schema=Label).columns) == list(
        out.columns
    )


@pytest.mark.parametrize(
    ("rows", "more", "words"),
    [
        ([1], {"schema": {"type": "object", "properties": {"text": {}}}}, "'text' clashes"),
        ("abc", {}, "not a str"),
        (itertools.count(), {}, "limited to 1,000,000 rows"),
        ([1], {"concurrency": 0}, "1 or more"),
        ([1], {"resume": pd.DataFrame({"text": []})}, "table of an earlier batch"),
        (pd.DataFrame({"city": [1]}), {"prompt": lambda row: row.citty}, "Did you mean 'city'"),
    ],
)
def test_what_cannot_work_is_refused_up_front(telo, rows, more, words):
    model = scripted(telo)
    with pytest.raises(TeloError, match=words):
        telo["M"].map(rows, **{"prompt": str, **more})
    assert model.requests == []


@pytest.mark.parametrize(("code", "most"), [("ERR_AUTHENTICATION", 2), ("ERR_UNHEARD_OF", 9)])
def test_an_error_that_hits_every_row_stops_the_batch(telo, code, most):
    model = scripted(telo, *[InvokeError(code, "No.") for _ in range(100)])
    with pytest.raises(InvokeError, match="The batch stopped") as caught:
        telo["M"].map(range(100), prompt=str, concurrency=2)
    assert caught.value.code == code
    assert len(model.requests) <= most


def test_a_rate_limit_holds_back_every_row_and_the_row_is_tried_again(telo):
    model = scripted(telo, InvokeError("ERR_RATE_LIMITED", "Slow.", {"retryAfter": 0.2}))
    out = telo["M"].map(["a", "b", "c", "d", "e", "f"], prompt=str, concurrency=2)
    assert list(out.text) == list("abcdef")
    # Without the hold, the other worker would finish every row while this one waits.
    assert prompts(model)[1:].index("a") < 3


def test_max_total_tokens_stops_cleanly(telo):
    scripted(telo)
    with pytest.warns(UserWarning, match="3 ERR_NOT_RUN.*maxTotalTokens"):
        out = telo["M"].map(range(5), prompt=str, concurrency=1, maxTotalTokens=10)
    assert list(out.text) == ["0", "1", None, None, None]


def test_after_an_interrupt_resume_runs_only_the_rest(telo):
    def interrupt(_):
        os.kill(os.getpid(), signal.SIGINT)
        return asyncio.Event().wait()

    model = scripted(telo, "A", "B", interrupt)
    with pytest.raises(KeyboardInterrupt) as caught:
        telo["M"].map(["a", "b", "c", "d"], prompt=str, concurrency=1)
    partial = caught.value.partial
    assert list(partial.text) == ["A", "B", None, None]
    saved = pd.read_csv(io.StringIO(partial.to_csv(index=False)))
    out = telo["M"].map(["d", "b", "a", "c"], prompt=str, resume=saved, concurrency=1)
    assert list(out.text) == ["d", "B", "A", "c"]
    assert prompts(model)[3:] == ["d", "c"]


def test_resume_reuses_no_row_whose_request_has_changed(telo):
    model = scripted(telo)
    telo.declare("kind: Ai.Text\nmetadata: {name: T}\nmodel: !ref M\nsystem: Old")
    first = telo["T"].map(["a"], prompt=str)
    telo["T"].map(["a"], prompt=str, resume=first)
    assert len(model.requests) == 1
    telo["T"].map(["a"], prompt=str.upper, resume=first)
    telo["T"].map(["a"], prompt=str, options={"topP": 1}, resume=first)
    telo.declare("kind: Ai.Text\nmetadata: {name: T}\nmodel: !ref M\nsystem: New")
    telo["T"].map(["a"], prompt=str, resume=first)
    assert len(model.requests) == 4


def test_an_agent_that_ends_at_its_limit_has_no_answer(telo, names):
    names["twice"] = lambda n: 2 * n
    scripted(telo, calls(("twice", {"n": 2}), text="Wait."), "direct")
    telo.declare(
        "kind: Ai.Agent\nmetadata: {name: A}\nmodel: !ref M\nmaxSteps: 1\nonMaxSteps: return\n"
        "toolProviders: [{provider: {kind: Python.Tools, functions: [twice]}}]"
    )
    with pytest.warns(UserWarning):
        out = telo["A"].map([1, 2], prompt=str, concurrency=1)
    assert list(out.text) == [None, "direct"]


@pytest.mark.parametrize("answers", [["1", "007"], ["true", "false"], ["N/A", "x"]])
def test_answers_that_a_csv_reader_has_changed_are_not_paid_for_again(telo, answers):
    model = scripted(telo, {"text": answers[0], "finishReason": "stop"})
    first = telo["M"].map(answers, prompt=str, concurrency=1)
    with pytest.raises(InvokeError, match="dtype=str, keep_default_na=False"):
        telo["M"].map(answers, prompt=str, resume=pd.read_csv(io.StringIO(first.to_csv())))
    for saved in (
        pd.read_csv(io.StringIO(first.to_csv()), dtype=str, keep_default_na=False),
        pl.read_csv(io.StringIO(first.to_csv()), infer_schema=False),
    ):
        assert telo["M"].map(answers, prompt=str, resume=saved).equals(first)
    assert len(model.requests) == 2


def test_resuming_from_a_join_does_not_take_the_inputs_text_for_the_answer(telo):
    model = scripted(telo, "positive")
    frame = pd.DataFrame({"text": ["I love it."]})
    first = telo["M"].map(frame, prompt=lambda row: row.text)
    for suffixes in (("", "_ai"), ("_x", "_y")):
        joined = frame.merge(first, left_index=True, right_index=True, suffixes=suffixes)
        assert telo["M"].map(frame, prompt=lambda row: row.text, resume=joined).equals(first)
    assert len(model.requests) == 1


def test_a_validator_that_raises_fails_its_own_row_only(telo):
    class Coded(BaseModel):
        code: Annotated[str, AfterValidator(lambda code: {"pt": "Portugal"}[code])]

    scripted(telo)
    with pytest.warns(UserWarning, match="1 of 2 rows"):
        out = telo["M"].map(['{"code": "xx"}', '{"code": "pt"}'], prompt=str, schema=Coded)
    assert out.code[1] == "Portugal"
    assert "A validator of Coded raised KeyError('xx')" in out.error[0]


@pytest.mark.parametrize("make", [pd.Series, pl.Series])
@pytest.mark.parametrize("odd", ['"half an emoji \\ud83d"', "9" * 400])
def test_one_odd_value_does_not_cost_the_table(telo, make, odd):
    scripted(telo)
    plain = '"a"' if odd.startswith('"') else "1.5"
    out = telo["M"].map(make([odd, plain]), prompt=str, schema={"type": ["string", "number"]})
    assert [str(value) for value in out["value"]] == [odd.strip('"'), plain.strip('"')]


@pytest.mark.parametrize("prompt", ["Label ${{ row.city }}", "Label {row['city']}"])
def test_a_template_in_place_of_a_function_is_refused(telo, prompt):
    model = scripted(telo)
    with pytest.raises(InvokeError, match="prompt=lambda row"):
        telo["M"].map([1], prompt=prompt)
    assert model.requests == []


@pytest.mark.parametrize("make", [pd.Series, pl.Series])
def test_a_missing_value_as_the_prompt_is_named(telo, make):
    scripted(telo)
    with pytest.warns(UserWarning):
        out = telo["M"].map(make(["a", None]), prompt=lambda row: row)
    assert "Is a value missing" in out["error"][1]
