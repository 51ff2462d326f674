"""Stop and questions in a real kernel, whose signal handlers and input differ from a script's."""

import pytest

from tests.support.kernel import Kernel

SETUP = '''
%load_ext telo_jupyter
import asyncio, os, signal, threading, time
import telo_jupyter
from telo_jupyter.runtime.execute.input import ask

telo, asked, finished, first = telo_jupyter.current(), [], [], threading.Lock()

def stop():
    if first.acquire(blocking=False):
        os.kill(os.getpid(), signal.SIGINT)

def plain():
    stop()
    for _ in range(200):
        time.sleep(0.05)
    finished.append("plain")

async def waiting():
    stop()
    await asyncio.sleep(10)
    finished.append("waiting")

async def blocking():
    plain()

class Swallower:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

class Model:
    def __init__(self, config): pass
    async def invoke(self, request):
        asked.append(request)
        await waiting()
        return {"text": "late", "finishReason": "stop"}

async def in_a_task():
    telo["M"].invoke(prompt="x")

for name in ("plain", "waiting", "blocking"):
    telo.declare(f"{{kind: Python.Function, metadata: {{name: {name.title()}}}, function: {name}}}")
telo.declare("""
kind: Telo.Definition
metadata: {name: Slow}
extends: Ai.Model
controllers: [python:Model]
---
kind: Self.Slow
metadata: {name: M}
""")
'''


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    with Kernel(tmp_path_factory.mktemp("kernel")) as kernel:
        kernel.ok(SETUP)
        yield kernel


@pytest.mark.parametrize(
    "call",
    [
        "telo['M'].invoke(prompt='x')",
        "list(telo['M'].stream(prompt='x'))",
        "%ai_stream M x",
        "telo['Plain'].invoke()",
        "await telo['M'].ainvoke(prompt='x')",
        "await telo['Plain'].ainvoke()",
        "await telo['Waiting'].ainvoke()",
        "await telo['Blocking'].ainvoke()",
        "await asyncio.gather(*(telo['Plain'].ainvoke() for _ in range(3)))",
        "await asyncio.create_task(telo['Plain'].ainvoke())",
        "await asyncio.gather(in_a_task(), return_exceptions=True)",
    ],
)
def test_stop_works_in_a_cell_that_awaits(kernel, call):
    kernel.ok("finished.clear(); first = threading.Lock()")
    cell = kernel.run(f"await asyncio.sleep(0)\n{call}\nfinished.append('cell')")
    assert [error["ename"] for error in cell.of_type("error")] in (
        ["KeyboardInterrupt"],
        ["CancelledError"],
    )
    assert kernel.value("finished") == []


def test_a_stop_before_a_call_in_a_cell_that_awaits_prevents_it(kernel):
    kernel.ok("asked.clear()")
    cell = kernel.run(
        "await asyncio.sleep(0)\nsignal.raise_signal(signal.SIGINT)\ntelo['M'].invoke(prompt='x')"
    )
    assert "KeyboardInterrupt" in cell.error
    assert kernel.value("len(asked)") == 0


def test_a_magic_sends_nothing_after_a_swallowed_stop(kernel):
    kernel.ok("asked.clear()")
    cell = kernel.run("%%ai_map M (Swallower()and[1,2])\nRow {row}")
    assert cell.error == "Interrupted."
    assert kernel.value("len(asked)") == 0


@pytest.mark.parametrize("hidden", [False, True])
def test_an_answer_counts_only_for_the_question_that_it_was_typed_under(kernel, hidden):
    client = kernel.client

    def question():
        client.execute(
            f"answer = ask('Go? ', hidden={hidden})", allow_stdin=True, stop_on_error=False
        )
        return client.get_stdin_msg(timeout=60)

    def reply(request, text):
        client.stdin_channel.send(client.session.msg("input_reply", {"value": text}, request))

    left_over = question()
    kernel.manager.interrupt_kernel()
    client.get_shell_msg(timeout=60)
    current = question()
    reply(left_over, "y")
    reply(current, "n")
    client.get_shell_msg(timeout=60)
    assert kernel.value("answer") == "n"
