"""Adding a layer, and a paid kind that is not chat, as docs/architecture.md describes it."""

from contextlib import aclosing
from importlib.metadata import EntryPoint

import pytest

from telo_jupyter import InvokeError
from telo_jupyter.calls import layers
from telo_jupyter.plugin import Kind, Module, PaidResource
from telo_jupyter.runtime.compile import registry
from tests.support.scripted import scripted

sent = []


class Counter:
    def __init__(self, config, context):
        pass

    async def invoke(self, inputs):
        sent.append(inputs)
        if len(sent) == 1:
            raise InvokeError("ERR_RATE_LIMITED", "Slow down.", {"retryAfter": 0})
        words = len(inputs["text"].split())
        return {"words": words, "usage": {"promptTokens": words, "totalTokens": words}}


module = Module(
    "words",
    [Kind("Counter", "Counts words.", Counter, capability="Telo.Invocable", resource=PaidResource)],
)


@pytest.fixture
def counter(telo, monkeypatch):
    sent.clear()
    monkeypatch.setattr(EntryPoint, "load", lambda _: module)
    monkeypatch.setitem(registry.installed(), "words", EntryPoint("words", "words:module", ""))
    telo.declare("kind: Words.Counter\nmetadata: {name: Count}")
    return telo["Count"]


def test_a_paid_kind_is_retried_recorded_and_counted(telo, counter):
    for mode in ("auto", "replay"):
        telo.record("answers.jsonl", mode)
        assert counter.invoke(text="one two")["words"] == 2
        assert list(counter.map(["a", "b c d"], text=str).total_tokens) == [1, 3]
    (line,) = telo.usage()
    assert (len(sent), line.calls, line.replayed_calls, line.usage.total_tokens) == (4, 3, 3, 6)


def test_a_tariff_with_an_unknown_member_says_which_there_are(counter, monkeypatch):
    async def tariff(self):
        return {"price": 2}

    monkeypatch.setattr(Counter, "tariff", tariff, raising=False)
    with pytest.raises(InvokeError, match="model, address, vendor, free"):
        counter.invoke(text="one")
    assert not sent


def test_a_layer_sees_each_call_once(telo, monkeypatch):
    seen = []

    class Logging:
        async def handle(self, call, send):
            seen.append(call.instance.name)
            async with aclosing(send()) as parts:
                async for part in parts:
                    yield part

    monkeypatch.setattr(layers, "LAYERS", (Logging, *layers.LAYERS))
    scripted(telo)
    telo.declare("kind: Ai.Text\nmetadata: {name: T}\nmodel: !ref M")
    assert (telo["T"].invoke(prompt="Hello").text, seen) == ("Hello", ["M"])


def test_a_paid_kinds_table_has_its_usage_in_the_token_columns_alone(counter):
    counts = ["prompt_tokens", "completion_tokens", "total_tokens"]
    assert list(counter.map(["a"], text=str)) == ["words", "error", *counts]
