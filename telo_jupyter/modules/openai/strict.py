"""The schema of an answer as OpenAI takes it. Its strict mode refuses any outside a subset."""

from typing import Any

from telo_jupyter.modules.hosted.schemas import Subset, fitted, wrapped
from telo_jupyter.plugin import Json

_CONSTRAINTS = frozenset(
    {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
    | {"minItems", "maxItems", "pattern"}
)
_KEYWORDS = (
    _CONSTRAINTS
    | {"type", "title", "description", "enum", "const", "anyOf", "$ref", "$defs", "definitions"}
    | {"properties", "required", "additionalProperties", "items", "format"}
)
_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")
_MAX_DEPTH = 10
_STRICT = Subset(_CONSTRAINTS, frozenset(_FORMATS), has_optional_fields=False, has_recursion=True)


def openai_format(schema: Json) -> Json:
    """`answer_format`, with an object for a root, and strict wherever that keeps the meaning."""
    rooted = wrapped(schema) if needs_wrapping(schema) else schema
    strict = fitted(rooted, _STRICT)
    return answer_format(strict if strict and is_strict(strict) else rooted)


def answer_format(schema: Json) -> Json:
    return {"name": "answer", "schema": schema, **({"strict": True} if is_strict(schema) else {})}


def needs_wrapping(schema: Json) -> bool:
    return schema.get("type") != "object" or bool(schema.keys() & {"anyOf", "oneOf", "allOf"})


def is_strict(schema: Json) -> bool:
    return not needs_wrapping(schema) and _qualifies(schema, 0)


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
