"""What evaluation needs with or without the parser: its error, and reading plain data."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from telo_jupyter.errors import did_you_mean

#: A name in scope and the member taken from it, such as `("secrets", "key")`; `None` for all.
Read = tuple[str, str | None]

MAX_DEPTH = 100
TOO_DEEP = f"A value is nested past the limit of {MAX_DEPTH} levels."
#: What `look_up` gives for an absent key, since null is a value.
MISSING: Any = object()


class ExpressionError(Exception):
    def __init__(self, message: str, code: str = "CEL_TYPE_ERROR") -> None:
        super().__init__(message)
        self.code = code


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
