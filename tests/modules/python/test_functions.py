import datetime
import enum
import functools
from typing import Annotated, Literal

import pandas as pd
import pytest
from pydantic import BaseModel, Field

from telo_jupyter import InvokeError


class Size(enum.Enum):
    SMALL = "s"


class Address(BaseModel):
    city: str


@pytest.fixture
def kit(telo, names):
    def make(function, target="tool"):
        names["tool"] = function
        telo.declare(f"kind: Python.Tools\nmetadata: {{name: Kit}}\nfunctions: ['{target}']")
        return telo["Kit"]

    return make


@pytest.mark.parametrize(
    "docstring",
    [
        "Find a city.\n\nArgs:\n    name: Its name.\n",
        "Find a city.\n\nParameters\n----------\nname : str\n    Its name.\n",
        "Find a city.\n\n:param name: Its name.\n",
    ],
)
def test_the_schema_comes_from_hints_and_docstring(kit, docstring):
    def tool(
        name: "str", n: Annotated[int, Field(ge=1)] = 3, how: Literal["a", "b"] = "a"
    ) -> "Nope":  # noqa: F821
        pass

    tool.__doc__ = docstring
    assert kit(tool).list_tools() == [
        {
            "name": "tool",
            "description": "Find a city.",
            "parameters": {
                "type": "object",
                "additionalProperties": False,
                "required": ["name"],
                "properties": {
                    "name": {"type": "string", "description": "Its name."},
                    "n": {"type": "integer", "minimum": 1, "default": 3},
                    "how": {"type": "string", "enum": ["a", "b"], "default": "a"},
                },
            },
        }
    ]


def test_arguments_are_converted_to_the_hinted_types(kit):
    def tool(
        day: datetime.date, /, size: Size, to: list[Address], *, schema: int = Field(7), **more
    ):
        return day, size, to, schema, more

    arguments = {"day": "2026-05-01", "size": "s", "to": [{"city": "Porto"}], "p0": 1}
    assert kit(tool).call_tool("tool", arguments) == (
        datetime.date(2026, 5, 1),
        Size.SMALL,
        [Address(city="Porto")],
        7,
        {"p0": 1},
    )
    with pytest.raises(InvokeError, match=r'invalid arguments for "tool": day: .*valid date'):
        kit(tool).call_tool("tool", arguments | {"day": "soon"})


def test_what_json_cannot_fill_is_hidden_if_it_has_a_default_and_else_an_error(kit):
    frame = pd.DataFrame({"a": [1]})

    def tool(column: str, data: pd.DataFrame = frame, other=frame):
        return len(data[column]) + len(other)

    def needy(data: pd.DataFrame, column: str):
        return len(data[column])

    assert list(kit(tool).list_tools()[0]["parameters"]["properties"]) == ["column"]
    assert kit(tool).call_tool("tool", {"column": "a"}) == 2
    assert kit(functools.partial(needy, data=frame)).call_tool("tool", {"column": "a"}) == 1
    with pytest.raises(InvokeError, match=r"'data: .*' of tool\(\) cannot be filled"):
        kit(needy).list_tools()


def test_redefining_a_function_changes_its_schema_and_its_result(kit, names):
    tools = kit(lambda: 1)
    assert tools.call_tool("tool") == 1
    names["tool"] = lambda n: n
    assert tools.list_tools()[0]["parameters"]["required"] == ["n"]
    assert tools.call_tool("tool", {"n": 2}) == 2


def test_targets_in_modules_and_files(kit, tmp_path):
    (tmp_path / "my tools.py").write_text("async def twice(n: int):\n    return 2 * n")
    assert kit(None, "./my tools.py:twice").call_tool("twice", {"n": 2}) == 4
    assert kit(None, "os.path:basename").call_tool("basename", {"p": "a/b"}) == "b"


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ("tol", "'tol' is not defined. Did you mean 'tool'"),
        ("tool", "'tool' is a int, not a function"),
        ("no_such_package:f", "Cannot import"),
        ("./gone.py:f", "Cannot read"),
        ("os.path:basenam", "Did you mean 'basename'"),
    ],
)
def test_a_target_that_is_not_there_says_so(kit, target, words):
    with pytest.raises(InvokeError, match=rf"^Kit \(Python\.Tools\): .*{words}"):
        kit(5, target).list_tools()
