"""A line on each variable that a cell names.

Only values of well-known classes are looked into, so none of the person's code runs: no `repr`,
no property, no lazy table.
"""

import re
import sys
from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from types import FunctionType, ModuleType
from typing import Any

from telo_jupyter.notebook.fixing.failures import without_places
from telo_jupyter.secrets.masking import REDACTED
from telo_jupyter.secrets.plain_text import is_secret_value

_MAX_VARIABLES, _MAX_MEMBERS, _LONGEST_TEXT = 20, 30, 80
_COMMENT_OR_STRING = re.compile(
    r"""(?s)#[^\n]*|(?:\b(?i:(?P<f>r?fr?)))?(?P<quote>"{3}|'{3}|["'])(?:\\.|.)*?(?P=quote)"""
)
# No word, no path and no date, so it may be a key under any name.
_RANDOM = re.compile(r"(?=.*[a-zA-Z]\d+[a-zA-Z]+\d)[\w+/=-]{12,}")


def named_in(code: str, names: Mapping[str, Any], hidden: Mapping[str, Any]) -> list[str]:
    """Not a word of a comment or a text, nor an attribute."""

    def code_inside(found: re.Match[str]) -> str:
        has_fields = found["f"] or "${{" in found[0]
        return " ".join(["", *re.findall(r"\{(.*?)\}", found[0]), ""]) if has_fields else " "

    words = re.findall(r"(?<![\w.])[^\W\d]\w*", _COMMENT_OR_STRING.sub(code_inside, code))
    own = (w for w in dict.fromkeys(words) if w in names and hidden.get(w, hidden) is not names[w])
    return list(islice(own, _MAX_VARIABLES))


def secrets_among(names: Mapping[Any, Any]) -> set[str]:
    """The texts that their names give away, also in a small dict of settings."""
    pairs = list(names.items())
    for value in list(names.values()):
        if type(value) is dict:
            pairs += islice(value.items(), _MAX_MEMBERS)
    texts = ((name, value) for name, value in pairs if type(name) is type(value) is str)
    return {value for name, value in texts if len(value) < 10_000 and is_secret_value(name, value)}


def description(name: str, value: Any, mask: Callable[[str], str]) -> str:
    kind = type(value)
    if kind is str:
        if len(value) > _LONGEST_TEXT:
            return f"str of {len(value):,} characters"
        is_secret = is_secret_value(name, value) or _RANDOM.fullmatch(without_places(value))
        return f"str, {REDACTED if is_secret else repr(mask(value))}"
    if value is None:
        return "None"
    if kind is bool or kind is float or (kind is int and value.bit_length() < 64):
        return f"{kind.__name__}, {REDACTED if is_secret_value(name, str(value)) else value}"
    if kind is dict:
        members = (f"{_key(k)}: {type(v).__name__}" for k, v in value.items())
        return f"dict of {len(value):,}: {{{_listed(members)}}}"
    if kind is list or kind is tuple or kind is set:
        kinds = sorted({type(item).__name__ for item in islice(value, 100)})
        return f"{kind.__name__} of {len(value):,} {' or '.join(kinds) or 'items'}"
    if kind is ModuleType:
        return f"the module {value.__name__}"
    if kind is FunctionType:
        code = value.__code__
        parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        return f"function({', '.join(parameters)})"
    if issubclass(kind, type):
        return "a class"
    return _of_a_table(value) or kind.__name__


def _of_a_table(value: Any) -> str | None:
    """Its shape and types, and none of its cells."""
    library, name = str(type(value).__module__).partition(".")[0], type(value).__name__
    if library not in ("pandas", "polars", "numpy"):
        return None
    if getattr(sys.modules[library], name, None) is not type(value):
        return None
    if name == "DataFrame":
        columns = zip(value.columns, value.dtypes, strict=True)
        listed = _listed(f"{_key(column)}: {dtype}" for column, dtype in columns)
        return f"{library} DataFrame of {len(value):,} rows, with the columns {{{listed}}}"
    if name in ("Series", "ndarray"):
        return f"{library} {name} of shape {value.shape} and type {value.dtype}"
    return f"{library} {name}"


def _key(key: Any) -> str:
    is_plain = (type(key) is str and len(key) <= _LONGEST_TEXT) or (
        type(key) is int and key.bit_length() < 64
    )
    return repr(key) if is_plain else f"<{type(key).__name__}>"


def _listed(members: Iterable[str]) -> str:
    first = list(islice(members, _MAX_MEMBERS + 1))
    return ", ".join(first if len(first) <= _MAX_MEMBERS else [*first[:-1], "..."])
