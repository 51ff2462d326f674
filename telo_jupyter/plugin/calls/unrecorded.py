"""Calls that a recording leaves out, since it holds the answer of the call that they serve."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

is_unrecorded: ContextVar[bool] = ContextVar("telo_unrecorded", default=False)


@contextmanager
def unrecorded_calls() -> Iterator[None]:
    """Only for a paid call's controller, which a replay never reaches."""
    token = is_unrecorded.set(True)
    try:
        yield
    finally:
        is_unrecorded.reset(token)
