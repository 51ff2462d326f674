"""Values as Telo writes them: compact JSON, and text for interpolation."""

import base64
import json
import math
from collections.abc import Mapping
from decimal import Context, Decimal
from typing import Any

_quoted = json.JSONEncoder(ensure_ascii=False).encode


def compact_json(value: Any) -> str:
    """JSON with no spaces, and numbers as JavaScript spells them. Bytes become base64."""
    return well_formed(_json(value))


def _json(value: Any) -> str:
    if isinstance(value, str):
        return _quoted(value)
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, int):
        return int.__repr__(value)
    if isinstance(value, float):
        return _number(value) if math.isfinite(value) else "null"
    if isinstance(value, Mapping):
        members = [f"{_quoted(as_text(k))}:{_json(v)}" for k, v in value.items()]
        return "{" + ",".join(members) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(_json, value)) + "]"
    if isinstance(value, bytes):
        return f'"{as_text(value)}"'
    raise TypeError(f"a {type(value).__name__} has no JSON form")


def as_text(value: Any) -> str:
    """A value inside a string with `${{ }}`."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, list | tuple):
        return ",".join(map(as_text, value))
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    return compact_json(value)


def well_formed(text: str) -> str:
    """`text` with any lone surrogate, which UTF-8 cannot hold, written as its escape."""
    return text.encode("utf-8", "backslashreplace").decode()


def _number(value: float) -> str:
    if value == 0:
        return "0"
    # A context of its own, since a notebook may have lowered the precision of the shared one.
    shortest = Decimal(float.__repr__(value)).normalize(Context(prec=17))
    return format(shortest, "f" if 1e-6 <= abs(value) < 1e21 else "e")
