"""Telo's filters on metadata, such as `{lang: en, year: {$gte: 2020}}`."""

import operator
from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any

from telo_jupyter.errors import did_you_mean
from telo_jupyter.plugin import Json

Test = Callable[[Any], bool]

_MISSING = object()
_ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
_OPERATORS = ("$eq", "$ne", "$in", "$nin", *_ORDERINGS)


def compile_filter(written: Any) -> Test:
    """A test of an entry's metadata. Raises `ValueError` for a mistake anywhere in the filter."""
    if not isinstance(written, dict) or not written:
        raise ValueError("a filter is a mapping with one entry or more")
    tests = [_entry(str(name), wanted) for name, wanted in written.items()]
    return lambda metadata: all(test(metadata) for test in tests)


def _entry(name: str, wanted: Any) -> Test:
    if name == "$not":
        test = compile_filter(wanted)
        return lambda metadata: not test(metadata)
    if name in ("$and", "$or"):
        if not isinstance(wanted, list) or not wanted:
            raise ValueError(f"{name} takes a list of filters")
        combine, tests = all if name == "$and" else any, list(map(compile_filter, wanted))
        return lambda metadata: combine(test(metadata) for test in tests)
    if name.startswith("$"):
        raise ValueError(f"{name} cannot stand in place of a field: $and, $or and $not can")
    conditions: Json = wanted if isinstance(wanted, dict) and wanted else {"$eq": wanted}
    tests = [_condition(str(sign), operand) for sign, operand in conditions.items()]
    return lambda metadata: all(test(metadata.get(name, _MISSING)) for test in tests)


def _condition(sign: str, operand: Any) -> Test:
    """A test of one field's value."""
    if sign not in _OPERATORS:
        hint = did_you_mean(sign, _OPERATORS) or f" There are {', '.join(_OPERATORS)}."
        raise ValueError(f"'{sign}' is no operator.{hint}")
    if sign in _ORDERINGS:
        if not _is_number(operand):
            raise ValueError(f"{sign} takes a number")
        return lambda value: _is_number(value) and _ORDERINGS[sign](value, operand)
    choices = operand if sign in ("$in", "$nin") else [operand]
    if not isinstance(choices, list):
        raise ValueError(f"{sign} takes a list")
    if not all(isinstance(choice, str | Real | None) for choice in choices):
        raise ValueError("a field is compared with a text, a number, true, false or null")
    should_be_among = sign in ("$eq", "$in")
    return lambda value: any(map(partial(_is_same, value), choices)) == should_be_among


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _is_same(value: Any, choice: Any) -> bool:
    """In Python, `True == 1`."""
    return isinstance(value, bool) == isinstance(choice, bool) and bool(value == choice)
