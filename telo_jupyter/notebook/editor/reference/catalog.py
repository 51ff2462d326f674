"""The kinds and resources that can be named, and the schemas of their fields."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from telo_jupyter.api.export.schemas import declarable_kinds, kind_schema
from telo_jupyter.plugin import Json, Kind, Module
from telo_jupyter.plugin.schemas import referred
from telo_jupyter.runtime.compile import kinds, registry, unit, variables
from telo_jupyter.runtime.compile.application import Target
from telo_jupyter.runtime.compile.scope import Scope, UnknownNameError
from telo_jupyter.runtime.compile.validation import referred_kind

JSON_TYPES = list(variables.TYPES)

_BUILT_IN = {name: kind for name, kind in declarable_kinds().items() if name in unit.BUILT_IN_KINDS}
_ENV = {"env": {"type": "string", "description": "The name of an environment variable."}}
_ENTRY = {
    "type": {"enum": JSON_TYPES, "description": "What the value must be."},
    "default": {"description": "The value where none is given."},
    "description": {"type": "string", "description": "What it is for."},
}


def all_kinds(scope: Scope) -> dict[str, Kind]:
    """By how each is written in `scope`. Abstract ones are among them."""
    found = {f"Self.{name}": kind for name, kind in scope.kinds.items()}
    for alias, imported in _imported(scope):
        if isinstance(imported, Module):
            found |= {f"{alias}.{kind.name}": kind for kind in imported.kinds}
            continue
        for name in [*imported.kinds, *imported.exported("kinds")]:
            with suppress(UnknownNameError):
                found[f"{alias}.{name}"] = scope.kind(f"{alias}.{name}")
    return found | _BUILT_IN


def all_resources(scope: Scope, ready_made: bool = True) -> dict[str, Kind]:
    """What `!ref` can name in `scope`, each with its kind."""
    found = {}
    for name, document in scope.unit.resources.items():
        with suppress(UnknownNameError):
            found[name] = scope.kind(document.fields["kind"])
    for alias, imported in _imported(scope):
        if isinstance(imported, Scope):
            inner = all_resources(imported)
            for name, written in imported.exported("resources").items():
                if kind := inner.get(written.removeprefix("Self.")):
                    found[f"{alias}.{name}"] = kind
        elif ready_made:
            found |= {f"{alias}.{name}": kind for name, kind in imported.resources.items()}
    return found


def _imported(scope: Scope) -> Iterator[tuple[str, Module | Scope]]:
    for alias in dict.fromkeys([*scope.imports, *sorted(registry.usual_aliases())]):
        with suppress(UnknownNameError):
            yield alias, scope.imported(alias)


@lru_cache(maxsize=128)
def fields_of(kind: Kind) -> Json:
    """Its schema, with the parts of a header that the runtime checks without a model."""
    schema = kind_schema(kind)
    is_application = kind is _BUILT_IN[unit.APPLICATION]
    if is_application or kind is _BUILT_IN[unit.LIBRARY]:
        entry: Json = {"title": "Entry", "type": "object", "properties": _ENTRY}
        if is_application:
            entry |= {"properties": _ENV | _ENTRY, "required": ["env", "type"]}
            target = Target.model_json_schema()
            schema["$defs"] |= target.pop("$defs", {})
            runnable = {"x-telo-ref": "Telo.Runnable"}
            schema["properties"]["targets"]["items"] = {"anyOf": [runnable, target]}
        for section in ("variables", "secrets"):
            schema["properties"][section]["additionalProperties"] = entry
    return schema


def forms(schema: Any, owner: Kind | None, seen: tuple[str, ...] = ()) -> Iterator[Json]:
    """The alternatives of a part of `owner`'s schema, with each `$ref` followed."""
    if not isinstance(schema, dict):
        return
    parts = [part for key in ("anyOf", "oneOf", "allOf") for part in schema.get(key, ())]
    pointer = schema.get("$ref")
    if owner and isinstance(pointer, str) and pointer.startswith("#") and pointer not in seen:
        parts, seen = [referred(fields_of(owner), pointer), *parts], (*seen, pointer)
    if not parts or "properties" in schema or "x-telo-ref" in schema:
        yield schema
    for part in parts:
        yield from forms(part, owner, seen)


def wanted_by(schema: Json, owner: Kind | None) -> str | Kind:
    """What a reference field takes, as `kinds.is_a` reads it."""
    wanted = referred_kind(schema["x-telo-ref"])
    behind = owner and (kinds.implementation(owner) or owner)
    if isinstance(behind, kinds.DefinedKind) and "#" not in wanted:
        with suppress(UnknownNameError):
            return behind.scope.kind(wanted)
    return wanted


def as_yaml(value: Any) -> str:
    """A value on one line. A text has quotes only where it needs them."""
    is_word = isinstance(value, str) and re.fullmatch(r"[A-Za-z][\w./-]*|\d{4}-\d\d-\d\d", value)
    if is_word and value.lower() not in ("true", "false", "null"):
        return str(value)
    whole = isinstance(value, float) and value.is_integer()
    return json.dumps(int(value) if whole else value, ensure_ascii=False, default=str)
