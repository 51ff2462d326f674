"""Keeping a tool's charts apart from the others that pyplot holds open.

pyplot and pandas draw on the current figure, and a notebook shows each open one when a cell ends.
"""

import sys
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any

from telo_jupyter.plugin.system.context_variables import set_within

#: During a tool call, the numbers of the open figures that it did not make.
_others: ContextVar[set[int] | None] = ContextVar("telo_other_figures", default=None)


def noting_open_figures() -> AbstractContextManager[None]:
    """Around a whole tool call."""
    return set_within(_others, set(_open_numbers()))


def on_a_new_figure(work: Callable[[], Any]) -> Any:
    """Run a tool's sync code, so that what it draws lands on no figure that is open already."""
    others = _others.get()
    if others is None:
        return work()
    others.clear()
    if not _open_numbers():
        return work()
    pyplot = _pyplot()
    current = pyplot.gcf()
    earlier = [pyplot.figure(number) for number in _open_numbers()]
    with pyplot.ioff():  # No window opens for it.
        blank = pyplot.figure()
    try:
        value = work()
    finally:
        if is_unused := len(blank.get_children()) == 1:  # Its background.
            pyplot.close(blank)
        others.update(figure.number for figure in earlier if _is_open(figure))
        if _is_open(current):
            pyplot.figure(current.number)
    # A tool that only returns `plt.gcf()` means the person's chart.
    return current if value is blank and is_unused else value


def close_own(figures: Iterable[Any]) -> None:
    """Of the figures that a tool returned, those that it made now belong to its card."""
    others = _others.get() or set()
    for figure in figures:
        if _open_numbers() and getattr(figure, "number", None) not in others:
            _pyplot().close(figure)


def _is_open(figure: Any) -> bool:
    # A closed figure's number is given to the next one.
    pyplot = _pyplot()
    if not pyplot.fignum_exists(figure.number):
        return False
    current = pyplot.gcf()
    is_same = pyplot.figure(figure.number) is figure
    pyplot.figure(current.number)
    return is_same


def _pyplot() -> Any:
    return sys.modules.get("matplotlib.pyplot")


def _open_numbers() -> list[int]:
    # pyplot may be absent, or half imported by another thread.
    return list(getattr(_pyplot(), "get_fignums", list)())
