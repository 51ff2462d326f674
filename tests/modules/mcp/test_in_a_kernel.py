import os
import signal

import psutil
import pytest

from tests.modules.mcp.servers.support import PLAIN, WORKSHOP, eventually, is_alive, stdio
from tests.support.kernel import Kernel


@pytest.fixture
def run_agent(kernel, server, tmp_path):
    """Has the model write twice. Gives the cell, how many writes ran, and what the model heard."""

    def run(options="", entry="", answers=None):
        agent = f"kind: Ai.Agent\nmetadata: {{name: A}}\nmodel: !ref M\nsystem: {tmp_path.name}\n"
        providers = f"toolProviders: [{{provider: !ref Tools, {entry}}}]"
        kernel.ok(f"%%telo\n{stdio(WORKSHOP)}\n---\n{agent}{providers}")
        note = tmp_path / "note"
        note.touch()
        harmless = [("add", {"a": 1, "b": 2}), ("repeat", {"text": "a"})]
        server.reply(tool_calls=[*harmless, *[("write", {"path": str(note)})] * 2])
        server.reply("Done.")
        cell = kernel.ok(f"r = %ai_agent A {options} Go", answers=answers)
        assert cell.stderr == ""
        return cell, len(note.read_text()), str(kernel.value("r.messages[-2]['content']"))

    return run


@pytest.mark.parametrize(
    ("answers", "writes", "heard"),
    [(["y", "y"], 2, "written"), (["y", "n"], 1, "did not allow"), (["a"], 2, "written")],
)
def test_only_a_destructive_tool_asks(run_agent, answers, writes, heard):
    cell, written, last = run_agent(answers=answers)
    assert [question[:10] for question, _ in cell.questions] == ["Run write("] * len(answers)
    assert (written, heard in last) == (writes, True)


def test_with_nobody_there_the_call_is_refused(run_agent):
    _, written, last = run_agent()
    assert (written, "nobody is there" in last) == (0, True)


@pytest.mark.parametrize("how", [{"options": "--approve all"}, {"entry": "approve: []"}])
def test_asking_can_be_turned_off(run_agent, how):
    cell, written, _ = run_agent(answers=[], **how)
    assert (cell.questions, written) == ([], 2)


def test_a_server_survives_an_interrupt_but_not_its_kernel(tmp_path):
    with Kernel(tmp_path) as kernel:
        kernel.ok("%load_ext telo_jupyter")
        kernel.ok(f"%%telo\n{stdio(PLAIN, 'stubborn', shutdownGraceMs=100)}")
        kernel.ok("import os, telo_jupyter; call = telo_jupyter.current()['Tools'].call_tool")
        server, child = kernel.value("call('about')['pid'], call('spawn')['pid']")
        processes = [psutil.Process(server).ppid(), server, child]

        def is_hanging(message):
            if message["msg_type"] == "execute_input":
                eventually((tmp_path / "hanging").exists)
                return True
            return False

        assert "KeyboardInterrupt" in kernel.run("call('hang')", interrupt_when=is_hanging).error
        assert kernel.value("call('about')['pid']") == server
        assert all(map(is_alive, processes))

        os.kill(kernel.value("os.getpid()"), signal.SIGKILL)
        eventually(lambda: not any(map(is_alive, processes)))
