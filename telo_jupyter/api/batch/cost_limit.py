"""When the next row of a batch with a `maxCost` may start."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from telo_jupyter.calls.rows import BatchRow
from telo_jupyter.plugin.calls.budget import dollars_left


class OutOfMoney(Exception):
    """The row is left for another run."""


class CostLimit:
    """Rows under way count as the dearest so far, so a batch ends about one row past its limit."""

    def __init__(self, is_free: bool) -> None:
        self._is_free = is_free
        self._running = 0
        self._dearest = 0.0
        self._row_ended = asyncio.Event()

    async def wait_for_room(self) -> None:
        # Until a row has cost something, nothing says how many fit, so they run one by one.
        while (self._running and not self._is_free) and not (
            self._dearest and self._running * self._dearest < dollars_left()
        ):
            self._row_ended.clear()
            await self._row_ended.wait()

    @contextmanager
    def running(self, row: BatchRow) -> Iterator[None]:
        """Raises `OutOfMoney` in place of whatever the row made of a call that was not sent."""
        self._running += 1
        try:
            yield
        except Exception:
            if not row.is_out_of_money:
                raise
        finally:
            self._running -= 1
            self._dearest = max(self._dearest, row.totals.charges.estimate().dollars)
            self._row_ended.set()
        if row.is_out_of_money:
            raise OutOfMoney
