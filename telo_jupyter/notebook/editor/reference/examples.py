"""The shortest useful document of a kind."""

from typing import Any

from telo_jupyter.notebook.editor.reference import catalog
from telo_jupyter.plugin import Kind
from telo_jupyter.runtime.compile import kinds

_SCHEMA = "schema: {type: object, required: [city]}"
_STEPS = 'steps:\n  - name: Double\n    value: "${{{{ {} * 2 }}}}"'
#: For the kinds whose required fields alone, with placeholders in them, would teach nothing.
_FIELDS = {
    "Ai.Prompt": 'model: !ref MyModel\ntemplate: "Review: ${{ inputs.review }}"',
    "Ai.Agent": "model: !ref MyModel\ntoolProviders: [{provider: !ref MyTools}]",
    "Ai.AgentStream": "model: !ref MyModel\ntoolProviders: [{provider: !ref MyTools}]",
    "Ai.Tools": "tools: [{tool: !ref MyFunction}]",
    "AiAnthropic.AnthropicModel": "model: claude-haiku-4-5",
    "AiOpenai.OpenaiImageModel": "model: gpt-image-1",
    "AiOpenai.OpenaiModel": "model: gpt-4o-mini",
    "Assert.Schema": _SCHEMA,
    "Data.Tables": "tables: [sales]",
    "Embedding.Passage": "model: !ref MyEmbedding",
    "Embedding.Query": "model: !ref MyEmbedding",
    "EmbeddingOpenai.Model": "model: text-embedding-3-small",
    "Mcp.HttpClient": "url: http://localhost:8000/mcp",
    "Mcp.StdioClient": "command: python\nargs: [server.py]",
    "Python.Function": "function: population",
    "Python.Tools": "functions: [population]",
    "Run.Iteration": "collection: [1, 2, 3]\n" + _STEPS.format("item"),
    "Run.Sequence": _STEPS.format("inputs.n"),
    "Run.Value": 'value: "${{ inputs.n * 2 }}"',
    "Telo.Abstract": "capability: Telo.Invocable",
    "Telo.Application": "secrets:\n  key: {env: OPENAI_API_KEY, type: string}",
    "Telo.Definition": "extends: Ai.Model\ncontrollers: [python:MyClass]",
    "Telo.Import": "source: oci://ghcr.io/telorun/ai@0.16.3",
    "Telo.JsonSchema": _SCHEMA,
}
_PLACEHOLDERS = {"integer": "1", "number": "1", "boolean": "true"}


def example_of(name: str, kind: Kind, is_abstract: bool) -> str:
    own_name = f"metadata: {{name: My{name.partition('.')[2]}}}"
    if is_abstract:
        return f"kind: Telo.Definition\n{own_name}\nextends: {name}\ncontrollers: [python:MyClass]"
    usual = name if name in _FIELDS else kinds.usual_name(kinds.implementation(kind) or kind)
    fields = [_FIELDS[usual]] if usual in _FIELDS else _required(catalog.fields_of(kind), kind, 0)
    return "\n".join([f"kind: {name}", own_name, *fields])


def _required(schema: Any, kind: Kind, depth: int) -> list[str]:
    fields = schema.get("properties", {})
    return [
        f"{catalog.as_yaml(name)}: {_placeholder(fields.get(name), kind, depth + 1)}"
        for name in schema.get("required", ())
    ]


def _placeholder(schema: Any, kind: Kind, depth: int) -> str:
    form = next(catalog.forms(schema, kind), {}) if depth < 5 else {}
    if "x-telo-ref" in form:
        wanted = kinds.usual_name(catalog.wanted_by(form, kind))
        return f"!ref My{wanted.rpartition('.')[2] or 'Resource'}"
    for key in ("examples", "enum"):
        if form.get(key):
            return catalog.as_yaml(form[key][0])
    for key in ("const", "default", "minimum"):
        if key in form:
            return catalog.as_yaml(form[key])
    if form.get("type") == "array":
        return f"[{_placeholder(form.get('items'), kind, depth + 1)}]"
    if form.get("type") == "object":
        return f"{{{', '.join(_required(form, kind, depth))}}}"
    return _PLACEHOLDERS.get(str(form.get("type")), '"..."')
