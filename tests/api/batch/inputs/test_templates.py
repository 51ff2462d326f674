import pandas as pd
import polars as pl
import pytest

from telo_jupyter.api.application import start_a_cell
from telo_jupyter.errors import TeloError

TABLE = pd.DataFrame({"title": ["A", "B"], "body": ["x", "${{ inputs.title }}"]}, index=[7, 3])


@pytest.fixture
def prompt(telo, server):
    def declare(template="${{ inputs.title }}: ${{ inputs.body }}"):
        telo.declare(f"""
            kind: Ai.Prompt
            metadata: {{name: P}}
            model: {{kind: AiOpenai.OpenaiModel, model: m, baseUrl: "{server.url}"}}
            template: "{template}"
        """)
        return telo["P"]

    return declare


@pytest.mark.parametrize(
    "rows", [TABLE, pl.DataFrame(TABLE.to_dict("list")), TABLE.to_dict("records")]
)
def test_columns_feed_the_inputs_of_their_names(prompt, rows):
    assert list(prompt().map(rows)["text"]) == ["A: x", "B: ${{ inputs.title }}"]


def test_a_keyword_is_a_constant_or_a_function_of_the_row(prompt):
    answers = prompt().map(TABLE, title="T", body=lambda row: row.title.lower())
    assert answers.text.to_dict() == {7: "T: a", 3: "T: b"}


@pytest.mark.parametrize("rows", [["x", "y"], pd.Series(["x", "y"], name="other")])
def test_a_plain_item_is_the_one_input_that_is_left(prompt, rows):
    assert list(prompt().map(rows, title="T").text) == ["T: x", "T: y"]


def test_a_prompt_fills_the_input_that_no_column_does(prompt):
    answers = prompt().map(TABLE[["title"]], prompt=lambda row: row.title * 2)
    assert list(answers.text) == ["A: AA", "B: BB"]


@pytest.mark.parametrize(
    ("rows", "keywords", "message"),
    [
        (TABLE.rename(columns={"body": "Body "}), {}, r"(?s)Did you mean 'Body '.*row\['Body '\]"),
        (TABLE[["title"]], {}, "needs the input 'body', and no column .* The columns are title"),
        (TABLE, {"titel": "T"}, "no input 'titel'. Did you mean 'title'"),
        (TABLE, {"body": "title"}, "the text 'title' as its 'body', and not that column"),
        (TABLE, {"body": "row.title"}, "and not that column"),
        (TABLE, {"title": "T", "body": "bdoy"}, "every row would get the same prompt"),
        (["x"], {}, "needs the input 'title'"),
    ],
)
def test_a_table_that_does_not_fit_is_refused_before_any_call(
    prompt, server, rows, keywords, message
):
    with pytest.raises(TeloError, match=message):
        prompt().map(rows, **keywords)
    assert not server.requests


def test_a_gap_is_named_and_a_row_of_gaps_is_not_sent(prompt, server):
    table = pd.DataFrame({"title": ["A", None], "body": [float("nan"), pd.NA]})
    with pytest.warns(UserWarning, match="1 of 2"):
        answers = prompt().map(table)
    assert answers.text[0] == "A: (missing)"
    assert answers.error[1].startswith("ERR_MISSING_VALUE")
    assert len(server.requests) == 1


def test_a_gap_in_an_optional_input_leaves_it_out(prompt):
    handle = prompt("${{ inputs.a }} ${{ inputs.?b.orValue('-') }}")
    assert list(handle.map([{"a": 1}, {"a": 2, "b": "x"}]).text) == ["1 -", "2 x"]


def test_inputs_may_have_the_names_of_the_batchs_keywords(prompt, server):
    handle = prompt("${{ inputs.resume }} ${{ inputs.options }}")
    table = pd.DataFrame({"resume": ["cv"], "options": [["a", "b"]]})
    assert handle.map(table).text[0] == 'cv ["a","b"]'
    answers = handle.map(table, inputs={"resume": lambda row: "mine"}, options={"seed": 1})
    assert (answers.text[0], server.requests[-1].body["seed"]) == ('mine ["a","b"]', 1)
    with pytest.raises(TeloError, match="'options' is a keyword of every batch, and also"):
        handle.map(table, options={"seed": 1})


def test_rows_are_paid_for_once(prompt, server, monkeypatch, tmp_path):
    first = prompt().map(TABLE.head(1))
    assert list(prompt().map(TABLE, resume=first).error.isna()) == [True, True]
    assert len(server.requests) == 2
    monkeypatch.setenv("TELO_CACHE", "on")
    monkeypatch.setenv("TELO_CACHE_DIR", str(tmp_path / "cache"))
    for template, total in [
        ("${{ inputs.body }}", 4),
        ("${{ inputs.body }}", 4),
        ("${{ inputs.body }}?", 6),
    ]:
        start_a_cell()
        prompt(template).map(TABLE)
        assert len(server.requests) == total
