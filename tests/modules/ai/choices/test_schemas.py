import enum
from typing import Literal

import pytest
from pydantic import BaseModel, TypeAdapter

from telo_jupyter.modules.ai.choices.schemas import choices_in, notes_on


class Colour(enum.Enum):
    RED = "red"
    GREEN = "green"


class Verdict(BaseModel):
    colour: Colour | None = None
    stars: Literal[1, 2, 10]
    is_spam: bool
    kind: Literal["review"]


class Explained(BaseModel):
    reason: str
    is_spam: bool


def test_a_pydantic_model_of_choices():
    assert choices_in(Verdict.model_json_schema()) == {
        "colour": ["red", "green", None],
        "stars": [1, 2, 10],
        "is_spam": [True, False],
        "kind": ["review"],
    }


@pytest.mark.parametrize(
    ("schema", "values"),
    [
        (TypeAdapter(bool | None).json_schema(), [True, False, None]),
        (TypeAdapter(Colour).json_schema(), ["red", "green"]),
        ({"type": ["boolean", "null"]}, [True, False, None]),
        ({"oneOf": [{"const": "a"}, {"const": [1]}]}, ["a", [1]]),
        ({"enum": [1, True, 1, "1"]}, [1, True, "1"]),
        ({"enum": ["a", "bb", 3], "type": "string", "minLength": 2}, ["bb"]),
        ({"allOf": [{"$ref": "#/definitions/A"}], "definitions": {"A": {"enum": [0]}}}, [0]),
    ],
)
def test_an_answer_that_is_itself_a_choice(schema, values):
    assert repr(choices_in(schema)) == repr({None: values})


FLAG = {"type": "object", "properties": {"a": {"type": "boolean"}}}


@pytest.mark.parametrize(
    "schema",
    [
        {},
        {"type": "object"},
        Explained.model_json_schema(),
        TypeAdapter(list[Colour]).json_schema(),
        TypeAdapter(Colour | str).json_schema(),
        {"enum": ["a"], "type": "integer"},
        {**FLAG, "required": ["b"]},
        {**FLAG, "maxProperties": 0},
        {"type": "object", "properties": {"next": {"anyOf": [{"$ref": "#"}, {"type": "null"}]}}},
    ],
)
def test_anything_else_is_written(schema):
    assert choices_in(schema) is None


def test_descriptions_are_found_wherever_they_stand():
    size = {"description": "How big", "oneOf": [{"const": "S", "title": "Small"}, {"const": "L"}]}
    field = {"description": "Of the shirt", "anyOf": [{"$ref": "#/$defs/Size"}, {"type": "null"}]}
    schema = {"description": "An order", "properties": {"size": field}, "$defs": {"Size": size}}
    assert notes_on(schema, None) == ["An order"]
    assert notes_on(schema, "size") == ["Of the shirt", "How big", '"S": Small']
