"""A function means to an agent what it would in Python and pydantic."""

import json
from dataclasses import dataclass
from typing import Annotated, NewType, NotRequired, TypedDict, Unpack

import numpy as np
import pytest
from pydantic import BaseModel, Field

from telo_jupyter.modules.python.signature import Signature
from tests.support.scripted import calls, scripted

AS_TOOLS = "{kind: Python.Tools, functions: [tool]}"
AS_RESOURCE = (
    "{kind: Ai.Tools, tools: [{name: tool, tool: {kind: Python.Function, function: tool}}]}"
)
Id = NewType("Id", int)


class Options(TypedDict):
    depth: int
    label: NotRequired[str]


@dataclass
class Box:
    width: int
    """In millimetres."""


@pytest.fixture(params=[AS_TOOLS, AS_RESOURCE])
def told(telo, names, request):
    def run(tool, **arguments):
        names["tool"] = tool
        scripted(telo, calls(("tool", arguments)), "Done.")
        head = "kind: Ai.Agent\nmetadata: {name: A}\nmodel: !ref M\n"
        telo.declare(f"{head}toolProviders: [{{provider: {request.param}}}]")
        return telo["A"].invoke(prompt="Go.").steps[0].calls[0].content

    return run


def test_every_kind_of_parameter_is_filled_and_converted(told):
    def tool(a: Id, b=2, *rest: int, flag: bool, **more: float):
        return a, b, rest, flag, more

    content = told(tool, a="12", rest=["3", 4], flag="true", x="1.5")
    assert json.loads(content) == [12, 2, [3, 4], True, {"x": 1.5}]


def test_only_what_pydantic_refuses_is_reported(told):
    def tool(a: int, b: int):
        pass

    fault = "b: 'x' is not of type 'integer'"
    assert told(tool, a="12", b="x") == f'Error: invalid arguments for "tool": {fault}'


def test_an_exception_comes_with_its_type(told):
    assert told(lambda: 1 / 0) == "Error: ZeroDivisionError: division by zero"


def test_a_huge_array_is_cut_without_being_converted_whole(told):
    content = told(lambda: {"a": np.broadcast_to(7, (10**6, 10**6))})
    assert content.startswith('{"a":[[7,7,')
    assert len(content) < 17_000


def test_typed_dicts_annotations_and_attribute_docstrings():
    def tool(all: list[Options], n: Annotated[int, "How many."], box: Box, **more: Unpack[Options]):
        pass

    signature = Signature(tool, "tool")
    schema = signature.schema
    assert schema["required"] == ["all", "n", "box", "depth"]
    assert schema["properties"]["n"] == {"type": "integer", "description": "How many."}
    assert schema["$defs"]["Options"]["required"] == ["depth"]
    assert schema["$defs"]["Box"]["properties"]["width"]["description"] == "In millimetres."
    given = {"all": [{"depth": "1"}], "n": 1, "box": {"width": 2}, "depth": "3"}
    assert signature.convert(given)[1] == {"all": [{"depth": 1}], "n": 1, "box": Box(2), "depth": 3}


@pytest.mark.parametrize(
    ("parameters", "rest"),
    [
        ("Args:\n    *n: Sizes.\n", "Raises:\n    OSError: If shut.\n\nNote:\n    Slow."),
        ("Parameters\n----------\n*n : int\n    Sizes.\n", "Examples\n--------\n>>> tool(1)\n2"),
        (":param n: Sizes.", ":raises OSError: If shut."),
    ],
)
def test_the_rest_of_a_docstring_is_in_the_description(parameters, rest):
    def tool(*n: int):
        pass

    tool.__doc__ = f"Add.\n\n{parameters}\n{rest}"
    signature = Signature(tool, "tool")
    assert signature.described == {"description": f"Add.\n{rest}"}
    assert signature.schema["properties"]["n"]["description"] == "Sizes."


def test_classes_and_callable_objects():
    class Search:
        def __call__(self, q: "Id"):
            """Look up.

            Args:
                q: What.
            """

    class Order(BaseModel):
        """Look up."""

        q: int = Field(description="What.")

    for tool in (Search(), Order):
        signature = Signature(tool, "tool")
        assert signature.described == {"description": "Look up."}
        assert signature.schema["properties"] == {"q": {"type": "integer", "description": "What."}}
