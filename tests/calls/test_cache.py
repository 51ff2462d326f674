import asyncio
import os
import shutil
import signal
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from telo_jupyter import InvokeError, Telo
from telo_jupyter.api.application import start_a_cell
from telo_jupyter.calls import cache_store
from tests.support.chat_server import ChatServer
from tests.support.scripted import scripted

KEY = "sk-test-0123456789abcdefghij"
ROWS = ["first prompt", "second prompt", "second prompt"]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.delenv("TELO_CACHE")
    monkeypatch.setenv("TELO_CACHE_DIR", str(tmp_path / "cache"))
    return cache_store.cache_file()


@pytest.fixture
def declared(telo, server, monkeypatch):
    """Declares `M`. The server's nth answer is `answer n`."""
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)

    def declare(application=telo, more=""):
        application.declare(f"kind: AiOpenai.OpenaiModel\nmetadata: {{name: M}}\nmodel: m\n{more}")
        return application["M"]

    return declare


@pytest.fixture
def model(declared, server):
    for number in range(60):
        server.reply(f"answer {number}")
    return declared()


def texts(model, rows=ROWS, **more):
    return list(model.map(rows, prompt=str, concurrency=1, **more).text)


def rerun(model, rows=ROWS, **more):
    start_a_cell()
    return texts(model, rows, **more)


def test_a_rerun_asks_only_for_what_is_missing_and_identical_rows_keep_their_answers(
    model, declared, server
):
    assert texts(model) == ["answer 0", "answer 1", "answer 2"]
    with Telo() as restarted:
        again = texts(declared(restarted), ["new", *ROWS])
        (line,) = restarted.usage()
    assert again == ["answer 3", "answer 0", "answer 1", "answer 2"]
    assert (len(server.requests), line.calls, line.cached_calls) == (4, 1, 3)


def test_a_loop_gets_a_sample_each_time_and_its_rerun_gets_the_same(model, server):
    samples = [texts(model, ["x"]) for _ in range(5)]
    assert samples == [[f"answer {n}"] for n in range(5)]
    start_a_cell()
    assert [texts(model, ["x"]) for _ in range(5)] == samples
    assert len(server.requests) == 5


def test_fresh_asks_again_and_its_answers_are_the_ones_kept(model):
    texts(model, ["x"])
    assert rerun(model, ["x"], fresh=True) == rerun(model, ["x"]) == ["answer 1"]


def test_a_single_call_is_never_answered_from_it(model):
    texts(model, ["x"])
    start_a_cell()
    assert model.invoke(prompt="x").text == "answer 1"


def test_it_can_be_turned_off(model, cache, monkeypatch):
    monkeypatch.setenv("TELO_CACHE", "off")
    assert texts(model, ["x"]) != rerun(model, ["x"])
    assert not cache.parent.exists()


def test_it_is_private_and_holds_no_prompt_and_no_key(model, cache):
    texts(model)
    stored = b"".join(file.read_bytes() for file in cache.parent.iterdir())
    assert b"answer 2" in stored
    assert not any(text.encode() in stored for text in (KEY, "first prompt", "127.0.0.1"))
    assert cache.parent.stat().st_mode & 0o077 == 0


def test_another_address_header_or_option_is_another_request(model, declared, monkeypatch):
    texts(model, ["x"])
    assert rerun(declared(more="maxRetries: 5\nrateLimit: {requestsPerMinute: 9000}"), ["x"]) == [
        "answer 0"
    ]
    assert rerun(declared(more="headers: {X-Route: other}"), ["x"]) == ["answer 1"]
    assert rerun(declared(), ["x"], options={"topP": 1}) == ["answer 2"]
    with ChatServer() as other:
        monkeypatch.setenv("OPENAI_BASE_URL", other.url)
        assert rerun(model, ["x"]) == ["x"]


@pytest.mark.filterwarnings("ignore:.*rows failed")
def test_a_failed_row_is_never_reused(declared, server):
    server.reply("1")
    server.reply("2", finish="length")
    server.raw(400, "")
    for _ in range(3):
        server.reply("no number")
    model, rows = declared(), ["5", "6", "7", "8"]
    assert texts(model, rows, schema={"type": "integer"}) == ["1", None, None, None]
    assert rerun(model, rows, schema={"type": "integer"}) == ["1", "6", "7", "8"]
    assert len(server.requests) == 9


def test_a_provider_in_a_cell_is_not_cached_but_the_model_that_it_wraps_is(telo, model, server):
    async def shout(request):
        return (await model.ainvoke(messages=request["messages"])).text.upper()

    outer = scripted(telo, shout, shout, name="Outer")
    assert texts(telo["Outer"], ["x"]) == rerun(telo["Outer"], ["x"]) == ["ANSWER 0"]
    assert (len(outer.requests), len(server.requests)) == (2, 1)
    assert [(line.resource, line.calls) for line in telo.usage()] == [("M", 1)]


def test_what_it_supplies_is_recorded_and_a_replay_or_refresh_does_not_read_it(telo, model, cache):
    first = texts(model)
    telo.record("answers.jsonl")
    assert texts(model) == first
    telo.record("other.jsonl", "refresh")
    assert texts(model) == ["answer 3", "answer 4", "answer 5"]
    shutil.rmtree(cache.parent)
    telo.record("answers.jsonl", "replay")
    assert (texts(model), cache.exists()) == (first, False)


