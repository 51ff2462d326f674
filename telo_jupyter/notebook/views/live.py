"""Shows a result while it fills in, and leaves its saved form in the cell."""

from __future__ import annotations

import threading
import time
from collections import deque
from typing import TYPE_CHECKING, Protocol

from IPython.core.getipython import get_ipython
from IPython.display import display

from telo_jupyter.notebook.views import answer, captions
from telo_jupyter.notebook.views.canvas import Canvas
from telo_jupyter.notebook.views.changes import awaits_approval, version
from telo_jupyter.notebook.views.html import markup
from telo_jupyter.notebook.views.reply import BUSY, LiveAnswer
from telo_jupyter.notebook.views.terminal import TerminalView
from telo_jupyter.notebook.views.trace import LiveTrace

if TYPE_CHECKING:
    from telo_jupyter.modules.ai.result import Result
    from telo_jupyter.plugin import Progress

# A view may send a burst, and then this much a second. Past that it draws less often.
_BURST_BYTES = 20_000
_BYTES_PER_SECOND = 10_000
_LONGEST_PAUSE = 2.0
_SHORTEST_PAUSE = 0.08
_DEPUTY_SECONDS = 0.2

# A page that is reloaded during a call never gets the saved form, and goes on showing the
# widgets. So those of the last few calls that lasted long enough are finished and left open.
_RELOAD_SECONDS = 3.0
_KEPT = 3
_kept: deque[Canvas] = deque()


class View(Protocol):
    def draw(self, progress: Progress | None = None, *, now: bool = False) -> None:
        """Show what has changed. `now` says that the caller is about to block."""

    def close(self) -> None:
        """Replace a live answer by its saved form, and remove any progress bar."""


def open_view(result: Result) -> View:
    return _AnswerView(result) if _has_kernel() else TerminalView(result)


def progress_view() -> View:
    return _ProgressView() if _has_kernel() else TerminalView(None)


def _has_kernel() -> bool:
    return getattr(get_ipython(), "kernel", None) is not None


def _progress_bar(progress: Progress | None) -> str:
    if progress is None:
        return ""
    label, amount = markup.text(markup.one_line(progress.label, 200)), captions.amount(progress)
    if not progress.total:
        return markup.div("footer", f"{BUSY} {label} {markup.text(amount)}")
    share = min(100, 100 * progress.done // progress.total)
    bar = markup.div("track", f'<span class="telo-model" style="width:{share}%"></span>')
    sides = markup.span("quiet", label), markup.span("quiet", markup.text(amount))
    return markup.div("row", bar.join(sides))


class _Allowance:
    """Paces a view by what it has sent, since each draw resends the block that changed."""

    def __init__(self) -> None:
        self._paid_up_at = self._last_draw = 0.0

    def spend(self, sent: int) -> None:
        self._last_draw = now = time.monotonic()
        owed = max(0.0, self._paid_up_at - now) + sent / _BYTES_PER_SECOND
        self._paid_up_at = now + min(owed, _BURST_BYTES / _BYTES_PER_SECOND + _LONGEST_PAUSE)

    def permits(self, *, urgent: bool) -> bool:
        due = self._paid_up_at - _BURST_BYTES / _BYTES_PER_SECOND
        return time.monotonic() >= (due if urgent else max(due, self._last_draw + _SHORTEST_PAUSE))


class _ProgressView:
    def __init__(self) -> None:
        self._canvas: Canvas | None = None
        self._allowance = _Allowance()

    def draw(self, progress: Progress | None = None, *, now: bool = False) -> None:
        if progress and self._canvas is None:
            self._canvas = Canvas(every_run=False)
        if self._canvas and (now or self._allowance.permits(urgent=False)):
            self._allowance.spend(self._canvas.show([_progress_bar(progress)]))

    def close(self) -> None:
        canvas, self._canvas = self._canvas, None
        if canvas:
            canvas.hide()
            canvas.close()


class _AnswerView:
    def __init__(self, result: Result) -> None:
        self._result = result
        self._scene = LiveTrace(result) if result.max_steps else LiveAnswer(result)
        self._canvas = Canvas(every_run=True)
        self._allowance = _Allowance()
        self._opened_at = time.monotonic()
        self._progress: Progress | None = None
        self._drawn: object = None
        self._closed = threading.Event()
        self._lock = threading.Lock()
        self._deputy: threading.Thread | None = None

    def draw(self, progress: Progress | None = None, *, now: bool = False) -> None:
        self._progress = progress
        self._refresh(urgent=now)
        if now and self._result.max_steps and self._deputy is None:
            self._deputy = threading.Thread(target=self._stand_in, name="telo-view", daemon=True)
            self._deputy.start()

    def _stand_in(self) -> None:
        """Draws while a tool holds the caller's thread: its prints, and a draw that was put off."""
        while not self._closed.wait(_DEPUTY_SECONDS):
            self._refresh(urgent=False)

    def _refresh(self, *, urgent: bool) -> None:
        with self._lock:
            if self._closed.is_set() or self._version() == self._drawn:
                return
            if self._allowance.permits(urgent=urgent) or (urgent and awaits_approval(self._result)):
                self._paint()

    def _version(self) -> object:
        return self._progress, version(self._result)

    def _paint(self) -> None:
        self._drawn = self._version()
        *settled, last = self._scene.blocks()
        self._allowance.spend(self._canvas.show([*settled, last + _progress_bar(self._progress)]))

    def close(self) -> None:
        if self._closed.is_set():
            return
        self._closed.set()
        if self._deputy:
            self._deputy.join()
        self._progress = None
        result = self._result
        saved = {"text/html": answer.html(result), "text/plain": answer.plain(result)}
        self._canvas.hide()
        if result.state == "finished" or _has_content(result):
            display(saved, raw=True)
        if time.monotonic() - self._opened_at < _RELOAD_SECONDS:
            self._canvas.close()
            return
        _kept.append(self._canvas)
        if len(_kept) > _KEPT:
            _kept.popleft().close()
        self._paint()


def _has_content(result: Result) -> bool:
    return bool(result.text or result.reasoning or not result.is_empty)
