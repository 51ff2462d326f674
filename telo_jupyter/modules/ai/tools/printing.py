"""Giving each running tool call what it prints and displays, with no secret, even among several.

Without this, a key that a tool prints or logs is saved in the notebook. `redirect_stdout` would
not do: it mixes up concurrent calls, and a log handler keeps the stream that it was given.
"""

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
from telo_jupyter.plugin.secrets import DeltaMask, mask, maskable

MAX_PRINTED = 20_000
_CUT = "\n[The rest of what it printed is left out.]"
MAX_DISPLAYS = 20
_LONGEST_DISPLAY = 200_000
_DISPLAYS_CUT = ("text/plain", "[The rest of what it displayed is left out.]")

_lock = threading.Lock()
_running: list[_Capture] = []
_hooks: list[_WriteHook] = []


class _Capture:
    def __init__(self, call: ToolRun, secrets: Callable[[], Sequence[str]]) -> None:
        self.call = call
        self.secrets = secrets
        self._masks: defaultdict[_WriteHook, DeltaMask] = defaultdict(DeltaMask)

    def take(self, hook: _WriteHook, text: str) -> None:
        self._pass_on(hook, "".join(self._masks[hook].feed(text, maskable(self.secrets()))))

    def flush(self) -> None:
        for hook, held in list(self._masks.items()):
            self._pass_on(hook, "".join(held.flush()))

    def _pass_on(self, hook: _WriteHook, text: str) -> None:
        if hook.is_stdout and len(self.call.printed) <= MAX_PRINTED:
            printed = self.call.printed + text
            is_cut = len(printed) > MAX_PRINTED
            self.call.printed = printed[:MAX_PRINTED] + _CUT if is_cut else printed
        if text and not (hook.is_stdout and calling().shows_prints):
            hook.write(text)


_capture: ContextVar[_Capture | None] = ContextVar("telo_capture", default=None)


def _own_capture() -> _Capture | None:
    """That of the tool whose code is running."""
    capture = _capture.get()
    is_own = capture and capture.call.state == "running" and calling().tool is capture.call
    return capture if is_own else None


def is_capturing() -> bool:
    return _own_capture() is not None


def keep_display(media_type: str, data: str) -> None:
    capture = _own_capture()
    if capture is None or len(capture.call.displayed) > MAX_DISPLAYS:
        return
    if len(capture.call.displayed) == MAX_DISPLAYS:
        kept = [_DISPLAYS_CUT]
    elif media_type.startswith("image/"):
        kept = [(media_type, data)]
    else:
        text = mask(data, maskable(capture.secrets()))
        kept = [(media_type, text[:_LONGEST_DISPLAY])]
        if len(text) > _LONGEST_DISPLAY:
            kept.append(_DISPLAYS_CUT)
    capture.call.displayed += tuple(kept)


def clear_displays() -> None:
    if capture := _own_capture():
        capture.call.displayed = ()


class _WriteHook:
    """Replaces a stream's `write` while any tool runs."""

    def __init__(self, stream: Any, is_stdout: bool) -> None:
        self.stream = stream
        self.is_stdout = is_stdout
        self.write: Callable[[str], int] = stream.write
        self._was_patched = "write" in vars(stream)
        stream.write = self

    def __call__(self, text: str) -> int:
        if not (isinstance(text, str) and self in _hooks):
            return self.write(text)
        if capture := _own_capture():
            capture.take(self, text)
        else:
            # It may come from a thread that a tool started, which carries no sign of that tool.
            shown = text
            for secrets in {each.secrets for each in list(_running)}:
                shown = mask(shown, maskable(secrets()))
            self.write(shown)
        return len(text)

    def remove(self) -> None:
        if self.stream.write is self:
            del self.stream.write
            if self._was_patched:
                self.stream.write = self.write


@contextmanager
def capturing_prints(secrets: Callable[[], Sequence[str]]) -> Iterator[None]:
    """For the tool call that `calling()` names. Progress bars and warnings stay on stderr."""
    call = calling().tool
    assert call is not None
    capture = _Capture(call, secrets)
    token = _capture.set(capture)
    with _lock:
        _running.append(capture)
        for stream in (sys.stdout, sys.stderr):
            if not any(hook.stream is stream for hook in _hooks):
                with suppress(AttributeError, TypeError):  # With no console, a stream is None.
                    _hooks.append(_WriteHook(stream, stream is sys.stdout))
    try:
        yield
    finally:
        _capture.reset(token)
        with _lock:
            _running.remove(capture)
            while not _running and _hooks:
                _hooks.pop().remove()
        capture.flush()
