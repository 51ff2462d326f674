import asyncio

import pytest

from telo_jupyter import TeloError
from telo_jupyter.modules.docs import index
from tests.support.documents import Hashing, write
from tests.support.embedding_server import EmbeddingServer
from tests.support.scripted import calls, scripted

pytestmark = pytest.mark.usefixtures("handbook")


def test_a_search_gives_the_best_passages_with_their_places(start):
    assert start()["Docs"].invoke(query="How many days do staff get?", topK=1) == {
        "passages": [
            {
                "text": "Staff get 25 days.",
                "source": "docs/leave.md",
                "metadata": {"heading": "Leave"},
                "score": 1.0,
            }
        ]
    }


def test_the_vectors_find_what_shares_no_word(search):
    assert [each["source"] for each in search(query="holiday")][-1] == "docs/office/wifi.txt"


@pytest.mark.parametrize(
    ("query", "word"), [("hanging", "hangs"), ("cafe", "café"), ("休暇", "休暇")]
)
def test_the_keywords_find_what_the_vectors_miss(search, query, word):
    write({"docs/x.txt": "Meet in the café.", "docs/y.txt": "有給休暇は二十五日です。"})
    assert word in search(query=query)[0]["text"]


@pytest.mark.parametrize(
    "query", ['"', "NEAR(a b) AND -x*", "text: ^a", "?", "\0a", "\ud800", "a " * 9000]
)
def test_no_query_is_syntax_or_too_long(search, query):
    assert len(search(query=query, contextSize=50)) == 3


@pytest.mark.parametrize(
    ("inputs", "fault"),
    [
        ({}, "'query' is a text"),
        ({"query": " "}, "'query' is a text"),
        ({"query": "a", "topK": 0}, "'topK' is a whole number"),
        ({"query": "a", "topK": "5"}, "'topK' is a whole number"),
        ({"query": "a", "top_k": 5}, "there is no input 'top_k'"),
    ],
)
def test_bad_inputs_are_refused(start, inputs, fault):
    with pytest.raises(TeloError, match=fault):
        start()["Docs"].invoke(**inputs)


def test_a_source_is_checked_when_it_is_declared(start):
    with pytest.raises(TeloError, match="A target is 'name'"):
        start("python:a b")


def test_a_missing_package_names_the_extra(search, monkeypatch):
    monkeypatch.setattr(index, "_PACKAGES", ("not_installed",))
    with pytest.raises(TeloError, match="needs the 'docs' extra"):
        search()


def test_a_known_secret_is_masked(start, names, embedded, cache):
    write({"docs/key.md": "# a-long-password\nThe key is a-long-password"})
    names["rows"] = [dict.fromkeys(["text", "title", "source", "other"], "a-long-password")]
    telo = start("docs", "python:rows")
    telo.runtime.environment.protect("a-long-password")
    assert "a-long-password" not in str([telo["Docs"].invoke(query="key"), embedded])
    [stored] = cache.rglob("*.sqlite3")
    assert b"a-long-password" not in stored.read_bytes()


def test_a_hosted_model_that_reads_less_needs_its_context_size(telo):
    write({"docs/long.txt": "This is a sentence. " * 20})
    with EmbeddingServer() as server:

        def search(fields):
            model = f"{{kind: EmbeddingOpenai.Model, model: m, baseUrl: '{server.url}', {fields}}}"
            telo.declare(
                f"kind: Docs.Index\nmetadata: {{name: D}}\nsources: [docs]\nembedding: {model}"
            )
            return telo["D"].invoke(query="sentence")["passages"]

        with pytest.raises(TeloError, match="Set contextSize on D_embedding"):
            search("")
        assert search("contextSize: 100")[0]["text"].endswith("sentence.")


def test_an_agent_gets_a_search_tool_and_waits_for_the_build(start, names):
    class Slow(Hashing):
        async def embed(self, request):
            await asyncio.sleep(1.2 if request["intent"] == "passage" else 0)
            return super().embed(request)

    names["Hashing"] = Slow
    telo = start()
    model = scripted(telo, calls(("search_docs", {"query": "wifi"})), "In the kitchen.")
    telo.declare(
        "kind: Ai.Agent\nmetadata: {name: A}\nmodel: !ref M\ntoolTimeout: 1\n"
        "toolProviders: [{provider: !ref Docs}]"
    )
    telo["A"].invoke(prompt="Where is the password?")
    assert [tool["name"] for tool in model.requests[0]["tools"]] == ["search_docs"]
    assert "hangs in the kitchen" in str(model.requests[1]["messages"][-1]["content"])


def test_a_batch_builds_once_and_charges_a_row_for_its_query_alone(start, embedded):
    table = start()["Docs"].map(["wifi", "days", "nine"], topK=1)
    assert [row[0]["text"][:5] for row in table.passages] == ["The w", "Staff", "Phone"]
    assert len(embedded) == 3
    assert table.total_tokens.sum() <= 15  # Each query has a word, and the probe four.


@pytest.mark.real_model
def test_the_default_model_finds_by_meaning(telo, usual_cache, monkeypatch):
    monkeypatch.setenv("TELO_CACHE", "off")
    monkeypatch.setenv("TELO_CACHE_DIR", str(usual_cache))
    telo.runtime.namespace["texts"] = ["Staff get 25 days of leave.", "Park behind the house."]
    telo.declare("kind: Docs.Index\nmetadata: {name: Docs}\nsources: ['python:texts']")
    for query, source in [("holidays", "texts[0]"), ("my car", "texts[1]")]:
        assert telo["Docs"].invoke(query=query)["passages"][0]["source"] == source
