"""The parent's side of a worker process."""

from __future__ import annotations

import asyncio
import json
import os
import signal
import sys
import tempfile
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import IO

from telo_jupyter.errors import InvokeError
from telo_jupyter.plugin import Json

#: What Python and llama.cpp need of the environment. Keys are not among it.
_INHERITED = (
    *("PATH", "HOME", "LANG", "LC_*", "TMPDIR", "XDG_CACHE_HOME", "*LD_LIBRARY_PATH"),
    *("PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "PYTHONNOUSERSITE", "PYTHONUTF8"),
    *("SYSTEMROOT", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "TEMP", "TMP"),
    *("GGML_*", "OMP_*", "GOMP_*", "GLIBC_TUNABLES", "*_VISIBLE_DEVICES"),
)
_SETTINGS = {
    # By default a thread that waits for another spins so long that, beside any other busy process,
    # answers come twenty times slower.
    "GOMP_SPINCOUNT": "3000",
    # Each token reads all the weights, and small pages make the CPU look up each one anew.
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}
_LOG_TAIL_BYTES = 8192


class Child:
    """A worker that lives until it is stopped or this process ends."""

    def __init__(self, process: asyncio.subprocess.Process, log: IO[bytes]) -> None:
        self._process = process
        self._log = log

    @classmethod
    async def start(cls, worker: str, job: Json, inherit: tuple[str, ...] = ()) -> Child:
        environment = {
            name: value
            for name, value in os.environ.items()
            if any(fnmatchcase(name.upper(), pattern) for pattern in (*_INHERITED, *inherit))
        }
        log = tempfile.TemporaryFile()  # noqa: SIM115  (closed by stop)
        process = await asyncio.create_subprocess_exec(
            # -P keeps a notebook's own random.py or gguf.py from being imported.
            *(sys.executable, "-P", "-m", f"{__package__}.workers.{worker}"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=log,
            env=_SETTINGS | environment,
            # Jupyter interrupts a kernel by signalling its whole process group.
            start_new_session=True,
        )
        assert process.stdin
        process.stdin.write(json.dumps(job).encode() + b"\n")
        return cls(process, log)

    @property
    def is_running(self) -> bool:
        return self._process.returncode is None

    async def receive(self) -> Json | None:
        """The worker's next message, or `None` once it has ended."""
        assert self._process.stdout
        line = await self._process.stdout.readline()
        if not line.endswith(b"\n"):
            await self._process.wait()
            return None
        message: Json = json.loads(line)
        if "error" in message:
            raise InvokeError(**message["error"])
        return message

    async def ends_within(self, seconds: float) -> bool:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._process.wait(), seconds)
        return not self.is_running

    def how_it_ended(self) -> str:
        code = self._process.returncode or 0
        if code >= 0:
            return f"exited with status {code}"
        if code == -signal.SIGKILL:
            return "was killed, perhaps for lack of memory"
        return f"crashed ({signal.strsignal(-code)})"

    def last_lines(self) -> list[str]:
        """The end of the log of a worker that has ended."""
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES))
        return self._log.read().decode(errors="replace").strip().splitlines()

    async def stop(self) -> None:
        with suppress(ProcessLookupError):
            self._process.kill()
        assert self._process.stdin
        self._process.stdin.close()
        self._log.close()
        await self._process.wait()