def test_a_stop_waits_for_the_rows_in_flight_and_the_same_call_goes_on(
    telo, names, declared, server
):
    gate = threading.Event()
    for number in range(4):
        server.reply(gate, f"answer {number}")

    def stop():
        while len(server.requests) < 4:
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(0.5)
        gate.set()

    threading.Thread(target=stop, daemon=True).start()
    with pytest.raises(KeyboardInterrupt) as caught:
        declared().map(range(10), prompt=str, concurrency=4)
    assert (caught.value.partial.text.count(), len(server.requests)) == (4, 4)
    assert texts(declared(), range(10)) == [*caught.value.partial.text[:4], *"456789"]
    assert len(server.requests) == 10


def test_two_applications_at_once_pay_for_each_row_once(model, declared, server):
    with Telo() as other, ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(each.map, range(40), prompt=str) for each in (model, declared(other))]
        one, two = (run.result() for run in runs)
    assert one.equals(two)
    assert len(server.requests) == 40


def test_identical_rows_in_the_parts_of_a_table_keep_their_own_answers(model):
    frame = pd.Series(["x"] * 8)

    def in_parts(size):
        start_a_cell()
        with ThreadPoolExecutor(4) as pool:
            parts = [frame[start : start + size] for start in range(0, 8, size)]
            return list(pd.concat(pool.map(lambda part: model.map(part, prompt=str), parts)).text)

    assert len(set(first := in_parts(2))) == 8
    assert in_parts(4) == first


def test_the_claim_of_a_dead_process_lapses(monkeypatch):
    async def claims():
        dead, living = cache_store.CacheStore(), cache_store.CacheStore()
        results = [dead.claim("a"), living.claim("a")]
        dead.close()
        later = time.time() + cache_store.CLAIM_SECONDS + 1
        monkeypatch.setattr(time, "time", lambda: later)
        results.append(living.claim("a"))
        living.close()
        return results

    assert asyncio.run(claims()) == [True, False, True]


def newer(path):
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 2")


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda path: path.write_bytes(b"not a database" * 100), "%telo cache clear"),
        (lambda path: path.mkdir(), "TELO_CACHE_DIR"),
        (newer, "a newer telo-jupyter"),
    ],
)
def test_a_cache_that_cannot_be_used_is_named_once_and_the_batch_goes_on(
    model, cache, spoil, words
):
    cache.parent.mkdir(parents=True)
    spoil(cache)
    with pytest.warns(UserWarning, match=words) as caught:
        assert texts(model) == ["answer 0", "answer 1", "answer 2"]
    assert len(caught) == 1


def test_a_damaged_entry_is_asked_again_and_a_damaged_file_can_be_cleared(model, cache):
    texts(model)
    with closing(sqlite3.connect(cache)) as database, database:
        database.execute("UPDATE answers SET answer = iif(rowid = 1, '{', '{}') WHERE rowid < 3")
    assert rerun(model) == ["answer 3", "answer 4", "answer 2"]
    cache.write_bytes(b"not a database" * 100)
    cache_store.clear()
    assert rerun(model) == rerun(model)


def test_the_oldest_answers_go_when_it_is_too_old_or_too_large(declared, cache, monkeypatch):
    model, rows = declared(), [f"{n} {'x' * 4000}" for n in range(50)]
    monkeypatch.setattr(cache_store, "MAX_BYTES", 150_000)
    texts(model, rows)
    assert 10 < cache_store.summarise().answers < 40
    assert cache_store.summarise().size <= 150_000
    monkeypatch.setattr(cache_store, "MAX_DAYS", 0)
    assert cache_store.summarise().answers == 0


def test_an_outage_stops_the_batch_with_its_rows_kept(declared, server, monkeypatch):
    monkeypatch.setattr("telo_jupyter.calls.retries.OUTAGE_SECONDS", 0)
    server.reply("kept")
    server.raw(503, "")
    with pytest.raises(InvokeError, match=r"(?s)HTTP 503.*The batch stopped") as caught:
        texts(declared())
    assert list(caught.value.partial.text) == ["kept", None, None]
    assert texts(declared()) == ["kept", *ROWS[1:]]


@pytest.mark.parametrize("sample", ["cache-format-1.sql", "cache-by-0.2.0.sql"])
def test_a_cache_of_format_1_is_read(telo, cache, monkeypatch, sample):
    """A sample is never made again: every later release must find its answers."""
    cache.parent.mkdir(parents=True)
    with closing(sqlite3.connect(cache)) as database:
        database.executescript(Path(__file__).with_name(sample).read_text())
    monkeypatch.setattr(cache_store, "MAX_DAYS", 10**6)
    monkeypatch.setattr("telo_jupyter.modules.hosted.model.HostedModel.invoke", None)  # No request.
    monkeypatch.setattr("telo_jupyter.modules.hosted.model.HostedModel.stream", None)
    telo.declare(
        "kind: AiOpenai.OpenaiModel\nmetadata: {name: M}\nmodel: m\nbaseUrl: http://localhost:9/v1"
    )
    assert texts(telo["M"]) == ["answer 0", "answer 1", "answer 2"]


def test_the_magics(kernel, server, cache):
    kernel.ok(f"%env TELO_CACHE=\n%env TELO_CACHE_DIR={cache.parents[1]}")
    cell = "%%ai_map Bot ['a','b'] {}\n${{{{ row }}}}"
    assert "reused" not in kernel.ok(cell.format("")).text
    assert kernel.ok(cell.format("")).text.startswith("Bot: 2 of 2 rows answered · 2 reused\n")
    assert "Cached calls" in kernel.ok("%telo usage").text
    assert "reused" not in kernel.ok(cell.format("--fresh")).text
    assert "holds 2 answers" in kernel.ok("%telo cache").text
    kernel.ok("%telo cache clear")
    assert "holds 0 answers" in kernel.ok("%telo cache").text
    assert len(server.requests) == 4
