"""Trying a request again, and slowing all requests to a server that limits their rate."""

from __future__ import annotations

import math
import random
from asyncio import sleep
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from time import monotonic

from telo_jupyter.modules.hosted.transport.endpoint import Endpoint
from telo_jupyter.modules.hosted.transport.failures import ERR_RATE_LIMITED, Failure
from telo_jupyter.plugin import Context, Json, Progress

#: A server that asks for more gets an error at once.
MAX_WAIT_SECONDS = 120.0
FIRST_BACKOFF_SECONDS = 0.5
MAX_BACKOFF_SECONDS = 8.0
#: A shorter wait is over before anyone could read about it.
REPORTED_SECONDS = 1.0


class Retrier:
    """One for each client, shared by its requests."""

    def __init__(self, endpoint: Endpoint, context: Context) -> None:
        self._endpoint = endpoint
        self._context = context
        self._held_until = 0.0

    async def run(
        self, attempt: Callable[[], AsyncGenerator[Json, None]]
    ) -> AsyncGenerator[Json, None]:
        """The parts of the first attempt that gives any. A `Failure` leaves as an `InvokeError`."""
        attempts = 0
        while True:
            while (held := self._held_until - monotonic()) > 0:
                await self._wait(held, "Rate limited")
            attempts += 1
            has_begun = False
            try:
                async with aclosing(attempt()) as parts:
                    async for part in parts:
                        has_begun = True
                        yield part
                return
            except Failure as caught:
                failure = caught
            # From here on we are outside the handler, so that no error chains to one with a key.
            delay = _backoff(attempts) if failure.retry_after is None else failure.retry_after
            can_wait = failure.is_transient and delay <= MAX_WAIT_SECONDS
            if can_wait and failure.code == ERR_RATE_LIMITED:
                self._held_until = max(self._held_until, monotonic() + delay)
            if has_begun or not can_wait or attempts > self._endpoint.max_retries:
                raise failure.explain(self._endpoint, self._context, attempts)
            if failure.code != ERR_RATE_LIMITED:
                await self._wait(delay, f"HTTP {failure.status}" if failure.status else "No answer")

    async def _wait(self, seconds: float, reason: str) -> None:
        if round(seconds, 1) < REPORTED_SECONDS:
            await sleep(seconds)
            return
        self._context.report(Progress(f"{reason}; retrying in {math.ceil(seconds)} s"))
        try:
            await sleep(seconds)
        finally:
            self._context.report(None)


def _backoff(attempts: int) -> float:
    longest = min(FIRST_BACKOFF_SECONDS * 2.0 ** min(attempts - 1, 16), MAX_BACKOFF_SECONDS)
    return longest * random.uniform(0.75, 1)
