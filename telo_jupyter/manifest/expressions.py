"""`!cel` and `${{ }}` values: what they read, and what they give."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from telo_jupyter.manifest.cel.data import (
    MISSING,
    ExpressionError,
    Read,
    look_up,
    no_such_key,
    plain,
)
from telo_jupyter.manifest.json_text import as_text, compact_json
from telo_jupyter.manifest.markers import Code, split_markers
from telo_jupyter.manifest.source import Position

__all__ = ["Expression", "ExpressionError", "Read"]

# Most expressions are paths, which need no CEL engine and so none of its import time.
_PATH = re.compile(r"(?!(?:true|false|null)\b)[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+", re.ASCII)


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

    def tests(self) -> list[Read]:
        """What it does without if that is absent, as in `has(inputs.name)`."""
        return [read for p in self.pieces if isinstance(p, Code) for read in _tests(p.text)]

    def parts(self) -> list[str | Expression]:
        """Its plain texts, and each `${{ }}` as an expression of its own."""
        return [p if isinstance(p, str) else Expression((p,), self.position) for p in self.pieces]

    def reading(self, read: Read) -> Expression:
        """An expression at the same place that gives one of its `reads`."""
        root, member = read
        code = root if member is None else f"{root}[{compact_json(member)}]"
        return Expression((Code(code),), self.position)

    def evaluate(self, scope: Mapping[str, Any]) -> Any:
        values = [p if isinstance(p, str) else _evaluate(p.text, scope) for p in self.pieces]
        if len(values) == 1:
            return values[0]
        try:
            return "".join(map(as_text, values))
        except TypeError as error:
            raise ExpressionError(f"It cannot be put into a text: {error}.") from None


def _reads(code: str) -> list[Read]:
    if _PATH.fullmatch(code):
        root, member, *_ = code.split(".")
        return [(root, member)]
    from telo_jupyter.manifest.cel.names import reads

    return reads(code)


def _tests(code: str) -> list[Read]:
    if _PATH.fullmatch(code):
        return []
    from telo_jupyter.manifest.cel.names import tests

    return tests(code)


def _evaluate(code: str, scope: Mapping[str, Any]) -> Any:
    if not _PATH.fullmatch(code):
        from telo_jupyter.manifest.cel.evaluator import evaluate

        return evaluate(code, scope)
    value: Any = scope
    for key in code.split("."):
        if not isinstance(value, Mapping):
            raise ExpressionError(f"'{key}' is read from a value that is not a map.")
        members, value = value, look_up(value, key)
        if value is MISSING:
            raise ExpressionError(no_such_key(key, members, "name" if members is scope else "key"))
    return plain(value)
