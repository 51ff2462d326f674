"""A kernel that is used for long, reloaded, reset or killed, and a server that misbehaves."""

import os
import signal
from itertools import repeat

import pytest

from tests.endurance.support import (
    TOOLS,
    WORDS,
    BusyServer,
    assert_holds_no_more,
    manifest,
    set_up,
    size,
)
from tests.modules.mcp.servers.support import eventually, is_alive
from tests.support.chat_server import chunk
from tests.support.kernel import Kernel

ADD = '%ai_agent Agent call add {"a": 40, "b": 2}'
MEMORY = """
async def drop_cancelled_timers():
    # asyncio keeps cancelled timers, each with its call's context, until it has over a hundred.
    for _ in range(200):
        asyncio.get_running_loop().call_later(3600, print).cancel()
    await asyncio.sleep(0)

def memory():
    from telo_jupyter.calls.limits.pace import Pace
    from telo_jupyter.runtime.execute import bridge

    bridge.run(drop_cancelled_timers)
    # A pace keeps the last minute's requests on purpose.
    for pace in [each for each in gc.get_objects() if type(each) is Pace]:
        pace._sent.clear()
    get_ipython().displayhook.flush()
    gc.collect()
    return len(gc.get_objects()), sys.getallocatedblocks()
"""


@pytest.fixture(scope="module")
def busy():
    with BusyServer() as server:
        yield server


@pytest.fixture(scope="module")
def used(busy, tmp_path_factory):
    with Kernel(tmp_path_factory.mktemp("kernel")) as kernel:
        set_up(kernel, busy.url)
        kernel.ok(MEMORY)
        kernel.ok(ADD)
        yield kernel


def assert_no_growth(kernel, body, times):
    """Caches fill in the first rounds. A leak would add something for each of the later ones."""
    lines = "".join(f"\n    {line}" for line in body)
    # In several cells, since the results of the last five are kept.
    for start in range(0, 10, 2):
        kernel.ok(f"for n in range({start}, {start + 2}):{lines}")
    held, before = kernel.value("holdings(), memory()")
    for start in range(10, 10 + times, 20):
        kernel.ok(f"for n in range({start}, {start + 20}):{lines}")
    assert_holds_no_more(kernel, held)
    after = kernel.value("memory()")
    print(f"\nAfter {times:,} rounds, objects and blocks: {before}, then {after}.")
    # Each cell of 20 rounds leaves some three objects, as in IPython's history.
    assert after[0] - before[0] < 200 + times / 5
    assert after[1] - before[1] < 2000 + times


@pytest.mark.slow
def test_calls_leave_nothing_behind(used):
    calls = [
        "r = %ai_text Bot short",
        "r = %ai_stream Bot short",
        "r = %ai_agent Agent call quick {}",
        'r = %ai_agent Agent call add {"a": 1, "b": 2}',
        "r = %ai_map Bot range(1) short",
    ]
    assert_no_growth(used, calls, size(20, 200))


@pytest.mark.slow
def test_redeclarations_leave_nothing_behind(used, busy):
    used.ok(f"cell = {manifest(busy.url, options={'seed': 'NUMBER'})!r}")
    body = [
        "changed = cell.replace('\"NUMBER\"', str(n))",
        "timeout = f'\"timeout\": {100 + (n + 225) // 250}, '",
        "changed = changed.replace('\"command\"', timeout + '\"command\"')",
        "get_ipython().run_cell_magic('telo', '', changed)",
        "r = %ai_agent Agent short",
    ]
    assert_no_growth(used, body, size(40, 1000))


def test_reloading_and_unloading_stop_what_runs_and_keep_the_declarations(used):
    hooks = (
        "[len(h) for h in (ip.ast_transformers, ip.configurables, *ip.events.callbacks.values())]"
    )
    used.ok(f"ip = get_ipython()\n{ADD}")
    held, hooked = used.value(f"holdings(), {hooks}")
    for _ in range(size(2, 10)):
        used.ok("%reload_ext telo_jupyter")
        assert used.value("holdings()['children']") == 0
    assert used.ok(ADD).text.count("word0") == 1
    assert used.value(hooks) == hooked
    assert_holds_no_more(used, held)

    used.ok("%unload_ext telo_jupyter")
    assert used.value("holdings()['children']") == 0
    cell = used.run("%ai_text Bot short")
    assert "not found" in cell.stderr + cell.error
    assert used.ok("%load_ext telo_jupyter\n%ai_stream Bot short").text.count("word0") == 1


