"""A kernel on Windows sets a policy whose loops cannot start a child process."""

import asyncio
import sys

from telo_jupyter.runtime.execute.threads import user_threads
from tests.endurance.support import BusyServer, set_up
from tests.support.kernel import Kernel

AS_ON_WINDOWS = """
import asyncio

class Childless(asyncio.SelectorEventLoop):
    async def subprocess_exec(self, *args, **kwargs):
        raise NotImplementedError

class Policy(asyncio.DefaultEventLoopPolicy):
    def new_event_loop(self):
        return Childless()

asyncio.set_event_loop_policy(Policy())
"""


def test_a_child_process_starts_whatever_the_kernels_policy(tmp_path):
    with BusyServer() as server, Kernel(tmp_path) as kernel:
        kernel.ok(AS_ON_WINDOWS)
        set_up(kernel, server.url)
        assert "42" in kernel.ok('%ai_agent Agent call add {"a": 40, "b": 2}').text


def test_windows_gets_its_loop_that_has_child_processes(monkeypatch):
    monkeypatch.setattr(asyncio, "ProactorEventLoop", lambda: "proactor", raising=False)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        loop = user_threads._new_loop()
    assert loop == "proactor"
