"""JSON Schemas that users bring: checking them, and checking values against them."""

import copy
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from typing import Any
from urllib.parse import unquote

from telo_jupyter.errors import InvokeError, did_you_mean
from telo_jupyter.manifest.nodes import FieldPath, dotted, walk
from telo_jupyter.plugin import validator
from telo_jupyter.plugin.values import Json

_MAX_LISTED = 5
_LONGEST_MESSAGE = 240
_HOLD_SCHEMAS_BY_NAME = {"properties", "patternProperties", "$defs", "definitions"}
_HOLD_SCHEMAS = {
    *("items", "prefixItems", "additionalItems", "contains", "additionalProperties"),
    *("propertyNames", "allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
}


@dataclass(frozen=True)
class Violation:
    path: FieldPath
    message: str
    value: Any = None
    #: The keyword that it breaks, such as `required`.
    keyword: str = ""

    def __str__(self) -> str:
        return f"{dotted(self.path)}: {self.message}" if self.path else self.message


def summary(violations: list[Violation]) -> str:
    listed = "; ".join(map(str, violations[:_MAX_LISTED]))
    more = len(violations) - _MAX_LISTED
    return f"{listed}; and {more} more" if more > 0 else listed


def schema_fault(schema: Any) -> Violation | None:
    """Why `schema` is not a JSON Schema, if it is not."""
    from jsonschema_rs import ValidationError

    # Draft 7 does not know `$defs`, so it checks nothing there, yet a `$ref` leads there.
    shared = schema.get("$defs") if isinstance(schema, dict) else None
    parts: dict[FieldPath, Any] = {(): schema}
    if isinstance(shared, dict):
        parts = {("$defs", name): member for name, member in shared.items()} | parts
    for path, part in parts.items():
        if not isinstance(part, dict | bool):
            return Violation(path, _short(f"{part!r} is not of type 'object', 'boolean'"), part)
        try:
            validator.build(part, within=schema)
        except ValidationError as error:
            if error.kind.name != "$ref":  # `Schema` reports it, when there is a value to check.
                at = (*path, *error.instance_path)
                return Violation(at, _message(error, error.instance), error.instance)
        except (RecursionError, ValueError):
            return Violation(path, "it is nested too deeply")
    for path, text in walk(schema):
        if path[-1:] in [("$ref",), ("$schema",)] and isinstance(text, str) and not _is_uri(text):
            return Violation(path, _short(f"{text!r} is not a URI"), text)
    return None


class Schema:
    """A schema, ready to check values. It never fetches a `$ref`."""

    def __init__(self, schema: Json, on_reference: validator.OnReference | None = None) -> None:
        self.schema = schema
        self._on_reference = on_reference
        self._validator: Any = None

    def violations(self, value: Any) -> list[Violation]:
        from jsonschema_rs import ValidationError

        try:
            self._validator = self._validator or validator.build(self.schema, self._on_reference)
            errors = validator.errors(self._validator, value)
            return [each for error, part in errors for each in self._violations(error, part)]
        except ValidationError as error:
            message = f"A $ref points at nothing usable inside its schema. {error.message}"
        except (RecursionError, ValueError):
            message = "The value is too large or nested too deeply to be checked against a schema."
        raise InvokeError("ERR_INVALID_SCHEMA", message)

    def _violations(self, error: Any, value: Any) -> Iterator[Violation]:
        path, keyword = tuple(error.instance_path), error.kind.name
        if keyword != "additionalProperties":
            yield Violation(path, _message(error, value), value, keyword)
            return
        known: Any = ()
        with suppress(LookupError, TypeError):
            known = reduce(getitem, [*error.schema_path[:-1], "properties"], self.schema)
        for key in error.kind.unexpected:
            hint = did_you_mean(key, known)
            message = f"not expected.{hint}" if hint else "not expected"
            yield Violation((*path, key), message, None, keyword)


def map_schemas(schema: Any, change: Callable[[Json], Json]) -> Any:
    """A copy with `change` made to every schema in it, the innermost first."""
    if isinstance(schema, list):
        return [map_schemas(member, change) for member in schema]
    if not isinstance(schema, dict):
        return schema
    changed = dict(schema)
    for keyword, value in schema.items():
        if keyword in _HOLD_SCHEMAS:
            changed[keyword] = map_schemas(value, change)
        elif keyword in _HOLD_SCHEMAS_BY_NAME and isinstance(value, dict):
            changed[keyword] = {name: map_schemas(each, change) for name, each in value.items()}
    return change(changed)


def referred(root: Json, reference: str) -> Any:
    """The part of `root` that a `$ref` such as `#/$defs/City` points at, or `None`."""
    start, *steps = unquote(reference).split("/")
    part: Any = root if start == "#" else None
    try:
        for step in steps:
            name = step.replace("~1", "/").replace("~0", "~")
            part = part[int(name) if isinstance(part, list) else name]
    except (LookupError, TypeError, ValueError):
        return None
    return part


def with_defaults(schema: Any, value: Any, root: Any = None) -> Any:
    """`value` with the defaults of the schema's properties filled in, at any depth."""
    root = schema if root is None else root
    for part in _applying(schema, root, []):
        if isinstance(value, list):
            value = [with_defaults(part.get("items"), item, root) for item in value]
        elif isinstance(value, dict):
            value = dict(value)
            for name, member in part.get("properties", {}).items():
                if name in value:
                    value[name] = with_defaults(member, value[name], root)
                elif given := [each for each in _applying(member, root, []) if "default" in each]:
                    value[name] = copy.deepcopy(given[0]["default"])
    return value


def _applying(schema: Any, root: Any, found: list[Json]) -> list[Json]:
    """`schema`, and what it takes in through `allOf` or a `$ref`."""
    if isinstance(schema, dict) and not any(schema is each for each in found):
        found.append(schema)
        if isinstance(reference := schema.get("$ref"), str):
            _applying(referred(root, reference), root, found)
        for member in schema.get("allOf", ()):
            _applying(member, root, found)
    return found


def _is_uri(text: str) -> bool:
    from jsonschema_rs import is_valid

    return text.isascii() and is_valid({"format": "uri-reference"}, text, validate_formats=True)


def _message(error: Any, value: Any) -> str:
    """The library's words, with the value as Python writes it and every choice listed."""
    match error.kind.name:
        case "required":
            return f"{error.kind.property!r} is a required property"
        case "enum":
            return _short(f"{value!r} is not one of {error.kind.options!r}")
        case "propertyNames":
            return _message(error.kind.error, error.kind.error.instance)
    return _short(error.message.replace(validator.VALUE, repr(value)))


def _short(message: str) -> str:
    """A message quotes the value first and ends with the rule, so a long one loses its middle."""
    half = _LONGEST_MESSAGE // 2
    if len(message) <= _LONGEST_MESSAGE:
        return message
    # Cut at spaces: half of a secret would no longer be recognised, and so not be redacted.
    return f"{message[:half].rpartition(' ')[0]} … {message[-half:].partition(' ')[2]}".strip()
