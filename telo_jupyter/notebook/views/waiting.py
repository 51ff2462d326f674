"""A sign of life for a call that shows nothing until its answer is whole."""

import time

from IPython.core.getipython import get_ipython

from telo_jupyter.notebook.views import live
from telo_jupyter.plugin import Progress

#: A quicker call draws nothing, and so pays nothing.
_QUIET_SECONDS = 0.8


def _is_watched() -> bool:
    """A sign leaves an empty output behind, so nbconvert, nbval and papermill get none."""
    request = getattr(get_ipython(), "parent_header", {})
    return bool(request.get("content", {}).get("allow_stdin", True))


class WaitingView:
    def __init__(self, name: str) -> None:
        self._name = name
        self._bar = live.progress_view()
        self._started = time.monotonic()

    def draw(self, progress: Progress | None, *, now: bool = False) -> None:
        seconds = time.monotonic() - self._started
        if progress is None and seconds > _QUIET_SECONDS and not now and _is_watched():
            progress = Progress(f"Waiting for {self._name} ·", max(1, int(seconds)), unit="s")
        self._bar.draw(progress, now=now)

    def close(self) -> None:
        self._bar.close()
