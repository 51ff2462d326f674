"""A tool's `parameters` as a JSON Schema of an object, where it is clear what was meant."""

from functools import partial
from typing import Any

from telo_jupyter.plugin import Json
from telo_jupyter.plugin.schemas import map_schemas, referred, schema_fault

_TYPE_NAMES = {
    "str": "string",
    "int": "integer",
    "float": "number",
    "double": "number",
    "bool": "boolean",
    "list": "array",
    "tuple": "array",
    "dict": "object",
    "none": "null",
}
_TAKE_NULL = ("const", "default")


def repaired(schema: Json) -> Json:
    """A sound schema comes back equal. Raises `ValueError` for one that cannot be repaired."""
    if schema_fault(schema):
        # The repaired schema no longer follows the draft that it may name.
        schema = map_schemas({k: v for k, v in schema.items() if k != "$schema"}, _repair)
    schema = dict(map_schemas(schema, partial(_without_a_dead_reference, schema)))
    if fault := schema_fault(schema):
        raise ValueError(str(fault))
    if "object" not in _listed(schema.get("type", "object")):
        raise ValueError(f"its type is {schema['type']!r}, and arguments are an object")
    return schema


def _repair(given: Json) -> Json:
    schema = {key: value for key, value in given.items() if value is not None or key in _TAKE_NULL}
    if "type" in schema:
        written = [str(name).lower() for name in _listed(schema.pop("type"))]
        names = list(dict.fromkeys(_TYPE_NAMES.get(name, name) for name in written))
        if "any" not in names:
            schema["type"] = names[0] if len(names) == 1 else names
    if schema.get("properties") == []:  # As PHP and Lua write an empty map.
        schema["properties"] = {}
    if isinstance(schema.get("properties"), dict):
        _gather_required(schema)
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(schema.get(exclusive), bool) and schema.pop(exclusive) and bound in schema:
            schema[exclusive] = schema.pop(bound)
    if "pattern" in schema and schema_fault({"pattern": schema["pattern"]}):
        del schema["pattern"]
    return schema


def _gather_required(schema: Json) -> None:
    """Draft 3 and many hand-written schemas say `required: true` on the property itself."""
    listed = schema.get("required")
    required = list(listed) if isinstance(listed, list) else []
    for name, field in schema["properties"].items():
        is_marked = isinstance(field, dict) and isinstance(field.get("required"), bool)
        if is_marked and field.pop("required"):
            required.append(name)
    if required:
        schema["required"] = list(dict.fromkeys(required))


def _without_a_dead_reference(root: Json, schema: Json) -> Json:
    """Nothing is fetched, so any value may stand where such a `$ref` does."""
    target = schema.get("$ref")
    if not isinstance(target, str) or referred(root, target) is not None:
        return schema
    is_named = any(f"'{key}': {target!r}" in repr(root) for key in ("$id", "id"))
    is_anchor = target.startswith("#") and not target.startswith("#/")
    if is_named or is_anchor:
        return schema
    return {key: value for key, value in schema.items() if key != "$ref"}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