@pytest.mark.parametrize("command", ["%reload_ext", "%unload_ext"])
def test_a_call_may_share_its_cell_with_a_reload(used, command):
    cell = used.ok(f"%ai_stream Bot short\n{command} telo_jupyter\n%load_ext telo_jupyter\n{ADD}")
    assert cell.text.count("word0") == 2


def test_a_reset_forgets_the_functions_and_keeps_the_declarations(used):
    used.ok("%reset -f")
    assert used.ok("%ai_stream Bot short").text.count("word0") == 1
    assert "'quick' is not defined" in used.run("%ai_agent Agent call quick {}").error
    used.ok(TOOLS + MEMORY)
    assert "Working." in used.ok("%ai_agent Agent call quick {}").text


def test_autoreload_brings_an_edited_tool(used):
    file = used.directory / "edited.py"
    file.write_text("def colour() -> str:\n    return 'red'\n")
    used.ok("%load_ext autoreload\n%autoreload 2\nfrom edited import colour")
    used.ok(
        "%%telo\nkind: Ai.Agent\nmetadata: {name: Painter}\nmodel: !ref M\n"
        "toolProviders: [{provider: {kind: Python.Tools, functions: [colour]}}]"
    )
    assert "red" in used.ok("%ai_agent Painter call colour {}").text
    file.write_text("def colour(shade: str) -> str:\n    return shade + ' green'\n")
    os.utime(file, (0, file.stat().st_mtime + 5))
    assert "dark green" in used.ok('%ai_agent Painter call colour {"shade": "dark"}').text
    used.ok("%autoreload 0")


@pytest.mark.slow
def test_a_killed_kernel_leaves_no_process_and_loses_no_finished_row(busy, tmp_path):
    batch = "%ai_map Bot range(9) --into r ${{ 'stall' if row == last else row }}"
    with Kernel(tmp_path) as kernel:
        set_up(kernel, busy.url)
        kernel.ok(f"{ADD}\n%telo record answers.jsonl\nlast = 8")
        processes = kernel.value("[p.pid for p in psutil.Process().children(recursive=True)]")
        pid, file = kernel.value("psutil.Process().pid"), tmp_path / "answers.jsonl"
        kernel.client.execute(batch)
        eventually(lambda: busy.unending and file.exists() and file.read_text().count("\n") == 8)
        os.kill(pid, signal.SIGKILL)
        assert processes
        eventually(lambda: not busy.unending and not any(map(is_alive, processes)))
    with Kernel(tmp_path, TELO_RECORD_MODE="replay") as kernel:
        set_up(kernel, busy.url)
        kernel.ok(f"%telo record answers.jsonl\nlast = 8\n{batch.replace('9', '8')}")
        assert kernel.value("list(r.text)") == ["".join(WORDS)] * 8


@pytest.fixture
def impatient(used, server):
    used.ok(f"%%telo{manifest(server.url, 'Odd', timeout=2).split('---')[0]}")
    return used


@pytest.mark.parametrize(
    ("rest", "said"),
    [
        (repeat(": keep-alive\n\n"), "no more of its answer for 2 s"),
        (repeat(chunk({"content": "more " * 20_000})), "limit of 20,000,000 characters"),
    ],
    ids=["stalls", "never stops"],
)
def test_a_server_that_never_finishes_fails_the_cell(impatient, server, rest, said):
    def body():
        yield chunk({"content": "So far. "})
        yield from rest

    server.raw(body=body())
    cell = impatient.run("%ai_stream Odd --into r Hello")
    assert said in cell.error
    assert impatient.value("r.state, r.text[:7]") == ("failed", "So far.")
    assert server.hung_up.wait(60)
    assert "Still here" in impatient.ok("%ai_stream Odd Still here").text


@pytest.mark.parametrize("magic", ["ai_stream", "ai_text"])
@pytest.mark.slow
def test_an_answer_of_ten_megabytes_is_shown_recorded_and_replayed(kernel, server, magic):
    piece = "A **long** answer, <b>line</b> by line.\n\n".ljust(50) * 20
    server.reply(*[piece] * 10_000)
    kernel.ok(f"%telo record {magic}.jsonl")
    first, again = (kernel.ok(f"%{magic} Bot --into r Go on") for _ in range(2))
    kernel.ok("%telo record off")
    assert kernel.value(f"r.replayed, r.text == {piece!r} * 10_000") == (True, True)
    is_the_same = first.shown == again.shown
    assert is_the_same
    assert first.text.count("by line") == 200_000
