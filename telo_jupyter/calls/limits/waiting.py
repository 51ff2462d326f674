"""Waiting before a request is sent, and saying why."""

import asyncio
import math
from contextlib import suppress

from telo_jupyter.calls.rows import RowNotRun, current_row
from telo_jupyter.plugin import Progress
from telo_jupyter.plugin.calls import Call

#: A server that asks for more gets an error at once.
MAX_WAIT_SECONDS = 120.0
#: A shorter wait is over before anyone could read about it.
REPORTED_SECONDS = 1.0


def now() -> float:
    return asyncio.get_running_loop().time()


async def wait(call: Call, seconds: float, reason: str) -> None:
    """In a batch, a Stop ends the wait, and the row is not sent."""
    row = current_row.get()

    def show(notice: str) -> None:
        if row:
            row.batch.show_notice(notice)
        else:
            call.instance.report(Progress(notice) if notice else None)

    is_shown = round(seconds, 1) >= REPORTED_SECONDS
    if is_shown:
        show(f"{reason}; waiting {math.ceil(seconds)} s")
    try:
        await _sleep(seconds, row.batch.stopping if row else asyncio.Event())
    finally:
        if is_shown:
            show("")
    if row and row.batch.stopping.is_set():
        raise RowNotRun


async def _sleep(seconds: float, unless: asyncio.Event) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await unless.wait()


def retry_after(data: object) -> float | None:
    """The seconds that an error's `data` asks us to wait."""
    seconds = data.get("retryAfter") if isinstance(data, dict) else None
    return seconds if isinstance(seconds, int | float) else None
