"""A kernel with one of everything declared, a server for it, and a count of what it holds."""

import json
import os
import threading
import time
from itertools import count

from tests.modules.mcp.servers.support import WORKSHOP, eventually, stdio
from tests.support.chat_server import ChatServer, _Completion, chunk


def size(quick, full):
    """`TELO_ENDURANCE=1` asks for the full size, and a larger number for a multiple of it."""
    return round(full * float(os.environ.get("TELO_ENDURANCE", 0))) or quick


WORDS = [f"word{n} " + "\n\n" * (n % 7 == 6) for n in range(20)]


class BusyServer(ChatServer):
    """Does what the prompt says: `endless`, `stall`, `call TOOL ARGUMENTS`, or else WORDS."""

    def __init__(self):
        super().__init__()
        #: The replies that do not end by themselves, and whose client is still there.
        self.unending = set()

    def __enter__(self):
        # A client that is interrupted may hang up in the middle of its request.
        self._http.handle_error = lambda *_: None
        return super().__enter__()

    def _respond(self, request):
        last = request.body["messages"][-1]
        match last["content"].split(maxsplit=2) if last["role"] == "user" else ():
            case ["call", tool, arguments]:
                return _Completion([], tool_calls=[(tool, arguments)]).respond(request)
            case ["endless"]:
                return 200, {}, self._counted(self._trickle())
            case ["stall"]:
                return 200, {}, self._counted([threading.Event()])
        return _Completion(WORDS).respond(request)

    def _counted(self, steps):
        self.unending.add(mark := object())
        try:
            yield from steps
        finally:
            self.unending.remove(mark)

    def _trickle(self):
        for n in count():
            yield chunk({"content": WORDS[n % len(WORDS)]})
            time.sleep(0.002)


TOOLS = """
import asyncio, gc, sys, threading, time
import psutil, telo_jupyter

busy = set()
real_stdout = sys.stdout

def quick() -> str:
    print("Working.")
    return "done"

def spin() -> str:
    while True:
        print("Spinning.")
        time.sleep(0.01)

async def wait() -> str:
    busy.add(mark := object())
    try:
        print("Waiting.")
        await asyncio.Event().wait()
    finally:
        busy.remove(mark)

def nested(prompt: str) -> str:
    return telo_jupyter.current()["Bot"].invoke(prompt=prompt).text

def holdings():
    from ipywidgets import Widget
    from telo_jupyter.notebook.views import live
    from telo_jupyter.runtime.execute import bridge
    from telo_jupyter.runtime.execute.threads import loop, user_threads

    # The loop of async tools starts with the first of them, and stays.
    bridge.run(lambda: user_threads.run_async(lambda: asyncio.sleep(0)))
    # The views of the last few long calls stay open on purpose.
    while live._kept:
        live._kept.pop().close()
    process = psutil.Process()
    widgets = getattr(sys.modules[Widget.__module__], "_instances", None)
    return {
        "threads": sum(not t.name.startswith("asyncio") for t in threading.enumerate()),
        "descriptors": process.num_fds(),
        "children": len(process.children(recursive=True)),
        "widgets": len(Widget.widgets if widgets is None else widgets),
        "tasks": len(asyncio.all_tasks(loop.background_loop())),
        "tools": len(busy),
        "stdout is restored": sys.stdout is real_stdout,
    }
"""


def manifest(url, name="M", **fields):
    """The model `M`, with `Bot` and `Agent` over it. `fields` are the model's."""
    model = {"kind": "AiOpenai.OpenaiModel", "metadata": {"name": name}, "model": "m"}
    return f"""
{json.dumps(model | {"baseUrl": url, "maxRetries": 0} | fields)}
---
kind: Ai.Text
metadata: {{name: Bot}}
model: !ref M
---
kind: Python.Tools
metadata: {{name: Own}}
functions: [quick, spin, wait, nested]
---
{stdio(WORKSHOP)}
---
kind: Ai.Agent
metadata: {{name: Agent}}
model: !ref M
toolProviders: [{{provider: !ref Own}}, {{provider: !ref Tools}}]
"""


def assert_holds_no_more(kernel, before, spare_connections=2):
    """The pool of idle connections grows and shrinks. All else must be as it was."""
    # ipykernel opens a socket for each thread that displays, and takes up to 10 s to close it.
    most = before["descriptors"] + spare_connections
    eventually(lambda: kernel.value("holdings()['descriptors']") <= most)
    now = kernel.value("holdings()")
    assert now | {"descriptors": 0} == before | {"descriptors": 0}


def set_up(kernel, url):
    for code in ["%load_ext telo_jupyter", TOOLS, f"%%telo{manifest(url)}"]:
        kernel.ok(code)


def interrupted(kernel, code, delay):
    """The cell, and the seconds from the interrupt to its end."""
    sent, ended = [], threading.Event()

    def press_stop():
        time.sleep(delay)
        while not ended.is_set():
            sent.append(time.monotonic())
            kernel.manager.interrupt_kernel()
            ended.wait(15)

    presser = threading.Thread(target=press_stop)

    def start_pressing(message):
        if message["msg_type"] == "stream" and not presser.ident:
            presser.start()

    cell = kernel.run(f"print(flush=True)\nwhile True:\n    {code}", interrupt_when=start_pressing)
    ended.set()
    seconds = time.monotonic() - sent[-1]
    presser.join()
    # Python itself drops an interrupt that lands in a finalizer, and says so.
    assert len(sent) == 1 or "Exception ignored" in cell.stderr, "An interrupt was lost."
    assert "KeyboardInterrupt" in cell.everything, cell.error
    return cell, seconds
