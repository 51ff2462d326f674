import asyncio
import gc
import multiprocessing
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from telo_jupyter import Telo, TeloError
from tests.support.scripted import scripted


def function(telo, names, body, name="F"):
    names[name.lower()] = body
    telo.declare(f"kind: Python.Function\nmetadata: {{name: {name}}}\nfunction: {name.lower()}")
    return telo[name]


def test_sync_code_runs_on_the_callers_thread(telo, names):
    handle = function(telo, names, lambda: threading.get_ident())
    with ThreadPoolExecutor(4) as pool:
        same = pool.map(lambda _: handle.invoke() == threading.get_ident(), range(20))
    assert all(same)
    assert asyncio.run(handle.ainvoke()) == threading.get_ident()


def test_a_blocking_call_works_inside_a_running_loop(telo):
    scripted(telo)

    async def main():
        parts = [part async for part in telo["M"].astream(prompt="a b")]
        return telo["M"].invoke(prompt="x").text, [part["type"] for part in parts]

    assert asyncio.run(main()) == ("x", ["text-delta", "text-delta", "finish"])


def test_a_blocking_call_on_the_loop_raises_and_an_awaited_one_works(telo, names):
    scripted(telo)

    async def blocking():
        return telo["M"].invoke(prompt="x")

    async def awaiting():
        return (await telo["M"].ainvoke(prompt="x")).text

    with pytest.raises(TeloError, match=r"await handle\.ainvoke"):
        function(telo, names, blocking).invoke()
    assert function(telo, names, awaiting, "G").invoke() == "x"


def test_a_tools_own_call_does_not_wait_for_ever_behind_another_rows_lock(telo, names, tmp_path):
    (tmp_path / "relay.py").write_text(
        "class Relay:\n"
        "    def __init__(self, config): self.ask = config['ask']\n"
        "    async def invoke(self, request):\n"
        "        text = request['messages'][0]['content']\n"
        "        text = text if text == 'inner' else await self.ask.invoke({})\n"
        "        return {'text': text, 'finishReason': 'stop'}\n"
    )
    function(telo, names, lambda: telo["M"].invoke(prompt="inner").text)
    telo.declare(
        "kind: Telo.Definition\nmetadata: {name: Relay}\nextends: Ai.Model\n"
        "controllers: ['python:./relay.py:Relay']\n---\n"
        "kind: Self.Relay\nmetadata: {name: M}\nask: !ref F"
    )
    assert list(telo["M"].map(range(6), prompt=str).text) == ["inner"] * 6


def test_a_stream_runs_only_as_far_as_it_is_read(telo):
    model = scripted(telo, "one two three")
    stream = telo["M"].stream(prompt="x")
    assert model.requests == []
    assert next(stream) == {"type": "text-delta", "delta": "one"}
    stream.close()
    assert model.left == 1
    assert (stream.result.state, stream.result.text) == ("interrupted", "one")


def test_leaving_a_for_loop_ends_the_models_stream(telo):
    model = scripted(telo, "one two three")
    for _ in telo["M"].stream(prompt="x"):
        break
    assert model.left == 1


def test_cancelling_an_awaited_call_cancels_the_model(telo):
    model = scripted(telo, lambda _: asyncio.Event().wait())

    async def main():
        task = asyncio.create_task(telo["M"].ainvoke(prompt="x"))
        while not model.requests:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        task.cancel()
        await asyncio.wait([task])
        return task.cancelled()

    assert asyncio.run(main())
    assert model.left == 1


@pytest.mark.parametrize("is_async", [False, True])
def test_sys_exit_in_a_function_is_an_error_and_the_loop_goes_on(telo, names, is_async):
    async def leave():
        sys.exit(3)

    with pytest.raises(TeloError, match=r"SystemExit\(3\)"):
        function(telo, names, leave if is_async else lambda: sys.exit(3)).invoke()
    assert function(telo, names, lambda: 1).invoke() == 1


def test_a_dropped_application_closes_its_resources():
    closed = threading.Event()

    class Thing:
        def __init__(self, config):
            self.invoke, self.close = dict, closed.set

    telo = Telo({"Thing": Thing})
    telo.declare(
        "kind: Telo.Definition\nmetadata: {name: K}\ncapability: Telo.Invocable\n"
        "controllers: [python:Thing]\n---\nkind: Self.K\nmetadata: {name: X}"
    )
    assert telo["X"].invoke(a=1) == {"a": 1}
    del telo
    gc.collect()
    assert closed.wait(30)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_gets_a_loop_of_its_own(telo):
    scripted(telo)
    telo["M"].invoke(prompt="x")
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(len(telo["M"].invoke(prompt="seven!!").text))
    )
    child.start()
    child.join(60)
    assert child.exitcode == 7


def test_loading_the_extension_imports_nothing_heavy_and_starts_no_thread():
    code = """
import sys, threading
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance()
threads = threading.active_count()
shell.run_line_magic("load_ext", "telo_jupyter")
heavy = {"openai", "anthropic", "mcp", "pydantic", "ipywidgets", "pandas", "ruamel.yaml"}
print(sorted(heavy & sys.modules.keys()), threading.active_count() - threads)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[] 0\n"
