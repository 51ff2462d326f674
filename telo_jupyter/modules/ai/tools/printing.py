"""Giving each running tool call what it prints, with no secret, even while several run at once."""

from __future__ import annotations

import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

from telo_jupyter.modules.ai.result import ToolRun
from telo_jupyter.modules.ai.session import calling
from telo_jupyter.plugin.secrets import DeltaMask

MAX_PRINTED = 20_000
_CUT = "\n[The rest of what it printed is left out.]"

_lock = threading.Lock()
_running = 0
_taps: list[_Tap] = []


class _Capture:
    def __init__(self, call: ToolRun, secrets: Callable[[], Sequence[str]]) -> None:
        self.call = call
        self._secrets = secrets
        self._masks: defaultdict[_Tap, DeltaMask] = defaultdict(DeltaMask)

    def take(self, tap: _Tap, text: str) -> None:
        self._pass_on(tap, "".join(self._masks[tap].feed(text, self._secrets())))

    def flush(self) -> None:
        for tap, mask in list(self._masks.items()):
            self._pass_on(tap, "".join(mask.flush()))

    def _pass_on(self, tap: _Tap, text: str) -> None:
        if tap.is_stdout and len(self.call.printed) <= MAX_PRINTED:
            printed = self.call.printed + text
            self.call.printed = printed[:MAX_PRINTED] + _CUT * (len(printed) > MAX_PRINTED)
        if text and not (tap.is_stdout and calling().shows_prints):
            tap.write(text)


_capture: ContextVar[_Capture | None] = ContextVar("telo_capture", default=None)


class _Tap:
    """Stands in for a stream's `write`, since a log handler keeps the stream that it was given."""

    def __init__(self, stream: Any, is_stdout: bool) -> None:
        self.stream = stream
        self.is_stdout = is_stdout
        self.write: Callable[[str], int] = stream.write
        self._was_patched = "write" in vars(stream)
        stream.write = self

    def __call__(self, text: str) -> int:
        capture = _capture.get()
        is_a_tools = capture and capture.call.state == "running" and calling().tool is capture.call
        if not (capture and is_a_tools and isinstance(text, str) and self in _taps):
            return self.write(text)
        capture.take(self, text)
        return len(text)

    def remove(self) -> None:
        if self.stream.write is self:
            del self.stream.write
            if self._was_patched:
                self.stream.write = self.write


@contextmanager
def capturing_prints(secrets: Callable[[], Sequence[str]]) -> Iterator[None]:
    """For the tool call that `calling()` names. Progress bars and warnings stay on stderr."""
    global _running
    call = calling().tool
    assert call is not None
    capture = _Capture(call, secrets)
    token = _capture.set(capture)
    with _lock:
        _running += 1
        for stream in (sys.stdout, sys.stderr):
            if not any(tap.stream is stream for tap in _taps):
                with suppress(AttributeError, TypeError):  # With no console, a stream is None.
                    _taps.append(_Tap(stream, stream is sys.stdout))
    try:
        yield
    finally:
        _capture.reset(token)
        with _lock:
            _running -= 1
            while _running == 0 and _taps:
                _taps.pop().remove()
        capture.flush()
