import io
import json
from datetime import date

import pandas as pd
import polars as pl
import pytest
from pydantic import BaseModel, computed_field, field_serializer

from telo_jupyter import InvokeError
from tests.support.scripted import scripted


class Label(BaseModel):
    mood: str
    stars: int
    sure: bool
    tags: list[str]
    about: dict[str, float]
    note: str | None = None


def answer(mood, stars):
    fields = {"sure": True, "tags": ["a", "b c"], "about": {"p": 0.1 + 0.2}}
    return json.dumps({"mood": mood, "stars": stars, **fields})


ANSWERS = [answer("good", 1), answer("N/A", 2), answer("007", 3)]


def through_parquet(table):
    file = io.BytesIO()
    is_pandas = isinstance(table, pd.DataFrame)
    table.to_parquet(file) if is_pandas else table.write_parquet(file)
    return (pd if is_pandas else pl).read_parquet(io.BytesIO(file.getvalue()))


def through_csv(table, **options):
    return pd.read_csv(io.StringIO(table.to_csv()), **options)


TRIPS = {
    "none": lambda table: table,
    "parquet": through_parquet,
    "csv": through_csv,
    "csv as text": lambda table: through_csv(table, dtype=str, keep_default_na=False),
    "parquet and csv": lambda table: through_csv(through_parquet(table)),
    "csv by polars": lambda table: pl.read_csv(io.StringIO(table.to_csv()), infer_schema=False),
}


@pytest.mark.parametrize("trip", TRIPS.values(), ids=TRIPS)
def test_corrections_are_kept_and_nothing_else_is_taken_for_one(telo, trip):
    model = scripted(telo, InvokeError("ERR_X", "x"))
    rows = ["lost", *ANSWERS]
    with pytest.warns(UserWarning):
        labels = telo["M"].map(rows, prompt=str, schema=Label, concurrency=1)
    labels.loc[0, ["mood", "stars"]] = ["by hand", 5]
    labels.loc[1, ["stars", "sure", "note"]] = [4, False, "12 or so"]
    labels.loc[2, "text"] = "Reworded"
    labels.loc[2, "mood"] = "bad"
    labels["checker"] = ["w", "x", "y", "z"]
    labels.loc[0, "error"] = None
    for _ in range(2):
        saved = trip(labels.sort_values("stars", ascending=False))
        again = telo["M"].map(rows, prompt=str, schema=Label, resume=saved)
        assert again.to_json() == labels.to_json()
        labels = again
    assert len(model.requests) == 4


@pytest.mark.parametrize("trip", TRIPS.values(), ids=TRIPS)
@pytest.mark.filterwarnings("error")
def test_a_table_that_was_only_saved_has_no_edits(telo, trip):
    scripted(telo)
    labels = telo["M"].map(ANSWERS, prompt=str, schema=Label)
    assert telo["M"].map(ANSWERS, prompt=str, schema=Label, resume=trip(labels)).equals(labels)
    telo["M"].map(ANSWERS, prompt=lambda row: f"{row} ", schema=Label, resume=trip(labels))


@pytest.mark.parametrize("trip", [lambda table: table, through_parquet])
def test_corrections_in_polars(telo, trip):
    model = scripted(telo)
    rows = pl.Series(ANSWERS)
    labels = telo["M"].map(rows, prompt=str, schema=Label)
    labels = labels.with_columns(
        stars=pl.Series([1, 9, 3]),
        seen=pl.Series([date(2026, 1, 2), None, None]),
        who=pl.Series(["x", "y", "x"], dtype=pl.Categorical),
    )
    again = telo["M"].map(rows, prompt=str, schema=Label, resume=trip(labels.reverse()))
    assert (again.schema, again.rows()) == (labels.schema, labels.rows())
    assert len(model.requests) == 3


def test_texts_by_hand_and_added_columns_beside_a_new_row(telo):
    model = scripted(telo, "A", InvokeError("ERR_X", "x"))
    with pytest.warns(UserWarning):
        labels = telo["M"].map(["a", "b", None], prompt=str, concurrency=1)
    labels["text"] = ["Mine", "Filled", "Also"]
    labels["id"] = [2**60 + 1, 2, 3]
    labels["who"] = pd.Categorical(["x", "y", "x"])
    again = telo["M"].map(["new", None, "b", "a"], prompt=str, resume=labels)
    assert list(again.text) == ["new", "Also", "Filled", "Mine"]
    assert again.error.isna().all()
    assert (list(again.id), again.who.dtype) == ([pd.NA, 3, 2, 2**60 + 1], labels.who.dtype)
    assert len(model.requests) == 3


