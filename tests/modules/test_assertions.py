import pytest

from telo_jupyter import InvokeError, TeloError


@pytest.fixture
def check(telo):
    def invoke(kind, **inputs):
        telo.declare(f"kind: Assert.{kind}\nmetadata: {{name: Check}}")
        try:
            return telo["Check"].invoke(**inputs)
        except InvokeError as error:
            return f"{error.code} {error.message}"

    return invoke


def test_equals_ignores_key_order_and_the_type_of_a_number(check):
    assert (
        check("Equals", actual={"a": [3.0, None], "b": b"x"}, expected={"b": b"x", "a": [3, None]})
        is True
    )


def test_equals_says_what_differed(check):
    actual, expected = {"a": [1, True], "c": "1"}, {"a": [1, 1, 2], "b": None}
    assert check("Equals", actual=actual, expected=expected).split("\n") == [
        "ERR_ASSERTION_FAILED actual.a[1]: expected 1, got true",
        "actual.a[2]: expected 2, got nothing",
        "actual.b: expected null, got nothing",
        'actual.c: expected nothing, got "1"',
    ]
    assert check("Equals", actual=[], expected={}).endswith("actual: expected {}, got []")


def test_long_texts_are_shown_from_where_they_part(check):
    said = check("Equals", actual="x" * 900 + "left", expected="x" * 900 + "right")
    assert said.endswith(f'expected "…{"x" * 20}right", got "…{"x" * 20}left"')


def test_a_secret_is_not_shown_even_in_part(telo, check):
    telo.runtime.environment.protect(key := "k3y-" + "abcdefghij" * 30)
    assert check("Equals", actual=key, expected="other").endswith('got "[secret]"')


@pytest.mark.parametrize(
    ("actual", "pattern", "flags", "found"),
    [
        ("Porto 2026", r"(?<year>\d{4})$", "", True),
        ("Porto", "^porto", "gi", True),
        ("Porto", "^porto", "", False),
        ("a\n", "a$", "", False),
        ("٣", r"\d", "", False),
        ("é", r"\p{L}", "u", True),
        ("ab", "b", "y", False),
        (12, "12", "", False),
    ],
)
def test_matches_follows_javascript(check, actual, pattern, flags, found):
    said = check("Matches", actual=actual, pattern=pattern, flags=flags)
    assert said is True if found else said.startswith("ERR_ASSERTION_FAILED")


@pytest.mark.parametrize("inputs", [{"pattern": "("}, {"pattern": "a", "flags": "q"}])
def test_a_bad_pattern(check, inputs):
    assert check("Matches", actual="a", **inputs).startswith("ERR_INVALID_CONFIG")


def test_contains(check):
    assert check("Contains", actual="Porto", value="ort") is True
    assert check("Contains", actual=[1, {"a": 2.0}], value={"a": 2}) is True
    assert check("Contains", actual=[1], value=True).endswith("[1] does not contain true")
    assert check("Contains", actual="12", value=1).startswith("ERR_ASSERTION_FAILED")
    assert check("Contains", actual={"a": 1}, value="a").startswith("ERR_ASSERTION_FAILED")


def test_a_misspelt_or_missing_input(check):
    assert check("Equals", actual=1, expect=1).endswith("no 'expect'. Did you mean 'expected'?")
    assert check("Equals", actual=None).startswith("ERR_INPUT_INVALID")


def test_schema(telo):
    shape = "kind: Assert.Schema\nmetadata: {name: Fits}\nschema:\n  properties: {n: {type: %s}}"
    telo.declare(shape % "integer")
    assert telo["Fits"].invoke(n=42.0) is True
    with pytest.raises(InvokeError, match="n: 'x' is not of type 'integer'") as caught:
        telo["Fits"].invoke(n="x")
    assert caught.value.code == "ERR_EXECUTION_FAILED"
    with pytest.raises(TeloError, match="line 4: Not a valid JSON Schema"):
        telo.declare(shape % "whole")


@pytest.mark.parametrize("kind", ["Assert.Manifest", "Run.Loop", "Ndjson.Decoder"])
def test_a_kind_that_is_lacking_names_the_alternative(telo, kind):
    with pytest.raises(TeloError, match=rf"{kind} is not supported\. \w+"):
        telo.declare(f"kind: {kind}\nmetadata: {{name: X}}")
