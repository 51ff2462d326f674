"""Expected values as people type them."""

import pytest

from telo_jupyter.api.evaluation.matching import Target, is_same
from telo_jupyter.errors import InvokeError

MOODS = {"enum": ["positive", "very_negative"]}
TAGS = {"type": "array", "items": {"enum": ["a", "b"]}}


def as_answers(schema, *expected):
    return Target(schema, schema).as_answers(list(expected), "P")


@pytest.mark.parametrize(
    "schema, typed, meant",
    [
        (MOODS, " Positive\xa0", "positive"),
        (MOODS, "Very negative", "very_negative"),
        ({"type": "boolean"}, 1, True),
        ({"type": "boolean"}, 0.0, False),
        ({"type": "boolean"}, "TRUE", True),
        ({"type": "boolean"}, "no", False),
        ({"enum": ["yes", "no"]}, True, "yes"),
        ({"enum": [1, 2]}, "2", 2),
        ({"enum": ["1", "2"]}, 2.0, "2"),
        ({"enum": ["us", "US"]}, "US", "US"),
        ({"enum": ["café", "tea"]}, "cafe\u0301", "café"),
        ({"type": "integer"}, " 12", 12),
        ({"type": "string"}, 1984.0, "1984"),
        (TAGS, "['B', 'a']", ["b", "a"]),
        (TAGS, "A", ["a"]),
        (TAGS, "b, A", ["b", "a"]),
        ({"type": "array", "items": {"enum": ["a", "b", "a, b"]}}, "A, b", ["a, b"]),
        ({"type": "boolean"}, "Y", True),
        ({"enum": ["yes", "no"]}, "Y", "yes"),
        ({"enum": ["yes", "no"]}, "0", "no"),
        ({"enum": ["1", "2"]}, "2.0", "2"),
        (MOODS, "\ufeffpositive\u200b", "positive"),
        (TAGS, "a, b,", ["a", "b"]),
        ({"$ref": "#/$defs/Mood", "$defs": {"Mood": MOODS}}, "POSITIVE", "positive"),
    ],
)
def test_what_is_plain_is_matched(schema, typed, meant):
    (answer,) = as_answers(schema, typed)
    assert (answer, type(answer)) == (meant, type(meant))


@pytest.mark.parametrize(
    "schema, typed",
    [
        (MOODS, 1),
        (MOODS, "pos"),
        ({"type": "boolean"}, 2),
        ({"type": "boolean"}, "positive"),
        ({"enum": ["us", "US"]}, "Us"),
        ({"enum": ["A", "B"]}, "A-"),
        ({"enum": ["1", "2"]}, "-1"),
        ({"type": "integer"}, "1,500"),
        ({"type": "integer", "maximum": 5}, 7),
        (TAGS, ["a", "c"]),
        (TAGS, "a; c"),
    ],
)
def test_anything_else_is_refused(schema, typed):
    with pytest.raises(InvokeError, match="P can never give"):
        as_answers(schema, typed)


def test_a_refusal_counts_each_value_and_names_the_choices():
    with pytest.raises(InvokeError) as raised:
        as_answers(MOODS, "positive", "neutral", 0, "neutral")
    assert str(raised.value) == (
        'P can never give these expected values: "neutral" (2 rows), 0 (1 row).\n'
        'Its schema allows ["positive","very_negative"]. '
        "Change the column or the schema so that they agree."
    )


def test_free_answers_are_equal_but_for_their_spelling():
    same = [("Paris.\n", "paris"), ("42", 42.0), ("Yes", True), (0.1 + 0.2, 0.3), ([1], ["1"])]
    other = [("007", "7"), ("It is Paris", "Paris"), (str(10**20 + 1), 10**20), (None, 0)]
    same += [("3", "3.0"), ("Yes.", "Y")]
    other += [("1.1", "1.10"), ("1.2", "1.2.0")]
    assert all(is_same(*pair) for pair in same)
    assert not any(is_same(*pair) for pair in other)


def test_a_list_of_labels_has_no_order_and_other_lists_do():
    assert Target(TAGS, TAGS).is_right(["b", "a"], ["a", "b"])
    assert not Target(TAGS, TAGS).is_right(["a"], ["a", "b"])
    assert not Target({"type": "array"}, {}).is_right([2, 1], [1, 2])
