from pathlib import Path

import pandas as pd
import pytest
from IPython.lib.pretty import pretty

from telo_jupyter import InvokeError, Telo, TeloError
from telo_jupyter.api.handle import resource_of
from telo_jupyter.runtime.execute import bridge
from tests.support.embedding_server import vector_of

INTENTS = """
kind: Embedding.Query
metadata: {name: Question}
model: !ref E
options: {inputType: query}
---
kind: Embedding.Passage
metadata: {name: Text}
model: !ref E
"""
OWN_KIND = """
kind: Telo.Definition
metadata: {name: Own}
extends: Embedding.Model
controllers: [python:Own]
schema: {type: object, additionalProperties: false}
---
kind: Self.Own
metadata: {name: E}
"""


def test_each_intent_has_its_prompt_and_its_options(telo, declare, server):
    declare(queryPrompt="q: {text} {other}", passagePrompt="p: {text}", options={"user": "u"})
    telo.declare(INTENTS)

    assert telo["Question"].invoke(input="why {text}") == {
        "embeddings": [vector_of("q: why {text} {other}")],
        "dimensions": 3,
        "usage": {"promptTokens": 4, "totalTokens": 4},
    }
    telo["Text"].invoke(input=pd.Series(["a", "b"]))

    assert [request.body for request in server.requests] == [
        {"model": "small", "input": ["q: why {text} {other}"], "user": "u", "input_type": "query"},
        {"model": "small", "input": ["p: a", "p: b"], "user": "u"},
    ]


@pytest.mark.parametrize(
    "inputs",
    [
        {},
        {"input": []},
        {"input": ["a", " "]},
        {"input": ["a", None]},
        {"input": {"a": "b"}},
        {"input": pd.DataFrame({"text": ["a"]})},
        {"input": "a", "intent": "search"},
        {"prompt": "a"},
    ],
)
def test_what_is_no_text_is_refused_before_any_request(declare, server, inputs):
    with pytest.raises(InvokeError) as caught:
        declare().invoke(**inputs)
    assert (caught.value.code, server.requests) == ("ERR_INVALID_INPUT", [])


def test_a_defined_kind_inherits_the_prompts(telo, names):
    class Own:
        def __init__(self, config):
            pass

        def embed(self, request):
            return {"embeddings": [vector_of(text) for text in request["texts"]]}

    names["Own"] = Own
    telo.declare(OWN_KIND + "passagePrompt: 'p: {text}'")
    reply = telo["E"].invoke(input="a")

    assert reply == {"embeddings": [vector_of("p: a")], "dimensions": 3, "usage": {}}
    with pytest.raises(TeloError, match="passagePrompt"):
        telo.declare(OWN_KIND + "passagePrompt: 'p: '")


def test_a_prompt_must_hold_the_text(declare):
    with pytest.raises(TeloError, match=r"queryPrompt: must hold \{text\}"):
        declare(queryPrompt="query: ")


@pytest.mark.parametrize(
    ("vectors", "fault"),
    [
        ([[1.0]], "1 vector for 2 texts"),
        ([[1.0], [1.0, 2.0]], "differ in length"),
        ([[1.0], [float("nan")]], "no finite number"),
        ([["a"], ["b"]], "lists of numbers"),
    ],
)
def test_a_provider_is_held_to_its_contract(telo, names, vectors, fault):
    methods = {"__init__": lambda *_: None, "embed": lambda *_: {"embeddings": vectors}}
    names["Own"] = type("Own", (), methods)
    telo.declare(OWN_KIND)
    with pytest.raises(InvokeError, match=fault):
        telo["E"].invoke(input=["a", "b"])


def test_vectors_do_not_flood_a_cell(declare, server):
    server.raw(200, {"data": [{"index": n, "embedding": [0.1] * 1536} for n in range(50)]})
    reply = declare().invoke(input=[f"text {n}" for n in range(50)])

    assert pretty(reply["embeddings"]) == "[[0.1, 0.1, 0.1, … 1,536 numbers], … 50 vectors]"
    assert len(reply["embeddings"][49]) == 1536


def test_a_replay_gives_the_same_numbers_in_any_grouping(telo, declare, server, monkeypatch):
    server.raw(200, {"data": [{"embedding": [0.1, 1 / 3]}, {"embedding": [1e-9, -0.7]}]})
    telo.record("calls.jsonl")
    live = declare().invoke(input=["a", "b"])["embeddings"]

    with Telo() as other:
        other.record("calls.jsonl", "replay")
        model = declare(other, batchSize=1)
        assert model.invoke(input=["b", "a", "b"])["embeddings"] == [live[1], live[0], live[1]]
        assert model.invoke(input="b")["embeddings"] == [live[1]]
    assert len(server.requests) == 1


def test_a_recording_of_version_0_2_0_replays(telo, declare, server):
    telo.record(Path(__file__).with_name("embeddings-by-0.2.0.jsonl"), "replay")
    reply = declare(queryPrompt="q: {text}").invoke(input=["Why?", "Größe"], intent="query")

    assert reply["embeddings"] == [vector_of("q: Why?"), vector_of("q: Größe")]
    assert (reply["usage"]["totalTokens"], server.requests) == (4, [])


def test_the_identity_changes_with_the_vectors_and_with_nothing_else(declare, monkeypatch, server):
    def identity(**fields):
        return bridge.run(resource_of(declare(**fields)).identity)

    plain = identity()
    assert identity(batchSize=5, contextSize=99, timeout=3, headers={"x-team": "a"}) == plain
    for change in ({"dimensions": 2}, {"model": "large"}, {"passagePrompt": "p: {text}"}):
        assert identity(**change) != plain
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/other")
    assert identity() != plain
    assert server.requests == []
