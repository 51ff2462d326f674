"""What a caller shows while it waits."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, ClassVar, Protocol, TypeVar

from telo_jupyter.plugin import Progress
from telo_jupyter.runtime.execute.interrupts import InterruptsHeld

T = TypeVar("T")


class Drawable(Protocol):
    def draw(self, progress: Progress | None, *, now: bool = False) -> None: ...


class View(Drawable, Protocol):
    def close(self) -> None: ...


class Watch:
    """The latest progress of a call, and the view that draws it."""

    #: Makes the view for a call that has none. The notebook layer sets it.
    default_view: ClassVar[Callable[[], View] | None] = None

    def __init__(self, view: Drawable | None = None) -> None:
        self.progress: Progress | None = None
        self._view = view
        self._own: View | None = None

    def tick(self, *, now: bool = False) -> None:
        with InterruptsHeld():
            self._draw(self.progress, now)

    def _draw(self, progress: Progress | None, now: bool) -> None:
        if self._view is not None:
            self._view.draw(progress, now=now)
            return
        if self._own is None and progress is not None:
            is_main = threading.current_thread() is threading.main_thread()
            self._own = Watch.default_view() if Watch.default_view and is_main else _TextBar()
        if self._own is not None:
            self._own.draw(progress, now=now)

    def leave(self) -> None:
        if self._own is not None:
            with InterruptsHeld():
                own, self._own = self._own, None
                own.close()


class _TextBar:
    def __init__(self) -> None:
        self._bar: Any = None
        self._label = ""

    def draw(self, progress: Progress | None, *, now: bool = False) -> None:
        if progress is None or progress.label != self._label:
            self.close()
        if progress is not None:
            self._bar = self._bar if self._bar is not None else _tqdm(progress)
            self._label = progress.label
            self._bar.total, self._bar.n = progress.total, progress.done
            self._bar.set_postfix_str(progress.note)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None


def _tqdm(progress: Progress) -> Any:
    """In a terminal or a notebook. A log file gets nothing."""
    from tqdm.auto import tqdm

    in_bytes = progress.unit == "B"
    return tqdm(
        desc=progress.label,
        initial=progress.done,
        unit="B" if in_bytes else f" {progress.unit}",
        unit_scale=in_bytes,
        bar_format=None if progress.total or progress.done else "{desc}",
        leave=False,
        disable=None,
    )


current_watch: ContextVar[Watch | None] = ContextVar("telo_watch", default=None)


@contextmanager
def watching(view: Drawable) -> Iterator[None]:
    """Calls made inside, and the calls that their tools make, keep `view` drawn."""
    token = current_watch.set(Watch(view))
    try:
        yield
    finally:
        current_watch.reset(token)


def watched(open_view: Callable[[], View], work: Callable[[], T]) -> T:
    """`work` under a view of its own, which is opened and closed whole whatever the interrupts."""
    with InterruptsHeld() as held:
        view = open_view()
        try:
            with watching(view):
                return held.except_during(work)
        finally:
            view.close()
