"""Retries, on a clock that the test moves."""

import asyncio
import time
from email.utils import formatdate

import aiohttp
import pytest

from telo_jupyter.calls.limits import waiting
from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.hosted.transport.rate_limits import retry_after
from telo_jupyter.plugin import Progress
from telo_jupyter.runtime.execute import bridge
from tests.support.chat_server import SEVER, chunk
from tests.support.clock import skip_waits
from tests.support.scripted import scripted


@pytest.fixture
def model(telo, server):
    def declare(retries):
        telo.declare(
            "kind: AiOpenai.OpenaiModel\nmetadata: {name: M}\nmodel: m\n"
            f"baseUrl: {server.url}\nmaxRetries: {retries}"
        )
        return telo["M"]

    return declare


@pytest.fixture
def reports(monkeypatch):
    reports = []
    monkeypatch.setattr(bridge, "report", reports.append)
    return reports


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    return skip_waits(monkeypatch)


def test_retry_after_is_obeyed_and_shown(model, server, waits, reports):
    server.raw(429, "", {"Retry-After": "5"})
    server.raw(503, "", {"Retry-After-Ms": "250"})
    assert model(2).invoke(prompt="Hello")["text"] == "Hello"
    assert waits == [5, 0.25]
    assert reports == [Progress("Rate limited; waiting 5 s"), None]


def test_waits_grow_and_attempts_end(model, server, waits):
    for _ in range(4):
        server.raw(500, "")
    with pytest.raises(InvokeError, match=r"(?s)\(HTTP 500\).*last of 4 attempts"):
        model(3).invoke(prompt="Hello")
    assert len(waits) == 3
    assert waits[0] < waits[1] < waits[2] <= 2


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (400, ""),
        (401, ""),
        (429, {"error": {"code": "insufficient_quota"}}),
        (500, {"error": "maximum context length is 8"}),
    ],
)
def test_what_waiting_cannot_cure_is_not_retried(model, server, status, body):
    server.raw(status, body)
    with pytest.raises(InvokeError):
        model(2).invoke(prompt="Hello")
    assert len(server.requests) == 1


def test_a_connection_that_fails_before_the_answer_is_tried_again(model, server, monkeypatch):
    post = aiohttp.ClientSession.post
    faults = [aiohttp.ServerDisconnectedError()]

    async def flaky(*arguments, **keywords):
        if faults:
            raise faults.pop()
        return await post(*arguments, **keywords)

    monkeypatch.setattr(aiohttp.ClientSession, "post", flaky)
    assert model(1).invoke(prompt="Hello")["text"] == "Hello"
    assert not faults


def test_a_very_long_wait_is_an_error_at_once(model, server, waits):
    server.raw(429, "", {"Retry-After": "3600"})
    with pytest.raises(InvokeError) as caught:
        model(2).invoke(prompt="Hello")
    error = caught.value
    assert (error.code, error.data) == ("ERR_RATE_LIMITED", {"status": 429, "retryAfter": 3600})
    assert "a wait of 3600 s" in error.message
    assert not waits


def test_a_rate_limit_holds_back_the_other_requests(model, server, waits):
    server.raw(429, "", {"Retry-After": "7"})
    with pytest.raises(InvokeError):
        model(0).invoke(prompt="Hello")
    assert not waits
    model(0).invoke(prompt="Hello")
    assert waits == [7]


def test_a_stream_that_has_begun_is_not_started_again(model, server):
    server.raw(body=chunk({"content": "Nine"}) + chunk(error={"code": 429}))
    stream = model(2).stream(prompt="Hello")
    with pytest.raises(InvokeError) as caught:
        list(stream)
    assert (stream.result.text, caught.value.code) == ("Nine", "ERR_RATE_LIMITED")


def test_a_provider_that_wraps_a_model_does_not_multiply_its_attempts(telo, model, server):
    inner = model(2)
    scripted(telo, *[lambda _: inner.ainvoke(prompt="x")] * 3, name="Outer")
    for _ in range(9):
        server.raw(429, "")
    with pytest.raises(InvokeError, match="last of 3 attempts"):
        telo["Outer"].invoke(prompt="x")
    assert len(server.requests) == 3


def test_a_cancelled_wait_removes_its_notice(model, server, reports, monkeypatch):
    async def cancelled(seconds, unless):
        raise asyncio.CancelledError

    monkeypatch.setattr(waiting, "_sleep", cancelled)
    server.raw(429, [SEVER], {"Retry-After": "5"})
    with pytest.raises(asyncio.CancelledError):
        model(1).invoke(prompt="Hello")
    assert reports[-1] is None


@pytest.mark.parametrize("value", ["soon", "-1", "nan", "inf", ""])
def test_a_senseless_retry_after_is_ignored(value):
    assert retry_after({"retry-after": value}) is None


def test_retry_after_may_be_a_date():
    date = formatdate(time.time() + 86400, usegmt=True)
    assert retry_after({"retry-after": date}) == pytest.approx(86400, abs=600)
