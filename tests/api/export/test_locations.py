"""The files and Python objects that fields name, in an export and in a pickled handle."""

import pickle
from pathlib import Path

import pandas as pd

from telo_jupyter import Telo

MODELS = "from typing import Literal\nimport pandas\nLabel = Literal['a', 'b']\n"
MODELS += "frame = pandas.DataFrame({'n': [1]})"
FLAT = """
class Flat:
    def __init__(self, config): pass
    def embed(self, request):
        return {"embeddings": [[1.0]] * len(request["texts"]), "dimensions": 1}
"""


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


def test_an_index_finds_the_same_documents_from_another_folder(telo, tmp_path, monkeypatch):
    home = tmp_path / "work [1]"
    for name in ("notes/deep/a.md", "papers/b.txt", "c.md"):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(f"About {name}.")
    (home / "texts.py").write_text("more = ['About texts.']")
    monkeypatch.chdir(home)
    telo.declare("""
        kind: Telo.Definition
        metadata: {name: Flat}
        extends: Embedding.Model
        controllers: ["python:./flat.py:Flat"]
        ---
        kind: Docs.Index
        metadata: {name: I}
        sources: ["notes/**/*.md", papers, ./c.md, "python:./texts.py:more"]
        embedding: {kind: Self.Flat}
    """)
    (home / "flat.py").write_text(FLAT)

    def found(application):
        passages = application["I"].invoke(query="About", topK=9)["passages"]
        return sorted((each["text"], each["source"]) for each in passages)

    expected = found(telo)
    assert len(expected) == 4
    with pickle.loads(pickle.dumps(telo["I"]))._telo as on_a_worker:
        assert found(on_a_worker) == expected
    monkeypatch.chdir(tmp_path)
    with exported(telo)[0] as again:
        assert [text for text, _ in found(again)] == [text for text, _ in expected]


def test_an_index_of_a_variable_is_noted(telo):
    telo.declare("kind: Docs.Index\nmetadata: {name: I}\nsources: ['python:faq']")
    assert exported(telo)[1][0].startswith("'faq' lives only in the notebook")
