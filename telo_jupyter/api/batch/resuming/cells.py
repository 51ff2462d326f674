"""The cells of a saved table, which a file format may have changed though nobody edited them."""

import ast
import json
import math
import re
from datetime import datetime, time
from typing import Any

from pydantic_core import to_jsonable_python

from telo_jupyter.modules.ai.content.frames import is_missing
from telo_jupyter.plugin import Json, compact_json, well_formed

_READ_AS_NULL = {"", "n/a", "na", "#n/a", "<na>", "nan", "null", "none"}
_QUOTED = re.compile(r"""('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")(\s+(?=['"]))?""")
_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array"}


def plain(cell: Any) -> Any:
    """In JSON form, with `None` for every missing value."""
    if isinstance(cell, str):
        return cell
    if is_missing(cell):
        return None
    if isinstance(cell, dict):
        return {str(name): plain(member) for name, member in cell.items()}
    if isinstance(cell, list | tuple):
        return [plain(item) for item in cell]
    if hasattr(cell, "tolist"):
        return plain(cell.tolist())
    if isinstance(cell, datetime) and cell.timetz() == time():
        cell = cell.date()
    return to_jsonable_python(cell, bytes_mode="base64", fallback=str)


def is_unchanged(cell: Any, value: Any) -> bool:
    """Whether `cell` is what Parquet, CSV or a typed column can make of `value`."""
    if isinstance(value, str):
        if isinstance(cell, str):
            return cell in (well_formed(value), compact_json(value))
        if cell is None:
            return value.lower() in _READ_AS_NULL
        value = _parsed(value)
    elif isinstance(cell, str):
        # An array from Parquet is written to CSV with no commas.
        if isinstance(value, list) and re.sub(r"[\s,]", "", str(value)) == re.sub(r"\s", "", cell):
            return True
        cell = _parsed(cell)
    if isinstance(cell, dict) and isinstance(value, dict):
        return all(is_unchanged(cell.get(name), value.get(name)) for name in cell | value)
    if isinstance(cell, list) and isinstance(value, list):
        return len(cell) == len(value) and all(map(is_unchanged, cell, value))
    if isinstance(cell, float) and isinstance(value, int | float) and abs(value) < 1e308:
        return math.isclose(cell, value, rel_tol=1e-13)
    return bool(cell == value)


def restored(cell: Any, types: set[str]) -> Any:
    """An edited cell as one of its field's JSON `types`, where it spells one."""
    if isinstance(cell, str) and types and "string" not in types:
        cell = _parsed(cell)
    if isinstance(cell, float) and cell.is_integer() and types and "number" not in types:
        cell = int(cell)
    if isinstance(cell, int | float) and types == {"string"}:
        return str(cell)
    return None if cell == "" else cell


def types_of(field: Any, schema: Json) -> set[str]:
    """The JSON types, null aside, that `field` allows. Empty if it does not say."""
    if not isinstance(field, dict):
        return set()
    if "$ref" in field:
        return types_of(schema.get("$defs", {}).get(field["$ref"].rpartition("/")[2]), {})
    named = field.get("type", [])
    types = {named} if isinstance(named, str) else set(named)
    types |= {type_of(choice) for choice in field.get("enum", ()) if choice is not None}
    for choice in field.get("anyOf", ()):
        types |= types_of(choice, schema)
    return types - {"null"}


def type_of(value: Any) -> str:
    return _JSON_TYPES.get(type(value), "object")


def _python_literal(text: str) -> Any:
    """NumPy prints no comma between two texts, and Python would read them as one."""
    return ast.literal_eval(_QUOTED.sub(lambda m: f"{m[1]}," if m[2] else m[1], text))


def _parsed(text: str) -> Any:
    """The value that JSON or Python spells so, or else the text."""
    if not text or text.lower() in ("true", "false"):
        return {"true": True, "false": False}.get(text.lower())
    readers: list[Any] = [json.loads, float]
    if text[0] in "[{":
        readers.append(_python_literal)
    for read in readers:
        try:
            return plain(read(text))
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            continue
    return text
