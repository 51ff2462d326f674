from typing import Literal

import pandas as pd
import polars as pl
import pytest
from pydantic import BaseModel

from tests.support.scripted import scripted

OWN = ["finish_reason", "error", "prompt_tokens", "completion_tokens", "total_tokens"]
OWN += ["request_key"]
GOOD, BAD = '{"mood": "good"}', '{"mood": "bad"}'


class Mood(BaseModel):
    mood: Literal["good", "bad"]


@pytest.mark.parametrize("library", [pd, pl])
def test_the_input_keeps_its_names_and_resuming_knows_ours(telo, library):
    model = scripted(telo, GOOD, BAD)
    rows = library.DataFrame({"text": ["a", "b"], "mood": ["gold", "gold"], "error": [0, 1]})
    ask = {"prompt": lambda row: row.text, "schema": Mood, "concurrency": 1}
    joined = telo["M"].map(rows, **ask, join=True)
    ours = ["mood_ai", "text_ai", *(f"{n}_ai" if n == "error" else n for n in OWN)]
    assert list(joined.columns) == ["text", "mood", "error", *ours]
    assert joined[["text", "mood", "error"]].equals(rows)
    assert list(joined["mood_ai"]) == ["good", "bad"]
    assert telo["M"].map(rows, **ask, join=True, resume=joined).equals(joined)
    apart = telo["M"].map(rows, **ask, resume=joined)
    assert (list(apart.columns), list(apart["text"])) == (["mood", "text", *OWN], [GOOD, BAD])
    assert telo["M"].map(rows, **ask, join=True, resume=apart).equals(joined)
    assert len(model.requests) == 2


def test_corrections_and_added_columns_stay_on_an_index_that_repeats(telo):
    scripted(telo, "one", "two")
    rows = pd.DataFrame({"text": ["a", "b"]}, index=[7, 7])
    ask = {"prompt": lambda row: row.text, "join": True, "concurrency": 1}
    joined = telo["M"].map(rows, **ask)
    joined["text_ai"], joined["checked"] = ["one", "mine"], [False, True]
    again = telo["M"].map(rows, **ask, resume=joined)
    assert again[["text", "text_ai", "checked"]].to_numpy().tolist() == [
        ["a", "one", False],
        ["b", "mine", True],
    ]
    assert list(again.index) == [7, 7]


def test_a_joined_table_can_be_the_next_input(telo):
    model = scripted(telo, "first", "second")
    once = telo["M"].map(pd.DataFrame({"text": ["a"]}), prompt=lambda row: row.text, join=True)
    ask = {"prompt": lambda row: row.text_ai, "join": True}
    twice = telo["M"].map(once, **ask)
    assert list(twice.loc[0, ["text", "text_ai", "text_ai_ai"]]) == ["a", "first", "second"]
    assert telo["M"].map(once, **ask, resume=twice).equals(twice)
    assert len(model.requests) == 2


@pytest.mark.parametrize(
    ("rows", "first"),
    [
        (["a"], ["row", "text"]),
        ([{"text": "a"}], ["text", "text_ai"]),
        (pd.Series(["a"], name="text"), ["text", "text_ai"]),
        (pl.Series(["a"]), ["row", "text"]),
    ],
)
def test_items_are_joined_too(telo, rows, first):
    scripted(telo, "answer")
    joined = telo["M"].map(rows, prompt=str, join=True)
    assert list(joined.columns) == [*first, *OWN]
    assert [joined[name][0] for name in first] == ["a", "answer"]
    assert telo["M"].map(rows, prompt=str, join=True, resume=joined).equals(joined)
