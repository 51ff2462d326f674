"""The one background loop, and how callers wait for it.

A caller serves a mailbox while it waits: it draws, prompts and runs sync code on its own thread.
"""

from __future__ import annotations

import asyncio
import contextvars
import os
import queue
import sys
import threading
import time
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Generator
from concurrent.futures import Future
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from telo_jupyter.errors import TeloError
from telo_jupyter.plugin import Progress
from telo_jupyter.plugin.system.timeouts import timeouts_paused
from telo_jupyter.runtime.execute import user_threads
from telo_jupyter.runtime.execute.interrupts import Interruptible, raise_if_interrupted
from telo_jupyter.runtime.execute.progress import ProgressDisplay, current_display

T = TypeVar("T")

TICK_SECONDS = 0.1
#: How long a cancelled call may take to clean up before its caller moves on.
GRACE_SECONDS = 5.0
#: How long the first interrupt waits for work that can wind down.
WIND_DOWN_SECONDS = 5.0
_WINDING_DOWN = "Stopping: waiting for the calls under way. Stop again to end them"
_STILL_RUNNING = (
    "The call has not stopped yet, and further calls may wait for it. A controller's `async def` "
    "cannot be stopped while it blocks, as in time.sleep() or requests.get(): use a plain `def`."
)

_lock = threading.Lock()
_loop: asyncio.AbstractEventLoop | None = None
_thread: threading.Thread | None = None
_tasks: set[asyncio.Task[Any]] = set()
_current_call: contextvars.ContextVar[_Call] = contextvars.ContextVar("telo_call")
_awaited: set[_Call] = set()
_is_locked = contextvars.ContextVar("telo_locked", default=False)


def _forget_loop() -> None:
    """A forked child has the loop's object but not its thread."""
    global _lock, _loop, _thread
    _lock, _loop, _thread = threading.Lock(), None, None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_loop)


def _the_loop() -> asyncio.AbstractEventLoop:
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


@dataclass
class _Job:
    work: Callable[[], Any]
    context: contextvars.Context
    outcome: Future[user_threads.Outcome]
    #: The task that waits for the outcome.
    task: asyncio.Task[Any]

    def cancel(self) -> None:
        self.task.get_loop().call_soon_threadsafe(self.task.cancel)

    def run(self) -> None:
        if self.outcome.set_running_or_notify_cancel():
            # An interrupt passes through to the caller, which then cancels the job or the call.
            try:
                outcome: user_threads.Outcome = self.context.run(self.work), None
            except (Exception, SystemExit) as error:
                outcome = None, error
            raise_if_interrupted()
            self.outcome.set_result(outcome)


@dataclass
class _Item:
    value: Any


