import json
import math

import pandas as pd
import polars as pl
import pytest

from tests.support.scripted import scripted

GAPS = [math.nan, None, pd.NaT, pd.NA]


def sent(model):
    return [request["messages"][-1]["content"] for request in model.requests]


def table(gap):
    return pd.DataFrame({"title": ["Nancy"], "x": pd.Series([gap], dtype=object)})


@pytest.mark.parametrize(
    ("rows", "prompt"),
    [
        *[(table(gap), lambda row: f"Label {row.x}") for gap in GAPS],
        *[(pd.Series([gap], dtype=object), lambda row: f"Label {row}") for gap in GAPS],
        (table(None), lambda row: row.x.strip()),
        (table(None), lambda row: f"Label {row.x}".upper()),
        (table(math.nan), lambda row: "Label " + row["x"][:10]),
        (pl.DataFrame({"x": [None], "y": [1]}), lambda row: f"Label {row.x}"),
        (table(None), lambda row: json.dumps([row.x])),
        (table(math.nan), lambda row: json.dumps([row.x])),
        (pl.Series([math.nan]), str),
        (pl.DataFrame({"x": [None]}), str),
        ([{"x": None, "y": 1}], lambda row: "Label {x}".format_map(row)),
        ([(None, math.nan)], lambda row: f"{row[0]} {row[1]}"),
    ],
)
def test_a_row_of_which_only_gaps_are_read_is_not_sent(telo, rows, prompt):
    model = scripted(telo)
    with pytest.warns(UserWarning, match="1 ERR_MISSING_VALUE"):
        out = telo["M"].map(rows, prompt=prompt)
    assert (model.requests, list(out["text"])) == ([], [None])


@pytest.mark.parametrize("gap", GAPS)
@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        (lambda row: f"{row.title}: {row.x}", "Nancy: (missing)"),
        (lambda row: f"{row.title}: {row.x:.2f}. None?", "Nancy: (missing). None?"),
        (lambda row: row.title + ": " + row.x[:9].strip(), "Nancy: (missing)"),
        (lambda row: ": ".join([row.title, row.x]), "Nancy: (missing)"),
        (lambda row: "Say null" if pd.isna(row.x) else f"null? {row.x}", "Say null"),
        (lambda row: "None known" if pd.isna(row.x) else row.x, "None known"),
        (lambda row: f"{row.title} nan", "Nancy nan"),
        (lambda row: "A joke, please", "A joke, please"),
    ],
)
def test_any_other_gap_is_in_plain_words_or_left_to_the_code(telo, gap, prompt, expected):
    model = scripted(telo)
    telo["M"].map(table(gap), prompt=prompt)
    assert sent(model) == [expected]


@pytest.mark.parametrize(
    ("gap", "prompt", "expected"),
    [
        (None, lambda row: "None given" if row.x is None else f"{row.x}", "None given"),
        (None, lambda row: row.x or "none", "none"),
        (math.nan, lambda row: f"Is {row.x or 'none'}", "Is none"),
        (pd.NA, lambda row: row.x or "none", "none"),
        (math.nan, lambda row: "unknown" if math.isnan(row.x) else "known", "unknown"),
    ],
)
def test_code_that_handles_a_gap_keeps_working(telo, gap, prompt, expected):
    model = scripted(telo)
    telo["M"].map(table(gap), prompt=prompt)
    assert sent(model) == [expected]


def test_one_gap_is_handled_and_another_is_not(telo):
    model = scripted(telo)
    rows = pl.DataFrame({"a": ["A"], "b": [None], "c": [None]})
    telo["M"].map(
        rows,
        prompt=lambda row: f"{row.a} {'no b' if row.b is None else row.b} {row.c}",
        system=lambda row: f"In {row.b}",
    )
    messages = [each["content"] for each in model.requests[0]["messages"]]
    assert messages == ["In (missing)", "A no b (missing)"]


def test_many_leading_gaps_do_not_stop_the_batch(telo):
    scripted(telo)
    with pytest.warns(UserWarning, match="20 ERR_MISSING_VALUE"):
        out = telo["M"].map([None] * 20 + ["a"], prompt=str, concurrency=1)
    assert out.text[20] == "a"
