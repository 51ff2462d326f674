"""From a kind to the words that describe it. Code in them stands between backticks."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from telo_jupyter.notebook.editor.reference import catalog
from telo_jupyter.notebook.editor.reference.examples import example_of
from telo_jupyter.plugin import Json, Kind
from telo_jupyter.runtime.compile import kinds, unit

_TYPE_WORDS = {"string": "text", "object": "mapping", "array": "list"}


class Field(NamedTuple):
    name: str
    type: str
    #: A value, "required", or nothing.
    default: str
    description: str


@dataclass(frozen=True)
class KindHelp:
    name: str
    description: str
    #: Sentences on its place among the other kinds.
    relations: str
    fields: list[Field]
    #: The mappings inside the fields, by the names that the types use.
    entries: dict[str, list[Field]]
    example: str

    def redacted(self, redact: Callable[[str], str]) -> KindHelp:
        """A default in a user's schema may be a key."""

        def rows(fields: list[Field]) -> list[Field]:
            return [Field(*map(redact, field)) for field in fields]

        entries = {name: rows(fields) for name, fields in self.entries.items()}
        description, example = redact(self.description), redact(self.example)
        return KindHelp(self.name, description, self.relations, rows(self.fields), entries, example)


def describe(name: str, known: dict[str, Kind]) -> KindHelp:
    kind = known[name]
    tables = _Tables(kind, known)
    schema = catalog.fields_of(kind)
    fields = [row for form in catalog.forms(schema, kind) for row in tables.rows(form)]
    is_abstract = name not in unit.BUILT_IN_KINDS and not kinds.implementation(kind)
    relations = _relations(kind, known, is_abstract)
    example = example_of(name, kind, is_abstract)
    return KindHelp(name, kind.description, relations, fields, tables.entries, example)


def _relations(kind: Kind, known: dict[str, Kind], is_abstract: bool) -> str:
    sentences = ["It is abstract: declare a kind that extends it."] if is_abstract else []
    if kind.extends:
        sentences.append(f"Extends `{_written(kind.extends, known)}`.")
    if children := {_written(each, known): 0 for each in known.values() if each.extends is kind}:
        sentences.append(f"Extended by {', '.join(f'`{child}`' for child in children)}.")
    if capability := kinds.capability_of(kind):
        sentences.append(f"Capability: `{capability}`.")
    return " ".join(sentences)


def _written(wanted: str | Kind, known: dict[str, Kind]) -> str:
    usual = kinds.usual_name(wanted)
    if isinstance(wanted, str) or known.get(usual) is wanted:
        return usual
    return next((name for name, kind in known.items() if kind is wanted), usual)


class _Tables:
    def __init__(self, kind: Kind, known: dict[str, Kind]) -> None:
        self.kind, self.known = kind, known
        self.entries: dict[str, list[Field]] = {}
        self._names: dict[int, str] = {}

    def rows(self, schema: Json, path: str = "") -> list[Field]:
        rows = []
        for name, given in schema.get("properties", {}).items():
            field = given if isinstance(given, dict) else {}
            value = field.get("default")
            is_empty = value in (None, "", [], {}) or "$ref" in field
            default = "" if is_empty else f"`{catalog.as_yaml(value)}`"
            if name in schema.get("required", ()) and "default" not in field:
                default = "required"
            words = self._type(field, f"{path}{name}")
            rows.append(Field(name, words, default, str(field.get("description", ""))))
        return sorted(rows, key=lambda row: row.default != "required")

    def _type(self, schema: Any, path: str, depth: int = 0) -> str:
        # A list may be a list of itself.
        forms = catalog.forms(schema, self.kind) if depth < 4 else ()
        words = [self._form(form, path, depth + 1) for form in forms if form.get("type") != "null"]
        return " or ".join(dict.fromkeys(words)) or "any"

    def _form(self, form: Json, path: str, depth: int) -> str:
        if "x-telo-ref" in form:
            wanted = _written(catalog.wanted_by(form, self.kind), self.known)
            return f"`!ref` to {wanted or 'any resource'}"
        if "enum" in form or "const" in form:
            values = form.get("enum", [form.get("const")])
            return " or ".join(f"`{catalog.as_yaml(value)}`" for value in values)
        if form.get("properties"):
            return self._entry(form, path)
        for key, word in [("items", "list"), ("additionalProperties", "mapping")]:
            if isinstance(form.get(key), dict) and form[key]:
                return f"{word} of {self._type(form[key], path, depth)}"
        types = form.get("type", "any")
        listed: list[str] = types if isinstance(types, list) else [types]
        return " or ".join(_TYPE_WORDS.get(each, each) for each in listed)

    def _entry(self, form: Json, path: str) -> str:
        if id(form) not in self._names:
            name = str(form.get("title") or f"{path} entry")
            name = self._names[id(form)] = f"{path} entry" if name in self.entries else name
            self.entries[name] = []
            self.entries[name] = self.rows(form, f"{path}.")
        return self._names[id(form)]