class _Call:
    """One task on the loop, and the mailbox of the caller that waits for it."""

    def __init__(self, work: Callable[[], Awaitable[Any]]) -> None:
        self.work = work
        self.mailbox: queue.SimpleQueue[_Job | _Item | None] = queue.SimpleQueue()
        self.wake: Callable[[], object] = lambda: None
        self.task: asyncio.Task[Any] | None = None
        self.finished = False
        #: Stays set when an interrupt cuts the job short.
        self.job: _Job | None = None
        #: Its caller has awaited another call at the same time.
        self.has_company = False
        self.identity = object()
        self.demand = asyncio.Event()
        self.loop = _the_loop()
        self.context = contextvars.copy_context()
        # A sync tool that makes a call keeps its thread from the outer mailbox. Jobs that others
        # wait for behind a lock are therefore shared with the calls nested on that thread.
        outer = _current_call.get(None)
        self.thread = threading.get_ident()
        is_nested = outer is not None and outer.thread == self.thread
        self.urgent: deque[_Job] = outer.urgent if outer and is_nested else deque()
        if outer is not None and user_threads.on_user_loop():
            # An async tool's call is part of the outer one, whose caller draws and runs sync code.
            self.display = ProgressDisplay()
            return
        self.context.run(_is_locked.set, False)
        self.display = current_display.get() or ProgressDisplay()
        self.context.run(_current_call.set, self)
        self.context.run(current_display.set, self.display)

    def start(self) -> None:
        async def main() -> Any:
            return await self.work()

        def create() -> None:
            self.task = self.loop.create_task(main(), context=self.context)
            _tasks.add(self.task)
            self.task.add_done_callback(self._finish)

        raise_if_interrupted()
        self.loop.call_soon_threadsafe(create)

    def count_as_awaited(self) -> None:
        for other in list(_awaited):
            if other.thread == self.thread:
                other.has_company = self.has_company = True
        _awaited.add(self)

    def _finish(self, task: asyncio.Task[Any]) -> None:
        _tasks.discard(task)
        if not task.cancelled():
            task.exception()  # Nobody reads the error of an abandoned call; asyncio would log it.
        self.finished = True
        self.post(None)

    def post(self, message: _Job | _Item | None) -> None:
        self.mailbox.put(message)
        self.wake()

    def cancel(self) -> None:
        def cancel() -> None:
            if self.task is None:  # Interrupted before `start`.
                self.finished = True
                self.post(None)
            else:
                self.task.cancel()

        self.loop.call_soon_threadsafe(cancel)

    def result(self) -> Any:
        assert self.task is not None
        return self.task.result()

    def serve(self, timeout: float) -> _Item | None:
        """Handle one message, waiting at most `timeout` for it."""
        raise_if_interrupted()
        try:
            message = self.urgent.popleft() if self.urgent else self.mailbox.get(timeout=timeout)
        except queue.Empty:
            message = None
        if isinstance(message, _Job):
            self._do(message)
        elif message is None and not self.finished:
            self.display.draw()
        return message if isinstance(message, _Item) else None

    def _do(self, job: _Job) -> None:
        if self.job is not None and not job.task.cancelling():
            # The person has stopped their own code or a question, so only cleaning up may follow.
            job.cancel()
            return
        interrupted, self.job = self.job, job
        self.display.draw(now=True)
        job.run()
        self.job = interrupted

    def wind_down(self, start_nothing_new: Callable[[], object]) -> None:
        """Give what is under way a few seconds to end."""
        self.loop.call_soon_threadsafe(start_nothing_new, context=self.context.copy())
        if self.job is not None:
            self.job.cancel()
        self.display.notice = _WINDING_DOWN
        deadline = time.monotonic() + WIND_DOWN_SECONDS
        while self.task is not None and not self.finished and time.monotonic() < deadline:
            self.serve(TICK_SECONDS)

    async def aserve(self) -> _Item | None:
        woken, loop = asyncio.Event(), asyncio.get_running_loop()

        def wake() -> None:
            with suppress(RuntimeError):  # The caller's loop has closed.
                loop.call_soon_threadsafe(woken.set)

        self.wake = wake
        if self.mailbox.empty() and not self.urgent:
            timer = loop.call_later(TICK_SECONDS, woken.set)
            await woken.wait()
            timer.cancel()
        with Interruptible():
            return self.serve(0)

    def next_item(self) -> _Item | None:
        """Serve until an item comes, or the task ends."""
        with Interruptible():
            while not self.finished:
                if item := self.serve(TICK_SECONDS):
                    return item
        return None

    def cancel_and_wait(self) -> Generator[None, None, None]:
        """Cancel the task unless it is done, and yield for as long as it should be waited for."""
        if not self.finished:
            self.cancel()
        deadline = time.monotonic() + GRACE_SECONDS
        while not self.finished and time.monotonic() < deadline and not on_loop():
            yield
        self.display.close_bar()
        if not self.finished and not on_loop():
            print(_STILL_RUNNING, file=sys.stderr)


