"""JSON Schemas of the kinds, for editors, completion and the reference."""

from contextlib import suppress
from typing import Any

from telo_jupyter.plugin import Config, Json, Kind
from telo_jupyter.runtime.compile import kinds, registry, unit
from telo_jupyter.runtime.compile.application import Target
from telo_jupyter.runtime.compile.datatypes import JsonSchemaType
from telo_jupyter.runtime.compile.definitions import Abstract, Definition


def _built_in(name: str, description: str, config: type[Config]) -> tuple[str, Kind]:
    return name, Kind(name.partition(".")[2], description, config=config)


_BUILT_IN = dict(
    [
        _built_in(unit.APPLICATION, "Imports, variables, secrets and targets.", unit.Application),
        _built_in(unit.LIBRARY, "Opens a file that applications import.", unit.Library),
        _built_in(unit.IMPORT, "One import, with its alias in `metadata.name`.", unit.Import),
        _built_in(unit.DEFINITION, "A kind of your own.", Definition),
        _built_in(unit.ABSTRACT, "A contract that kinds extend.", Abstract),
        _built_in(unit.TYPE, "A named shape of data.", JsonSchemaType),
    ]
)
_METADATA = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "description": "What references and magics call it."},
        "description": {"type": "string"},
    },
}
_DOCUMENT = {"$ref": "#/definitions/resource"}
_TEXT = {"type": "string"}


def declarable_kinds() -> dict[str, Kind]:
    """By their usual names, such as `Ai.Text`. It loads every installed module that will load."""
    found = dict(_BUILT_IN)
    for alias, module in sorted(registry.usual_aliases().items()):
        with suppress(registry.UnknownModuleError):
            usable = filter(kinds.implementation, registry.load(module).kinds)
            found |= {f"{alias}.{kind.name}": kind for kind in usable}
    return found


def kind_schema(kind: Kind) -> Json:
    """Its fields, `kind` and `metadata` aside. A reference field has `x-telo-ref`."""
    shape = kinds.shape_of(kind)
    schema = shape if isinstance(shape, dict) else shape.model_json_schema()
    return {**schema, "description": kind.description}


def manifest_schema() -> Json:
    """Of one document. Kinds under an alias of the author's own are let through."""
    known = declarable_kinds()
    definitions: Json = {}

    def add(name: str, schema: Json) -> Json:
        for inner, part in schema.pop("$defs", {}).items():
            definitions[f"{name}.{inner}"] = _for_editors(part, name)
        definitions[name] = _for_editors(schema, name)
        properties: Json = definitions[name].setdefault("properties", {})
        return properties

    for name, kind in known.items():
        fields = add(name, kind_schema(kind))
        if name in (unit.APPLICATION, unit.LIBRARY):
            for section in fields.values():  # One whose entries are all commented out.
                section["anyOf"] = [*section["anyOf"], {"type": "null"}]
        fields |= {"kind": {"const": name}, "metadata": _METADATA}
    add("Target", Target.model_json_schema())
    targets = definitions[unit.APPLICATION]["properties"]["targets"]["anyOf"][0]
    targets["items"] = {"anyOf": [_TEXT, {"$ref": "#/definitions/Target"}]}
    aliases = "|".join(sorted({name.partition(".")[0] for name in known}))
    choices = [{"const": name, "description": kind.description} for name, kind in known.items()]
    other = {"type": "string", "pattern": rf"^(?!(?:{aliases})\.)\w+\.\w+$"}
    definitions["resource"] = {
        "type": "object",
        "required": ["kind"],
        "properties": {"kind": {"anyOf": [*choices, other]}, "metadata": _METADATA},
        "allOf": [
            {
                "if": {"required": ["kind"], "properties": {"kind": {"const": name}}},
                "then": {"$ref": f"#/definitions/{name}"},
            }
            for name in known
        ],
    }
    named = {"required": ["metadata"], "properties": {"metadata": {"required": ["name"]}}}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A document of a Telo manifest",
        "if": {"type": "null"},
        "else": {"allOf": [_DOCUMENT, named]},
        "definitions": definitions,
    }


def _for_editors(schema: Any, owner: str) -> Any:
    """An editor sees `!ref x` and `!cel e` as texts, so every value may also be a text."""
    if not isinstance(schema, dict):
        return schema
    if "x-telo-ref" in schema:
        return {**schema, "anyOf": [_TEXT, _DOCUMENT]}
    found = {key: value for key, value in schema.items() if key != "title"}
    if "$ref" in found:
        name = found.pop("$ref").rpartition("/")[2]
        found["allOf"] = [{"$ref": f"#/definitions/{owner}.{name}"}]
    if "anyOf" in found:
        found["anyOf"] = [_for_editors(each, owner) for each in found["anyOf"]]
    if "properties" in found:
        found["properties"] = {k: _or_text(v, owner) for k, v in found["properties"].items()}
    for key in ("items", "additionalProperties"):
        if isinstance(found.get(key), dict):
            found[key] = _or_text(found[key], owner)
    return found


def _or_text(schema: Json, owner: str) -> Json:
    rules = _for_editors(schema, owner)
    shown = {key: rules.pop(key) for key in ("description", "default") if key in rules}
    is_open = not rules or rules == _TEXT or "x-telo-ref" in rules
    return shown | (rules if is_open else {"anyOf": [rules, _TEXT]})
