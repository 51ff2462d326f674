"""A server's process: what it inherits, what it writes to stderr, and how it ends."""

from __future__ import annotations

import asyncio
import json
import os
import shutil
import signal
import sys
import sysconfig
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

import psutil
from mcp.client.stdio import get_default_environment

from telo_jupyter.modules.mcp import guard

MAX_MESSAGE_BYTES = 256 << 20

_INHERITED = {
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
    *("NODE_EXTRA_CA_CERTS", "VIRTUAL_ENV", "CONDA_PREFIX"),
}
#: What the guard's own Python may need in order to start.
_FOR_PYTHON = ("PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "LD_LIBRARY_PATH")
_SECONDS_TO_LEAVE = 1.0
_LOG_BYTES = 1 << 16
_SHOWN_LINES = 15
_SHOWN_CHARACTERS = 2000


def server_environment(given: Mapping[str, str]) -> dict[str, str]:
    inherited = get_default_environment()
    inherited |= {name: value for name, value in os.environ.items() if name.upper() in _INHERITED}
    # Jupyter starts a kernel without activating its environment, where %pip installs servers.
    path, scripts = inherited.get("PATH", os.defpath), sysconfig.get_path("scripts")
    if scripts not in path.split(os.pathsep):
        path = scripts + os.pathsep + path
    return {**inherited, "PATH": path, **given}


def find_program(command: str, given: Mapping[str, str], directory: Path) -> str | None:
    if command in ("python", "python3") and "PATH" not in given:
        return sys.executable
    if Path(command).name != command:
        command = str(directory.absolute() / os.path.expanduser(command))  # noqa: PTH111
    return shutil.which(command, path=server_environment(given)["PATH"])


class ServerProcess:
    def __init__(self, process: asyncio.subprocess.Process, grace_seconds: float) -> None:
        assert process.stdin and process.stdout and process.stderr
        self.stdin, self.stdout = process.stdin, process.stdout
        self._guard = process
        self._grace_seconds = grace_seconds
        self._server: psutil.Process | None = None
        self._log = bytearray()
        self._logging = asyncio.create_task(self._drain(process.stderr, self.log))

    @classmethod
    async def start(
        cls, argv: list[str], env: Mapping[str, str], directory: Path, grace_seconds: float
    ) -> ServerProcess:
        job = {"argv": argv, "env": env, "owner": os.getpid(), "graceSeconds": grace_seconds}
        for_python = {name: os.environ[name] for name in _FOR_PYTHON if name in os.environ}
        process = await asyncio.create_subprocess_exec(
            # -P keeps the guard's neighbour http.py from standing in for Python's own.
            *(sys.executable, "-P", guard.__file__),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            env=get_default_environment() | for_python | {guard.JOB_VARIABLE: json.dumps(job)},
            cwd=directory,
            limit=MAX_MESSAGE_BYTES,
            # Jupyter interrupts a kernel by signalling its whole process group.
            start_new_session=True,
        )
        return cls(process, grace_seconds)

    def server(self) -> psutil.Process | None:
        """The guard's first child, while it runs."""
        with suppress(psutil.Error, ValueError):
            if self._server is None and self._guard.returncode is None:
                children = psutil.Process(self._guard.pid).children()
                self._server = min(children, key=lambda child: (child.create_time(), child.pid))
            if self._server and self._server.is_running():
                return None if self._server.status() == psutil.STATUS_ZOMBIE else self._server
        return None

    def log(self, output: bytes) -> None:
        self._log += output
        del self._log[:-_LOG_BYTES]

    def last_output(self, redact: Callable[[str], str]) -> str:
        lines = redact(self._log.decode(errors="replace")).strip().splitlines()
        return "\n".join(lines[-_SHOWN_LINES:])[-_SHOWN_CHARACTERS:]

    def how_it_ended(self) -> str:
        status = self._guard.returncode
        if status is None or status < 0:
            return "stopped"
        with suppress(ValueError):
            return f"was ended by {signal.Signals(status - 128).name}"
        return f"exited with status {status}"

    async def stop(self) -> None:
        """Closes its input, then has the guard terminate it, and at last kill it."""
        server, family = self.server(), []
        with suppress(psutil.Error):
            family = [server, *server.children(recursive=True)] if server else []
        self.stdin.close()
        discarding = asyncio.create_task(self._drain(self.stdout, lambda _: None))
        if not await self._ends_within(_SECONDS_TO_LEAVE):
            with suppress(ProcessLookupError):
                self._guard.terminate()
            await self._ends_within(self._grace_seconds + 3)
        for process in family:  # In case the guard itself was killed.
            with suppress(psutil.Error):
                process.kill()
        _, unfinished = await asyncio.wait([self._logging, discarding], timeout=1)
        for task in unfinished:
            task.cancel()

    async def _ends_within(self, seconds: float) -> bool:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._guard.wait(), seconds)
        return self._guard.returncode is not None

    @staticmethod
    async def _drain(pipe: asyncio.StreamReader, keep: Callable[[bytes], None]) -> None:
        while chunk := await pipe.read(_LOG_BYTES):
            keep(chunk)
