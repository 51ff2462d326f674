"""Batches against simulated services that limit their rate, or are down. No real time passes."""

import asyncio
import math
import random
import weakref
from collections import deque
from dataclasses import dataclass, field

import pytest

from telo_jupyter.calls.limits.layer import RateLimits
from telo_jupyter.calls.limits.pace import Pace
from telo_jupyter.calls.limits.waiting import now
from telo_jupyter.calls.retries import OUTAGE_SECONDS, Retries
from telo_jupyter.calls.rows import BatchRow, BatchState, current_row
from telo_jupyter.errors import InvokeError, TeloError, TransientError
from telo_jupyter.plugin.calls import Call, Limits, Quota
from tests.support.clock import SimulatedLoop


@dataclass(eq=False)
class Service:
    """Allows `allowed` requests in `period` seconds. It stands for the resource's instance too."""

    allowed: int = 10**9
    period: float = 1
    counts: str = "sliding"
    says: str = "whole seconds"
    limits: Limits = field(default_factory=Limits)
    #: From a row and the seconds since the start to an HTTP status, or nothing.
    fails: object = lambda row, seconds: None
    refused: int = 0
    distance: float = 0.002
    #: Gives the seconds that an answer takes.
    takes: object = lambda: 0.05

    def __post_init__(self):
        self.times, self.level, self.filled_at = deque(), self.allowed, 1000

    def wait_needed(self):
        if self.counts == "bucket":
            rate = self.allowed / self.period
            self.level = min(self.allowed, self.level + (now() - self.filled_at) * rate)
            self.filled_at = now()
            return max(0, 1 - self.level) / rate
        start = (
            now() - (now() - 0.3) % self.period if self.counts == "fixed" else now() - self.period
        )
        while self.times and self.times[0] <= start - 1e-9:
            self.times.popleft()
        if len(self.times) < self.allowed:
            return 0
        return max(1e-3, (start if self.counts == "fixed" else self.times[0]) + self.period - now())

    async def answer(self, call):
        await asyncio.sleep(self.distance)
        if status := self.fails(call.request["row"], now() - 1000):
            self.refused += 1
            raise TransientError("ERR_PROVIDER", "Down.", {"status": status})
        if wait := self.wait_needed():
            self.refused += 1
            told = {"whole seconds": math.ceil(wait), "exactly": wait}.get(self.says)
            raise InvokeError("ERR_RATE_LIMITED", "Slow down.", {"retryAfter": told})
        self.times.append(now())
        self.level -= 1
        if self.says == "headers":
            reset = self.period - (now() - 0.3) % self.period
            call.quotas = [Quota("requests", self.allowed - len(self.times), reset)]
        await asyncio.sleep(self.takes())
        yield {"usage": {"totalTokens": 100}}


def run(service, rows, concurrency=32, seed=0):
    """The errors by row, and the seconds that the batch took."""
    random.seed(seed)  # The waits between attempts are random.
    retries, rate_limits, errors = Retries(), RateLimits(), {}

    class SimulatedCall(Call):
        async def limits(self):
            return service.limits

    async def work(batch, waiting):
        for number in waiting:
            current_row.set(BatchRow(batch, "", number))
            call = SimulatedCall(service, {}, {"row": number})

            def attempt(call=call):
                return rate_limits.handle(call, lambda: service.answer(call))

            try:
                [part async for part in retries.handle(call, attempt)]
            except TeloError as error:
                errors[number] = error
                if error.is_outage:
                    return

    async def main():
        batch, waiting = BatchState(None, False, lambda notice: None), iter(range(rows))
        await asyncio.gather(*(work(batch, waiting) for _ in range(concurrency)))
        return errors, now() - 1000

    with asyncio.Runner(loop_factory=SimulatedLoop) as runner:
        return runner.run(main())


@pytest.mark.parametrize("rows", [100, 1000])
@pytest.mark.parametrize("says", ["whole seconds", "exactly", "nothing"])
@pytest.mark.parametrize("counts", ["sliding", "fixed", "bucket"])
def test_an_undeclared_limit_is_found_with_few_refusals(counts, says, rows):
    service = Service(10, 1, counts, says)
    errors, seconds = run(service, rows)
    assert not errors
    assert service.refused <= 0.15 * rows
    assert rows / seconds >= 9


@pytest.mark.parametrize("counts", ["sliding", "fixed", "bucket"])
def test_an_undeclared_limit_by_the_minute_is_found_too(counts):
    service = Service(60, 60, counts)
    errors, seconds = run(service, 600)
    assert (errors, service.refused <= 90, 600 / seconds >= 0.9) == ({}, True, True)


