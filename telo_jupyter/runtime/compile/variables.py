"""Entries of `variables` and `secrets`: what they may say, and what a text from outside means."""

import json
import re
from typing import Any

from telo_jupyter.errors import did_you_mean
from telo_jupyter.manifest.diagnostics import Mistakes
from telo_jupyter.manifest.expressions import Expression
from telo_jupyter.manifest.nodes import Map, Ref, locate, walk
from telo_jupyter.manifest.source import Position
from telo_jupyter.plugin.schemas import Schema, schema_fault
from telo_jupyter.plugin.validator import has_type

TYPES = ("string", "integer", "number", "boolean", "object", "array")
_PLAIN_KEYS = {"env", "type", "default", "description", "title", "examples"}
_DRAFT_7_KEYWORDS = """
    $id $schema $ref $comment readOnly multipleOf maximum exclusiveMaximum minimum exclusiveMinimum
    maxLength minLength pattern additionalItems items maxItems minItems uniqueItems contains
    maxProperties minProperties required additionalProperties definitions properties
    patternProperties dependencies propertyNames const enum format contentMediaType contentEncoding
    if then else allOf anyOf oneOf not writeOnly
"""
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)


def check_entry(entry: Any, position: Position, in_library: bool, mistakes: Mistakes) -> None:
    def mistake(message: str, at: Position, code: str = "SCHEMA_VIOLATION") -> None:
        mistakes.add(code, message, at)

    if not isinstance(entry, Map):
        example = "{type: string}" if in_library else "{env: MY_VARIABLE, type: string}"
        return mistake(
            f"An entry says what the value is and where it comes from: {example}", position
        )
    for _, node in walk(entry):
        if isinstance(node, Expression | Ref):
            return mistake("An entry holds plain values only.", node.position)
    if in_library and "env" in entry:
        message = "A library's values come from its importer, not from 'env'."
        mistake(message, entry.key_at["env"], "LIBRARY_ENV_KEY_REJECTED")
    if not in_library:
        if not re.fullmatch(r"[A-Za-z_]\w*", str(entry.get("env") or ""), re.ASCII):
            message = "'env' is needed: the name of an environment variable, not its value."
            mistake(message, entry.value_at.get("env", position))
        if str(entry.get("type")) not in TYPES:
            hint = did_you_mean(str(entry.get("type")), TYPES) if "type" in entry else ""
            message = f"'type' is needed, and is one of {', '.join(TYPES)}.{hint}"
            return mistake(message, entry.value_at.get("type", position))
    if in_library or entry.keys() - _PLAIN_KEYS:
        if fault := schema_fault(entry):
            return mistake(str(fault), locate(entry, fault.path)[1])
        known = {*_PLAIN_KEYS, *_DRAFT_7_KEYWORDS.split()}
        for key in entry:
            if key not in known and not key.startswith("x-"):
                mistake(f"Unknown keyword '{key}'.{did_you_mean(key, known)}", entry.key_at[key])
    if entry.get("default") is not None and (why := violation(entry, entry["default"])):
        mistake(f"The default {why}.", entry.value_at["default"])
    return None


def from_text(entry: Map, text: str) -> Any:
    """The value of an environment variable. Raises `ValueError`, which never quotes the text."""
    value: Any = text
    wanted, trimmed = entry["type"], text.strip()
    if wanted in ("integer", "number") and re.fullmatch(r"-?[0-9]{1,1000}", trimmed):
        value = int(trimmed)
    elif wanted == "number" and _NUMBER.fullmatch(trimmed):
        value = float(trimmed)
    elif wanted == "boolean":
        value = {"true": True, "false": False}.get(trimmed, text)
    elif wanted in ("object", "array"):
        try:
            value = json.loads(text)
        except (ValueError, RecursionError):
            raise ValueError(f"must be a JSON {wanted}") from None
    if why := violation(entry, value):
        raise ValueError(why)
    return value


def violation(entry: Map, value: Any) -> str | None:
    wanted = str(entry.get("type"))
    if wanted in TYPES:
        if not has_type(value, wanted):
            spelling = {"boolean": " (true or false)", "number": " (such as 1.5)"}.get(wanted, "")
            return f"must be of type {wanted}{spelling}"
        if entry.keys() <= _PLAIN_KEYS:
            return None
    if Schema(entry).violations(value):
        rules = {key: rule for key, rule in entry.items() if key not in _PLAIN_KEYS}
        return f"does not fit {json.dumps(rules, ensure_ascii=False, default=str)}"
    return None
