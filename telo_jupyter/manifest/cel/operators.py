"""Arithmetic, order and membership."""

import math
import operator
from collections.abc import Callable
from typing import Any

from telo_jupyter.manifest.cel import budget
from telo_jupyter.manifest.cel.values import Duration, Failure, Int, Timestamp, Uint, equal, kind

ORDERED = ("number", "string", "bytes", "bool", "timestamp", "duration")
KEYS = ("string", "number", "bool")

_ORDER = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_TIME: dict[tuple[str, str, str], Callable[[Any, Any], Any]] = {
    ("timestamp", "+", "duration"): lambda a, b: Timestamp(a.moment + b.span),
    ("duration", "+", "timestamp"): lambda a, b: Timestamp(b.moment + a.span),
    ("timestamp", "-", "duration"): lambda a, b: Timestamp(a.moment - b.span),
    ("timestamp", "-", "timestamp"): lambda a, b: Duration(a.moment - b.moment),
    ("duration", "+", "duration"): lambda a, b: Duration(a.span + b.span),
    ("duration", "-", "duration"): lambda a, b: Duration(a.span - b.span),
}
_OUT_OF_RANGE = "The result is out of range."


def unary(symbol: str, value: Any) -> Any:
    if symbol == "!" and isinstance(value, bool):
        return not value
    if symbol == "-" and kind(value) == "number":
        return type(value).checked(-value) if isinstance(value, Int) else -value
    raise Failure(f"'{symbol}' does not apply to {kind(value)}.")


def binary(symbol: str, left: Any, right: Any) -> Any:
    if symbol in ("==", "!="):
        return equal(left, right) == (symbol == "==")
    first, second = kind(left), kind(right)
    if symbol == "in" and second == "list":
        budget.spend_on(right)
        return any(equal(left, item) for item in right)
    if symbol == "in" and second == "map":
        return first in KEYS and left in right
    budget.spend_on(left)
    budget.spend_on(right)
    if symbol in _ORDER and first == second and first in ORDERED:
        return bool(_ORDER[symbol](left, right))
    if symbol == "+" and first == second and first in ("string", "bytes", "list"):
        return [*left, *right] if first == "list" else left + right
    try:
        if first == second == "number" and symbol != "in":
            return _arithmetic(symbol, left, right)
        if (first, symbol, second) in _TIME:
            return _TIME[first, symbol, second](left, right)
    except (OverflowError, ValueError):
        raise Failure(_OUT_OF_RANGE) from None
    hint = ""
    if {first, second} == {"string", "number"} and symbol != "in":
        hint = " Convert one with string() or double()."
    elif symbol == "in" and second == "string":
        hint = " Write text.contains(part)."
    raise Failure(f"'{symbol}' does not apply to {first} and {second}.{hint}")


def _arithmetic(symbol: str, left: Any, right: Any) -> Any:
    both_cel = isinstance(left, Int) and isinstance(right, Int)
    if symbol in _ARITHMETIC:
        result = _ARITHMETIC[symbol](left, right)
    elif right == 0:
        raise Failure("Division by zero.")
    elif isinstance(left, float) or isinstance(right, float):
        result = left / right if symbol == "/" else math.fmod(left, right)
    else:
        # CEL rounds towards zero, and Python down.
        quotient = abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)
        remainder = left - quotient * right
        if symbol == "%":
            result = remainder
        else:
            result = quotient if both_cel or not remainder else left / right
    if both_cel:
        return (Uint if type(left) is type(right) is Uint else Int).checked(result)
    if isinstance(result, int) and result.bit_length() > 1024:
        raise Failure(_OUT_OF_RANGE)
    return result
