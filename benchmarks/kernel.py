"""A fresh kernel, and what its cells cost: seconds, and bytes to the front end."""

from __future__ import annotations

import ast
import os
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import zmq
from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpec

_PATIENCE_SECONDS = 600
# A kernel gets no key and no proxy from the shell, and nothing that stops it caching bytecode.
_INHERITED = ("PATH", "HOME", "LANG", "TMPDIR", "XDG_CACHE_HOME")


class JobFailedError(Exception):
    pass


@dataclass
class Cost:
    seconds: float = 0.0
    #: The kernel's own, on all its threads. Only `measure` sets it.
    cpu: float = 0.0
    #: Of every output and widget message, envelopes included.
    bytes: int = 0
    outputs: list[Any] = field(default_factory=list)

    @property
    def shown(self) -> str:
        return "".join(map(str, self.outputs))


class Kernel:
    def __init__(self, client: Any, folder: Path) -> None:
        self._client = client
        self._socket = zmq.Socket.shadow(client.iopub_channel.socket.underlying)
        self._socket.rcvtimeo = _PATIENCE_SECONDS * 1000
        self.folder = folder

    def run(self, *cells: str) -> Cost:
        """From sending the first cell until the kernel is idle after the last."""
        cost, started = Cost(), time.perf_counter()
        for cell in cells:
            self._run(cell, cost)
        cost.seconds = time.perf_counter() - started
        return cost

    def measure(self, *cells: str) -> Cost:
        before = self.value("time.process_time()")
        cost = self.run(*cells)
        cost.cpu = self.value("time.process_time()") - before
        return cost

    def value(self, expression: str) -> Any:
        return ast.literal_eval(self.run(f"print(repr({expression}))").shown)

    def expect(self, expression: str, expected: Any) -> None:
        if (found := self.value(expression)) != expected:
            raise JobFailedError(f"{expression} is {found!r:.200}, not {expected!r:.200}")

    def _run(self, cell: str, cost: Cost) -> None:
        session = self._client.session
        request = self._client.execute(cell, allow_stdin=False)
        while True:
            frames = self._socket.recv_multipart()
            message = session.deserialize(session.feed_identities(frames)[1])
            kind, content = message["msg_type"], message["content"]
            if kind == "error":
                traceback = re.sub(r"\x1b\[[\d;]*m", "", "\n".join(content["traceback"]))
                raise JobFailedError(f"{cell:.300}\n{traceback[-2000:]}")
            if kind not in ("status", "execute_input"):
                cost.bytes += sum(map(len, frames))
            if kind == "stream":
                cost.outputs.append(content["text"])
            elif kind in ("display_data", "update_display_data", "execute_result"):
                cost.outputs.append(content["data"])
            is_ours = message["parent_header"].get("msg_id") == request
            if is_ours and content.get("execution_state") == "idle":
                self._client.get_shell_msg(timeout=_PATIENCE_SECONDS)
                return


@contextmanager
def fresh_kernel(python: Path, variables: dict[str, str]) -> Iterator[Kernel]:
    with TemporaryDirectory() as folder:
        manager = KernelManager(connection_file=f"{folder}/kernel.json")
        launch = [str(python), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        manager._kernel_spec = KernelSpec(argv=launch)
        inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        own = {"IPYTHONDIR": f"{folder}/ipython", "TELO_CACHE_DIR": f"{folder}/cache"}
        environment = inherited | variables | own
        manager.start_kernel(cwd=folder, env=environment, stderr=subprocess.DEVNULL)
        client = manager.blocking_client()
        try:
            client.start_channels(hb=False)
            client.wait_for_ready(_PATIENCE_SECONDS)
            kernel = Kernel(client, Path(folder))
            kernel.run("import time")
            yield kernel
        finally:
            client.stop_channels()
            manager.shutdown_kernel(now=True)
