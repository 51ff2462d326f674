import gzip
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from telo_jupyter import TeloError
from telo_jupyter.calls import cache_store
from telo_jupyter.modules.docs.reading import files
from telo_jupyter.plugin.system import indexes
from tests.support.documents import EMBEDDING, Hashing, write
from tests.support.kernel import Kernel
from tests.support.manual import ROOT

pytestmark = pytest.mark.usefixtures("handbook")

WITH_TESTS = {"PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path])}
INDEX = """
kind: Docs.Index
metadata: {name: Docs}
sources: ["python:texts"]
embedding: {kind: Self.Hashing}
"""
STALLS_ONCE = """
import asyncio, telo_jupyter
from tests.support import documents

texts, embedded, stalls = [f"Room {n}" for n in range(600)], [], True

class Hashing(documents.Hashing):
    async def embed(self, request):
        if request["intent"] == "passage":
            while len(embedded) == 256 and stalls:
                await asyncio.sleep(1)
            embedded.extend(request["texts"])
        return super().embed(request)
"""
#: Prints each passage that it embeds, and kills itself once it has embedded `sys.argv[1]`.
SCRIPT = """
import os, sys
from telo_jupyter import Telo
from tests.support import documents

class Hashing(documents.Hashing):
    left = int(sys.argv[1])

    def embed(self, request):
        if request["intent"] == "passage":
            if self.left <= 0:
                os.kill(os.getpid(), 9)
            self.left -= len(request["texts"])
            print(*request["texts"], sep="\\n", flush=True)
        return super().embed(request)

texts = [f"Room {n}" for n in range(600)]
telo = Telo(globals())
telo.declare(documents.EMBEDDING)
telo.declare(sys.argv[2])
assert telo["Docs"].invoke(query="599")["passages"][0]["text"] == "Room 599"
"""


def process(most):
    command = [sys.executable, "-c", SCRIPT, str(most), INDEX]
    return subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | WITH_TESTS)


def test_reopening_embeds_nothing(search, embedded):
    first = search()
    embedded.clear()
    Path("docs/leave.md").touch()
    assert search() == first
    assert embedded == []


def test_an_edit_is_seen_at_once_and_costs_only_what_changed(start, embedded):
    docs = start()["Docs"]
    docs.invoke(query="days")
    embedded.clear()
    path = Path("docs/leave.md")
    path.write_text(path.read_text().replace("25", "30"))
    assert docs.invoke(query="days")["passages"][0]["text"] == "Staff get 30 days."
    assert embedded == ["Leave\n\nStaff get 30 days."]


def test_a_deleted_files_passages_go_and_leave_no_trace_in_the_scores(search, monkeypatch):
    write({"docs/old.txt": "Leave was once 20 days."})
    search()
    Path("docs/old.txt").unlink()
    updated = search(query="days of leave")
    [stored] = indexes.index_folder().glob("*.sqlite3")
    assert b"Leave was once" not in stored.read_bytes()
    monkeypatch.setenv("TELO_CACHE", "off")
    assert search(query="days of leave") == updated


def test_a_renamed_file_and_other_sources_cost_nothing(search, embedded):
    search()
    embedded.clear()
    Path("docs/leave.md").rename("docs/absence.md")
    assert search()[0]["source"] == "docs/absence.md"
    assert len(search("docs/*.md")) == 2
    assert embedded == []


def test_another_model_never_meets_the_old_vectors(search, embedded, names):
    search()
    search(seed=1)
    assert len(embedded) == 6

    class Edited(names["Hashing"]):
        def vector(self, text):
            return super().vector(text)[::-1]

    names["Hashing"] = Edited
    search()
    assert len(embedded) == 9


