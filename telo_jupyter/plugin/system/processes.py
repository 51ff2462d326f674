"""A child process that survives an interrupt, and ends when it is stopped or the kernel is gone."""

from __future__ import annotations

import asyncio
import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

import psutil

from telo_jupyter.plugin.system import guard

MAX_LINE_BYTES = 256 << 20
#: The variables that Python may need in order to start. Keys are not among them.
PYTHON_VARIABLES = (
    *("PATH", "HOME", "LANG", "LC_*", "TMPDIR", "*LD_LIBRARY_PATH"),
    *("PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "PYTHONNOUSERSITE", "PYTHONUTF8"),
    *("SYSTEMROOT", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "TEMP", "TMP"),
)
# Windows has no sessions. With a hidden console of its own, a child gets no Ctrl-C of ours.
_OWN_CONSOLE = getattr(subprocess, "CREATE_NO_WINDOW", 0)
_LOG_BYTES = 1 << 16


def inherited(*patterns: str) -> dict[str, str]:
    """The environment's variables whose names, in upper case, match a pattern such as `HF_*`."""
    return {
        name: value
        for name, value in os.environ.items()
        if any(fnmatchcase(name.upper(), pattern) for pattern in patterns)
    }


class ChildProcess:
    """A program that runs under `guard`, with pipes to its input and output."""

    def __init__(self, guard_process: asyncio.subprocess.Process, grace_seconds: float) -> None:
        assert guard_process.stdin and guard_process.stdout and guard_process.stderr
        self.stdin, self.stdout = guard_process.stdin, guard_process.stdout
        self._guard = guard_process
        self._grace_seconds = grace_seconds
        self._program: psutil.Process | None = None
        self._log = bytearray()
        self._logging = asyncio.create_task(_drain(guard_process.stderr, self.log))

    @classmethod
    async def start(
        cls,
        argv: list[str],
        env: Mapping[str, str],
        directory: Path | None = None,
        grace_seconds: float = 0,
    ) -> ChildProcess:
        """`env` is all that it inherits. `grace_seconds` pass between terminating and killing."""
        job = {"argv": argv, "env": env, "owner": os.getpid(), "graceSeconds": grace_seconds}
        guard_process = await asyncio.create_subprocess_exec(
            # -P keeps the guard's neighbours from standing in for Python's own modules.
            *(sys.executable, "-P", guard.__file__),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            env=inherited(*PYTHON_VARIABLES) | {guard.JOB_VARIABLE: json.dumps(job)},
            cwd=directory,
            limit=MAX_LINE_BYTES,
            # Jupyter interrupts a kernel by signalling its whole process group.
            start_new_session=True,
            creationflags=_OWN_CONSOLE,
        )
        return cls(guard_process, grace_seconds)

    def program(self) -> psutil.Process | None:
        """The program's process, while it runs. Once found, it can be ended without its guard."""
        with suppress(psutil.Error, ValueError):
            if self._program is None and self._guard.returncode is None:
                children = psutil.Process(self._guard.pid).children()
                self._program = min(children, key=lambda child: (child.create_time(), child.pid))
            if self._program and self._program.is_running():
                return None if self._program.status() == psutil.STATUS_ZOMBIE else self._program
        return None

    def log(self, output: bytes) -> None:
        self._log += output
        del self._log[:-_LOG_BYTES]

    def last_output(self) -> str:
        """The end of what it wrote to stderr. It may hold a key."""
        return self._log.decode(errors="replace").strip()

    def how_it_ended(self) -> str:
        status = self._guard.returncode
        if status is None or status < 0:
            return "stopped"
        # Like a shell, the guard reports a signal as 128 more than its number.
        try:
            ending = signal.Signals(status - 128)
        except ValueError:
            return f"exited with status {status}"
        if ending.name == "SIGKILL":
            return "was killed, perhaps for lack of memory"
        if ending.name in ("SIGTERM", "SIGINT", "SIGHUP"):
            return f"was ended by {ending.name}"
        return f"crashed ({signal.strsignal(ending)})"

    async def ends_within(self, seconds: float) -> bool:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._guard.wait(), seconds)
        return self._guard.returncode is not None

    async def stop(self, seconds_to_leave: float = 0) -> None:
        """Closes its input, waits for it to leave, and then has the guard end it."""
        program, family = self.program(), []
        with suppress(psutil.Error):
            family = [program, *program.children(recursive=True)] if program else []
        self.stdin.close()
        discarding = asyncio.create_task(_drain(self.stdout, lambda _: None))
        if not await self.ends_within(seconds_to_leave):
            with suppress(ProcessLookupError):
                self._guard.terminate()
            await self.ends_within(self._grace_seconds + 3)
        for process in family:  # In case the guard itself was killed.
            with suppress(psutil.Error):
                process.kill()
        _, unfinished = await asyncio.wait([self._logging, discarding], timeout=1)
        for task in unfinished:
            task.cancel()


async def _drain(pipe: asyncio.StreamReader, keep: Callable[[bytes], None]) -> None:
    while chunk := await pipe.read(_LOG_BYTES):
        keep(chunk)
