import pandas as pd
import pytest

from telo_jupyter import InvokeError
from tests.support.scripted import scripted

REVIEWS = pd.DataFrame({"review": ["Good", "Bad"], "x": [1, 2]})


@pytest.mark.parametrize(
    "slip",
    [
        *["{row.review}", "{review}", "{{ review }}", "{{row.review}}", "$row.review", "$review"],
        *["${row.review}", "{r.review}", "{review!r}", "{row['review']}", "{{ review | upper }}"],
        *["{row}", "Text:{review}", "{row.review[:100]}", "{row.reveiw}"],
    ],
)
def test_a_prompt_that_names_the_row_and_does_not_read_it_is_refused(telo, slip):
    model = scripted(telo)
    for prompt in (f"Label {slip}", lambda row: f"Label {slip}"):
        with pytest.raises(InvokeError, match=r"same prompt.*\$\{\{ row.*prompt=lambda row"):
            telo["M"].map(REVIEWS, prompt=prompt)
    assert model.requests == []


@pytest.mark.parametrize(
    "text", ["A joke", 'As {"review": "..."}', r"Is \bar{x} or $x$ $5?", "Fill {name}", "$rowing"]
)
def test_a_constant_prompt_samples(telo, text):
    scripted(telo)
    for prompt in (text, lambda row: text):
        assert list(telo["M"].map(REVIEWS, prompt=prompt).text) == [text, text]


def test_a_placeholder_in_the_data_or_beside_it_is_sent(telo):
    scripted(telo)
    assert list(telo["M"].map(["{row.review}"], prompt=str).text) == ["{row.review}"]
    out = telo["M"].map(REVIEWS, prompt=lambda row: f"{{review}} is {row.review}")
    assert out.text[0] == "{review} is Good"


@pytest.mark.parametrize(("rows", "cell"), [(["a"], "{row}"), (REVIEWS, "{row['review']}")])
def test_a_batch_with_no_prompt_is_shown_one(telo, rows, cell):
    scripted(telo)
    with pytest.raises(InvokeError, match="no template") as raised:
        telo["M"].map(rows)
    assert f'prompt=lambda row: f"Summarise: {cell}"' in raised.value.message


def test_a_prompt_that_is_only_a_columns_name_is_refused(telo):
    scripted(telo)
    with pytest.raises(InvokeError, match=r"same prompt.*row\.review"):
        telo["M"].map(REVIEWS, prompt="review")
    assert telo["M"].map(REVIEWS, prompt="Write a review").text[0] == "Write a review"
    assert telo["M"].map([{"x": "x"}], prompt=lambda row: row["x"]).text[0] == "x"
