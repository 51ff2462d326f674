"""Completion inside `%%telo`."""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from telo_jupyter.errors import TeloError
from telo_jupyter.manifest.diagnostics import Mistakes
from telo_jupyter.manifest.scalars import TAGS
from telo_jupyter.manifest.source import Source
from telo_jupyter.modules.run.steps import FORMS
from telo_jupyter.notebook.editor.completion.outline import Cursor, Node, Outline, read_outline
from telo_jupyter.notebook.editor.completion.suggestions import COMMON_OPTIONS, Suggestions, paths
from telo_jupyter.notebook.editor.reference import catalog
from telo_jupyter.plugin import Json, Kind
from telo_jupyter.runtime.compile import kinds, registry, unit
from telo_jupyter.runtime.compile.definitions import define_all
from telo_jupyter.runtime.compile.linking import GLOBALS
from telo_jupyter.runtime.compile.scope import Scope, load_imports

_METADATA: Json = {"properties": {"name": {}, "description": {}}}
_OPTIONS: Json = {"properties": {name: {} for name in COMMON_OPTIONS}}
_JSON_SCHEMA: Json = {"properties": {"type": {"enum": catalog.JSON_TYPES}}}
_JSON_SCHEMA["properties"] |= {
    "properties": {"additionalProperties": _JSON_SCHEMA},
    "items": _JSON_SCHEMA,
    **{name: {} for name in ("required", "description", "enum", "default", "additionalProperties")},
}
#: What the open mappings among the built-in kinds' fields usually hold.
_OPEN_FIELDS = {
    "options": _OPTIONS,
    **dict.fromkeys(["schema", "parameters", "inputType", "outputType"], _JSON_SCHEMA),
}


def complete_manifest(
    scope: Scope, names: Mapping[str, Any], before: str, after: str
) -> Suggestions:
    outline = read_outline(before, after)
    if outline.cursor is None:
        return Suggestions()
    cell = _Cell(_with_cell(scope, outline), outline, names)
    line = before.rpartition("\n")[2]
    if line.rfind("${{") > line.rfind("}}") or re.match(r"!cel\s", outline.cursor.typed):
        return cell.in_expression(line)
    return cell.at(outline.cursor)


def _with_cell(scope: Scope, outline: Outline) -> Scope:
    """A scope to throw away, with the imports and kinds of the cell's finished documents."""
    merged = scope.unit
    for document, text in outline.documents.items():
        if document is not outline.current and document.at("kind").text in unit.BUILT_IN_KINDS:
            with suppress(TeloError):
                merged = merged.plus(unit.read_unit(Source(text, Path.cwd()), Mistakes()))
    if merged is scope.unit:
        return scope
    scope = Scope(merged)
    with suppress(TeloError):
        load_imports(scope, Mistakes())
        for each in scope.with_libraries():
            define_all(each, Mistakes())
    return scope


