"""A timeout that stands still while the caller's thread is at work or a person is being asked."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar

from telo_jupyter.plugin.system.context_variables import set_within


class _Clock:
    def __init__(self, timeout: asyncio.Timeout) -> None:
        self._timeout = timeout
        self._pauses = 0
        self._left = 0.0

    def shift(self, pauses: int) -> None:
        now, was_running = asyncio.get_running_loop().time(), self._pauses == 0
        self._pauses += pauses
        with suppress(RuntimeError):  # It has expired or ended already.
            if was_running:
                self._left = (self._timeout.when() or now) - now
                self._timeout.reschedule(None)
            elif self._pauses == 0:
                self._timeout.reschedule(now + self._left)


_clocks: ContextVar[tuple[_Clock, ...]] = ContextVar("telo_clocks", default=())


@asynccontextmanager
async def pausable_timeout(seconds: float) -> AsyncIterator[None]:
    async with asyncio.timeout(seconds) as timeout:
        with set_within(_clocks, (*_clocks.get(), _Clock(timeout))):
            yield


@contextmanager
def timeouts_paused() -> Iterator[None]:
    clocks = _clocks.get()
    for clock in clocks:
        clock.shift(+1)
    try:
        yield
    finally:
        for clock in clocks:
            clock.shift(-1)
