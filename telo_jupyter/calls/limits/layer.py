"""The layer that spaces a resource's requests: as declared, or as headers and refusals say."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing
from weakref import WeakKeyDictionary

from telo_jupyter.calls.limits.pace import MARGIN, Pace, SentRequest
from telo_jupyter.calls.limits.waiting import MAX_WAIT_SECONDS, now, retry_after, wait
from telo_jupyter.calls.rows import current_row
from telo_jupyter.errors import ERR_RATE_LIMITED, TeloError
from telo_jupyter.plugin import Instance, compact_json
from telo_jupyter.plugin.calls import Call, Limits, Parts, Quota

_CHARACTERS_PER_TOKEN = 4
#: A call outside a batch has few attempts, so it waits longer when the service names no time.
_SINGLE_CALL_HOLD = 1.0
#: A timer cannot keep a shorter wait.
_SHORTEST_WAIT = 0.001


class _Limiter:
    """What one resource's requests wait for, in the order in which they came."""

    def __init__(self) -> None:
        self.pace = Pace()
        self.count = 0
        #: Of the latest answer, as a guess at the next.
        self.usual_tokens = 0
        self._turn = asyncio.Lock()
        self._next_request_at = self._next_tokens_at = 0.0
        #: By unit: from which request's headers, how many may be sent in all, and until when.
        self._quotas: dict[str, tuple[int, float, float]] = {}

    async def enter(self, call: Call, limits: Limits, tokens: int) -> SentRequest:
        async with self._turn:
            while (seconds := self._opens_at() - now()) > _SHORTEST_WAIT:
                await wait(call, seconds, "Rate limited")
            if limits.requests_per_minute:
                gap = 60 / (limits.requests_per_minute * MARGIN)
                self._next_request_at = max(self._next_request_at, now() - gap / 10) + gap
            self._next_tokens_at = max(self._next_tokens_at, now())
            self.spend(tokens, limits)
            self.count += 1
            return self.pace.send(now())

    def spend(self, tokens: int, limits: Limits) -> None:
        if limits.tokens_per_minute:
            self._next_tokens_at += tokens * 60 / (limits.tokens_per_minute * MARGIN)

    def obey(self, quota: Quota, number: int) -> None:
        """`quota` came with the answer to the request of this number."""
        size = self.usual_tokens if quota.unit == "tokens" else 1
        is_latest = number >= self._quotas.get(quota.unit, (0,))[0]
        if size and is_latest and quota.seconds <= MAX_WAIT_SECONDS:
            allowed = number + quota.remaining // size
            self._quotas[quota.unit] = number, allowed, now() + quota.seconds

    def _opens_at(self) -> float:
        used_up = (until for _, allowed, until in self._quotas.values() if self.count >= allowed)
        return max(self.pace.next_at, self._next_request_at, self._next_tokens_at, *used_up)


class RateLimits:
    def __init__(self) -> None:
        self._limiters: WeakKeyDictionary[Instance, _Limiter] = WeakKeyDictionary()

    async def handle(self, call: Call, send: Callable[[], Parts]) -> Parts:
        if call.instance not in self._limiters:
            self._limiters[call.instance] = _Limiter()
        limiter, limits = self._limiters[call.instance], await call.limits()
        guess = 0
        if limits.tokens_per_minute:
            prompt = len(compact_json(call.identity())) // _CHARACTERS_PER_TOKEN
            guess = limiter.usual_tokens or prompt
        sent = await limiter.enter(call, limits, guess)
        number = limiter.count
        try:
            async with aclosing(send()) as parts:
                async for part in parts:
                    if call.is_last(part) and (tokens := call.usage(part).total_tokens):
                        limiter.spend(tokens - guess, limits)
                        limiter.usual_tokens = tokens
                    yield part
        except TeloError as error:
            hold = retry_after(error.data)
            if error.code == ERR_RATE_LIMITED and (hold or 0) <= MAX_WAIT_SECONDS:
                is_single = hold is None and current_row.get() is None
                hold = _SINGLE_CALL_HOLD if is_single else hold
                limiter.pace.refused(sent, now(), hold, bool(limits.requests_per_minute))
            raise
        finally:
            for quota in call.quotas:
                limiter.obey(quota, number)
