"""The files and Python objects that fields name, in an export and in a pickled handle."""

import pickle
from pathlib import Path

import pandas as pd

from telo_jupyter import Telo

MODELS = "from typing import Literal\nimport pandas\nLabel = Literal['a', 'b']\n"
MODELS += "frame = pandas.DataFrame({'n': [1]})"


def exported(telo):
    Path("out").mkdir()
    notes = telo.export("out/app.yaml")
    again = Telo({})
    again.load("out/app.yaml")
    return again, notes


def test_paths_and_targets_follow_the_manifest_to_another_folder(telo):
    Path("models.py").write_text(MODELS)
    Path("sales.csv").write_text("n\n2\n")
    telo.declare("""
        kind: Ai.Prompt
        metadata: {name: P}
        model: {kind: Local.Model}
        system: "python:./models.py:Label"
        template: "${{ inputs.x }}"
        schema: python:./models.py:Label
        ---
        kind: Local.Embedding
        metadata: {name: E}
        model: small.gguf
        ---
        kind: Data.Tables
        metadata: {name: Listed}
        tables: [sales.csv, "./models.py:frame"]
        ---
        kind: Data.Tables
        metadata: {name: Named}
        tables: {old: ./sales.csv, new: "python:models.py:frame", live: visits}
    """)
    again, notes = exported(telo)
    fields = {name: again.runtime.document(name).fields for name in again}
    assert again["P"].preview(x="a") == telo["P"].preview(x="a")
    assert fields["E"]["model"] == "../small.gguf"
    assert fields["Listed"]["tables"] == ["../sales.csv", "../models.py:frame"]
    assert fields["Named"]["tables"] == {
        "old": "../sales.csv",
        "new": "python:../models.py:frame",
        "live": "visits",
    }
    assert [note.split()[0] for note in notes if "only in the notebook" in note] == ["'visits'"]


def test_a_table_of_the_notebook_travels_with_a_pickled_handle(telo, names):
    names["visits"] = pd.DataFrame({"n": [20, 22]})
    telo.declare("kind: Data.Tables\nmetadata: {name: T}\ntables: [visits]")
    copy = pickle.loads(pickle.dumps(telo["T"]))
    try:
        assert "42" in str(copy.call_tool("query", {"sql": "SELECT sum(n) FROM visits"}))
    finally:
        copy._telo.close()
