"""Where a user's functions run when they may block neither the caller nor the bridge's loop.

Async ones share a loop of their own, so that a client or a lock serves them from call to call.
"""

from __future__ import annotations

import asyncio
import contextvars
import ctypes
import itertools
import os
import sys
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

from telo_jupyter.plugin.system.timeouts import timeouts_paused

T = TypeVar("T")
#: A value, or what was raised. A future's own exception would put asyncio in the traceback.
Outcome = tuple[Any, BaseException | None]

#: A loop that takes longer than this to answer is blocked.
_ANSWER_SECONDS = 0.5
_CLEANUP_SECONDS = 4.0


def _new_loop() -> asyncio.AbstractEventLoop:
    """A loop that can start child processes. On Windows, those of a kernel's policy cannot."""
    if sys.platform == "win32":
        return asyncio.ProactorEventLoop()
    usual = asyncio.new_event_loop()
    if not isinstance(usual, asyncio.BaseEventLoop):
        return usual  # Under a policy such as uvloop's, only its own loops can.
    usual.close()
    return asyncio.SelectorEventLoop()


def start_loop(name: str) -> tuple[asyncio.AbstractEventLoop, threading.Thread]:
    made: Future[asyncio.AbstractEventLoop] = Future()

    def serve_forever() -> None:
        # Made on the main thread, Windows' loop would take over the wake-up call of signals.
        try:
            made.set_result(loop := _new_loop())
        except Exception as error:
            made.set_exception(error)
            return
        while True:
            # `sys.exit()` in anyone's task stops a loop. That task fails; the others must go on.
            with suppress(SystemExit, KeyboardInterrupt, asyncio.CancelledError):
                loop.run_forever()

    thread = threading.Thread(target=serve_forever, name=name, daemon=True)
    thread.start()
    return made.result(), thread


def unwrap(outcome: Outcome) -> Any:
    value, error = outcome
    if error is not None:
        raise error
    return value


def _cancel_code_on(thread: threading.Thread) -> None:
    """Raises there as soon as Python code runs: a `time.sleep` or a socket's read ends first."""
    ctypes.pythonapi.PyThreadState_SetAsyncExc(
        ctypes.c_ulong(thread.ident or 0), ctypes.py_object(asyncio.CancelledError)
    )


async def _is_done_within(future: Future[Any], seconds: float) -> bool:
    await asyncio.wait([asyncio.wrap_future(future)], timeout=seconds)
    return future.done()


class _UserLoop:
    def __init__(self) -> None:
        self.loop, self.thread = start_loop("telo-functions")
        #: It is blocked, and a call has given up on it. Until it is free, calls go to another.
        self.is_stuck = False

    async def answers(self) -> bool:
        answer: Future[None] = Future()
        self.loop.call_soon_threadsafe(answer.set_result, None)
        return await _is_done_within(answer, _ANSWER_SECONDS)

    def avoid_until_free(self) -> None:
        self.is_stuck = True
        self.loop.call_soon_threadsafe(setattr, self, "is_stuck", False)


_loops: list[_UserLoop] = []
_runs: set[_AsyncRun] = set()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_loops.clear)


class _AsyncRun:
    def __init__(self, work: Callable[[], Awaitable[Any]], host: _UserLoop) -> None:
        self._work, self._host = work, host
        self._task: asyncio.Task[None] | None = None
        self._started: Future[None] = Future()
        self._outcome: Future[Outcome] = Future()
        host.loop.call_soon_threadsafe(self._create_task)

    def _create_task(self) -> None:
        self._task = asyncio.create_task(self._main())
        _runs.add(self)  # A loop holds its tasks only weakly.
        self._task.add_done_callback(lambda _: _runs.discard(self))

    async def _main(self) -> None:
        if not self._started.set_running_or_notify_cancel():
            return
        self._outcome.set_running_or_notify_cancel()
        self._started.set_result(None)
        try:
            self._outcome.set_result((await self._work(), None))
        except BaseException as error:
            self._outcome.set_result((None, error))

    async def starts(self) -> bool:
        """False if the loop gets stuck first. The wait is no fault of this function's."""
        with timeouts_paused():
            while not await _is_done_within(self._started, _ANSWER_SECONDS):
                if self._host.is_stuck and self._started.cancel():
                    return False
        return True

    async def outcome(self) -> Outcome:
        return await asyncio.wrap_future(self._outcome)

    async def cancel(self) -> None:
        """Wait for it to clean up, but not while its loop is blocked."""
        if self._started.cancel() or self._task is None or self._outcome.done():
            return
        task, host = self._task, self._host
        host.loop.call_soon_threadsafe(task.cancel)
        deadline = time.monotonic() + _CLEANUP_SECONDS
        while not await _is_done_within(self._outcome, 0.05) and time.monotonic() < deadline:
            if not await host.answers():
                host.avoid_until_free()
                if asyncio.current_task(host.loop) is task and not task.cancelling():
                    _cancel_code_on(host.thread)
                return


def on_user_loop() -> bool:
    thread = threading.current_thread()
    return any(host.thread is thread for host in _loops)


async def run_async(work: Callable[[], Awaitable[T]]) -> T:
    """Call this on the bridge's loop. Cancelling it works even while `work` blocks."""
    for number in itertools.count():
        if number == len(_loops):
            _loops.append(_UserLoop())
        if _loops[number].is_stuck:
            continue
        run = _AsyncRun(work, _loops[number])
        try:
            if await run.starts():
                outcome = await run.outcome()
                break
        except asyncio.CancelledError:
            await run.cancel()
            raise
    return unwrap(outcome)  # type: ignore[no-any-return]


async def run_on_worker(work: Callable[[], T]) -> T:
    """On a new thread. As on the caller's, timeouts stand still meanwhile."""
    outcome: Future[Outcome] = Future()

    def main() -> None:
        with suppress(asyncio.CancelledError):  # It may arrive just after `work` has ended.
            if outcome.set_running_or_notify_cancel():
                try:
                    result: Outcome = work(), None
                except BaseException as error:
                    result = None, error
                outcome.set_result(result)

    context = contextvars.copy_context()
    thread = threading.Thread(target=context.run, args=[main], name="telo-function", daemon=True)
    thread.start()
    try:
        with timeouts_paused():
            return unwrap(await asyncio.wrap_future(outcome))  # type: ignore[no-any-return]
    finally:
        if not outcome.cancel() and not outcome.done():
            _cancel_code_on(thread)
