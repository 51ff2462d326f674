"""The connection itself, against servers on loopback."""

import asyncio
import os
from contextlib import aclosing

import pytest

from telo_jupyter.errors import InvokeError
from tests.support.chat_client import HELLO, invoke, stream, text_of, with_client
from tests.support.chat_server import SEVER, ChatServer


@pytest.fixture
def server(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with ChatServer() as server:
        yield server


def test_a_slow_reader_gets_all_that_came_before_a_cut(server):
    words = [f"{n} " for n in range(50)]
    server.reply(*words, SEVER)
    arrived = []

    async def read_slowly(client):
        async with aclosing(client.stream(HELLO)) as parts:
            async for part in parts:
                await asyncio.sleep(0 if arrived else 0.2)
                arrived.append(part)

    with pytest.raises(InvokeError) as caught:
        with_client(server.url, read_slowly)
    assert caught.value.code == "ERR_STREAM_CUT"
    assert text_of(arrived) == "".join(words)


def test_a_request_goes_through_the_proxy_with_its_password(server, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", server.url.replace("//", "//user:hidden@"))
    assert invoke("http://models.example/v1", key="own-key")["text"] == "Hello"
    (request,) = server.requests
    assert request.path == "http://models.example/v1/chat/completions"
    assert request.headers["Proxy-Authorization"] == "Basic dXNlcjpoaWRkZW4="
    assert request.headers["Authorization"] == "Bearer own-key"


def test_a_proxy_that_refuses_is_named_without_its_password(server, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", server.url.replace("//", "//user:hidden@"))
    _, error = stream("https://models.example/v1")
    assert "The proxy answered 501" in error.message
    assert "hidden" not in error.message


def test_a_long_header_is_read(server):
    answer = {"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]}
    server.raw(200, answer, {"Content-Security-Policy": "x" * 20_000})
    assert invoke(server.url)["text"] == "Hi"


def test_an_address_that_only_the_http_client_rejects():
    _, error = stream("http://127.1/v1")
    assert "no valid address" in error.message
    assert "Check baseUrl" in error.message
