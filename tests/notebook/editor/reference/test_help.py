import runpy
from importlib import import_module
from pathlib import Path

import pytest

from telo_jupyter.notebook.editor.reference.catalog import all_kinds
from telo_jupyter.notebook.editor.reference.kind_help import describe
from telo_jupyter.notebook.extension import MAGICS
from telo_jupyter.runtime.compile.linking import Program

DOCS = Path(__file__).parents[4] / "docs"
KINDS = all_kinds(Program().scope)
OWN = """%%telo
kind: Telo.Abstract
metadata: {name: Scorer}
capability: Telo.Invocable
---
kind: Telo.Definition
metadata: {name: Judge, description: "Scores <b>answers</b>."}
extends: Self.Scorer
controllers: [python:Judge]
schema:
  required: [by, rules]
  properties:
    by: {x-telo-ref: Ai.Model, description: Who judges.}
    strict: {type: boolean, default: false}
    rules:
      type: array
      items: {type: object, required: [level], properties: {level: {enum: [low, high]}}}
"""


def test_the_kinds_page_is_current():
    page = runpy.run_path(str(DOCS / "kinds.py"))["page"]()
    assert (DOCS / "kinds.md").read_text(encoding="utf-8") == page, "Run: make kinds"


@pytest.mark.parametrize("name", sorted(KINDS.keys() - {"Telo.Library"}))
def test_each_example_declares_and_each_field_is_described(telo, name):
    for needed in ["Local.Model", "Local.Embedding", "Python.Tools", "Python.Function"]:
        telo.declare(describe(needed, KINDS).example)
    telo.declare("kind: VectorStoreMemory.Store\nmetadata: {name: MyStore}")
    telo.declare("kind: AiOpenai.OpenaiImageModel\nmetadata: {name: MyImageModel}\nmodel: m")
    telo.declare("kind: Mcp.StdioClient\nmetadata: {name: MyClient}\ncommand: server")
    about = describe(name, KINDS)
    assert len(telo.declare(about.example)) == 1
    rows = [*about.fields, *(row for rows in about.entries.values() for row in rows)]
    assert [row.name for row in rows if not row.description] == []


def test_show_describes_a_built_in_kind(kernel):
    text = kernel.ok("%telo show Ai.Agent").text
    assert "  model: !ref to Ai.Model (required)\n" in text
    assert "  onMaxSteps: throw or return (default: throw)\n" in text
    assert "  toolProviders: list of ProviderEntry\n" in text
    assert "\nProviderEntry\n  provider: !ref to Ai.ToolProvider (required)\n" in text
    assert "Extends `Ai.Model`." in kernel.ok("%telo show Local.Model").text
    assert "Ai.TextStream" in kernel.ok("%telo show Ai").text


def test_show_describes_kinds_of_ones_own(kernel):
    kernel.ok(OWN)
    shown = kernel.ok("%telo show Self.Judge")
    assert shown.text.splitlines() == [
        "Self.Judge",
        "  Scores <b>answers</b>.",
        "  Extends `Self.Scorer`. Capability: `Telo.Invocable`.",
        "",
        "Fields",
        "  by: !ref to Ai.Model (required)",
        "      Who judges.",
        "  rules: list of rules entry (required)",
        "  strict: boolean (default: false)",
        "",
        "rules entry",
        "  level: low or high (required)",
        "",
        "Example",
        "  kind: Self.Judge",
        "  metadata: {name: MyJudge}",
        "  by: !ref MyModel",
        "  rules: [{level: low}]",
    ]
    assert "&lt;b&gt;answers" in shown.shown[0]["text/html"]
    abstract = kernel.ok("%telo show Self.Scorer").text
    assert "Extended by `Self.Judge`." in abstract
    assert "extends: Self.Scorer" in abstract


@pytest.mark.parametrize(
    ("typed", "meant"), [("Bott", "Bot"), ("Ai.Agnet", "Ai.Agent"), ("agent", "Ai.Agent")]
)
def test_show_suggests_resources_and_kinds(kernel, typed, meant):
    assert kernel.run(f"%telo show {typed}").error.endswith(f"Did you mean '{meant}'?")


def test_show_keeps_a_key_in_a_default_out_of_the_notebook(kernel):
    key = "sk-proj-" + "a1B2" * 10
    kernel.ok(OWN + f"    apiKey: {{type: string, default: {key}}}")
    shown = kernel.ok("%telo show Self.Judge")
    assert "apiKey: text (default: " in shown.text
    assert key not in shown.everything


def test_list_shows_references_both_ways(kernel):
    kernel.ok(OWN)
    kernel.ok("%%telo\nkind: Python.Tools\nmetadata: {name: Lookups}\nfunctions: [area]")
    rows = [line.split() for line in kernel.ok("%telo list").text.splitlines()]
    assert ["M", "AiOpenai.OpenaiModel", "Bot"] in rows
    assert ["Lookups", "Python.Tools", "area()"] in rows
    assert ["Scorer", "Telo.Abstract", "Judge"] in rows
    assert ["Judge", "Telo.Definition", "Self.Scorer"] in rows


def test_the_help_of_the_magics_names_every_option(kernel):
    helps = {
        magic: kernel.value(f"get_ipython().object_inspect('%{magic}')['docstring']")
        for magic in MAGICS
    }
    for magic in MAGICS:
        options = import_module(f"telo_jupyter.notebook.magics.{magic}").SYNTAX.options
        text = helps[magic] + helps["ai_text"]
        if magic == "ai_agent":
            text += helps["ai_stream"]
        assert [option for option in options if option not in text] == []
