"""What a caller shows while it waits. `%load_ext` imports this file, so it must stay light."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from telo_jupyter.errors import printable
from telo_jupyter.runtime.execute.threads.interrupts import InterruptsHeld

if TYPE_CHECKING:
    from telo_jupyter.plugin import Progress

T = TypeVar("T")


class View(Protocol):
    def draw(self, progress: Progress | None, *, now: bool = False) -> None:
        """Show what has changed. `now` says that the caller is about to block."""

    def close(self) -> None:
        """Remove any progress bar, and replace a live answer by its saved form."""


class TextProgressBar:
    """On stderr, if that is a terminal. A log file gets nothing."""

    def __init__(self) -> None:
        self._bar: Any = None
        self._label = ""

    def draw(self, progress: Progress | None, *, now: bool = False) -> None:
        if progress is None or progress.label != self._label:
            self.close()
        if progress is None:
            return
        if self._bar is None:
            self._bar, self._label = _tqdm(progress), progress.label
        self._bar.total, self._bar.n = progress.total, progress.done
        self._bar.set_postfix_str(progress.note)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None


def _tqdm(progress: Progress) -> Any:
    from tqdm.auto import tqdm

    in_bytes = progress.unit == "B"
    return tqdm(
        desc=printable(progress.label),
        initial=progress.done,
        unit="B" if in_bytes else f" {progress.unit}",
        unit_scale=in_bytes,
        bar_format=None if progress.total or progress.done else "{desc}",
        leave=False,
        disable=None,
    )


_open_default_bar: Callable[[], View] = TextProgressBar


def set_default_bar(open_bar: Callable[[], View]) -> None:
    """Choose the progress bar for the main thread's calls that have no view."""
    global _open_default_bar
    _open_default_bar = open_bar


class ProgressDisplay:
    """The latest progress of a call. It is drawn in `view`, or else in a bar of its own."""

    def __init__(self, view: View | None = None) -> None:
        self.progress: Progress | None = None
        #: Shown in place of the progress's own note.
        self.notice = ""
        self._view = view
        self._bar: View | None = None

    def draw(self, *, now: bool = False) -> None:
        with InterruptsHeld():
            if self.progress and not (self._view or self._bar):
                is_main = threading.current_thread() is threading.main_thread()
                self._bar = _open_default_bar() if is_main else TextProgressBar()
            if view := self._view or self._bar:
                view.draw(self._with_notice(), now=now)

    def _with_notice(self) -> Progress | None:
        progress = self.progress
        return replace(progress, note=self.notice) if progress and self.notice else progress

    def close_bar(self) -> None:
        if self._bar is not None:
            with InterruptsHeld():
                bar, self._bar = self._bar, None
                bar.close()


current_display: ContextVar[ProgressDisplay | None] = ContextVar("telo_display", default=None)


def run_with_view(open_view: Callable[[], View], work: Callable[[], T]) -> T:
    """The calls in `work` keep one view drawn. No interrupt cuts its opening or closing short."""
    with InterruptsHeld() as held:
        view = open_view()
        token = current_display.set(ProgressDisplay(view))
        try:
            return held.except_during(work)
        finally:
            current_display.reset(token)
            view.close()
