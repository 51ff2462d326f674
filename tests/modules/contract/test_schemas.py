"""The schemas that pydantic makes, as the vendors' own addresses get them."""

import json
from typing import Any, Literal

import pytest
from anthropic import transform_schema
from jsonschema import validate
from pydantic import BaseModel, Field, RootModel

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.hosted.schemas import unwrapped, wrapped
from tests.support.protocols import declaration


class MagicContext(BaseModel):
    name: str = Field(min_length=2)


class Trip(BaseModel):
    to: MagicContext = Field(description="Where it ends.")
    by: Literal["air", "sea"]
    stars: int = Field(ge=1, le=5)
    note: str | None = None


class Defaults(BaseModel):
    tries: int = 3


class Counts(BaseModel):
    by_name: dict[str, int]


class Anything(BaseModel):
    what: Any
    pair: tuple[int, str]


class Tree(BaseModel):
    children: list["Tree"]


TRIP = {"to": {"name": "Porto"}, "by": "sea", "stars": 4, "note": None}


@pytest.fixture
def ask(telo, network, api, monkeypatch):
    """Gives the format that was sent, having checked that it allows `value`."""
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(name, "sk-test-0123456789")
    telo.declare(declaration(api, "M", None))

    def ask(shape, value, is_wrapped=False):
        written = {"value": value} if is_wrapped and api != "messages" else value
        network.text = json.dumps(written)
        result = telo["M"].invoke(prompt="Hi", schema=shape)
        assert (result.value, result.text) == (shape.model_validate(value), json.dumps(value))
        sent = network.sent
        holder = sent.get("response_format") or sent.get("text") or sent.get("output_config") or {}
        if form := holder.get("json_schema") or holder.get("format"):
            validate(written, form["schema"])
        return form

    return ask


def test_a_nested_model_with_constraints_is_enforced(ask, api):
    form = ask(Trip, TRIP)
    schema = form["schema"]
    assert schema["$defs"]["MagicContext"]["properties"]["name"]["description"] == '{"minLength":2}'
    assert schema["additionalProperties"] is False
    if api == "messages":
        # The SDK moves whatever the API refuses into descriptions, and finds nothing to move.
        assert json.dumps(transform_schema(schema)).count("description") == 3
        assert schema["properties"]["stars"]["description"] == '{"maximum":5,"minimum":1}'
    else:
        assert (form["strict"], schema["required"]) == (True, list(TRIP))


def test_a_constraint_that_the_vendor_lacks_is_still_checked(ask):
    with pytest.raises(InvokeError, match="at least 2 characters"):
        ask(MagicContext, {"name": "P"})


def test_a_field_with_a_default_stays_optional(ask):
    assert not ask(Defaults, {}).get("strict")


@pytest.mark.parametrize(
    ("shape", "value"), [(Counts, {"by_name": {"a": 1}}), (Anything, {"what": 1, "pair": [1, "a"]})]
)
def test_what_cannot_be_enforced_is_sent_whole(ask, api, network, shape, value):
    form = ask(shape, value)
    if api == "messages":
        assert form is None
        assert json.loads(network.sent["system"].partition(": ")[2]) == shape.model_json_schema()
    else:
        assert (form["schema"], form.get("strict", False)) == (shape.model_json_schema(), False)


def test_a_root_that_is_a_list(ask, api):
    form = ask(RootModel[list[MagicContext]], [{"name": "Porto"}], is_wrapped=True)
    assert form["schema"]["type"] == ("array" if api == "messages" else "object")


def test_a_recursive_model(ask, api):
    form = ask(Tree, {"children": [{"children": []}]}, is_wrapped=True)
    assert form is None if api == "messages" else form["strict"]


def test_wrapping_keeps_a_reference_to_the_root():
    validate({"value": [[], [[]]]}, wrapped({"type": "array", "items": {"$ref": "#"}}))


def test_unwrapping_keeps_numbers_and_other_answers_as_written():
    assert unwrapped('{ "value": 0.10000000000000000001 }\n') == "0.10000000000000000001"
    for other in ('{"value": 1, "unit": "m"}', '{"value": [1}', "[1]"):
        assert unwrapped(other) == other
