"""What a recording holds of an index."""

import json
import shutil
from pathlib import Path

import pytest

from telo_jupyter import TeloError
from tests.support.documents import Hashing, write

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
