"""Limits, cancellation, and the life of a connection."""

import asyncio
import threading
import time
from itertools import chain, repeat

import pytest

from telo_jupyter.errors import InvokeError, TransientError
from telo_jupyter.modules.hosted.response import reading
from tests.support.chat_client import HELLO, drain, stream, text_of, with_client
from tests.support.chat_server import ChatServer, chunk

NEVER = threading.Event()


@pytest.fixture
def server():
    with ChatServer() as server:
        yield server


def dripping(text):
    while True:
        time.sleep(0.005)
        yield text


@pytest.mark.parametrize(
    "rest",
    [[NEVER], dripping(": waiting\n\n"), dripping(chunk({"content": ""}))],
    ids=["silence", "comments", "empty chunks"],
)
def test_a_stall_ends_in_a_timeout(server, rest):
    server.raw(body=chain([chunk({"content": "Nine"})], rest))
    _, error = stream(server.url, timeout=0.5)
    assert error.code == "ERR_TIMEOUT"
    assert server.hung_up.wait(30)
    assert not isinstance(error, TransientError)


def test_a_slow_consumer_is_not_a_stall(server):
    async def work(client):
        await client.invoke(HELLO)
        parts = client.stream(HELLO)
        first = await anext(parts)
        await asyncio.sleep(1.1)
        gate.set()
        rest, error = await drain(parts)
        return text_of([first, *rest]), error

    gate = threading.Event()
    server.reply("Warm.")
    server.reply("Nine", gate, " rows.")
    assert with_client(server.url, work, timeout=1) == ("Nine rows.", None)


@pytest.mark.parametrize(
    ("status", "piece", "said"),
    [
        (200, chunk({"content": "x" * 50_000}), "limit of 4,000,000 characters"),
        (200, "x" * 50_000, "limit of 8 MB"),
        (200, "{" * 50_000, "limit of 8 MB"),
        (500, "x" * 50_000, "HTTP 500"),
    ],
    ids=["answer", "line", "document", "error"],
)
def test_an_endless_body_ends_in_an_error(server, monkeypatch, status, piece, said):
    monkeypatch.setattr(reading, "MAX_BODY_BYTES", 8_000_000)
    monkeypatch.setattr(reading, "MAX_ANSWER_CHARACTERS", 4_000_000)
    server.raw(status, repeat(piece))
    assert said in stream(server.url)[1].message
    assert server.hung_up.wait(30)


def test_an_endless_trickle_ends_in_an_error(server, monkeypatch):
    monkeypatch.setattr(reading, "MAX_SECONDS", 0.1)
    server.raw(body=dripping(chunk({"content": "x"})))
    assert "still answering after 1 s" in stream(server.url, timeout=1)[1].message


@pytest.mark.parametrize("ending", ["", "data: [DONE]\n\n"])
def test_a_whole_answer_does_not_wait_for_the_server_to_hang_up(server, monkeypatch, ending):
    monkeypatch.setattr(reading, "USAGE_SECONDS", 0.05)
    server.raw(body=[chunk({"content": "Nine"}, "stop") + ending, NEVER])
    parts, error = stream(server.url)
    assert (text_of(parts), parts[-1]["finishReason"], error) == ("Nine", "stop", None)


def test_closing_a_stream_closes_its_connection(server):
    async def work(client):
        parts = client.stream(HELLO)
        await anext(parts)
        await parts.aclose()
        return await asyncio.to_thread(server.hung_up.wait, 30)

    server.reply("Nine", NEVER)
    assert with_client(server.url, work)


@pytest.mark.parametrize("streamed", [True, False])
def test_cancelling_closes_the_connection_and_leaves_the_client_usable(server, streamed):
    async def work(client):
        call = drain(client.stream(HELLO)) if streamed else client.invoke(HELLO)
        task = asyncio.create_task(call)
        await asyncio.to_thread(server.waiting.wait, 30)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert await asyncio.to_thread(server.hung_up.wait, 30)
        return await client.invoke(HELLO)

    server.reply("Nine", NEVER)
    assert with_client(server.url, work)["text"] == "Hello"


def test_calls_share_a_connection(server, monkeypatch):
    async def work(client):
        await drain(client.stream(HELLO))
        await client.invoke(HELLO)
        await drain(client.stream(HELLO))

    monkeypatch.setattr(reading, "DRAIN_SECONDS", 30)
    with_client(server.url, work)
    assert (len(server.requests), len(server.connections)) == (3, 1)


def test_a_stall_on_another_route_ends_in_a_timeout(server):
    server.raw(body=[NEVER])
    with pytest.raises(InvokeError) as raised:
        with_client(server.url, lambda client: client.post("/tokenize", content="x"), timeout=0.2)
    assert raised.value.code == "ERR_TIMEOUT"