def test_a_failed_build_is_never_searched_and_goes_on(start, names):
    class Flaky(Hashing):
        fails = True

        def embed(self, request):
            assert request["intent"] == "query" or not Flaky.fails, "Gone"
            return super().embed(request)

    names["Hashing"] = Flaky
    docs = start()["Docs"]
    for _ in range(2):
        with pytest.raises(TeloError, match="Gone"):
            docs.invoke(query="leave")
    Flaky.fails = False
    assert len(docs.invoke(query="leave")["passages"]) == 3


def test_after_a_kill_two_kernels_embed_the_rest_once_between_them():
    killed = process(256)
    before = killed.communicate()[0].splitlines()
    assert killed.returncode == -signal.SIGKILL
    both = [process(600), process(600)]
    after = [line for each in both for line in each.communicate()[0].splitlines()]
    assert [each.returncode for each in both] == [0, 0]
    assert len(before + after) == len({*before, *after}) == 600


def test_two_applications_with_other_values_each_get_their_own(start, names):
    one, other = start("python:texts")["Docs"], start("python:texts")["Docs"]
    for docs, text in [(one, "A"), (other, "B"), (one, "A")]:
        names["texts"] = [text]
        assert [each["text"] for each in docs.invoke(query="x")["passages"]] == [text]


def test_it_is_private_and_part_of_the_cache(start, embedded):
    docs = start()["Docs"]
    docs.invoke(query="leave")
    [stored] = indexes.index_folder().glob("*.sqlite3")
    assert (stored.stat().st_mode & 0o777, stored.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert indexes.sizes() == [stored.stat().st_size]
    cache_store.clear()
    assert indexes.sizes() == []
    assert len(docs.invoke(query="leave")["passages"]) == 3
    assert len(embedded) == 6


def test_with_the_cache_off_it_lasts_as_long_as_the_resource(start, embedded, cache, monkeypatch):
    monkeypatch.setenv("TELO_CACHE", "off")
    docs = start()["Docs"]
    assert docs.invoke(query="leave") == docs.invoke(query="leave")
    assert len(embedded) == 3
    assert not list(cache.iterdir())


def test_one_that_is_long_unused_is_deleted(search):
    search()
    [old] = indexes.index_folder().glob("*.sqlite3")
    os.utime(old, (0, 0))
    search("docs/*.md")
    assert not old.exists()


def test_a_damaged_one_says_what_to_do_and_harms_no_other(search):
    search()
    [stored] = indexes.index_folder().glob("*.sqlite3")
    stored.write_bytes(b"x" * 5000)
    with pytest.raises(TeloError, match="Delete the file, or run %telo cache clear"):
        search()
    assert len(search("docs/*.md")) == 2


def test_an_index_of_format_1_is_searched_as_it_is(search, embedded, monkeypatch):
    """The sample is never made again: a later release must find it, and redo nothing."""
    expected = search(query="days")
    [stored] = indexes.index_folder().glob("v1-9bc77d97d9455255418cdd71e518f873-*.sqlite3")
    sample = Path(__file__).with_name("index-format-1.sqlite3.gz")
    stored.write_bytes(gzip.decompress(sample.read_bytes()))
    monkeypatch.setattr(files, "sections_of", None)
    embedded.clear()
    assert search(query="days") == expected
    assert embedded == []


def test_stop_ends_a_build_and_the_next_search_goes_on(tmp_path):
    with Kernel(tmp_path, **WITH_TESTS) as kernel:
        kernel.ok("%load_ext telo_jupyter")
        kernel.ok(STALLS_ONCE)
        kernel.ok(f"%%telo{EMBEDDING}---\n{INDEX}")
        search = "telo_jupyter.current()['Docs'].invoke(query='599', topK=1)"
        stopped = kernel.run(
            search,
            interrupt_when=lambda message: re.search(r"256(/| of )600", str(message["content"])),
        )
        assert "KeyboardInterrupt" in stopped.everything
        kernel.ok("stalls = False")
        assert "Room 599" in kernel.ok(search).text
        assert kernel.value("len(embedded)") == 600
        assert "It holds 1 index in" in kernel.ok("%telo cache").text
