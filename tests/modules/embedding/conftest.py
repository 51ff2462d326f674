import json

import pytest

from tests.support.embedding_server import EmbeddingServer


@pytest.fixture
def server(monkeypatch):
    with EmbeddingServer() as started:
        monkeypatch.setenv("OPENAI_BASE_URL", started.url)
        yield started


@pytest.fixture
def declare(telo, server):
    def declare(application=telo, **fields):
        head = {"kind": "EmbeddingOpenai.Model", "metadata": {"name": "E"}, "model": "small"}
        application.declare(json.dumps(head | fields))
        return application["E"]

    return declare


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.delenv("TELO_CACHE")
    monkeypatch.setenv("TELO_CACHE_DIR", str(tmp_path / "cache"))
