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
from telo_jupyter.secrets.credentials import is_placeholder, names_a_credential
from telo_jupyter.secrets.settings_keys import keys_in_address, keys_in_argument, keys_in_setting

_BY_ITS_LOOKS = re.compile(
    r"(?<![\w-])(?:sk-|gsk_|hf_|xai-|AIza|ghp_|github_pat_)(?=[\w-]*\d)[\w-]{16,}", re.IGNORECASE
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
        yield from keys_in_argument(
            [*map(str, parent[max(name - 1, 0) : name]), text], min(name, 1)
        )
    elif holder in ("env", "headers") and isinstance(name, str):
        yield from keys_in_setting(name, text)
    elif _is_a_key_field(path):
        yield re.sub(r"(?i)^(bearer|basic|token)\s+", "", text).strip()
    else:
        yield from keys_in_address(text)
    yield from _BY_ITS_LOOKS.findall(text)


def _is_a_key_field(path: FieldPath) -> bool:
    if path[0] == "secrets":
        return "default" in path
    if path[0] == "imports":
        return path[2:3] == ("secrets",)
    return names_a_credential(str(path[-1])) and not _DATA_FIELDS.intersection(path)
