"""What a recording holds of an index."""

import json
import pickle
import shutil
from pathlib import Path

import pytest

from telo_jupyter import TeloError
from tests.support.documents import Hashing, write
from tests.support.embedding_server import EmbeddingServer
from tests.support.kernel import Kernel

pytestmark = pytest.mark.usefixtures("handbook")


class Unreachable(Hashing):
    def embed(self, request):
        raise AssertionError("The model was asked.")


@pytest.fixture
def best(start):
    def text(mode):
        telo = start()
        telo.record("r.jsonl", mode)
        return telo["Docs"].invoke(query="days", topK=1)["passages"][0]["text"]

    return text


def test_it_holds_the_search_and_no_vector(best):
    best("auto")
    [entry] = map(json.loads, Path("r.jsonl").read_text().splitlines())
    assert entry["request"] == {"query": "days", "topK": 1}
    assert "vector" not in json.dumps(entry)


@pytest.mark.parametrize("mode", ["auto", "replay"])
def test_a_colleague_needs_no_model_and_no_stored_index(best, names, cache, mode):
    recorded = best("auto")
    shutil.rmtree(cache)
    names["Hashing"] = Unreachable
    path = Path("docs/leave.md")
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert best(mode) == recorded
    assert not cache.exists()


def test_after_an_edit_auto_searches_again_and_replay_does_not(best):
    best("auto")
    write({"docs/leave.md": "Staff get 30 days."})
    assert best("replay") == "Staff get 25 days."
    assert best("auto") == "Staff get 30 days."
    assert best("replay") == "Staff get 30 days."


def test_without_the_documents_only_replay_answers(best):
    best("auto")
    shutil.rmtree("docs")
    assert best("replay") == "Staff get 25 days."
    with pytest.raises(TeloError, match="'docs' matches no file"):
        best("auto")


def test_a_replay_warns_of_the_same_files(best):
    write({"docs/empty.md": ""})
    for mode in ("auto", "replay"):
        with pytest.warns(UserWarning, match="empty.md is empty"):
            best(mode)


def test_a_batch_and_a_tool_replay_as_they_ran(start, names):
    def run(mode):
        telo = start()
        telo.record("r.jsonl", mode)
        table = telo["Docs"].map(["wifi", "days off", "wifi"])
        return table.to_dict(), telo["Docs"].call_tool("search_docs", {"query": "nine"})

    recorded = run("auto")
    names["Hashing"] = Unreachable
    assert run("replay") == recorded


def test_a_worker_replays_what_the_notebook_recorded(best, start, names):
    """So its recording names no folder of one machine."""
    recorded = best("auto")
    names["Hashing"] = Unreachable
    telo = start()
    telo.record("r.jsonl", "replay")
    on_a_worker = pickle.loads(pickle.dumps(telo["Docs"]))
    assert on_a_worker.invoke(query="days", topK=1)["passages"][0]["text"] == recorded


def test_the_first_recording_of_a_search_still_replays(best, names):
    """The sample is never made again. In `auto`, the documents' digest must fit too."""
    shutil.copy(Path(__file__).with_name("recording-format-1.jsonl"), "r.jsonl")
    names["Hashing"] = Unreachable
    assert best("auto") == "Staff get 25 days."


@pytest.mark.parametrize(
    "embedding",
    [pytest.param("null", marks=pytest.mark.real_model), "{kind: EmbeddingOpenai.Model, model: m}"],
)
def test_a_notebook_replays_with_no_download_and_no_key(embedding, tmp_path, cache, usual_cache):
    def shown(**variables):
        with Kernel(tmp_path, **variables) as kernel:
            kernel.ok("%load_ext telo_jupyter\nimport telo_jupyter\n%telo record r.jsonl")
            fields = f"metadata: {{name: Docs}}, sources: [docs], embedding: {embedding}"
            kernel.ok(f"%%telo\n{{kind: Docs.Index, {fields}}}")
            return kernel.ok("telo_jupyter.current()['Docs'].invoke(query='days')").text

    with EmbeddingServer() as server:
        service = {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "a-long-test-key"}
        recorded = shown(TELO_CACHE="off", TELO_CACHE_DIR=str(usual_cache), **service)
    assert "Staff get 25 days." in recorded
    assert shown(HF_HUB_OFFLINE="1") == recorded
    assert not list(cache.iterdir())
