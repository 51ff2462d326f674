"""The choices that a schema offers."""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from telo_jupyter.plugin import Json
from telo_jupyter.plugin.schemas import Schema, referred

#: By field. An answer that is itself a choice has the one field `None`.
Choices = dict[str | None, list[Any]]

_NOTES = {"title", "description", "default", "examples", "$comment", "$schema", "$id"}
_DEFINITIONS = {"$defs", "definitions"}
#: Any other keyword may tie one field to another.
_OF_A_RECORD = {"type", "properties", "required", "additionalProperties"}
_VALUES_OF_TYPE: dict[str, list[Any]] = {"boolean": [True, False], "null": [None]}


def choices_in(schema: Json) -> Choices | None:
    """`None` unless it offers nothing else."""
    choices = _values_by_field(json.dumps(schema))
    return choices if all(choices.values()) else None


def choices_among(schema: Json) -> Choices:
    """Of those fields that have several values to choose from."""
    choices = _values_by_field(json.dumps(schema))
    return {name: values for name, values in choices.items() if len(values) > 1}


def notes_on(schema: Json, name: str | None) -> list[str]:
    """What `schema` says of a field and its choices, or for `None` of the whole answer."""
    node = schema if name is None else _properties(schema, schema)[name]
    return list(dict.fromkeys(_notes(node, schema)))


def _notes(node: Any, root: Json, within: tuple[str, ...] = ()) -> Iterator[str]:
    if not isinstance(node, dict):
        return
    if "const" in node:
        if note := node.get("description") or node.get("title"):
            yield f"{json.dumps(node['const'], ensure_ascii=False)}: {note}"
    elif "description" in node:
        yield node["description"]
    if "$ref" in node and node["$ref"] not in within:
        yield from _notes(referred(root, node["$ref"]), root, (*within, node["$ref"]))
    for keyword in ("allOf", "anyOf", "oneOf"):
        for part in node.get(keyword, ()):
            yield from _notes(part, root, within)


@lru_cache(maxsize=32)
def _values_by_field(text: str) -> Choices:
    """A field that is no choice has none."""
    schema = json.loads(text)
    fields: list[tuple[str | None, Any]] = [*_properties(schema, schema).items()]
    checker = Schema(schema)

    def fits(name: str | None, value: Any) -> bool:
        if name is None:
            return not checker.violations(value)
        return all(each.path[:1] != (name,) for each in checker.violations({name: value}))

    choices: Choices = {}
    for name, field in fields or [(None, schema)]:
        # By their JSON, since Python takes 1 and True for the same.
        distinct = {json.dumps(value): value for value in _candidates(field, schema) or ()}
        choices[name] = [value for value in distinct.values() if fits(name, value)]
    return choices


def _properties(node: Any, root: Json, within: tuple[str, ...] = ()) -> Json:
    """Of an object whose fields can be chosen one at a time. Otherwise none."""
    if not isinstance(node, dict):
        return {}
    keywords = node.keys() - _NOTES - _DEFINITIONS
    if keywords == {"$ref"} and node["$ref"] not in within:
        return _properties(referred(root, node["$ref"]), root, (*within, node["$ref"]))
    properties: Json = node.get("properties", {})
    is_record = keywords <= _OF_A_RECORD and node.get("type", "object") == "object"
    return properties if is_record and properties.keys() >= {*node.get("required", ())} else {}


def _candidates(node: Any, root: Json, within: tuple[str, ...] = ()) -> list[Any] | None:
    """A list that holds every value that fits, or `None` if there is no such list."""
    if not isinstance(node, dict):
        return None
    if "const" in node:
        return [node["const"]]
    if "enum" in node:
        return list(node["enum"])
    if "$ref" in node and node["$ref"] not in within:
        return _candidates(referred(root, node["$ref"]), root, (*within, node["$ref"]))
    for part in node.get("allOf", ()):
        if values := _candidates(part, root, within):
            return values
    if union := node.get("anyOf") or node.get("oneOf"):
        branches = [_candidates(branch, root, within) for branch in union]
    else:
        types = node.get("type", "any")
        names = [types] if isinstance(types, str) else types
        branches = [_VALUES_OF_TYPE.get(name) for name in names]
    return None if None in branches else [value for each in branches for value in each or ()]
