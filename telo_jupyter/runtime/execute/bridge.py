"""How a caller waits for work on the background loop, and how that work reaches the caller.

A caller serves a mailbox while it waits: it draws, prompts and runs sync code on its own thread.
"""

from __future__ import annotations

import asyncio
import contextvars
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Generator
from concurrent.futures import Future
from contextlib import aclosing, asynccontextmanager
from typing import Any, TypeVar

from telo_jupyter.plugin import Progress
from telo_jupyter.plugin.system.timeouts import timeouts_paused
from telo_jupyter.runtime.execute.threads import user_threads
from telo_jupyter.runtime.execute.threads.interrupts import Interruptible
from telo_jupyter.runtime.execute.threads.loop import on_loop, refuse_on_loop
from telo_jupyter.runtime.execute.threads.mailbox import (
    TICK_SECONDS,
    BridgeCall,
    Item,
    Job,
    current_bridge_call,
    is_locked,
)
from telo_jupyter.runtime.execute.threads.progress import current_display

T = TypeVar("T")


def _served(
    call: BridgeCall, wind_down: Callable[[], object] | None = None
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


async def _aserved(call: BridgeCall) -> AsyncGenerator[Any, None]:
    try:
        call.count_as_awaited()
        await asyncio.sleep(0)  # Calls that are gathered learn of each other before any starts.
        call.start()
        while not call.finished:
            if item := await call.aserve():
                call.stop_counting_as_awaited()
                yield item.value
                call.count_as_awaited()
                call.loop.call_soon_threadsafe(call.demand.set)
        call.result()
    finally:
        call.stop_counting_as_awaited()
        for _ in call.cancel_and_wait():
            await call.aserve()


def _pumping(items: AsyncGenerator[Any, None]) -> BridgeCall:
    """One task reads the whole generator, and moves on only when the next item is asked for."""

    async def pump() -> None:
        async with aclosing(items):
            async for item in items:
                call.demand.clear()
                call.post(Item(item))
                await call.demand.wait()

    call = BridgeCall(pump)
    return call


def run(work: Callable[[], Awaitable[T]], *, wind_down: Callable[[], object] | None = None) -> T:
    """Wait for `work`. An interrupt cancels it, waits for it to clean up, and is raised again.

    With `wind_down`, the first interrupt calls that on the loop, and `work` has a few seconds to
    end by itself. Only a task whose sync code was interrupted is cancelled at once.
    """
    with Interruptible():
        call = BridgeCall(work)
        list(_served(call, wind_down))
    return call.result()  # type: ignore[no-any-return]


async def arun(work: Callable[[], Awaitable[T]]) -> T:
    if on_loop():
        return await work()
    call = BridgeCall(work)
    async for _ in _aserved(call):
        pass
    return call.result()  # type: ignore[no-any-return]


def iterate(items: AsyncGenerator[T, None]) -> Generator[T, None, None]:
    return _served(_pumping(items))


def aiterate(items: AsyncGenerator[T, None]) -> AsyncGenerator[T, None]:
    return items if on_loop() else _aserved(_pumping(items))


@asynccontextmanager
async def holding(lock: asyncio.Lock) -> AsyncIterator[None]:
    """For a lock under which work may be handed to the caller's thread."""
    async with lock:
        token = is_locked.set(True)
        try:
            yield
        finally:
            is_locked.reset(token)


async def on_caller(work: Callable[[], T]) -> T:
    """Run `work` on the thread that waits for this call, or here if none does any more."""
    call = current_bridge_call.get(None)
    if call is None or call.finished:
        return work()
    task = asyncio.current_task()
    assert task is not None
    job = Job(work, contextvars.copy_context(), Future(), task)
    if is_locked.get():
        call.urgent.append(job)
    call.post(None if is_locked.get() else job)
    with timeouts_paused():
        outcome = await asyncio.wrap_future(job.outcome)
    return user_threads.unwrap(outcome)  # type: ignore[no-any-return]


def caller_is_shared() -> bool:
    """Whether sync code on the caller's thread would hold up other calls that it awaits."""
    call = current_bridge_call.get(None)
    return call is not None and call.has_company


def call_identity() -> object:
    """The same for all that one caller's wait sets going, and else never the same twice."""
    call = current_bridge_call.get(None)
    return object() if call is None or call.finished else call.identity


def report(progress: Progress | None) -> None:
    if display := current_display.get():
        display.progress = progress
