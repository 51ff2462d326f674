"""What one YAML scalar means: the 1.2 core schema, and Telo's tags."""

import re
from typing import Any

from telo_jupyter.errors import did_you_mean
from telo_jupyter.manifest.expressions import Expression
from telo_jupyter.manifest.markers import Code
from telo_jupyter.manifest.nodes import Include, Ref
from telo_jupyter.manifest.source import Position

CORE_TAG = "tag:yaml.org,2002:"
TAGS = ("!ref", "!cel", "!literal", "!include-text", "!include-bytes")
DECIMAL_COMMA = (
    "A number cannot hold a comma. Write a decimal point and no thousands separator, "
    "or put the value in quotes if it is text."
)

_WORDS: dict[str, Any] = {
    **dict.fromkeys(["", "~", "null", "Null", "NULL"]),
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
}
_CORE_TYPES: dict[str, tuple[type, ...]] = {
    "!!int": (int,),
    "!!float": (int, float),
    "!!bool": (bool,),
    "!!null": (type(None),),
}
_INTEGER = re.compile(r"[-+]?[0-9]+")
_MAX_DIGITS = 1000
_BASED_INTEGER = re.compile(r"0o[0-7]{1,1000}|0x[0-9a-fA-F]{1,1000}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_WITH_COMMA = re.compile(r"[-+]?[0-9][0-9.]*(,[0-9]+)+(\.[0-9]+)?([eE][-+]?[0-9]+)?")


def read_scalar(text: str, tag: str | None, plain: bool, position: Position) -> Any:
    """The value of a scalar. Raises `ValueError` with a message for the author."""
    if tag == "!literal":
        return text
    if tag in ("!ref", "!cel") and not text.strip():
        raise ValueError(f"{tag} needs {'a name' if tag == '!ref' else 'an expression'} after it.")
    if tag in ("!include-text", "!include-bytes"):
        return Include(text.strip(), tag == "!include-bytes", position)
    if tag == "!ref":
        return Ref(text.strip(), position)
    if tag == "!cel":
        return Expression((Code(text.strip()),), position)
    if types := _CORE_TYPES.get((tag or "").replace(CORE_TAG, "!!")):
        if type(value := _unquoted(text)) not in types:
            raise ValueError("The value is not of the type that its tag names.")
        return value
    if tag not in (None, CORE_TAG + "str"):
        raise ValueError(unknown_tag(tag))
    if "${{" in text:
        return Expression.interpolating(text, position)
    return _unquoted(text) if plain and tag is None else text


def unknown_tag(tag: str) -> str:
    hint = did_you_mean(tag, TAGS) or f" The tags are {', '.join(TAGS)}."
    # The tag is not quoted, since it may be a password.
    return f"Unknown tag.{hint} Quote a text that starts with '!'."


def _unquoted(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if _INTEGER.fullmatch(text):
        if len(text) > _MAX_DIGITS:
            raise ValueError(f"A number is past the limit of {_MAX_DIGITS:,} digits. Quote a text.")
        return int(text)
    if _BASED_INTEGER.fullmatch(text):
        return int(text, 0)
    if _FLOAT.fullmatch(text):
        return float(text)
    if _NOT_FINITE.fullmatch(text):
        return float(text.replace(".", ""))
    if _WITH_COMMA.fullmatch(text):
        raise ValueError(DECIMAL_COMMA)
    return text
