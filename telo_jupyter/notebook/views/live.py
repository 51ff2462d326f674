"""Shows a result while it fills in, and leaves its saved form in the cell."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

from IPython.core.getipython import get_ipython
from IPython.display import display

from telo_jupyter.modules.ai.result import Result
from telo_jupyter.notebook.views import answer, captions
from telo_jupyter.notebook.views.html import markup
from telo_jupyter.notebook.views.result import transcript
from telo_jupyter.notebook.views.result.reply import BUSY, LiveAnswer
from telo_jupyter.notebook.views.result.trace import LiveTrace, version
from telo_jupyter.plugin import Progress
from telo_jupyter.runtime.execute.threads.progress import TextProgressBar, View

if TYPE_CHECKING:
    from telo_jupyter.notebook.views.widgets import WidgetColumn

# A view may send a burst, and then this much a second. Past that it draws less often.
_BURST_BYTES = 20_000
_BYTES_PER_SECOND = 6_000
_LONGEST_PAUSE = 2.0
_SHORTEST_PAUSE = 0.08
_BACKGROUND_SECONDS = 0.2

# A page that is reloaded during a call never gets the saved form, and goes on showing the
# widgets. So those of the last few calls that lasted long enough are finished and left open.
_RELOAD_SECONDS = 3.0
_KEPT = 3
_kept: deque[WidgetColumn] = deque()


def open_view(result: Result) -> View:
    return _AnswerView(result) if has_kernel() else _TerminalView(result)


def progress_view() -> View:
    return _ProgressView() if has_kernel() else TextProgressBar()


def has_kernel() -> bool:
    return getattr(get_ipython(), "kernel", None) is not None


def _open_column(*, every_run: bool) -> WidgetColumn:
    # ipywidgets is slow to import, and most calls draw no progress bar.
    from telo_jupyter.notebook.views.widgets import WidgetColumn

    return WidgetColumn(every_run=every_run)


def retire(column: WidgetColumn, opened_at: float, paint_the_end: Callable[[], object]) -> None:
    """Close a hidden column, unless a reloaded page may still show it."""
    if time.monotonic() - opened_at < _RELOAD_SECONDS:
        column.close()
        return
    _kept.append(column)
    if len(_kept) > _KEPT:
        _kept.popleft().close()
    paint_the_end()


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


class _Throttle:
    """Paces a view by what it has sent, since each draw resends the block that changed."""

    def __init__(self) -> None:
        self._drained_at = self._last_draw = 0.0

    def record(self, sent: int) -> None:
        self._last_draw = now = time.monotonic()
        backlog = max(0.0, self._drained_at - now) + sent / _BYTES_PER_SECOND
        self._drained_at = now + min(backlog, _BURST_BYTES / _BYTES_PER_SECOND + _LONGEST_PAUSE)

    def permits(self, *, urgent: bool) -> bool:
        due = self._drained_at - _BURST_BYTES / _BYTES_PER_SECOND
        return time.monotonic() >= (due if urgent else max(due, self._last_draw + _SHORTEST_PAUSE))


class _ProgressView:
    def __init__(self) -> None:
        self._column: WidgetColumn | None = None
        self._throttle = _Throttle()

    def draw(self, progress: Progress | None, *, now: bool = False) -> None:
        if progress and self._column is None:
            self._column = _open_column(every_run=False)
        if self._column and (now or self._throttle.permits(urgent=False)):
            self._throttle.record(self._column.show([_progress_bar(progress)]))

    def close(self) -> None:
        column, self._column = self._column, None
        if column:
            column.hide()
            column.close()


class _AnswerView:
    def __init__(self, result: Result) -> None:
        self._result = result
        self._renderer = LiveTrace(result) if result.max_steps else LiveAnswer(result)
        self._column = _open_column(every_run=True)
        self._throttle = _Throttle()
        self._opened_at = time.monotonic()
        self._progress: Progress | None = None
        self._drawn: object = None
        self._closed = threading.Event()
        self._lock = threading.Lock()
        self._background: threading.Thread | None = None

    def draw(self, progress: Progress | None, *, now: bool = False) -> None:
        self._progress = progress
        self._refresh(urgent=now)
        if now and self._result.max_steps and self._background is None:
            self._background = threading.Thread(
                target=self._draw_in_background, name="telo-view", daemon=True
            )
            self._background.start()

    def _draw_in_background(self) -> None:
        """Draws while a tool holds the caller's thread: its prints, and a draw that was put off."""
        while not self._closed.wait(_BACKGROUND_SECONDS):
            self._refresh(urgent=False)

    def _refresh(self, *, urgent: bool) -> None:
        with self._lock:
            if self._closed.is_set() or self._version() == self._drawn:
                return
            is_asking = urgent and _awaits_approval(self._result)
            if is_asking or self._throttle.permits(urgent=urgent):
                self._paint()

    def _version(self) -> object:
        return self._progress, version(self._result)

    def _paint(self) -> None:
        self._drawn = self._version()
        *settled, last = self._renderer.blocks()
        self._throttle.record(self._column.show([*settled, last + _progress_bar(self._progress)]))

    def close(self) -> None:
        self._closed.set()
        if self._background:
            self._background.join()
        self._progress = None
        result = self._result
        saved = {"text/html": answer.html(result), "text/plain": answer.plain(result)}
        self._column.hide()
        if result.state == "finished" or result.text or result.reasoning or not result.is_empty:
            display(saved, raw=True)
        retire(self._column, self._opened_at, self._paint)


class _TerminalView:
    """Where there is no kernel: plain text, printed as it arrives."""

    def __init__(self, result: Result) -> None:
        self._result = result
        self._bar = TextProgressBar()
        self._printed = ""
        self._drawn: object = None

    def draw(self, progress: Progress | None, *, now: bool = False) -> None:
        if (latest := version(self._result)) != self._drawn:
            self._drawn = latest
            self._print(transcript.text(self._result))
        if not self._printed or self._printed.endswith("\n"):
            self._bar.draw(progress)

    def close(self) -> None:
        self.draw(None)
        if self._printed:
            print(flush=True)

    def _print(self, text: str) -> None:
        if text != self._printed:
            self._bar.close()
            # An answer that was sent back starts again.
            continues = text.startswith(self._printed)
            print(text[len(self._printed) :] if continues else f"\n\n{text}", end="", flush=True)
            self._printed = text


def _awaits_approval(result: Result) -> bool:
    return any(
        call.state == "waiting" or any(map(_awaits_approval, call.nested))
        for step in result.iterations[-1:]
        for call in step.calls
    )