def test_a_joined_column_of_the_input_is_no_correction(telo):
    scripted(telo)
    rows = pd.DataFrame({"asked": ANSWERS, "mood": "gold", "note": "theirs"})
    ask = {"prompt": lambda row: row.asked, "schema": Label}
    labels = telo["M"].map(rows, **ask)
    joined = rows.merge(labels, left_index=True, right_index=True, suffixes=("", "_ai"))
    assert telo["M"].map(rows, **ask, resume=joined).equals(labels)


@pytest.mark.parametrize(("column", "cell"), [("mood", "bad"), ("text", "{}"), ("mine", "x")])
def test_an_edit_whose_request_has_changed_is_reported(telo, column, cell):
    scripted(telo)
    labels = telo["M"].map(ANSWERS, prompt=str, schema=Label)
    labels.loc[0, column] = cell
    labels = telo["M"].map(ANSWERS, prompt=str, schema=Label, resume=labels)
    with pytest.warns(UserWarning, match="edits in 1 row whose request has changed"):
        again = telo["M"].map(ANSWERS, prompt=lambda row: f"{row} ", schema=Label, resume=labels)
    assert again.mood[0] == "good"


def test_a_rewritten_text_is_reported_too(telo):
    scripted(telo)
    labels = telo["M"].map(["a", "b"], prompt=str)
    labels.loc[1, "text"] = "Mine"
    with pytest.warns(UserWarning, match="edits in 1 row"):
        telo["M"].map(["a", "b"], prompt=str.upper, resume=labels)


@pytest.mark.parametrize("arrange", [lambda t: t, lambda t: t.sort_values("text"), through_csv])
def test_identical_rows_of_several_partitions_each_keep_their_answer(telo, arrange):
    model = scripted(telo, *[f"answer {n}" for n in range(24)])
    rows = pd.Series(["same", "other"] * 12)
    parts = [telo["M"].map(rows[n : n + 6], prompt=str) for n in range(0, 24, 6)]
    whole = pd.concat(parts)
    again = telo["M"].map(rows, prompt=str, resume=arrange(whole))
    assert list(again.text) == list(whole.text)
    assert list(telo["M"].map(rows[6:12], prompt=str, resume=whole).text) == list(parts[1].text)
    assert len(model.requests) == 24


def test_identical_rows_follow_a_sort_of_either_table(telo):
    scripted(telo, "c", "a", "b")
    rows = pd.Series(["same"] * 3)
    labels = telo["M"].map(rows, prompt=str, concurrency=1)
    shuffled = labels.sort_values("text", ignore_index=True)
    assert list(telo["M"].map(rows, prompt=str, resume=shuffled).text) == ["c", "a", "b"]
    assert list(telo["M"].map(rows[::-1], prompt=str, resume=labels).text) == ["b", "a", "c"]


def share(of):
    class Share(BaseModel):
        n: int

        @computed_field
        def part(self) -> float:
            return of / self.n

    return Share


class Inverted(BaseModel):
    n: int

    @field_serializer("n")
    def invert(self, n):
        return 1 / n


@pytest.mark.parametrize(("schema", "column"), [(share(1), "part"), (Inverted, "n")])
def test_a_computed_field_or_serializer_that_raises_fails_its_row_only(telo, schema, column):
    scripted(telo)
    rows = ['{"n": 0}', '{"n": 2}']
    labels = None
    for _ in range(2):
        with pytest.warns(UserWarning, match="1 ERR_SCHEMA_MISMATCH"):
            labels = telo["M"].map(rows, prompt=str, schema=schema, resume=labels)
        assert labels[column][1] == 0.5
        assert "ZeroDivisionError" in labels.error[0]
        assert labels.error[0].endswith('Its text: {"n": 0}')
    result = telo["M"].invoke(prompt=rows[0], schema=schema)
    assert (result.value.n, result["text"], result["value"]) == (0, rows[0], {"n": 0})


def test_a_changed_computed_field_is_no_correction(telo):
    model = scripted(telo)
    rows = ['{"n": 2}', '{"n": 4}']
    labels = telo["M"].map(rows, prompt=str, schema=share(1))
    labels.loc[1, "part"] = 7.0
    assert list(telo["M"].map(rows, prompt=str, schema=share(2), resume=labels).part) == [1, 7]
    assert len(model.requests) == 2
