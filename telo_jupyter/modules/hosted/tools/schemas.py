"""A tool's schema in the forms that servers take, from the most exact to the plainest.

What a form cannot say moves into a description. Arguments are checked against the original.
"""

import re
from typing import Any

from telo_jupyter.plugin import Json, compact_json
from telo_jupyter.plugin.schemas import map_schemas, referred

#: Look-around, Unicode classes and back-references.
_RARE_SYNTAX = re.compile(r"\(\?<?[=!]|\\[pP]\{|\\[1-9k]")
_UNIONS = ("anyOf", "oneOf")
_NOT_AT_THE_ROOT = (*_UNIONS, "enum", "const", "not")
_PLAIN = {"type", "description", "properties", "required", "items", "enum", "anyOf"}
_UNSAID = {"$schema", "$id", "$comment", "$defs", "definitions", "title", "discriminator"}
_TYPE_NAMES = {str: "string", bool: "boolean", int: "integer", float: "number"}
_MAX_INLINED = 200


def as_object(schema: Json) -> Json:
    """With its `properties` at the root, which may hold no reference and no union."""
    flat = _merged(schema, schema, ())
    return {**_noting(flat, *_NOT_AT_THE_ROOT), "type": "object"}


def usual(schema: Json) -> Json:
    """Without what OpenAI or Anthropic is known to refuse."""
    return dict(map_schemas({"type": "object", "properties": {}, **as_object(schema)}, _usual))


def plain(schema: Json) -> Json:
    """Only names, types and choices: what Gemini, and any grammar of llama.cpp, can hold."""
    root = usual(schema)
    inlined: list[str] = []

    def simplify(node: Json, within: tuple[str, ...] = ()) -> Json:
        parts = [part for part in node.pop("allOf", ()) if isinstance(part, dict)]
        target = node.pop("$ref", None)
        if target and target not in within and len(inlined) < _MAX_INLINED:
            inlined.append(target)
            inner = (*within, target)
            parts.append(map_schemas(referred(root, target), lambda n: simplify(n, inner)))
        return _plain(_all_of([*parts, node]))

    return dict(map_schemas({k: v for k, v in root.items() if k not in _UNSAID}, simplify))


def typed(schema: Json) -> Json:
    """For a server that wants a type on every value, and no schema for no arguments."""
    scalars = [{"type": name} for name in ("string", "number", "boolean")]
    simple = plain(schema)
    if not simple.get("properties"):
        return {}
    return dict(
        map_schemas(simple, lambda n: n if n.keys() & {"type", "anyOf"} else n | {"anyOf": scalars})
    )


def _merged(schema: Any, root: Json, within: tuple[str, ...]) -> Json:
    if not isinstance(schema, dict):
        return {}
    own = dict(schema)
    parts = [_merged(part, root, within) for part in own.pop("allOf", ())]
    if (target := own.pop("$ref", None)) and target not in within:
        parts.append(_merged(referred(root, target), root, (*within, target)))
    for union in _UNIONS:
        if choices := [_merged(choice, root, within) for choice in own.get(union, ())]:
            parts.append(_any_of(choices))
            own[union] = [{k: v for k, v in c.items() if k not in _UNSAID} for c in choices]
    return _all_of([*parts, own])


def _all_of(parts: list[Any]) -> Json:
    merged: Json = {}
    for part in (part for part in parts if isinstance(part, dict)):
        earlier, merged = merged, merged | part
        if "properties" in earlier and "properties" in part:
            merged["properties"] = earlier["properties"] | part["properties"]
        if "required" in earlier and "required" in part:
            merged["required"] = list(dict.fromkeys([*earlier["required"], *part["required"]]))
    return merged


def _any_of(choices: list[Json]) -> Json:
    """An object with the properties of every choice, which requires what all of them do."""
    forms: dict[str, list[Any]] = {}
    for choice in choices:
        for name, field in choice.get("properties", {}).items():
            if field not in forms.setdefault(name, []):
                forms[name].append(field)
    fields = {name: each[0] if len(each) == 1 else {"anyOf": each} for name, each in forms.items()}
    required = [name for name in fields if all(name in c.get("required", ()) for c in choices)]
    return {"properties": fields, **({"required": required} if required else {})}


def _usual(schema: Json) -> Json:
    if _RARE_SYNTAX.search(schema.get("pattern", "")):
        schema = _noting(schema, "pattern")
    if isinstance(schema.get("items"), list):
        schema["prefixItems"] = schema.pop("items")
        schema.pop("additionalItems", None)
    types = schema.get("type", ())
    if "array" in types and not isinstance(schema.get("items"), dict):
        members = list({compact_json(m): m for m in schema.get("prefixItems", [])}.values()) or [{}]
        schema["items"] = members[0] if len(members) == 1 else {"anyOf": members}
    if "object" in types and "properties" not in schema:
        # A grammar takes an object that lists its properties to have no others.
        schema = {"additionalProperties": True, **schema, "properties": {}}
    return schema


def _plain(schema: Json) -> Json:
    if "oneOf" in schema:
        schema["anyOf"] = schema.pop("oneOf")
    if "const" in schema:
        schema["enum"] = [schema.pop("const")]
    if kind := schema.get("type") or _evident_type(schema):
        schema["type"] = kind
    if isinstance(kind, list):
        choices = [_plain(schema | {"type": name, "description": ""}) for name in kind]
        return {"anyOf": choices, **{k: schema[k] for k in ["description"] if k in schema}}
    unfit = schema.keys() - _PLAIN
    if {type(choice) for choice in schema.get("enum", ())} != {str}:
        unfit.add("enum")
    if kind != "object":
        unfit |= {"properties", "required"}
    if kind != "array":
        unfit.add("items")
    if kind == "object":
        fields = schema.get("properties", {})
        schema["properties"] = {
            k: {} if v is True else v for k, v in fields.items() if v is not False
        }
        if "required" in schema:
            schema["required"] = [name for name in schema["required"] if name in fields]
    said = {k: v for k, v in schema.items() if k not in _UNSAID}
    if isinstance(said.get("additionalProperties"), bool):
        del said["additionalProperties"]
    return _noting(said, *sorted(unfit))


def _evident_type(schema: Json) -> str | None:
    if "properties" in schema:
        return "object"
    if "items" in schema:
        return "array"
    types = {_TYPE_NAMES.get(type(choice)) for choice in schema.get("enum", ())}
    return types.pop() if len(types) == 1 else None


def _noting(schema: Json, *keywords: str) -> Json:
    notes = {keyword: schema[keyword] for keyword in keywords if keyword in schema}
    rest = {keyword: value for keyword, value in schema.items() if keyword not in notes}
    if notes:
        rest["description"] = f"{rest.get('description', '')} {compact_json(notes)}".strip()
    return rest
