"""Where tools run. Each would wait for ever, or fail, if it ran in the wrong place."""

import asyncio
import signal
import sqlite3
import threading
import time

import pytest

from telo_jupyter import TeloError
from telo_jupyter.runtime.execute import bridge
from telo_jupyter.runtime.execute.threads import mailbox
from tests.runtime.execute.test_bridge import function
from tests.support.scripted import calls, scripted

PATIENCE = 60


@pytest.fixture
def release():
    event = threading.Event()
    yield event
    event.set()


def stop():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


def gathered(handle, count):
    async def main():
        return await asyncio.gather(*(handle.ainvoke() for _ in range(count)))

    return asyncio.run(main())


def test_stop_ends_a_blocking_async_function_and_others_go_on(telo, names, release, capsys):
    ended, went_on = threading.Event(), []

    async def blocking():
        try:
            stop()
            release.wait(PATIENCE)
            went_on.append(True)
        finally:
            ended.set()

    async def other():
        return ended.is_set()

    with pytest.raises(KeyboardInterrupt):
        function(telo, names, blocking).invoke()
    assert function(telo, names, other, "G").invoke() is False
    release.set()
    assert ended.wait(PATIENCE)
    assert (went_on, capsys.readouterr().err) == ([], "")


def test_tool_timeout_ends_a_blocking_async_tool_and_not_the_one_behind_it(telo, names, release):
    async def blocking():
        release.wait(PATIENCE)

    async def quick():
        return "done"

    names.update(blocking=blocking, quick=quick)
    scripted(telo, calls(("blocking", {}), ("quick", {})), "Over.")
    telo.declare("""
        kind: Ai.Agent
        metadata: {name: A}
        model: !ref M
        toolTimeout: 0.5
        toolProviders:
          - {provider: {kind: Python.Tools, functions: [blocking, quick]}, parallel: true}
    """)
    assert [call.content for call in telo["A"].invoke(prompt="x").steps[0].calls] == [
        'Error: "blocking" gave no result within 0.5 s (toolTimeout).',
        "done",
    ]


def test_a_model_answers_while_an_async_function_blocks(telo, names, release):
    scripted(telo)
    started = threading.Event()

    async def blocking():
        started.set()
        return release.wait(PATIENCE)

    async def main():
        blocked = asyncio.create_task(function(telo, names, blocking).ainvoke())
        await asyncio.to_thread(started.wait)
        text = (await telo["M"].ainvoke(prompt="x")).text
        release.set()
        return text, await blocked

    assert asyncio.run(main()) == ("x", True)


def test_async_functions_share_one_loop_also_after_a_stop(telo, names):
    loops, cleaned = [], []

    async def stopped():
        loops.append(asyncio.get_running_loop())
        try:
            stop()
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0)
            cleaned.append(True)

    async def other():
        loops.append(asyncio.get_running_loop())

    with pytest.raises(KeyboardInterrupt):
        function(telo, names, stopped).invoke()
    assert cleaned == [True]
    function(telo, names, other, "G").invoke()
    assert loops[0] is loops[1]


def test_an_async_functions_calls_run_sync_code_on_the_first_callers_thread(telo, names):
    scripted(telo)
    plain = function(telo, names, lambda: threading.get_ident(), "G")

    async def outer(source):
        parts = [part["type"] async for part in telo["M"].astream(prompt="a")]
        return [await plain.ainvoke(), *[item async for item in source], *parts]

    here = threading.get_ident()
    source = (threading.get_ident() for _ in range(1))
    items = function(telo, names, outer).invoke(source=source)
    assert items == [
        here,
        here,
        "text-delta",
        "finish",
    ]


def test_plain_functions_of_gathered_calls_run_side_by_side(telo, names):
    all_four = threading.Barrier(4, timeout=PATIENCE)
    assert sorted(gathered(function(telo, names, lambda: all_four.wait()), 4)) == [0, 1, 2, 3]


def test_a_failure_on_a_worker_names_the_function(telo, names):
    def broken():
        raise ValueError("no such city")

    with pytest.raises(TeloError, match="no such city") as caught:
        gathered(function(telo, names, broken), 2)
    assert "in broken()" in caught.value.origin


def test_cancelling_gathered_calls_ends_their_plain_functions(telo, names):
    started, ended = threading.Barrier(3, timeout=PATIENCE), threading.Semaphore(0)

    def endless():
        try:
            started.wait()
            while True:
                time.sleep(0.01)
        finally:
            ended.release()

    async def main():
        handle = function(telo, names, endless)
        both = asyncio.gather(handle.ainvoke(), handle.ainvoke(), return_exceptions=True)
        await asyncio.to_thread(started.wait)
        both.cancel()
        await asyncio.wait([both])
        return both.exception()

    assert isinstance(asyncio.run(main()), asyncio.CancelledError)
    assert all(ended.acquire(timeout=PATIENCE) for _ in range(2))


def test_a_function_that_uses_sqlite_or_pyplot_keeps_the_callers_thread(telo, names):
    connection = sqlite3.connect(":memory:")

    class Store:
        def __init__(self):
            self.cursor = connection.cursor()

        def count(self):
            return self.cursor.execute("select 7").fetchone()[0]

    def helper():
        return connection.execute("select 7").fetchone()[0]

    def chart(table=None):
        return table.plot() if table else threading.get_ident()

    for body in (helper, lambda: helper(), Store().count):
        assert gathered(function(telo, names, body), 2) == [7, 7]
    assert gathered(function(telo, names, chart), 2) == [threading.get_ident()] * 2
    connection.close()


def test_a_controller_that_cannot_be_stopped_is_named_as_the_cause(release, monkeypatch, capsys):
    async def work():
        stop()
        release.wait(PATIENCE)

    monkeypatch.setattr(mailbox, "GRACE_SECONDS", 0.2)
    with pytest.raises(KeyboardInterrupt):
        bridge.run(work)
    assert "plain `def`" in capsys.readouterr().err
