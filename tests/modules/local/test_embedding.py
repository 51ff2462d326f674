import asyncio
import json
import threading
from _thread import interrupt_main
from pathlib import Path

import numpy as np
import pytest

from telo_jupyter import InvokeError
from telo_jupyter.api.handle import resource_of
from telo_jupyter.calls.cache_store import CacheStore
from telo_jupyter.modules.local.serving.launcher import Launcher
from telo_jupyter.runtime.execute import bridge
from tests.support.llama_server import embedding_server

SMALL = "all-MiniLM-L6-v2"
CAT, KITTEN, RATES = "A cat sat on the mat.", "A kitten is on a rug.", "Interest rates rose."


@pytest.fixture
def declare(telo):
    def declare(**fields):
        head = {"kind": "Local.Embedding", "metadata": {"name": "E"}, "threads": 1}
        telo.declare(json.dumps(head | fields))
        return telo["E"]

    return declare


@pytest.fixture
def no_engine(monkeypatch):
    monkeypatch.delattr(Launcher, "running_server")


def test_what_an_index_needs_is_known_without_a_download(declare, no_engine):
    model = resource_of(declare())
    assert bridge.run(model.context_size) == 8192
    assert bridge.run(model.identity) == {
        "kind": "Local.Embedding",
        "model": "granite-embedding-97m-multilingual-r2",
        "version": "d0638e6c9b1f30388df3fd3187951b547c422883",
    }


def test_the_cache_of_version_0_2_0_answers(declare, cache, no_engine, monkeypatch):
    async def fill():
        store = CacheStore()
        store.put(*json.loads(Path(__file__).with_name("embedding-by-0.2.0.json").read_bytes()))
        store.close()

    monkeypatch.delenv("TELO_CACHE")
    asyncio.run(fill())
    [vector] = declare(model=SMALL).map([CAT]).embedding
    assert vector[:3] == pytest.approx([0.119, -0.021, -0.038], abs=0.001)


def test_a_chat_model_is_no_embedding_model(declare):
    with pytest.raises(InvokeError, match=f"another kind of model(.|\n)*{SMALL}"):
        declare(model="granite-4.0-350m").invoke(input=CAT)


@pytest.mark.real_model
def test_the_default_model_finds_meaning_across_languages(declare):
    texts = [CAT, "Eine Katze saß auf der Matte.", RATES]
    cat, german, rates = np.array(declare().invoke(input=texts)["embeddings"])

    # A plain numpy reading of the publisher's weights agrees with these to three places.
    assert cat @ german == pytest.approx(0.922, abs=0.01)
    assert cat @ rates < 0.8
    assert cat @ cat == pytest.approx(1)


@pytest.mark.real_model
def test_the_small_model(telo, declare, workers, wait_until):
    model = declare(model=SMALL)
    cat, kitten = model.invoke(input=[CAT, KITTEN])["embeddings"]
    assert np.dot(cat, kitten) == pytest.approx(0.603, abs=0.01)
    assert model.invoke(input=KITTEN)["embeddings"] == [kitten]

    counts = bridge.run(lambda: resource_of(model).count_tokens(["cat " * 254, "[SEP]"]))
    assert counts == [256, 5]
    with pytest.warns(UserWarning, match="1 of 2 rows"):
        table = model.map(["cat " * 254, "cat " * 255])
    assert "has 257 tokens, and the limit is 256" in table.error[1]
    assert table.embedding[0].shape == (384,)

    threading.Timer(0.5, interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        model.invoke(input=[f"{n} " + "cat " * 200 for n in range(5000)])
    assert model.invoke(input=CAT)["embeddings"] == [cat]
    telo.close()
    wait_until(lambda: not workers())


@pytest.mark.real_model
def test_the_hosted_client_against_llama_cpps_own_server(telo, declare):
    texts = [CAT, "cat " * 600, KITTEN]
    with embedding_server(SMALL) as address:
        fields = {"metadata": {"name": "Hosted"}, "model": SMALL, "baseUrl": f"{address}/v1"}
        telo.declare(json.dumps({"kind": "EmbeddingOpenai.Model", **fields}))
        with pytest.warns(UserWarning, match="1 ERR_CONTEXT_LENGTH"):
            table = telo["Hosted"].map(texts)
        packed = telo["Hosted"].invoke(input=CAT, options={"encodingFormat": "base64"})

    assert table.embedding[0] @ table.embedding[2] == pytest.approx(0.603, abs=0.01)
    assert packed["embeddings"][0] == pytest.approx(table.embedding[0], abs=0.01)
    assert packed["usage"] == {"promptTokens": 9, "totalTokens": 9}
