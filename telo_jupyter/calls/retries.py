"""The layer that tries a call again. In a batch, it also waits for an outage to end."""

import asyncio
import random
from collections import defaultdict
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from telo_jupyter.calls.limits.waiting import MAX_WAIT_SECONDS, now, retry_after, wait
from telo_jupyter.calls.rows import BatchState, current_row
from telo_jupyter.errors import ERR_RATE_LIMITED, TeloError, TransientError
from telo_jupyter.plugin import Instance, Json
from telo_jupyter.plugin.calls import LONGEST_WAIT_WITH_A_FALLBACK, Call, Parts

FIRST_BACKOFF_SECONDS = 0.5
MAX_BACKOFF_SECONDS = 8.0
#: How long a batch waits for a service that answers nothing.
OUTAGE_SECONDS = 120.0
#: After so many failures with no answer between them, a batch sends one request at a time.
_FAILURES_BEFORE_PAUSE = 3
#: While other rows are answered, a row that is refused so often is itself too much.
_MOST_REFUSALS = 10
_UNAVAILABLE = (502, 503, 504, 529)


@dataclass
class _Health:
    """How one resource's service has been doing in one batch."""

    answers: int = 0
    #: The calls that have not ended yet.
    open_calls: set[Call] = field(default_factory=set)
    #: When each call first failed, until a request that was sent after that is answered.
    failed_calls: dict[Call, float] = field(default_factory=dict)
    #: Since the last answer: how often calls have failed, and for how long.
    failures: int = 0
    failing_since: float = 0.0
    probes: int = 0
    next_probe: float = 0.0
    reason: str = ""
    probing: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def is_paused(self) -> bool:
        return self.failures >= _FAILURES_BEFORE_PAUSE

    def answered(self, sent_at: float) -> None:
        """Answers to earlier requests go on arriving after an outage has begun."""
        self.answers += 1
        if self.failed_calls:
            self.failed_calls = {call: at for call, at in self.failed_calls.items() if at > sent_at}
            self.failing_since = now()
        self.failures = self.probes = 0

    def failed(self, call: Call, error: TeloError) -> None:
        if not self.failed_calls:
            self.failing_since = now()
        self.failed_calls.setdefault(call, now())
        if error.code != ERR_RATE_LIMITED:
            self.failures += 1
            self.reason = _reason(error)
            self.next_probe = now() + _delay(error, self.probes + 1)

    def is_to_blame(self, error: TeloError) -> bool:
        """A 500 may be one row's own, until several rows have it."""
        if error.code == ERR_RATE_LIMITED or _status(error) in _UNAVAILABLE:
            return True
        if not self.answers:
            return False  # More likely the address is wrong, or all the requests are.
        is_gone = error.code == "ERR_NETWORK_UNREACHABLE"
        return is_gone or len(self.failed_calls) >= _FAILURES_BEFORE_PAUSE

    async def hear_the_others(self, call: Call, error: TeloError) -> None:
        """Wait while the other rows may yet show whose fault this failure is."""
        while self.answers and call in self.failed_calls and not self.is_to_blame(error):
            if self.open_calls <= self.failed_calls.keys():
                return
            await wait(call, FIRST_BACKOFF_SECONDS, self.reason)


class Retries:
    def __init__(self) -> None:
        self._health: WeakKeyDictionary[BatchState, dict[Instance, _Health]] = WeakKeyDictionary()

    async def handle(self, call: Call, send: Callable[[], Parts]) -> Parts:
        health = None
        if (row := current_row.get()) and not call.has_fallback:
            health = self._health.setdefault(row.batch, defaultdict(_Health))[call.instance]
        attempts = _Attempts(call, health)
        open_calls = health.open_calls if health else set()
        open_calls.add(call)
        try:
            while True:
                async with aclosing(send()) as parts:
                    try:
                        first = await attempts.first_part(parts)
                    except TeloError as caught:
                        error = caught
                    else:
                        # An answer that has begun is never started again.
                        yield first
                        async for part in parts:
                            yield part
                        return
                await attempts.wait_or_give_up(error)
        finally:
            open_calls.discard(call)


class _Attempts:
    """Those of one call. `health` is `None` where no outage is waited out."""

    def __init__(self, call: Call, health: _Health | None) -> None:
        self._call = call
        self._health = health
        self._count = 0
        #: Failures that the service's state does not explain.
        self._own_failures = 0

    async def first_part(self, parts: Parts) -> Json:
        health = self._health
        self._count += 1
        if health is None:
            return await anext(parts)
        if health.is_paused:
            async with health.probing:
                if health.is_paused:
                    await wait(self._call, health.next_probe - now(), health.reason)
                    health.probes += 1
                    return await self._watched(parts, health)
        return await self._watched(parts, health)

    async def wait_or_give_up(self, error: TeloError) -> None:
        health, is_rate_limit = self._health, error.code == ERR_RATE_LIMITED
        if not self._may_pass(error):
            raise error
        longest = LONGEST_WAIT_WITH_A_FALLBACK if self._call.has_fallback else MAX_WAIT_SECONDS
        if (retry_after(error.data) or 0) > longest:
            raise self._given_up(error, is_outage=health is not None)
        most = (await self._call.limits()).max_retries
        if health is None:
            self._own_failures += 1
        else:
            others_got_through = self._count > 1 and self._call not in health.failed_calls
            health.failed(self._call, error)
            if now() - health.failing_since > OUTAGE_SECONDS:
                raise self._given_up(error, is_outage=True)
            if self._own_failures >= most and not others_got_through:
                await health.hear_the_others(self._call, error)
            is_the_services = health.is_to_blame(error)
            if others_got_through or not is_the_services:
                self._own_failures += 1
            if is_the_services:
                most = max(most, _MOST_REFUSALS if is_rate_limit else _FAILURES_BEFORE_PAUSE)
        if self._own_failures > most:
            raise self._given_up(error)
        # After a rate limit the next layer holds the call, and in a pause its turn to probe does.
        if not is_rate_limit and not (health and health.is_paused):
            await wait(self._call, _delay(error, self._count), _reason(error))

    async def _watched(self, parts: Parts, health: _Health) -> Json:
        sent_at = now()
        first = await anext(parts)
        health.answered(sent_at)
        return first

    def _may_pass(self, error: TeloError) -> bool:
        if error.attempts:
            return False  # A provider that wraps a model passes on an error that had its attempts.
        if error.code == "ERR_NETWORK_UNREACHABLE" and self._health and self._health.answers:
            return True  # A server that has answered is being restarted.
        return isinstance(error, TransientError) or error.code == ERR_RATE_LIMITED

    def _given_up(self, error: TeloError, *, is_outage: bool = False) -> TeloError:
        error.attempts, error.is_outage = self._count, is_outage
        if self._count > 1:
            error.message += f"\nThat was the last of {self._count} attempts."
        return error


def _status(error: TeloError) -> int | None:
    return error.data.get("status") if isinstance(error.data, dict) else None


def _reason(error: TeloError) -> str:
    return f"HTTP {_status(error)}" if _status(error) else "No answer"


def _delay(error: TeloError, attempts: int) -> float:
    if (asked := retry_after(error.data)) is not None:
        return asked
    longest = min(FIRST_BACKOFF_SECONDS * 2.0 ** min(attempts - 1, 16), MAX_BACKOFF_SECONDS)
    return longest * random.uniform(0.75, 1)
