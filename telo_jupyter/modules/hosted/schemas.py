"""Fitting the schema of an answer into the part of JSON Schema that a vendor enforces.

A fitted schema may allow answers that the original does not, since the answer is checked against
the original afterwards. It never rules out something that the original asks for.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from telo_jupyter.modules.hosted.tools.calls import parse_arguments
from telo_jupyter.plugin import Json, compact_json

_DEFINITIONS = ("$defs", "definitions")
_COMMON = {"type", "title", "description", "enum", "const", "$ref", "required"}
_IGNORED = {"$schema", "$id", "$comment", "discriminator"}
#: These shape the answer, so a description cannot stand in for them.
_STRUCTURAL = {"allOf", "prefixItems", "patternProperties", "if", "dependentSchemas"}
_WRAPPED = re.compile(r'\s*\{\s*"value"\s*:(.*)\}\s*', re.DOTALL)


@dataclass(frozen=True)
class Subset:
    #: The constraints that the vendor takes. Others move into the description.
    constraints: frozenset[str]
    formats: frozenset[str]
    has_optional_fields: bool
    has_recursion: bool


class _Inexpressible(Exception):
    pass


def fitted(schema: Json, subset: Subset) -> Json | None:
    """`schema` within `subset`, or `None` if that would change what an answer can say."""
    if not subset.has_recursion and _is_recursive(schema):
        return None
    try:
        return _fit(schema, subset)
    except _Inexpressible:
        return None


def _fit(schema: Any, subset: Subset) -> Json:
    if not isinstance(schema, dict) or schema.keys() & _STRUCTURAL:
        raise _Inexpressible
    if not schema.keys() & {"type", "enum", "const", "$ref", "anyOf", "oneOf"}:
        raise _Inexpressible
    result: Json = {}
    notes: Json = {}
    for keyword, value in schema.items():
        if keyword in ("properties", *_DEFINITIONS):
            result[keyword] = {name: _fit(each, subset) for name, each in value.items()}
        elif keyword in ("anyOf", "oneOf"):
            result["anyOf"] = [_fit(each, subset) for each in value]
        elif keyword == "items":
            result[keyword] = _fit(value, subset)
        elif keyword in _COMMON | subset.constraints or (
            keyword == "format" and value in subset.formats
        ):
            result[keyword] = value
        elif keyword not in (*_IGNORED, "additionalProperties") and value is not None:
            notes[keyword] = value
    if "array" in _types(schema) and "items" not in schema:
        raise _Inexpressible
    if "object" in _types(schema):
        result |= _closing(schema, subset)
    if notes:
        result["description"] = f"{result.get('description', '')} {compact_json(notes)}".strip()
    if "$ref" in result and len(result) > 1 and not result.keys() & {*_DEFINITIONS}:
        # A reference must stand alone.
        result["anyOf"] = [{"$ref": result.pop("$ref")}]
    return result


def _closing(schema: Json, subset: Subset) -> Json:
    properties, required = schema.get("properties", {}), set(schema.get("required", ()))
    # A closed map of free keys, such as dict[str, int], could only ever be empty.
    is_open = schema.get("additionalProperties", not properties) is not False
    if is_open or not required <= properties.keys():
        raise _Inexpressible
    if subset.has_optional_fields:
        return {"additionalProperties": False}
    # A model that must fill a field in would invent a value, unless null says the same as absence.
    for name in properties.keys() - required:
        field = properties[name]
        takes_null = any("null" in _types(each) for each in (field, *field.get("anyOf", ())))
        if not takes_null or field.get("default") is not None:
            raise _Inexpressible
    return {"required": list(properties), "additionalProperties": False}


def _types(schema: Json) -> list[Any]:
    kind = schema.get("type")
    return kind if isinstance(kind, list) else [kind]


def _references(node: Any) -> Iterator[str]:
    if isinstance(node, dict) and isinstance(node.get("$ref"), str):
        yield node["$ref"]
    for child in node.values() if isinstance(node, dict) else node if type(node) is list else ():
        yield from _references(child)


def _is_recursive(schema: Json) -> bool:
    """Also true of a reference to anything but a definition."""
    waiting = {
        f"#/{group}/{name}": set(_references(definition))
        for group in _DEFINITIONS
        for name, definition in schema.get(group, {}).items()
    }
    finite: set[str] = set()
    while ready := [name for name, needs in waiting.items() if needs <= finite]:
        finite.update(ready)
        waiting = {name: needs for name, needs in waiting.items() if name not in finite}
    return not set(_references(schema)) <= finite


def wrapped(schema: Json) -> Json:
    """`schema` as the member `value` of an object, for a vendor that takes no other root."""

    def moved(node: Any) -> Any:
        if isinstance(node, list):
            return [moved(each) for each in node]
        if not isinstance(node, dict):
            return node
        copy = {keyword: moved(value) for keyword, value in node.items()}
        target = copy.get("$ref")
        if isinstance(target, str) and re.match(r"#($|/(?!\$defs/|definitions/))", target):
            copy["$ref"] = f"#/properties/value{target[1:]}"
        return copy

    inner = moved({key: value for key, value in schema.items() if key not in ("$schema", "$id")})
    definitions = {group: inner.pop(group) for group in _DEFINITIONS if group in inner}
    members = {"properties": {"value": inner}, "required": ["value"]}
    return {"type": "object", **members, "additionalProperties": False, **definitions}


def unwrapped(text: str) -> str:
    """The text of `value`, with its numbers as written. Any other answer stays as it is."""
    match = _WRAPPED.fullmatch(text)
    return match[1].strip() if match and list(parse_arguments(text) or ()) == ["value"] else text