class _Cell:
    def __init__(self, scope: Scope, outline: Outline, names: Mapping[str, Any]) -> None:
        self.scope, self.outline, self.names = scope, outline, names
        self.kinds = catalog.all_kinds(scope)

    def at(self, cursor: Cursor) -> Suggestions:
        if cursor.is_value and (tagged := re.fullmatch(r"(![\w-]+)\s+[\"']?(.*)", cursor.typed)):
            if tagged[1] == "!ref":
                return Suggestions(tagged[2], self._references(cursor.node))
            return paths(tagged[2]) if tagged[1].startswith("!include") else Suggestions()
        typed = cursor.typed.lstrip("\"'")
        choices: dict[str, str] = {}
        if cursor.is_key:
            colon = "" if cursor.has_colon else ": "
            choices |= {key + colon: "property" for key in self._keys(cursor.node)}
        if cursor.is_value:
            choices |= self._values(cursor.node)
            if typed.startswith("!") and not choices:
                choices = {f"{tag} ": "keyword" for tag in TAGS}
        return Suggestions(typed, choices)

    def in_expression(self, line: str) -> Suggestions:
        *path, typed = re.split(r"[^\w.]", line)[-1].split(".")
        steps = [
            node.at("name").text
            for node in self.outline.current.descendants()
            if node.key is None and {"invoke", "value"} & node.entries.keys()
        ]
        found: list[str] = []
        if not path:
            has_inputs = steps or self._is_a_prompt()
            found = [*GLOBALS, *(["steps"] if steps else []), *(["inputs"] if has_inputs else [])]
        elif path == ["inputs"]:
            found = self._inputs_read()
        elif path in (["variables"], ["secrets"]):
            in_cell = [name for each in self.outline.documents for name in each.at(*path).entries]
            found = [*self.scope.unit.section(path[0]), *in_cell]
        elif path == ["resources"]:
            found = [name for name in self._resources() if "." not in name]
        elif path[0] == "steps" and len(path) < 3:
            found = ["result"] if path[1:] else steps
        return Suggestions(typed, dict.fromkeys(filter(None, found), "instance"))

    def _is_a_prompt(self) -> bool:
        kind = self.kinds.get(self.outline.current.at("kind").text)
        return kind is not None and kinds.is_a(kind, "ai#Prompt")

    def _inputs_read(self) -> list[str]:
        """By the document at the cursor, so far. A name that is being typed has no end yet."""
        text = self.outline.documents[self.outline.current]
        return re.findall(r"\binputs\.\??(\w+)(?=[^\w\0])", text)

    def _keys(self, node: Node) -> list[str]:
        keys = self._inputs_read() if node.key == "inputs" and self._is_a_prompt() else []
        for schema, _ in self._schemas(node):
            own = list(schema.get("properties", ["kind"] if "x-telo-ref" in schema else ()))
            form = next((key for key in node.entries if key in FORMS), None)
            if FORMS.keys() <= set(own):
                own = ["name", *FORMS[form][0], *FORMS[form][1]] if form else ["name", *FORMS]
            keys += own
        return [key for key in keys if key not in node.entries]

    def _values(self, node: Node) -> dict[str, str]:
        parent = node.parent or Node()
        if node.key == "kind" and (parent.parent is None or self._wanted(parent)):
            fits = self._fits(parent)
            return {
                name: "class"
                for name, kind in self.kinds.items()
                if (kinds.implementation(kind) and fits(kind))
                or (parent.parent is None and name in unit.BUILT_IN_KINDS and name != unit.LIBRARY)
            }
        if self._wanted(node):
            return {f"!ref {name}": category for name, category in self._references(node).items()}
        found = self._named_values(node)
        for schema, _ in self._schemas(node):
            values = schema.get("enum", [schema["const"]] if "const" in schema else [])
            values = [True, False] if schema.get("type") == "boolean" else values
            values = values or schema.get("examples", [])
            found |= {catalog.as_yaml(value): "keyword" for value in values}
        return found

    def _named_values(self, node: Node) -> dict[str, str]:
        """For the fields whose texts name something."""
        holder = node if node.key else node.parent or node
        owner = holder.parent or Node()
        field, given = holder.key, {item.text for item in holder.items}
        kind = self.kinds.get(owner.at("kind").text)
        lineage = {registry.reference_to(each) for each in kinds.lineage(kind)}
        if (field == "function" and "python#Function" in lineage) or (
            field == "functions" and "python#Tools" in lineage and holder is not node
        ):
            own = self._own(inspect.isfunction)
            return {name: "function" for name in own if name not in given}
        if owner.at("kind").text in (unit.DEFINITION, unit.ABSTRACT):
            if field == "controllers" and holder is not node:
                return {f"python:{name}": "class" for name in self._own(inspect.isclass)}
            if field == "extends":
                return {name: "class" for name in self.kinds if name not in unit.BUILT_IN_KINDS}
        if field in ("inputType", "outputType"):
            return dict.fromkeys(self.scope.types, "class")
        return {}

    def _own(self, test: Callable[[Any], bool]) -> list[str]:
        """The notebook's own come before those that it imported."""
        found = {k: v for k, v in self.names.items() if not k.startswith("_") and test(v)}
        return sorted(found, key=lambda name: found[name].__module__ != "__main__")

    def _resources(self) -> dict[str, Kind]:
        found = catalog.all_resources(self.scope)
        for node in [*self.outline.documents, *self.outline.current.at("with").items]:
            name, written = node.at("metadata", "name").text, node.at("kind").text
            if name and written in self.kinds and written not in unit.BUILT_IN_KINDS:
                found[name] = self.kinds[written]
        found.pop(self.outline.current.at("metadata", "name").text, None)
        return found

    def _references(self, node: Node) -> dict[str, str]:
        fits = self._fits(node)
        return {name: "instance" for name, kind in self._resources().items() if fits(kind)}

    def _fits(self, node: Node) -> Callable[[Kind], bool]:
        wanted = self._wanted(node) or [""]
        return lambda kind: any(kinds.is_a(kind, each) for each in wanted)

    def _wanted(self, node: Node) -> list[str | Kind]:
        """What `node` may refer to, if it is a reference field."""
        return [
            catalog.wanted_by(schema, owner)
            for schema, owner in self._declared(node)
            if "x-telo-ref" in schema
        ]

    def _schemas(self, node: Node) -> list[tuple[Json, Kind | None]]:
        """The forms that `node` may take, each with the kind that it belongs to."""
        declared = list(self._declared(node))
        is_reference = any("x-telo-ref" in schema for schema, _ in declared)
        if node.parent is not None and not (is_reference and "kind" in node.entries):
            return declared
        kind = self.kinds.get(node.at("kind").text)
        envelope: Json = {"properties": {"kind": {}, "metadata": _METADATA}}
        own = catalog.forms(catalog.fields_of(kind), kind) if kind else ()
        return [(schema, kind) for schema in [envelope, *own]]

    def _declared(self, node: Node) -> Iterator[tuple[Json, Kind | None]]:
        parent = node.parent
        if parent is None:
            return
        if node.key == "base" and parent.at("kind").text == unit.DEFINITION:
            if extended := self.kinds.get(parent.at("extends").text):
                yield catalog.fields_of(extended), extended
            return
        for schema, owner in self._schemas(parent):
            inner = schema.get("items")
            if node.key is not None:
                named = schema.get("properties", {})
                inner = named.get(node.key, schema.get("additionalProperties"))
                if node.key in named and not isinstance(owner, kinds.DefinedKind):
                    inner = _OPEN_FIELDS.get(node.key, inner)
            yield from ((form, owner) for form in catalog.forms(inner, owner))
