"""Finding the keys that were typed into a manifest in place of a secret."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from telo_jupyter.manifest.diagnostics import Mistakes
from telo_jupyter.manifest.expressions import Expression, ExpressionError
from telo_jupyter.manifest.nodes import FieldPath, Map, dotted, locate, walk
from telo_jupyter.manifest.source import Position
from telo_jupyter.secrets.recognising import (
    is_placeholder,
    is_secret_name,
    secrets_in_address,
    secrets_in_arguments,
    secrets_in_setting,
    tokens_in,
)
from telo_jupyter.secrets.variable_names import correction, is_bare_name, variable_name_spans

# What these hold is data for a call, or describes data: a `token` there is a word like any other.
_DATA_FIELDS = {"inputs", "outputs", "value", "bindings", "result", "data", "parameters", "schema"}


@dataclass(frozen=True)
class TypedKey:
    path: FieldPath
    position: Position
    value: str = field(repr=False)


def typed_keys(fields: Map) -> Iterator[TypedKey]:
    """In a resource's document, or in a header."""
    return (key for key, instead in _in_a_keys_place(fields) if instead is None)


def report_variable_names(fields: Map, mistakes: Mistakes) -> None:
    for key, instead in _in_a_keys_place(fields):
        if instead:
            message = f"{dotted(key.path)} would be the text {key.value}, not its value. {instead}"
            mistakes.add("SCHEMA_VIOLATION", message, key.position)


def _in_a_keys_place(fields: Map) -> Iterator[tuple[TypedKey, str | None]]:
    """Each with what to write instead, if it is only a variable's name."""
    nodes: dict[FieldPath, Any] = {}
    for path, node in walk(fields):
        nodes[path] = node
        if not isinstance(node, str | Expression):
            continue
        text = _text_of(node)
        spans = variable_name_spans(text) if isinstance(node, str) else []
        names = [text[a:b] for a, b in spans if _can_be_a_variable_name(path, text[a:b])]
        # What is taken for a key may be just a part of a name, as in `Bearer os.getenv("X")`.
        found = _keys_at(path, text, nodes[path[:-1]])
        keys = (next((name for name in names if key and key in name), key) for key in found)
        for key in dict.fromkeys(keys):
            if key and "${{" not in key and "}}" not in key and not is_placeholder(key):
                instead = correction(key, text) if key in names else None
                yield TypedKey(path, locate(fields, path)[1], key), instead


def _can_be_a_variable_name(path: FieldPath, key: str) -> bool:
    name = str(path[-1])
    # A shell or the server itself may look up a name in a command, or one in `API_KEY_ENV`.
    if {"args", "command", "default"} & set(path) or re.search("(?i)(env|var|variable)$", name):
        return False
    # In another field, such as `stopToken`, a word in capitals may be just what is meant.
    takes_a_key = name == "apiKey" or bool({"env", "headers", "secrets"} & set(path))
    return takes_a_key or not is_bare_name(key)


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
