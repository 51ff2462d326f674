"""Two kernels run one batch on one cache and one recording, and are killed and stopped."""

import json
import os
import random
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.endurance.support import size
from tests.support.chat_server import NumberingServer
from tests.support.kernel import Kernel

EVENTS = size(8, 200)
CONCURRENCY = 4
#: The server answers at most so many requests between two events, so the rows outlast them.
MOST_ANSWERS = 6
ROWS = EVENTS * (MOST_ANSWERS + CONCURRENCY)
#: Every other row is one of three prompts.
PROMPTS = [f"row {n}" if n % 2 else f"twin {n % 3}" for n in range(ROWS)]
CELL = f"%%ai_map M prompts --into labels --concurrency {CONCURRENCY}\n${{{{ row }}}}"


class HoldingServer(NumberingServer):
    """Holds each answer until it is let go."""

    def __init__(self):
        super().__init__()
        self.changed = threading.Condition()
        #: For each request that waits: who sent it, and what lets it go.
        self.held = []
        #: For each answer, who asked for it.
        self.askers = {}
        self.is_open = False

    def __enter__(self):
        # A client that is killed may hang up in the middle of its request.
        self._http.handle_error = lambda *_: None
        return super().__enter__()

    def _respond(self, request):
        status, headers, body = super()._respond(request)
        asker, gate = request.headers["Authorization"].split()[-1], threading.Event()
        with self.changed:
            self.askers[json.loads(body)["choices"][0]["message"]["content"]] = asker
            self.held.append((asker, gate))
            self.changed.notify_all()
        if not self.is_open:
            gate.wait(120)
        return status, headers, body

    def let_go(self, chance):
        with self.changed:
            if self.changed.wait_for(lambda: self.held, timeout=2):
                self.held.pop(chance.randrange(len(self.held)))[1].set()

    def let_go_of(self, asker=None):
        with self.changed:
            for each in [each for each in self.held if asker in (None, each[0])]:
                self.held.remove(each)
                each[1].set()


class Notebook:
    """A kernel whose cell runs while the test goes on. The server knows it by its key."""

    def __init__(self, folder, server, key):
        self.key, self._server = key, server
        variables = {"TELO_CACHE": "on", "TELO_CACHE_DIR": str(folder / "cache")}
        self.kernel = Kernel(folder, OPENAI_BASE_URL=server.url, OPENAI_API_KEY=key, **variables)
        for code in (
            "%load_ext telo_jupyter",
            "%%telo\nkind: AiOpenai.OpenaiModel\nmetadata: {name: M}\nmodel: m",
            "%telo record answers.jsonl",
            f"import pandas; prompts = {PROMPTS!r}",
        ):
            self.kernel.ok(code)

    def start(self):
        """Returns once the cell is running, since an idle kernel ignores a Stop."""
        magic = f"get_ipython().run_cell_magic('ai_map', *{CELL[9:].splitlines()!r})"
        self._request = self.kernel.client.execute(
            f"print('running', flush=True); {magic}", stop_on_error=False
        )
        while "running" not in self._next_output().get("text", ""):
            pass

    def stop(self):
        """One interrupt must do: the rows that are left would keep the cell going."""
        self.kernel.manager.interrupt_kernel()
        before, deadline = self._requests(), time.monotonic() + 60
        while not self.kernel.client.shell_channel.msg_ready():
            assert time.monotonic() < deadline, "A Stop was lost."
            assert self._requests() <= before + 5 * CONCURRENCY, "A Stop was lost."
            time.sleep(0.05)
            self._server.let_go_of(self.key)
        reply = self.kernel.client.get_shell_msg()["content"]
        assert reply.get("ename") == "KeyboardInterrupt", reply

    def kill(self):
        os.kill(self.kernel.manager.provisioner.pid, signal.SIGKILL)
        self.kernel.__exit__()
        self._server.let_go_of(self.key)

    def finish(self):
        reply = self.kernel.client.get_shell_msg(timeout=240)["content"]
        assert reply["status"] == "ok", reply
        return self.answers()

    def answers(self):
        return self.kernel.value("list(labels.text) if 'labels' in globals() else []")

    def _requests(self):
        return list(self._server.askers.values()).count(self.key)

    def _next_output(self):
        message = self.kernel.client.get_iopub_msg(timeout=120)
        return message["content"] if message["parent_header"].get("msg_id") == self._request else {}


@pytest.mark.slow
def test_kills_and_stops_lose_only_the_requests_in_flight_at_a_kill(tmp_path):
    chance, killed, seen_on_the_way = random.Random(1), set(), set()
    kills = chance.sample(range(EVENTS), size(2, 40))
    with HoldingServer() as server, ExitStack() as stack, ThreadPoolExecutor(1) as pool:

        def new_notebook(number):
            notebook = Notebook(tmp_path, server, f"sk-test-kernel-{number:010}")
            stack.callback(lambda: notebook.key in killed or notebook.kernel.__exit__())
            return notebook

        pair = [new_notebook(0), new_notebook(1)]
        spare = pool.submit(new_notebook, 2)
        for notebook in pair:
            notebook.start()
        for event in range(EVENTS):
            for _ in range(chance.randint(0, MOST_ANSWERS)):
                server.let_go(chance)
            # Mostly just after an answer, while it is being stored.
            time.sleep(chance.choice([0.002, 0.02, 0.5]) * chance.random())
            side = chance.randrange(2)
            if event in kills:
                killed.add(pair[side].key)
                pair[side].kill()
                pair[side] = spare.result()
                spare = pool.submit(new_notebook, 3 + event)
            else:
                pair[side].stop()
                seen_on_the_way |= {each for each in enumerate(pair[side].answers()) if each[1]}
            pair[side].start()
        server.is_open = True
        server.let_go_of()
        table, other = (notebook.finish() for notebook in pair)
        asked = len(server.requests)
        colleague = spare.result()
        colleague.kernel.ok("%telo record answers.jsonl --mode replay")
        colleague.kernel.ok(CELL)
        assert table == other == colleague.answers()

    assert [answer.partition(" #")[0] for answer in table] == PROMPTS
    assert len(set(table)) == ROWS
    assert seen_on_the_way <= set(enumerate(table))
    assert len(server.requests) == asked
    wasted = Counter(server.askers[answer] for answer in server.askers.keys() - set(table))
    assert wasted.keys() <= killed
    assert max(wasted.values(), default=0) <= CONCURRENCY
    print(f"\n{len(kills)} kills in {EVENTS} events: {wasted.total()} repeats for {ROWS} rows.")