@pytest.mark.parametrize(
    "limits", [Limits(requests_per_minute=600), Limits(tokens_per_minute=60_000)]
)
def test_a_declared_limit_is_kept_and_nearly_reached(limits):
    service = Service(10, 1, limits=limits)
    errors, seconds = run(service, 300)
    assert (errors, service.refused <= 3, 300 / seconds >= 9) == ({}, True, True)


@pytest.mark.parametrize("counts", ["sliding", "fixed", "bucket"])
def test_the_time_on_the_wire_is_not_taken_for_part_of_the_limit(counts):
    service = Service(10, 1, counts, distance=0.1)
    errors, seconds = run(service, 300)
    assert (errors, service.refused <= 45, 300 / seconds >= 9) == ({}, True, True)


@pytest.mark.parametrize("distance", [0.008, 0.015, 0.025, 0.04, 0.08])
def test_the_rate_does_not_depend_on_where_our_probes_happen_to_fall(distance):
    errors, seconds = run(Service(10, 1, says="nothing", distance=distance), 100)
    assert (errors, 100 / seconds >= 9) == ({}, True)


def test_headers_are_obeyed_before_any_refusal():
    service = Service(50, 10, "fixed", "headers")
    errors, seconds = run(service, 300, concurrency=8)
    assert (errors, service.refused, 300 / seconds >= 4.5) == ({}, 0, True)


def test_a_service_with_no_limit_is_not_held_back():
    assert run(Service(), 1000, concurrency=64)[1] < 1000 / 64 * 0.052 + 0.25


@pytest.mark.parametrize("concurrency", [1, 8])
@pytest.mark.parametrize("retries", [0, 2])
def test_a_bad_minute_is_waited_out_with_few_requests(concurrency, retries):
    service = Service(limits=Limits(retries), fails=lambda row, seconds: 0.3 < seconds < 60 and 503)
    errors, seconds = run(service, 200, concurrency)
    assert (errors, service.refused < 30, seconds < 80) == ({}, True, True)


@pytest.mark.parametrize("status", [500, 503])
@pytest.mark.parametrize("latency", [0.05, 10])
@pytest.mark.parametrize(("concurrency", "retries"), [(3, 2), (8, 0), (8, 2)])
def test_no_row_is_lost_as_an_outage_begins_in_mid_batch(concurrency, retries, latency, status):
    for seed in range(25):
        service = Service(
            limits=Limits(retries),
            takes=lambda: latency * random.uniform(0.2, 1),
            fails=lambda row, seconds: 0 < seconds - 0.2 - latency < 60 and status,
        )
        assert (run(service, 60, concurrency, seed)[0], service.refused > 3) == ({}, True), seed


def test_an_outage_that_lasts_ends_the_wait():
    errors, seconds = run(Service(fails=lambda row, seconds: seconds > 0.3 and 503), 200, 1)
    assert [error.is_outage for error in errors.values()] == [True]
    assert OUTAGE_SECONDS < seconds < OUTAGE_SECONDS + 20


@pytest.mark.parametrize("latency", [0.05, 10])
@pytest.mark.parametrize(("status", "concurrency"), [(500, 1), (500, 8), (503, 8)])
def test_a_row_that_the_service_always_fails_on_fails_alone(status, concurrency, latency):
    service = Service(takes=lambda: latency, fails=lambda row, seconds: row == 20 and status)
    errors, _ = run(service, 2000, concurrency)
    assert [(row, error.is_outage) for row, error in errors.items()] == [(20, False)]
    assert status == 503 or service.refused == 3


@pytest.mark.parametrize("says", ["exactly", "nothing"])
def test_a_late_request_does_not_lower_a_declared_rate(says):
    class Uneven(Service):
        async def answer(self, call):
            await asyncio.sleep(0.06 if call.request["row"] == 2 else 0)
            async for part in super().answer(call):
                yield part

    service = Uneven(10, says=says, limits=Limits(requests_per_minute=600))
    errors, seconds = run(service, 100)
    assert (errors, service.refused) == ({}, 1)
    assert 100 / seconds >= 9


def test_a_declared_rate_that_is_too_high_gives_way():
    service = Service(5, says="nothing", limits=Limits(requests_per_minute=600))
    errors, _ = run(service, 200)
    assert not errors
    assert service.refused <= 10


def test_a_pace_keeps_only_the_last_minute():
    pace = Pace()
    requests = [weakref.ref(pace.send(second)) for second in range(200)]
    assert [each().at for each in requests if each()] == list(range(139, 200))
