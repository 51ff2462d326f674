"""Values during an evaluation. Data stays as Python gave it; what only CEL has gets a class."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from telo_jupyter.manifest.cel import budget
from telo_jupyter.manifest.cel.data import MISSING, plain


class Failure(Exception):
    """An expression's own error, which `&&` and `||` may absorb. It quotes no value."""


class Int(int):
    """CEL's int, which divides without a fraction. A plain `int` is data, and divides truly."""

    span = range(-(2**63), 2**63)

    @classmethod
    def checked(cls, number: int) -> Int:
        if not cls.span.start <= number < cls.span.stop:
            raise Failure(f"The number does not fit a 64-bit {cls.__name__.lower()}.")
        return cls(number)


class Uint(Int):
    span = range(2**64)


@dataclass(frozen=True)
class Type:
    name: str


@dataclass(frozen=True, eq=False)
class Optional:
    value: Any = MISSING


@dataclass(frozen=True, order=True)
class Timestamp:
    #: In UTC.
    moment: datetime

    def __str__(self) -> str:
        exact = self.moment.replace(tzinfo=None).isoformat(timespec="microseconds")
        return exact.removesuffix("000").removesuffix(".000") + "Z"


@dataclass(frozen=True, order=True)
class Duration:
    span: timedelta

    def __str__(self) -> str:
        seconds, fraction = divmod(abs(self.span) // timedelta.resolution, 10**6)
        sign = "-" if self.span < timedelta() else ""
        return f"{sign}{seconds}.{fraction:06}".rstrip("0").rstrip(".") + "s"


TYPE_NAMES = frozenset(
    ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"]
)
_KINDS: dict[type, str] = {
    str: "string",
    bool: "bool",
    int: "number",
    Int: "number",
    float: "number",
    list: "list",
    tuple: "list",
    dict: "map",
    type(None): "null",
    bytes: "bytes",
    Timestamp: "timestamp",
    Duration: "duration",
    Optional: "optional",
    Type: "type",
    Mapping: "map",
}


def kind(value: Any) -> str:
    """The sort of a value, as signatures and messages name it."""
    if exact := _KINDS.get(type(value)):
        return exact
    return next((name for cls, name in _KINDS.items() if isinstance(value, cls)), "object")


def type_of(value: Any) -> Type:
    if isinstance(value, Int):
        return Type(type(value).__name__.lower())
    name = kind(value)
    return Type({"number": "double", "null": "null_type"}.get(name, name))


def is_whole(value: Any) -> bool:
    return kind(value) == "number" and (isinstance(value, int) or value.is_integer())


def identity(value: Any) -> Any:
    """A hashable stand-in that is equal for equal values. Python's own has `True == 1`."""
    budget.spend_on(value)
    match kind(value):
        case "list":
            return "list", tuple([identity(item) for item in value])
        case "map":
            return "map", frozenset([(identity(k), identity(v)) for k, v in value.items()])
        case "optional":
            return "optional", identity(value.value)
        case "object":
            return "object", id(value)
        case "number" if value != value:
            return object()
        case other:
            return other, value


def equal(left: Any, right: Any) -> bool:
    # Kinds and sizes come first, so that `lazy != null` reads no member.
    if kind(left) != kind(right) or (kind(left) in ("list", "map") and len(left) != len(right)):
        return False
    return bool(identity(left) == identity(right))


def as_result(value: Any) -> Any:
    return plain(value, _without_cel_classes)


def _without_cel_classes(value: Any) -> Any:
    while isinstance(value, Optional):
        value = None if value.value is MISSING else value.value
    budget.spend_on(value)
    if isinstance(value, Int):
        return int(value)
    if isinstance(value, Timestamp | Duration):
        return str(value)
    return value.name if isinstance(value, Type) else value