def _served(
    call: _Call, wind_down: Callable[[], object] | None = None
) -> Generator[Any, None, Any]:
    refuse_on_loop()
    try:
        with Interruptible():
            call.start()
        while item := call.next_item():
            yield item.value
            call.loop.call_soon_threadsafe(call.demand.set)
        return call.result()
    except KeyboardInterrupt:
        if wind_down is not None:
            call.wind_down(wind_down)
        raise
    finally:
        for _ in call.cancel_and_wait():
            call.serve(TICK_SECONDS)


async def _aserved(call: _Call) -> AsyncGenerator[Any, None]:
    try:
        call.count_as_awaited()
        await asyncio.sleep(0)  # Calls that are gathered learn of each other before any starts.
        call.start()
        while not call.finished:
            if item := await call.aserve():
                _awaited.discard(call)
                yield item.value
                call.count_as_awaited()
                call.loop.call_soon_threadsafe(call.demand.set)
        call.result()
    finally:
        _awaited.discard(call)
        for _ in call.cancel_and_wait():
            await call.aserve()


def _pumping(items: AsyncGenerator[Any, None]) -> _Call:
    """One task reads the whole generator, and moves on only when the next item is asked for."""

    async def pump() -> None:
        async with aclosing(items):
            async for item in items:
                call.demand.clear()
                call.post(_Item(item))
                await call.demand.wait()

    call = _Call(pump)
    return call


def run(work: Callable[[], Awaitable[T]], *, wind_down: Callable[[], object] | None = None) -> T:
    """Wait for `work`. An interrupt cancels it, waits for it to clean up, and is raised again.

    With `wind_down`, the first interrupt calls that on the loop, and `work` has a few seconds to
    end by itself. Only a task whose sync code was interrupted is cancelled at once.
    """
    with Interruptible():
        call = _Call(work)
        list(_served(call, wind_down))
    return call.result()  # type: ignore[no-any-return]


async def arun(work: Callable[[], Awaitable[T]]) -> T:
    if on_loop():
        return await work()
    call = _Call(work)
    async for _ in _aserved(call):
        pass
    return call.result()  # type: ignore[no-any-return]


def iterate(items: AsyncGenerator[T, None]) -> Generator[T, None, None]:
    return _served(_pumping(items))


def aiterate(items: AsyncGenerator[T, None]) -> AsyncGenerator[T, None]:
    return items if on_loop() else _aserved(_pumping(items))


def run_unattended(work: Callable[[], Awaitable[Any]]) -> None:
    """Start `work` and return. Safe in a finalizer, which may run on any thread."""
    if _loop is not None:
        _loop.call_soon_threadsafe(lambda: _keep(work), context=contextvars.Context())


def _keep(work: Callable[[], Awaitable[Any]]) -> None:
    task = asyncio.ensure_future(work())
    _tasks.add(task)
    task.add_done_callback(_tasks.discard)


@asynccontextmanager
async def holding(lock: asyncio.Lock) -> AsyncIterator[None]:
    """For a lock under which work may be handed to the caller's thread."""
    async with lock:
        token = _is_locked.set(True)
        try:
            yield
        finally:
            _is_locked.reset(token)


async def on_caller(work: Callable[[], T]) -> T:
    """Run `work` on the thread that waits for this call, or here if none does any more."""
    call = _current_call.get(None)
    if call is None or call.finished:
        return work()
    task = asyncio.current_task()
    assert task is not None
    job = _Job(work, contextvars.copy_context(), Future(), task)
    if _is_locked.get():
        call.urgent.append(job)
    call.post(None if _is_locked.get() else job)
    with timeouts_paused():
        outcome = await asyncio.wrap_future(job.outcome)
    return user_threads.unwrap(outcome)  # type: ignore[no-any-return]


def caller_is_shared() -> bool:
    """Whether sync code on the caller's thread would hold up other calls that it awaits."""
    call = _current_call.get(None)
    return call is not None and call.has_company


def call_identity() -> object:
    """The same for all that one caller's wait sets going, and else never the same twice."""
    call = _current_call.get(None)
    return object() if call is None or call.finished else call.identity


def report(progress: Progress | None) -> None:
    if display := current_display.get():
        display.progress = progress
