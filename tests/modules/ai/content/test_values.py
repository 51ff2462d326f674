import base64
import dataclasses
import datetime
import enum
import io
import sqlite3

import numpy as np
import pandas as pd
import polars as pl
import pytest
from IPython.display import Image as IPythonImage
from matplotlib.figure import Figure
from PIL import Image

from telo_jupyter import InvokeError
from telo_jupyter.modules.ai.content.prompts import PromptReader


def of_prompt_value(value):
    return PromptReader(list, print).content(value, "the prompt")


class Colour(enum.StrEnum):
    RED = "red"


@dataclasses.dataclass
class Point:
    x: object


@pytest.mark.parametrize(
    ("value", "content"),
    [
        ('say "hi"', 'say "hi"'),
        (None, "null"),
        (42.0, "42"),
        ([], "[]"),
        (np.int64(2**60 + 1), str(2**60 + 1)),
        (np.array([[1.5, np.nan]]), "[[1.5,null]]"),
        (np.datetime64("2026-05-01T10:00:00.000000000"), "2026-05-01T10:00:00.000000000"),
        ({np.int64(1): {"b", "a"}, (1, 2): pd.NA}, '{"1":["a","b"],"[1,2]":null}'),
        (
            [datetime.date(2026, 5, 1), Colour.RED, Point(np.int8(1))],
            '["2026-05-01","red",{"x":1}]',
        ),
        ((n for n in range(3)), "[0,1,2]"),
        ({"type": "text", "text": "a"}, [{"type": "text", "text": "a"}]),
        ({"type": "text", "text": "a", "page": 1}, '{"type":"text","text":"a","page":1}'),
        (
            [{"type": "image", "data": b"hi", "mediaType": "image/png"}],
            [{"type": "image", "data": "aGk=", "mediaType": "image/png"}],
        ),
    ],
)
def test_what_the_model_is_told_of_a_value(returned, value, content):
    assert returned(lambda: value).content == content


def test_a_cursor_is_read_on_the_thread_of_its_connection(returned):
    connection = sqlite3.connect(":memory:")
    connection.row_factory = sqlite3.Row
    assert returned(lambda: connection.execute("select 1 as n")).content == '[{"n":1}]'


def test_a_value_that_holds_itself_fails_the_call(returned):
    circle = []
    circle.append(circle)
    assert returned(lambda: circle).state == "failed"


def test_a_frame_is_a_description_and_a_table(returned):
    call = returned(lambda: pd.DataFrame({"n": [1.5, None]}, index=pd.Index([7, 9], name="id")))
    assert call.content == (
        "A table of 2 rows and 1 column.\nIndex: id (int64)\nColumns: n (float64)\n"
        "id,n\n7,1.5\n9,null"
    )
    assert call.table.rows == [["7", "1.5"], ["9", "null"]]


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_a_large_frame_is_bounded_and_says_what_it_left_out(make):
    text = of_prompt_value(
        make({f"c{n}": ["x" * 300 if n == 0 else "y"] * 1000 for n in range(45)})
    )
    assert text.startswith("A table of 1,000 rows and 45 columns.")
    assert text.endswith(
        "Left out: the last 980 rows; the last 5 columns; "
        "the end of texts longer than 200 characters (marked …)."
    )
    assert len(text) < 8000


def test_odd_frames_are_described():
    assert "a,a\n1,2" in of_prompt_value(pd.DataFrame([[1, 2]], columns=["a", "a"]))
    assert 'value\n"a,\nb"' in of_prompt_value(pd.Series(["a,\nb"]))
    assert of_prompt_value(pd.DataFrame()).startswith("A table of 0 rows and 0 columns.")
    with pytest.raises(InvokeError, match="collect"):
        of_prompt_value(pl.LazyFrame({"a": [1]}))


def picture(part):
    return Image.open(io.BytesIO(base64.b64decode(part["data"])))


def test_figures_and_pictures_become_image_parts(returned):
    axes = Figure().subplots()
    file = io.BytesIO()
    Image.new("RGB", (3, 2)).save(file, "png")
    for value in (axes, axes.figure, Image.new("P", (5000, 10)), IPythonImage(file.getvalue())):
        [part] = of_prompt_value(value)
        assert (part["mediaType"], picture(part).format) == ("image/png", "PNG")
        assert picture(part).width <= 2048
    text, image = returned(lambda: {"plot": axes.figure}).content
    assert (text["text"], image["type"]) == ('{"plot":"[image 1]"}', "image")


def test_a_sixteen_bit_picture_keeps_its_contrast():
    [part] = of_prompt_value(Image.fromarray(np.array([[1000, 2000, 3000]], dtype=np.uint16)))
    assert [picture(part).getpixel((x, 0))[0] // 100 for x in range(3)] == [0, 1, 2]
