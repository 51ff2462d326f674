"""Running several things at once, of which none outlives the wait."""

import asyncio
from collections.abc import Coroutine, Iterable
from typing import Any


async def run_together(work: Iterable[Coroutine[Any, Any, None]]) -> None:
    """The first failure ends the others, and is raised as itself, where a TaskGroup wraps it.

    One that is cancelled alone lets the others end, and then the wait counts as cancelled.
    """
    tasks = [asyncio.create_task(each) for each in work]
    try:
        if tasks:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_EXCEPTION)
            for task in sorted((t for t in tasks if t in done), key=asyncio.Task.cancelled):
                task.result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
