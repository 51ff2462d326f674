"""Lists, maps, numbers and absent values."""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

from telo_jupyter.manifest.cel import budget
from telo_jupyter.manifest.cel.data import MISSING
from telo_jupyter.manifest.cel.functions.signature import Table
from telo_jupyter.manifest.cel.operators import ORDERED, binary
from telo_jupyter.manifest.cel.values import Failure, Int, Optional, identity, kind


def _range(count: int) -> list[Int]:
    budget.spend(min(max(count, 0), budget.MAX_STEPS))
    return [Int(number) for number in range(count)]


def _enumerate(items: Sequence[Any]) -> list[dict[str, Any]]:
    return [{"index": i, "value": v} for i, v in zip(_range(len(items)), items, strict=True)]


def _distinct(items: Sequence[Any]) -> list[Any]:
    firsts: dict[Any, Any] = {}
    for item in items:
        firsts.setdefault(identity(item), item)
    return list(firsts.values())


def _flatten(items: Sequence[Any]) -> list[Any]:
    parts = [item if kind(item) == "list" else [item] for item in items]
    budget.spend(items=sum(map(len, parts)))
    return [item for part in parts for item in part]


def _ordered(items: Sequence[Any]) -> Sequence[Any]:
    kinds = {kind(item) for item in items}
    if len(kinds) > 1 or not kinds.issubset(ORDERED):
        raise Failure(f"A list of {' and '.join(sorted(kinds))} has no order.")
    for item in items:
        budget.spend_on(item)
    return items


def _sum(items: Sequence[Any]) -> Any:
    if others := {kind(item) for item in items} - {"number"}:
        raise Failure(f"Only numbers can be summed, and the list holds {min(others)}.")
    return reduce(partial(binary, "+"), items, 0)


def _rounding(to_whole: Callable[[float], int]) -> Callable[[Any], Any]:
    def rounded(number: float) -> float:
        if isinstance(number, int):
            return int(number)
        return to_whole(number) if math.isfinite(number) else number

    return rounded


def _half_up(number: float) -> int:
    """As JavaScript rounds. Python's `round` takes a half to the even side."""
    return math.floor(number) + (number % 1 >= 0.5)


def _as_data(value: Any) -> Any:
    return int(value) if isinstance(value, Int) else value


def _first_present(items: Sequence[Any]) -> Any:
    values = (item.value if isinstance(item, Optional) else item for item in items)
    return next((value for value in values if value is not None and value is not MISSING), None)


def _value(optional: Optional) -> Any:
    if optional.value is MISSING:
        raise Failure("The optional has no value. Use orValue().")
    return optional.value


TABLE: Table = {
    "size(string|bytes|list|map)": lambda sized: Int(len(sized)),
    "keys(map)": list,
    "values(map)": lambda members: list(members.values()),
    "distinct(list)": _distinct,
    "reverse(list|string)": lambda items: items[::-1],
    "flatten(list)": _flatten,
    "sort(list)": lambda items: sorted(_ordered(items)),
    "range(whole)": _range,
    "enumerate(list)": _enumerate,
    "slice(list|string|bytes, whole, whole?)": lambda items, start, end=None: items[start:end],
    "abs(number)": abs,
    "floor(number)": _rounding(math.floor),
    "ceil(number)": _rounding(math.ceil),
    "round(number)": _rounding(_half_up),
    "sum(list)": _sum,
    "avg(list)": lambda items: binary("/", _sum(items), len(items)) if items else None,
    "min(list)": lambda items: _as_data(min(_ordered(items), default=None)),
    "max(list)": lambda items: _as_data(max(_ordered(items), default=None)),
    "default(any, any)": lambda *choices: _first_present(choices),
    "coalesce(list)": _first_present,
    "optional.of(any)": Optional,
    "optional.none()": Optional,
    "hasValue(optional)": lambda optional: optional.value is not MISSING,
    "value(optional)": _value,
    "orValue(optional, any)": lambda it, other: other if it.value is MISSING else it.value,
}
