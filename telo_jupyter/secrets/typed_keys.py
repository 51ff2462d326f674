"""Finding the keys that were typed into a manifest in place of a secret."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from telo_jupyter.manifest.expressions import Expression, ExpressionError
from telo_jupyter.manifest.nodes import FieldPath, Map, locate, walk
from telo_jupyter.manifest.source import Position
from telo_jupyter.secrets.recognising import (
    is_placeholder,
    is_secret_name,
    secrets_in_address,
    secrets_in_arguments,
    secrets_in_setting,
    tokens_in,
)

# What these hold is data for a call, or describes data: a `token` there is a word like any other.
_DATA_FIELDS = {"inputs", "outputs", "value", "bindings", "result", "data", "parameters", "schema"}


@dataclass(frozen=True)
class TypedKey:
    path: FieldPath
    position: Position
    value: str = field(repr=False)


def typed_keys(fields: Map) -> Iterator[TypedKey]:
    """In a resource's document, or in a header."""
    nodes: dict[FieldPath, Any] = {}
    for path, node in walk(fields):
        nodes[path] = node
        if isinstance(node, str | Expression):
            for key in dict.fromkeys(_keys_at(path, _text_of(node), nodes[path[:-1]])):
                if key and "${{" not in key and "}}" not in key and not is_placeholder(key):
                    yield TypedKey(path, locate(fields, path)[1], key)


def _text_of(node: str | Expression) -> str:
    """A key may stand beside a marker, or be a constant inside one."""
    if isinstance(node, Expression):
        with suppress(ExpressionError):
            if not node.reads() and re.search("['\"]", str(node)):
                return value if isinstance(value := node.evaluate({}), str) else ""
    return str(node)


def _keys_at(path: FieldPath, text: str, parent: Any) -> Iterator[str]:
    name, holder = path[-1], path[-2] if len(path) > 1 else None
    if holder == "args" and isinstance(name, int):
        before = str(parent[name - 1]) if name else ""
        yield from (key for key in secrets_in_arguments([before, text]) if key in text)
    elif name == "command" and "kind" in parent:
        yield from secrets_in_arguments(text.split())
    elif holder in ("env", "headers") and isinstance(name, str):
        yield from secrets_in_setting(name, text)
    elif _is_a_key_field(path):
        yield re.sub(r"(?i)^(bearer|basic|token)\s+", "", text).strip()
    else:
        yield from secrets_in_address(text)
    yield from tokens_in(text)


def _is_a_key_field(path: FieldPath) -> bool:
    if path[0] == "secrets":
        return "default" in path
    if path[0] == "imports":
        return path[2:3] == ("secrets",)
    return is_secret_name(str(path[-1])) and not _DATA_FIELDS.intersection(path)
