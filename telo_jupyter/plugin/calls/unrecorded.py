"""Calls that a recording leaves out, since it holds the answer of the call that they serve."""

from contextlib import AbstractContextManager
from contextvars import ContextVar

from telo_jupyter.plugin.system.context_variables import set_within

is_unrecorded: ContextVar[bool] = ContextVar("telo_unrecorded", default=False)


def unrecorded_calls() -> AbstractContextManager[None]:
    """Only for a paid call's controller, which a replay never reaches."""
    return set_within(is_unrecorded, True)
