import asyncio
import json
from pathlib import Path

import pytest

from telo_jupyter import InvokeError
from telo_jupyter.api.handle import resource_of
from telo_jupyter.calls.cache_store import CacheStore
from telo_jupyter.modules.local.launcher import Launcher
from telo_jupyter.runtime.execute import bridge

SMALL = "all-MiniLM-L6-v2"
CAT = "A cat sat on the mat."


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
