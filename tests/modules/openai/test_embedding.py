import base64
import json
import struct

import pytest

from telo_jupyter import InvokeError
from telo_jupyter.modules.hosted import truncation
from tests.support.embedding_server import EmbeddingServer, vector_of


@pytest.fixture
def server():
    with EmbeddingServer() as started:
        yield started


@pytest.fixture
def declare(telo, server):
    def declare(**fields):
        head = {"kind": "EmbeddingOpenai.Model", "metadata": {"name": "E"}, "model": "small"}
        telo.declare(json.dumps(head | {"baseUrl": server.url} | fields))
        return telo["E"]

    return declare


def test_many_texts_are_split_and_put_back_in_order(telo, declare, server):
    texts = [f"text {n}" for n in range(150)]
    reply = declare(model="text-embedding-3-small").invoke(input=[*texts, texts[0]])

    assert reply["embeddings"] == [vector_of(text) for text in [*texts, texts[0]]]
    assert sorted(len(request.body["input"]) for request in server.requests) == [22, 64, 64]
    [usage] = telo.usage()
    assert (usage.calls, usage.usage.total_tokens, reply["usage"]["totalTokens"]) == (3, 300, 300)
    assert usage.cost == pytest.approx(300 * 0.02 / 1e6)


def test_a_request_is_halved_down_to_the_servers_limit(telo, declare, server):
    server.most_texts = 10
    texts = [f"text {n}" for n in range(64)]

    assert declare(price={"input": 2}).invoke(input=texts)["embeddings"] == [*map(vector_of, texts)]
    assert server.embedded == texts
    assert telo.usage()[0].cost == pytest.approx(128 * 2 / 1e6)


def test_a_busy_server_is_asked_again_for_the_whole_request(declare, server):
    server.raw(503, {"error": "busy"}, {"Retry-After": "0"})
    declare().invoke(input=["a", "b"])
    assert [request.body["input"] for request in server.requests] == [["a", "b"]] * 2


def test_base64_is_read_and_missing_usage_is_unknown(telo, declare, server):
    packed = base64.b64encode(struct.pack("<2f", 0.5, -2)).decode()
    server.raw(200, {"data": [{"index": 1, "embedding": [1, 2]}, {"embedding": packed}]})

    reply = declare(dimensions=2).invoke(input=["a", "b"])

    assert reply == {"embeddings": [[0.5, -2], [1, 2]], "dimensions": 2, "usage": {}}
    assert server.requests[0].body["dimensions"] == 2
    assert telo.usage()[0].uncounted_calls == 1


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ({"data": [{"embedding": [1, 2]}]}, "one vector for each of 2 texts"),
        ({"data": [{"index": 1, "embedding": [1, 2]}] * 2}, "one vector for each of 2 texts"),
        ({"data": [{"embedding": None}] * 2}, "no list of numbers"),
        ({"data": [{"embedding": [1, 2, 3]}] * 2}, "vectors of 3 numbers, and not of 2"),
        ({"error": {"message": "The model is loading"}}, "The model is loading"),
        ("<html><title>Sign in</title>", "A web page: Sign in"),
    ],
)
def test_a_wrong_answer_is_named(declare, server, body, said):
    server.raw(200, body)
    with pytest.raises(InvokeError, match=said):
        declare(dimensions=2).invoke(input=["a", "b"])


def test_a_text_that_cannot_fit_is_not_sent(declare, server):
    with pytest.raises(InvokeError, match="at least 27 tokens, and contextSize is 20"):
        declare(contextSize=20).invoke(input="ab " * 30)
    assert server.requests == []


def test_a_text_that_ollama_cut_is_an_error(declare, server, monkeypatch):
    monkeypatch.setattr(truncation, "_OLLAMA_PORT", server._http.server_port)
    server.raw(200, {"data": [{"embedding": [1]}], "usage": {"prompt_tokens": 256}})
    with pytest.raises(InvokeError, match="it read 256 tokens of at least 900"):
        declare().invoke(input="word " * 1000)


def test_the_key_is_in_no_snapshot_and_no_error(telo, declare, server, monkeypatch):
    key = "sk-test-0123456789abcdefghij"
    monkeypatch.setenv("MY_KEY", key)
    telo.declare(
        "kind: Telo.Application\nmetadata: {name: A}\nsecrets: {key: {env: MY_KEY, type: string}}"
    )
    model = declare(apiKey="${{ secrets.key }}")
    server.raw(401, {"error": {"message": f"Incorrect API key: {key}"}})

    with pytest.raises(InvokeError, match="did not accept the credentials") as caught:
        model.invoke(input=["a", "b"])

    assert key not in str(caught.value)
    assert [request.headers["Authorization"] for request in server.requests] == [f"Bearer {key}"]
    assert model.snapshot() == {"model": "small", "baseUrl": server.url, "apiKey": "[redacted]"}
