"""`!cel` and `${{ }}` values: what they read, and what they give."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from telo_jupyter.errors import did_you_mean
from telo_jupyter.manifest.markers import Code, split_markers
from telo_jupyter.manifest.source import Position
from telo_jupyter.manifest.wire import as_text

#: A name in scope and the member taken from it, such as `("secrets", "key")`; `None` for all.
Read = tuple[str, str | None]

# Most expressions are paths, which need no CEL engine and so none of its import time.
_PATH = re.compile(r"(?!(?:true|false|null)\b)[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+", re.ASCII)

MAX_DEPTH = 100
TOO_DEEP = f"A value is nested past the limit of {MAX_DEPTH} levels."
#: What `look_up` gives for an absent key, since null is a value.
MISSING: Any = object()


class ExpressionError(Exception):
    def __init__(self, message: str, code: str = "CEL_TYPE_ERROR") -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class Expression:
    pieces: tuple[str | Code, ...]
    position: Position = field(repr=False, compare=False)

    @classmethod
    def interpolating(cls, text: str, position: Position) -> Expression:
        pieces = split_markers(text)
        significant = [piece for piece in pieces if isinstance(piece, Code) or piece.strip()]
        return cls(tuple(significant if len(significant) == 1 else pieces), position)

    def __str__(self) -> str:
        return "".join(p if isinstance(p, str) else f"${{{{ {p.text} }}}}" for p in self.pieces)

    def reads(self) -> list[Read]:
        """What the expression takes from its scope. Raises if it is not valid CEL."""
        return [read for p in self.pieces if isinstance(p, Code) for read in _reads(p.text)]

    def evaluate(self, scope: Mapping[str, Any]) -> Any:
        values = [p if isinstance(p, str) else _evaluate(p.text, scope) for p in self.pieces]
        if len(values) == 1:
            return values[0]
        try:
            return "".join(map(as_text, values))
        except TypeError as error:
            raise ExpressionError(f"It cannot be put into a text: {error}.") from None


def no_such_key(key: str, members: Iterable[Any], noun: str = "key") -> str:
    return f"There is no {noun} '{key}'.{did_you_mean(key, map(str, members))}"


def look_up(members: Mapping[Any, Any], key: Any) -> Any:
    """The member, or `MISSING`. A lazy mapping is asked once, and a defaultdict does not grow."""
    try:
        return MISSING if isinstance(members, dict) and key not in members else members[key]
    except KeyError:
        return MISSING


def plain(value: Any, prepare: Callable[[Any], Any] = lambda value: value, depth: int = 0) -> Any:
    """`value` in dicts and lists, with whole doubles as ints. Other objects stay as they are."""
    if depth > MAX_DEPTH:
        raise ExpressionError(TOO_DEEP)
    value = prepare(value)
    if isinstance(value, float):
        return int(value) if value.is_integer() and abs(value) <= 2**53 else float(value)
    if isinstance(value, list | tuple):
        return [plain(item, prepare, depth + 1) for item in value]
    if isinstance(value, Mapping):
        return {prepare(key): plain(item, prepare, depth + 1) for key, item in value.items()}
    return value


def _reads(code: str) -> list[Read]:
    if _PATH.fullmatch(code):
        root, member, *_ = code.split(".")
        return [(root, member)]
    from telo_jupyter.manifest import cel

    return cel.reads(code)


def _evaluate(code: str, scope: Mapping[str, Any]) -> Any:
    if not _PATH.fullmatch(code):
        from telo_jupyter.manifest import cel

        return cel.evaluate(code, scope)
    value: Any = scope
    for key in code.split("."):
        if not isinstance(value, Mapping):
            raise ExpressionError(f"'{key}' is read from a value that is not a map.")
        members, value = value, look_up(value, key)
        if value is MISSING:
            raise ExpressionError(no_such_key(key, members, "name" if members is scope else "key"))
    return plain(value)
