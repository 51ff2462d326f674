"""What an export writes, and notes, for the sake of Telo's own runtime."""

import re
from pathlib import Path

import pytest

from telo_jupyter import Telo, TeloError
from telo_jupyter.api.export import in_telo
from telo_jupyter.api.export.schemas import declarable_kinds, kind_schema
from telo_jupyter.runtime.compile import registry

HEADER = "kind: Telo.Application\nmetadata: {name: App}\n"


@pytest.fixture
def export(telo):
    def write(text):
        telo.declare(text)
        notes = telo.export("app.yaml", overwrite=True)
        again = Telo({})
        again.load("app.yaml")
        again.export("again.yaml", overwrite=True)
        assert Path("again.yaml").read_text() == Path("app.yaml").read_text()
        notes = [note.removeprefix("In Telo's own runtime, ") for note in notes]
        return Path("app.yaml").read_text(), notes, again

    return write


def test_every_import_of_telos_has_its_current_address(export):
    text, notes, _ = export(f"""{HEADER}imports:
  Old: std/run@latest  # from an earlier export
  Npm: {{source: "pkg:npm/@telorun/ai@^1.0.0"}}
  Pinned: oci://ghcr.io/telorun/assert@0.17.0
  Type: std/type@0.1.0
targets: [!ref Job]
---
kind: Type.JsonSchema
metadata: {{name: Empty}}
schema: {{type: object}}
---
kind: Old.Sequence
metadata: {{name: Job}}
inputType: {{kind: Type.JsonSchema, schema: {{type: object}}}}
steps: [{{name: one, value: 1}}]
---
kind: Sse.Encoder
metadata: {{name: Events}}
""")
    assert re.findall(r"[\w:/.@-]+@[\w.^]+", text) == [
        "oci://ghcr.io/telorun/run@0.24.2",
        "oci://ghcr.io/telorun/ai@0.16.3",
        "oci://ghcr.io/telorun/assert@0.17.0",
        "oci://ghcr.io/telorun/sse-codec@0.10.5",
    ]
    assert "# from an earlier export" in text
    assert re.findall(r"\w+(?=\.JsonSchema)", text) == ["Telo", "Telo"]
    assert notes == []


def test_a_value_declares_the_inputs_that_it_reads(export):
    text, _, again = export("""
        kind: Run.Value
        metadata: {name: Greet}
        inputs: {name: {type: string}}
        bindings: {title: !cel "inputs.?title.orValue('')"}
        value: "${{ title }}${{ inputs.name }}${{ inputs.end }}"
        ---
        kind: Run.Sequence
        metadata: {name: Job}
        steps:
          - {name: one, invoke: {kind: Run.Value, value: !cel inputs.n}, inputs: {n: 1}}
          - {name: two, invoke: {kind: Run.Value, value: 2}}
          - name: three
            invoke: {kind: Run.Value, inputType: {type: object}, value: !cel inputs.n}
            inputs: {n: 3}
    """)
    fields = again.runtime.document("Greet").fields
    assert fields["inputs"] == {"name": {"type": "string"}, "title": {}, "end": {}}
    steps = again.runtime.document("Job").fields["steps"]
    assert [step["invoke"].get("inputs") for step in steps] == [{"n": {}}, None, None]
    assert "inputType" in text
    assert again["Greet"].invoke(name="Ana", end=1) == "Ana1"


def test_what_a_library_lacks_is_noted(export):
    Path("lib.yaml").write_text("""
kind: Telo.Library
metadata: {name: Lib}
imports: {Run: std/run@0.1.0}
exports:
  resources: [Echo]
  code: [{specifier: "@acme/lib", format: js, path: ./lib.mjs}]
---
kind: Run.Value
metadata: {name: Echo}
value: !cel inputs.word
---
kind: Sse.Encoder
metadata: {name: Events}
""")
    _, notes, again = export(
        f"{HEADER}imports: {{L: ./lib.yaml}}\n"
        "targets: [{name: t, invoke: !ref L.Echo, inputs: {word: Hi}}]"
    )
    assert notes == [
        "the library L needs the import Sse: oci://ghcr.io/telorun/sse-codec@0.10.5.",
        "the library L must import Run from oci://ghcr.io/telorun/run@0.24.2.",
        "L.Echo (Run.Value) needs an inputType with word.",
    ]
    assert again.run()["t"]["result"] == "Hi"


def test_an_inline_target_is_noted(export):
    _, notes, _ = export(f"{HEADER}targets: [{{invoke: {{kind: Run.Value, value: 1}}}}]")
    assert notes == ["a target takes a !ref, and no inline resource."]


def test_our_kinds_and_fields_are_noted_and_telos_are_not(export):
    text, notes, _ = export("""
        kind: AiOpenai.OpenaiModel
        metadata: {name: M}
        model: m
        apiKey: "${{ module.name }}"
        price: {input: 1, output: 2}
        ---
        kind: Ai.Prompt
        metadata: {name: P}
        model: !ref M
        template: "Review: ${{ inputs.review }}"
        ---
        kind: Ai.Text
        metadata: {name: T}
        model: {kind: Ai.Fallback, metadata: {name: F}, models: [!ref M, !ref M]}
        context: {kind: Docs.Index, metadata: {name: I}, sources: [notes]}
        ---
        kind: Ai.Image
        metadata: {name: Draw}
        model: {kind: AiOpenai.OpenaiImageModel, model: m, apiKey: "${{ module.name }}"}
        ---
        kind: Embedding.Query
        metadata: {name: Q}
        model: {kind: EmbeddingOpenai.Model, model: m, apiKey: "${{ module.name }}", dimensions: 8}
        ---
        kind: VectorStore.Match
        metadata: {name: Nearest}
        store: {kind: VectorStoreMemory.Store, metric: dot}
        topK: 3
    """)
    assert notes[:-1] == [
        "there is no Ai.Prompt (used by P).",
        "there is no Ai.Fallback (used by F).",
        "there is no Docs.Index (used by I).",
        "there is no Local.Embedding (used by I_embedding).",
        "M (AiOpenai.OpenaiModel) has no field price.",
        "T (Ai.Text) has no field context.",
    ]
    assert "VectorStoreMemory: oci://ghcr.io/telorun/vector-store-memory@0.7.3" in text


def test_each_field_that_telo_has_is_one_of_ours():
    """A slip in the list would put a false note in every export."""
    ours = {registry.reference_to(kind): kind for kind in declarable_kinds().values()}
    for reference, fields in in_telo.KINDS.items():
        assert reference.partition("#")[0] in in_telo.VERSIONS
        own = kind_schema(ours[reference]).get("properties", {})
        assert {name.rstrip("*$") for name in fields} <= {*own, "inputType", "outputType"}


@pytest.mark.parametrize(
    ("module", "advice"),
    [
        ("http-client", "Make the request in a Python.Function"),
        ("vector-store-qdrant", "Do the work in a Python.Function"),
        ("mcp-clinet", "Did you mean 'mcp-client'"),
    ],
)
def test_only_a_slip_gets_the_name_of_another_module(telo, module, advice):
    with pytest.raises(TeloError, match=advice):
        telo.declare(f"{HEADER}imports: {{X: oci://ghcr.io/telorun/{module}@0.1.0}}")
