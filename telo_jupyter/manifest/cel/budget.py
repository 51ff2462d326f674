"""The limit on the work of one evaluation, which bounds its time and its memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from telo_jupyter.manifest.cel.data import ExpressionError

MAX_STEPS = 1_000_000
ITEMS_PER_STEP = 4
CHARACTERS_PER_STEP = 200

_spent: ContextVar[list[float]] = ContextVar("spent")


@contextmanager
def fresh() -> Iterator[None]:
    token = _spent.set([0])
    try:
        yield
    finally:
        _spent.reset(token)


def spend(steps: float = 0, *, items: int = 0, characters: int = 0) -> None:
    spent = _spent.get()
    spent[0] += steps + items / ITEMS_PER_STEP + characters / CHARACTERS_PER_STEP
    if spent[0] > MAX_STEPS:
        raise ExpressionError(f"The expression is past the limit of {MAX_STEPS:,} steps.")


def spend_on(value: Any) -> None:
    """Pay for one pass over `value`, though not over what its items hold."""
    if isinstance(value, str | bytes):
        spend(items=1, characters=len(value))
    else:
        spend(items=1 + len(value) if isinstance(value, list | tuple | dict) else 1)
