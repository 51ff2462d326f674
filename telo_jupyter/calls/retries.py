"""The layer that tries a call again, and holds back a resource's calls after a rate limit."""

import math
import random
from asyncio import sleep
from collections.abc import Callable
from contextlib import aclosing
from time import monotonic
from weakref import WeakKeyDictionary

from telo_jupyter.errors import ERR_RATE_LIMITED, TeloError, TransientError
from telo_jupyter.plugin import Instance, Progress
from telo_jupyter.plugin.calls import Call, Parts

#: A server that asks for more gets an error at once.
MAX_WAIT_SECONDS = 120.0
FIRST_BACKOFF_SECONDS = 0.5
MAX_BACKOFF_SECONDS = 8.0
#: A shorter wait is over before anyone could read about it.
REPORTED_SECONDS = 1.0


class Retries:
    def __init__(self) -> None:
        self._held_until: WeakKeyDictionary[Instance, float] = WeakKeyDictionary()

    async def handle(self, call: Call, send: Callable[[], Parts]) -> Parts:
        instance, attempts = call.instance, 0
        while True:
            while (held := self._held_until.get(instance, 0) - monotonic()) > 0:
                await _wait(instance, held, "Rate limited")
            attempts += 1
            has_begun = False
            try:
                async with aclosing(send()) as parts:
                    async for part in parts:
                        has_begun = True
                        yield part
                return
            except TeloError as caught:
                error = caught
            facts = error.data if isinstance(error.data, dict) else {}
            delay = facts.get("retryAfter")
            delay = delay if isinstance(delay, int | float) else _backoff(attempts)
            if not _may_pass(error) or delay > MAX_WAIT_SECONDS:
                raise error
            if error.code == ERR_RATE_LIMITED:
                until = monotonic() + delay
                self._held_until[instance] = max(self._held_until.get(instance, 0), until)
            if has_begun or attempts > (await call.limits()).max_retries:
                raise _given_up(error, attempts)
            if error.code != ERR_RATE_LIMITED:
                reason = f"HTTP {facts['status']}" if "status" in facts else "No answer"
                await _wait(instance, delay, reason)


def _may_pass(error: TeloError) -> bool:
    # A provider that wraps a model passes on an error that has had its attempts.
    return not error.attempts and (
        isinstance(error, TransientError) or error.code == ERR_RATE_LIMITED
    )


def _given_up(error: TeloError, attempts: int) -> TeloError:
    error.attempts = attempts
    if attempts > 1:
        error.message += f"\nThat was the last of {attempts} attempts."
    return error


async def _wait(instance: Instance, seconds: float, reason: str) -> None:
    if round(seconds, 1) < REPORTED_SECONDS:
        await sleep(seconds)
        return
    instance.report(Progress(f"{reason}; retrying in {math.ceil(seconds)} s"))
    try:
        await sleep(seconds)
    finally:
        instance.report(None)


def _backoff(attempts: int) -> float:
    longest = min(FIRST_BACKOFF_SECONDS * 2.0 ** min(attempts - 1, 16), MAX_BACKOFF_SECONDS)
    return longest * random.uniform(0.75, 1)
