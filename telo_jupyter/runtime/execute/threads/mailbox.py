"""A task on the background loop, and the mailbox that its caller serves while it waits."""

from __future__ import annotations

import asyncio
import contextvars
import queue
import sys
import threading
import time
from collections import deque
from collections.abc import Awaitable, Callable, Generator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from telo_jupyter.runtime.execute.threads import user_threads
from telo_jupyter.runtime.execute.threads.interrupts import Interruptible, raise_if_interrupted
from telo_jupyter.runtime.execute.threads.loop import background_loop, keep, on_loop
from telo_jupyter.runtime.execute.threads.progress import ProgressDisplay, current_display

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

current_bridge_call: contextvars.ContextVar[BridgeCall] = contextvars.ContextVar("telo_call")
#: Whether the task holds a lock that others may wait for.
is_locked = contextvars.ContextVar("telo_locked", default=False)
_awaited: set[BridgeCall] = set()


@dataclass
class Job:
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
class Item:
    value: Any


class BridgeCall:
    """One task on the loop, and the mailbox of the caller that waits for it."""

    def __init__(self, work: Callable[[], Awaitable[Any]]) -> None:
        self.work = work
        self.mailbox: queue.SimpleQueue[Job | Item | None] = queue.SimpleQueue()
        self.wake: Callable[[], object] = lambda: None
        self.task: asyncio.Task[Any] | None = None
        self.finished = False
        #: Stays set when an interrupt cuts the job short.
        self.job: Job | None = None
        #: Its caller has awaited another call at the same time.
        self.has_company = False
        self.identity = object()
        self.demand = asyncio.Event()
        self.loop = background_loop()
        self.context = contextvars.copy_context()
        # A sync tool that makes a call keeps its thread from the outer mailbox. Jobs that others
        # wait for behind a lock are therefore shared with the calls nested on that thread.
        outer = current_bridge_call.get(None)
        self.thread = threading.get_ident()
        is_nested = outer is not None and outer.thread == self.thread
        self.urgent: deque[Job] = outer.urgent if outer and is_nested else deque()
        if outer is not None and user_threads.on_user_loop():
            # An async tool's call is part of the outer one, whose caller draws and runs sync code.
            self.display = ProgressDisplay()
            return
        self.context.run(is_locked.set, False)
        self.display = current_display.get() or ProgressDisplay()
        self.context.run(current_bridge_call.set, self)
        self.context.run(current_display.set, self.display)

    def start(self) -> None:
        async def main() -> Any:
            return await self.work()

        def create() -> None:
            self.task = self.loop.create_task(main(), context=self.context)
            keep(self.task)
            self.task.add_done_callback(self._finish)

        raise_if_interrupted()
        self.loop.call_soon_threadsafe(create)

    def count_as_awaited(self) -> None:
        for other in list(_awaited):
            if other.thread == self.thread:
                other.has_company = self.has_company = True
        _awaited.add(self)

    def stop_counting_as_awaited(self) -> None:
        _awaited.discard(self)

    def _finish(self, task: asyncio.Task[Any]) -> None:
        if not task.cancelled():
            task.exception()  # Nobody reads the error of an abandoned call; asyncio would log it.
        self.finished = True
        self.post(None)

    def post(self, message: Job | Item | None) -> None:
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

    def serve(self, timeout: float) -> Item | None:
        """Handle one message, waiting at most `timeout` for it."""
        raise_if_interrupted()
        try:
            message = self.urgent.popleft() if self.urgent else self.mailbox.get(timeout=timeout)
        except queue.Empty:
            message = None
        if isinstance(message, Job):
            self._do(message)
        elif message is None and not self.finished:
            self.display.draw()
        return message if isinstance(message, Item) else None

    def _do(self, job: Job) -> None:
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

    async def aserve(self) -> Item | None:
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

    def next_item(self) -> Item | None:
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
