import json

import pytest

from telo_jupyter import Telo
from telo_jupyter.plugin.system.folders import cache_folder
from tests.support.documents import EMBEDDING, Hashing, write


@pytest.fixture
def usual_cache():
    """Where the downloaded models are."""
    return cache_folder()


@pytest.fixture(autouse=True)
def cache(usual_cache, tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("TELO_CACHE", "on")
    monkeypatch.setenv("TELO_CACHE_DIR", str(folder))
    return folder


@pytest.fixture
def embedded(names):
    """The passages that the model has been given."""
    texts = []

    class Watched(Hashing):
        def embed(self, request):
            if request["intent"] == "passage":
                texts.extend(request["texts"])
            return super().embed(request)

    names["Hashing"] = Watched
    return texts


@pytest.fixture
def start(names, embedded, tmp_path, monkeypatch):
    """Gives a new application, as after a restart, with the index `Docs`."""
    monkeypatch.chdir(tmp_path)
    applications = []

    def started(*sources, **model):
        applications.append(telo := Telo(names))
        telo.declare(EMBEDDING)
        telo.declare(f"""
            kind: Docs.Index
            metadata: {{name: Docs}}
            sources: {json.dumps(sources or ["docs"])}
            embedding: {json.dumps({"kind": "Self.Hashing", **model})}
        """)
        return telo

    yield started
    for telo in applications:
        telo.close()


@pytest.fixture
def search(start):
    """Starts afresh, and gives the passages."""

    def passages(*sources, query="leave", **model):
        return start(*sources, **model)["Docs"].invoke(query=query, topK=1000)["passages"]

    return passages


@pytest.fixture
def handbook(start):
    write(
        {
            "docs/leave.md": "# Leave\n\nStaff get 25 days.\n\n## Illness\n\nPhone by nine.",
            "docs/office/wifi.txt": "The wifi password hangs in the kitchen.",
        }
    )
