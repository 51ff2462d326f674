import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from telo_jupyter import TeloError

TEXTS = ["Wifi is free.", "Leave is long."]
ROWS = [{"text": text, "year": 2020 + n} for n, text in enumerate(TEXTS)]


@pytest.fixture
def best(search, names):
    def passage(value):
        names["x"] = value
        return {k: v for k, v in search("python:x")[0].items() if k != "score"}

    return passage


@pytest.mark.parametrize("make", [list, tuple, np.array, pd.Series, pl.Series])
def test_texts_are_named_by_their_place(best, make):
    assert best(make(TEXTS)) == {"text": TEXTS[1], "source": "x[1]"}


@pytest.mark.parametrize("make", [list, pd.DataFrame, pl.DataFrame, pa.Table.from_pylist])
def test_a_rows_other_cells_are_its_metadata(best, make):
    assert best(make(ROWS)) == {"text": TEXTS[1], "source": "x[1]", "metadata": {"year": 2021}}


def test_a_row_with_no_text_column_is_read_whole(best):
    table = pd.DataFrame({"topic": ["leave"], "days": [25], "note": [None]}, index=["a"])
    passage = best(table)
    assert (passage["text"], passage["source"]) == ("topic: leave\ndays: 25", "x[a]")


def test_a_key_or_a_column_may_name_the_source(best):
    assert best({"rules": TEXTS[1]})["source"] == "rules"
    assert best([{"text": TEXTS[1], "source": "rules"}])["source"] == "rules"
    assert best(TEXTS[1])["source"] == "x"


def test_a_missing_text_is_named_and_skipped(best):
    with pytest.warns(UserWarning, match=r"x\[0\] has no text"):
        assert best(pd.DataFrame({"text": [None, "Wifi"], "year": [1, 2]}))["source"] == "x[1]"


def test_each_kind_of_gap_is_left_out(best):
    assert "metadata" not in best([{"text": TEXTS[1], "day": pd.NaT, "year": pd.NA}])


def test_rows_that_say_the_same_are_all_found_and_embedded_once(search, names, embedded):
    names["x"] = ["Leave", "Leave"]
    assert [each["source"] for each in search("python:x")] == ["x[0]", "x[1]"]
    assert embedded == ["Leave"]


@pytest.mark.parametrize("make", [list, pd.Series, pl.Series])
def test_a_change_in_place_is_seen(start, names, make):
    names["x"] = make(TEXTS)
    docs = start("python:x")["Docs"]
    docs.invoke(query="leave")
    names["x"][1] = "Leave is short."
    assert docs.invoke(query="leave")["passages"][0]["text"] == "Leave is short."


@pytest.mark.parametrize(
    ("value", "fault"),
    [
        ([], "has 0 items"),
        ([1], "holds an item of the type int"),
        (iter(TEXTS), "is of the type list_iterator"),
        (pl.LazyFrame(ROWS), "A lazy table"),
    ],
)
def test_the_rest_is_refused(best, value, fault):
    with pytest.raises(TeloError, match=fault):
        best(value)
