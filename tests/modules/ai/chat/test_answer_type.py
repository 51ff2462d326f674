import enum
import pickle
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import cloudpickle
import pandas as pd
import pytest
from pydantic import Field
from typing_extensions import TypedDict

from telo_jupyter import TeloError
from telo_jupyter.modules.ai.chat.answer_type import AnswerType


class Mood(enum.Enum):
    GOOD = "good"
    BAD = "bad"


@dataclass
class Verdict:
    mood: Mood
    stars: int


class Place(TypedDict):
    city: str


@pytest.fixture
def model(telo, server):
    telo.declare(
        f"kind: AiOpenai.OpenaiModel\nmetadata: {{name: M}}\nmodel: m\nbaseUrl: {server.url}"
    )
    return telo["M"]


CASES = [
    (bool, "false", False, {"value": False}),
    (list[str], '["a"]', ["a"], {"value": ["a"]}),
    (Literal["a", "b"], '"b"', "b", {"value": "b"}),
    (Mood, '"bad"', Mood.BAD, {"value": "bad"}),
    (int | str, "3", 3, {"value": 3}),
    (Annotated[int, Field(ge=0)], "0", 0, {"value": 0}),
    (Verdict, '{"mood":"good","stars":4}', Verdict(Mood.GOOD, 4), {"mood": "good", "stars": 4}),
    (Place, '{"city":"Porto"}', {"city": "Porto"}, {"city": "Porto"}),
]


@pytest.mark.parametrize(("schema", "text", "value", "cells"), CASES)
def test_any_type_is_a_schema_also_in_a_resumed_batch(model, server, schema, text, value, cells):
    server.reply(text)
    server.reply(text)
    result = model.invoke(prompt="x", schema=schema)
    assert result.value == value
    assert result["value"] == cells.get("value", cells)
    model.map(["x"], prompt=str, schema=schema).to_csv("labels.csv", index=False)
    earlier = pd.read_csv("labels.csv", dtype={"text": str})
    table = model.map(["x"], prompt=str, schema=schema, resume=earlier, fresh=True)
    assert table[list(cells)].to_dict("records") == [cells]
    assert len(server.requests) == 2


def test_a_notebooks_dataclass_is_still_a_schema_on_a_worker():
    @dataclass
    class Local:
        ok: bool

    code = (
        "import pickle, pydantic, sys\n"
        "print(pydantic.TypeAdapter(pickle.load(sys.stdin.buffer)).json_schema()['required'])"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], input=cloudpickle.dumps(Local))
    assert printed.strip() == b"['ok']"


def test_equal_types_keep_their_own_order():
    assert AnswerType.of(Literal["a", "b"]).schema["enum"] == ["a", "b"]
    assert AnswerType.of(Literal["b", "a"]).schema["enum"] == ["b", "a"]


@pytest.mark.parametrize("schema", ["bool", ["a", "b"], Mood.BAD, type("Plain", (), {})])
def test_what_is_no_type_for_pydantic_is_refused(schema):
    with pytest.raises(TeloError) as caught:
        AnswerType.of(schema)
    assert caught.value.code == "ERR_INVALID_SCHEMA"


@pytest.mark.parametrize("kind", ["Text", "Agent"])
def test_a_manifest_names_a_type_which_travels_with_its_handle(telo, names, model, server, kind):
    telo.declare(f"kind: Ai.{kind}\nmetadata: {{name: T}}\nmodel: !ref M\nschema: python:Answer")
    with pytest.raises(TeloError, match="'Answer' is not defined"):
        telo["T"].invoke(prompt="x")
    names["Answer"] = list[int]
    server.reply("[1]")
    assert pickle.loads(pickle.dumps(telo["T"])).invoke(prompt="x").value == [1]
    assert any("'Answer' lives only in the notebook" in note for note in telo.export("a.yaml"))


def test_an_export_follows_a_types_file(telo, model):
    telo.declare("kind: Ai.Text\nmetadata: {name: T}\nmodel: !ref M\nschema: python:./t.py:A")
    Path("out").mkdir()
    telo.export("out/a.yaml")
    assert "python:../t.py:A" in Path("out/a.yaml").read_text()
