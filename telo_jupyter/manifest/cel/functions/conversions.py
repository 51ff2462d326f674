"""From one type to another."""

import math
import re
from typing import Any

from telo_jupyter.manifest.cel.functions.signature import Table
from telo_jupyter.manifest.cel.values import Failure, Int, Timestamp, Uint, as_result, type_of
from telo_jupyter.manifest.json_text import as_text

_DOUBLE = re.compile(r"[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|inf|infinity|nan)", re.I | re.ASCII)
_TRUTHS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}


def _whole(value: Any) -> int:
    if isinstance(value, Timestamp):
        return math.floor(value.moment.timestamp())
    if isinstance(value, str) and not re.fullmatch(r"[-+]?[0-9]+", value.strip()):
        raise Failure("The text is not a whole number.")
    return int(value)


def _double(value: Any) -> float:
    if isinstance(value, str) and not _DOUBLE.fullmatch(value.strip()):
        raise Failure("The text is not a number.")
    return float(value)


def _bool(value: Any) -> bool:
    truth = _TRUTHS.get(str(value).strip().lower())
    if truth is None:
        raise Failure("The text is neither true nor false.")
    return truth


def _string(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else as_text(as_result(value))


TABLE: Table = {
    "int(number|string|timestamp)": lambda value: Int.checked(_whole(value)),
    "uint(number|string)": lambda value: Uint.checked(_whole(value)),
    "double(number|string)": _double,
    "bool(bool|string)": _bool,
    "string(string|number|bool|bytes|timestamp|duration|type)": _string,
    "bytes(bytes|string)": lambda value: value.encode() if isinstance(value, str) else value,
    "dyn(any)": lambda value: value,
    "type(any)": type_of,
}
