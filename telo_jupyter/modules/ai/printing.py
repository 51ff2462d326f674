"""Giving each running tool call what it prints, even while several run at once."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TextIO

from telo_jupyter.modules.ai.masking import DeltaMask
from telo_jupyter.modules.ai.result import ToolRun
from telo_jupyter.modules.ai.session import calling

MAX_PRINTED = 20_000
_CUT = "\n[The rest of what it printed is left out.]"

_lock = threading.Lock()
_running = 0


class _Capture:
    def __init__(self, call: ToolRun, secrets: Callable[[], Sequence[str]]) -> None:
        self.call = call
        self.secrets = secrets
        self.mask = DeltaMask()

    def keep(self, pieces: list[str]) -> None:
        if len(self.call.printed) <= MAX_PRINTED:
            printed = self.call.printed + "".join(pieces)
            self.call.printed = printed[:MAX_PRINTED] + _CUT * (len(printed) > MAX_PRINTED)


_capture: ContextVar[_Capture | None] = ContextVar("telo_capture", default=None)


class _Tap:
    """Stands in for `sys.stdout`. What no tool writes passes straight through."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream

    def write(self, text: str) -> int:
        capture = _capture.get()
        if capture is None or capture.call.state != "running" or calling().tool is not capture.call:
            return self.stream.write(text)
        capture.keep(capture.mask.feed(text, capture.secrets()))
        return len(text) if calling().shows_prints else self.stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


@contextmanager
def capturing_prints(secrets: Callable[[], Sequence[str]]) -> Iterator[None]:
    """For the tool call that `calling()` names."""
    global _running
    call = calling().tool
    assert call is not None
    capture = _Capture(call, secrets)
    token = _capture.set(capture)
    with _lock:
        _running += 1
        if not isinstance(sys.stdout, _Tap):
            sys.stdout = _Tap(sys.stdout)
    try:
        yield
    finally:
        _capture.reset(token)
        capture.keep(capture.mask.flush())
        with _lock:
            _running -= 1
            if _running == 0 and isinstance(sys.stdout, _Tap):
                sys.stdout = sys.stdout.stream
