"""What a caller shows while it waits."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol

from telo_jupyter.plugin import Progress


class Drawable(Protocol):
    def draw(self, progress: Progress | None, *, now: bool = False) -> None: ...


class Watch:
    """The latest progress of a call, and the view that draws it. Without a view, a text bar."""

    def __init__(self, view: Drawable | None = None) -> None:
        self.progress: Progress | None = None
        self._view = view
        self._bar: Any = None
        self._label = ""

    def tick(self, *, now: bool = False) -> None:
        progress = self.progress
        if self._view is not None:
            self._view.draw(progress, now=now)
            return
        if progress is None or progress.label != self._label:
            self.leave()
        if progress is not None:
            self._bar = self._bar if self._bar is not None else _text_bar(progress)
            self._label = progress.label
            self._bar.total, self._bar.n = progress.total, progress.done
            self._bar.refresh()

    def leave(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None


def _text_bar(progress: Progress) -> Any:
    from tqdm import tqdm

    in_bytes = progress.unit == "B"
    return tqdm(
        desc=progress.label,
        initial=progress.done,
        unit="B" if in_bytes else f" {progress.unit}",
        unit_scale=in_bytes,
        bar_format=None if progress.total or progress.done else "{desc}",
        leave=False,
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
