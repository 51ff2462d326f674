"""Whether a JSON Schema is within what OpenAI's strict mode takes. It refuses any other."""

from __future__ import annotations

from typing import Any

_KEYWORDS = frozenset(
    {"type", "title", "description", "enum", "const", "anyOf", "$ref", "$defs", "definitions"}
    | {"properties", "required", "additionalProperties", "items", "minItems", "maxItems"}
    | {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
    | {"pattern", "format"}
)
_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
_MAX_DEPTH = 10


def is_strict(schema: Any) -> bool:
    is_object = isinstance(schema, dict) and schema.get("type") == "object"
    return is_object and "anyOf" not in schema and _qualifies(schema, 0)


def _qualifies(schema: Any, depth: int) -> bool:
    if not isinstance(schema, dict) or depth > _MAX_DEPTH or not schema.keys() <= _KEYWORDS:
        return False
    if "$ref" in schema:
        return len(schema) == 1 and str(schema["$ref"]).startswith("#")
    if not schema.keys() & {"type", "anyOf"} or schema.get("format", "date") not in _FORMATS:
        return False
    types = schema["type"] if isinstance(schema.get("type"), list) else [schema.get("type")]
    properties = schema.get("properties", {})
    is_closed = schema.get("additionalProperties") is False and "properties" in schema
    if "object" in types and not (is_closed and set(schema.get("required", ())) == set(properties)):
        return False
    children = [
        *properties.values(),
        *schema.get("$defs", {}).values(),
        *schema.get("definitions", {}).values(),
        *schema.get("anyOf", ()),
        *([schema.get("items")] if "array" in types else []),
    ]
    return all(_qualifies(child, depth + 1) for child in children)
