"""The one background loop. It starts with the first call."""

from __future__ import annotations

import asyncio
import contextvars
import os
import threading
from collections.abc import Awaitable, Callable
from typing import Any

from telo_jupyter.errors import TeloError
from telo_jupyter.runtime.execute.threads import user_threads

_lock = threading.Lock()
_loop: asyncio.AbstractEventLoop | None = None
_thread: threading.Thread | None = None
_tasks: set[asyncio.Task[Any]] = set()


def _forget_loop() -> None:
    """A forked child has the loop's object but not its thread."""
    global _lock, _loop, _thread
    _lock, _loop, _thread = threading.Lock(), None, None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_loop)


def background_loop() -> asyncio.AbstractEventLoop:
    global _loop, _thread
    with _lock:
        if _loop is None:
            _loop, _thread = user_threads.start_loop("telo")
        return _loop


def on_loop() -> bool:
    return threading.current_thread() is _thread


def refuse_on_loop() -> None:
    if on_loop() or user_threads.on_user_loop():
        raise TeloError(
            "ERR_SYNC_CALL_ON_LOOP",
            "A blocking call inside an async tool or controller would never return.\n"
            "Write `await handle.ainvoke(...)` or `handle.astream(...)`, or use a plain `def`.",
        )


def keep(task: asyncio.Task[Any]) -> None:
    """Until it is done. A loop holds its tasks only weakly."""
    _tasks.add(task)
    task.add_done_callback(_tasks.discard)


def run_unattended(work: Callable[[], Awaitable[Any]]) -> None:
    """Start `work` and return. Safe in a finalizer, which may run on any thread."""

    def start() -> None:
        keep(asyncio.ensure_future(work()))

    if _loop is not None:
        _loop.call_soon_threadsafe(start, context=contextvars.Context())
