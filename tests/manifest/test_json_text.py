import decimal
import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from telo_jupyter.manifest.json_text import as_text, compact_json


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"b": [1, None, True], "a": "é\n"}, '{"b":[1,null,true],"a":"é\\n"}'),
        ({1: (), False: {}}, '{"1":[],"false":{}}'),
        ([42.0, -0.0, 0.1, 100.0], "[42,0,0.1,100]"),
        ([1e20, 1e21, 1.5e300], "[100000000000000000000,1e+21,1.5e+300]"),
        ([1e-6, 1e-7, -1.25e-10], "[0.000001,1e-7,-1.25e-10]"),
        ([math.nan, math.inf], "[null,null]"),
        (2**63 + 1, "9223372036854775809"),
        (b"\xff\x00", '"/wA="'),
        ("\ud83d", '"\\ud83d"'),
    ],
)
def test_compact_json(value, expected):
    assert compact_json(value) == expected


def test_an_object_has_no_json_form():
    with pytest.raises(TypeError, match="set has no JSON form"):
        compact_json({"a": set()})


def test_numbers_ignore_the_precision_that_a_notebook_has_set():
    with decimal.localcontext(prec=2):
        assert compact_json(1234.5678) == "1234.5678"


@settings(derandomize=True, database=None, deadline=None)
@given(st.floats(allow_nan=False, allow_infinity=False))
def test_a_double_is_read_back_unchanged(number):
    assert float(json.loads(compact_json(number))) == number


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (None, ""),
        (True, "true"),
        (3.0, "3"),
        (-math.inf, "-Infinity"),
        (["a", [1, None], 2.5], "a,1,,2.5"),
        ({"a": "b"}, '{"a":"b"}'),
        (b"\xff\x00", "/wA="),
    ],
)
def test_as_text(value, expected):
    assert as_text(value) == expected
