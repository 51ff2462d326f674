from datetime import date

import pandas as pd
import polars as pl
import pytest

from telo_jupyter import InvokeError
from tests.support.scripted import scripted


@pytest.fixture
def function(telo, names):
    def declare(target):
        names["target"] = target
        telo.declare("kind: Python.Function\nmetadata: {name: F}\nfunction: target")
        return telo["F"]

    return declare


def share(part: int, whole: int = 10):
    return {"share": part / whole}


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_columns_feed_inputs_and_members_become_columns(function, make):
    rows = make({"part": [1, 2, None, 3], "whole": [2, 0, 1, None], "other": list("abcd")})
    with pytest.warns(UserWarning, match="2 of 4 rows"):
        out = function(share).map(rows)
    assert (type(out), list(out.columns)[:2]) == (make, ["share", "error"])
    assert (out["share"][0], out["share"][3]) == (0.5, 0.3)
    assert "division by zero" in out["error"][1]
    assert out["error"][2].startswith("ERR_MISSING_VALUE")


def test_an_item_is_the_one_open_input_and_keywords_give_the_others(function):
    handle = function(share)
    assert list(handle.map([1, 2]).share) == [0.1, 0.2]
    assert list(handle.map([1, 2], whole=4).share) == [0.25, 0.5]
    assert list(handle.map([1, 2], part=1).share) == [1, 0.5]
    assert list(handle.map(["ab"], part=len).share) == [0.2]


def test_an_input_that_takes_null_gets_none(function):
    def known(city: str | None):
        return city is not None

    assert list(function(known).map(pd.Series(["Faro", None])).value) == [True, False]


@pytest.mark.parametrize("make", [pd.Series, pl.Series])
def test_any_output_fits_the_table(function, make):
    out = function(lambda n: {"text": n, "day": date(2026, 1, n), "odd": {n}}).map(make([1, 2]))
    assert (list(out["text"]), out["day"][1]) == ([1, 2], date(2026, 1, 2))
    assert out["odd"][0] in ({1}, "[1]")


@pytest.mark.parametrize(
    ("rows", "more", "words"),
    [
        (pd.DataFrame({"parts": [1]}), {}, "needs the input 'a', and no column"),
        ([1], {}, "Say which input"),
        ([{"a": 1, "b": 2}], {"resume": pd.DataFrame()}, "cannot resume"),
    ],
)
def test_what_cannot_work_is_refused_before_any_call(function, rows, more, words):
    called = []
    with pytest.raises(InvokeError, match=words):
        function(lambda a, b: called.append(a)).map(rows, **more)
    assert called == []


def test_a_sequence_counts_the_tokens_of_its_calls(telo):
    model = scripted(telo)
    telo.declare("""
        kind: Run.Sequence
        metadata: {name: S}
        steps:
          - name: ask
            invoke: {kind: Ai.Text, model: !ref M}
            inputs: {prompt: "${{ inputs.verb }} ${{ inputs.city }}"}
        outputs: {said: "${{ steps.ask.result.text }}"}
    """)
    with pytest.warns(UserWarning, match="1 ERR_MISSING_VALUE"):
        out = telo["S"].map(pd.DataFrame({"city": ["Faro", None]}, index=[5, 3]), verb="See")
    assert (out.said[5], out.total_tokens[5], len(model.requests)) == ("See Faro", 6, 1)


def test_a_tables_own_types_fit_a_declared_input_type(telo):
    telo.declare("""
        kind: Run.Sequence
        metadata: {name: S}
        inputType: {type: object, properties: {day: {type: string}, n: {type: integer}}}
        steps: [{name: both, value: "${{ inputs.day }} ${{ inputs.n }}"}]
        outputs: {both: "${{ steps.both.result }}"}
    """)
    rows = pd.DataFrame({"day": pd.to_datetime(["2026-01-02"]), "n": pd.array([1], dtype="Int64")})
    assert telo["S"].map(rows).both[0] == "2026-01-02T00:00:00 1"
    with pytest.raises(InvokeError, match="needs the input 'day'"):
        telo["S"].map(pd.DataFrame({"other": [1]}))
