"""Retries, on a clock that the test moves."""

import asyncio
import time
from email.utils import formatdate

import httpx2
import pytest

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.hosted import retries
from telo_jupyter.modules.hosted.transport.http import retry_after
from telo_jupyter.plugin import Progress
from tests.support.chat_client import HELLO, invoke, stream, text_of, with_client
from tests.support.chat_server import SEVER, ChatServer, chunk
from tests.support.context import FakeContext


@pytest.fixture
def server():
    with ChatServer() as server:
        yield server


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    waits = []

    async def sleep(seconds):
        waits.append(seconds)

    monkeypatch.setattr(retries, "sleep", sleep)
    monkeypatch.setattr(retries, "monotonic", lambda: sum(waits))
    return waits


def test_retry_after_is_obeyed_and_shown(server, waits):
    context = FakeContext()
    server.raw(429, "", {"Retry-After": "5"})
    server.raw(503, "", {"Retry-After-Ms": "250"})
    assert invoke(server.url, context=context, max_retries=2)["text"] == "Hello"
    assert waits == [5, 0.25]
    assert context.reports == [Progress("Rate limited; retrying in 5 s"), None]


def test_waits_grow_and_attempts_end(server, waits):
    for _ in range(4):
        server.raw(500, "")
    with pytest.raises(InvokeError, match=r"\(HTTP 500, 4 attempts\)"):
        invoke(server.url, max_retries=3)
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
def test_what_waiting_cannot_cure_is_not_retried(server, status, body):
    server.raw(status, body)
    with pytest.raises(InvokeError):
        invoke(server.url, max_retries=2)
    assert len(server.requests) == 1


def test_a_connection_that_fails_before_the_answer_is_tried_again(server, monkeypatch):
    send = httpx2.AsyncHTTPTransport.handle_async_request
    faults = [httpx2.RemoteProtocolError("Server disconnected")]

    async def flaky(transport, request):
        if faults:
            raise faults.pop()
        return await send(transport, request)

    monkeypatch.setattr(httpx2.AsyncHTTPTransport, "handle_async_request", flaky)
    assert invoke(server.url, max_retries=1)["text"] == "Hello"
    assert not faults


def test_a_very_long_wait_is_an_error_at_once(server, waits):
    server.raw(429, "", {"Retry-After": "3600"})
    _, error = stream(server.url, max_retries=2)
    assert (error.code, error.data) == ("ERR_RATE_LIMITED", {"status": 429, "retryAfter": 3600})
    assert "a wait of 3600 s" in error.message
    assert not waits


def test_a_rate_limit_holds_back_the_other_requests(server, waits):
    async def work(client):
        with pytest.raises(InvokeError):
            await client.invoke(HELLO)
        assert not waits
        await client.invoke(HELLO)

    server.raw(429, "", {"Retry-After": "7"})
    with_client(server.url, work)
    assert waits == [7]


def test_a_stream_that_has_begun_is_not_started_again(server):
    server.raw(body=chunk({"content": "Nine"}) + chunk(error={"code": 429}))
    parts, error = stream(server.url, max_retries=2)
    assert (text_of(parts), error.code) == ("Nine", "ERR_RATE_LIMITED")


def test_a_cancelled_wait_removes_its_notice(server, monkeypatch):
    async def cancelled(seconds):
        raise asyncio.CancelledError

    monkeypatch.setattr(retries, "sleep", cancelled)
    context = FakeContext()
    server.raw(429, [SEVER], {"Retry-After": "5"})
    with pytest.raises(asyncio.CancelledError):
        invoke(server.url, context=context, max_retries=1)
    assert context.reports[-1] is None


@pytest.mark.parametrize("value", ["soon", "-1", "nan", "inf", ""])
def test_a_senseless_retry_after_is_ignored(value):
    assert retry_after(httpx2.Headers({"Retry-After": value})) is None


def test_retry_after_may_be_a_date():
    date = formatdate(time.time() + 86400, usegmt=True)
    assert retry_after(httpx2.Headers({"Retry-After": date})) == pytest.approx(86400, abs=600)
