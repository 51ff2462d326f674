"""DuckDB in a child process, as the kernel sees it.

DuckDB's own limit and interrupt do not reach inside a function such as `repeat`, so one query could
take the kernel's memory or outlast Stop. A process can always be ended.
"""

import asyncio
import base64
import json
import sys
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import psutil

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.data.config import TablesConfig
from telo_jupyter.modules.data.sources import Source, write_arrow
from telo_jupyter.plugin import Json
from telo_jupyter.plugin.system.processes import PYTHON_VARIABLES, ChildProcess, inherited

_WATCH_SECONDS = 0.02
_PIPE_BYTES = 1 << 20
_ASK_FOR_LESS = "Check its joins, and filter or aggregate earlier."


@dataclass(frozen=True)
class Rows:
    #: An Arrow table.
    data: Any
    #: What the model and the person should know of it.
    notes: list[str]


class Database:
    """It holds a copy of the tables, and serves one call at a time."""

    def __init__(self, config: TablesConfig) -> None:
        self._config = config
        self._process: ChildProcess | None = None
        self._versions: list[tuple[str, str]] = []
        #: Of each table: its rows, its columns and their typical values.
        self.profiles: list[Json] = []

    def holds(self, sources: list[Source]) -> bool:
        is_running = self._process is not None and self._process.program() is not None
        return is_running and self._versions == _versions(sources)

    async def load(self, sources: list[Source]) -> None:
        await self.close()
        # -P keeps a notebook's own csv.py or duckdb.py from being imported.
        argv = [sys.executable, "-P", "-m", f"{__package__}.worker"]
        process = self._process = await ChildProcess.start(argv, inherited(*PYTHON_VARIABLES))
        tables = [{"name": s.name, "format": s.format, "path": s.path} for s in sources]
        try:
            _send(process, {"tables": tables, "maxMemory": self._config.max_memory})
            with suppress(ConnectionError):  # Its reply says why it has left.
                for source in sources:
                    if source.arrow is not None:
                        await _send_arrow(process, source.arrow)
            self.profiles = _checked(await _receive(process))["profiles"]
        except BaseException:
            await self.close()
            raise
        self._versions = _versions(sources)

    async def query(self, sql: str) -> Rows:
        import pyarrow as pa

        assert self._process
        try:
            reply = await self._within_limits(self._process, sql)
        except BaseException:
            await self.close()
            raise
        data = pa.ipc.open_stream(base64.b64decode(_checked(reply)["arrow"])).read_all()
        most = self._config.max_rows
        cut = [f"The result was cut after {most:,} rows (maxRows)."] if data.num_rows > most else []
        return Rows(data.slice(0, most), reply["notes"] + cut)

    async def close(self) -> None:
        process, self._process, self._versions = self._process, None, []
        if process:
            await process.stop()

    async def _within_limits(self, process: ChildProcess, sql: str) -> Json:
        config, clock = self._config, asyncio.get_running_loop().time
        deadline, most_bytes = clock() + config.timeout, _memory(process) + config.max_memory * 1e6
        _send(process, {"sql": sql, "rows": config.max_rows + 1})
        reply = asyncio.create_task(_receive(process))
        try:
            while not (await asyncio.wait([reply], timeout=_WATCH_SECONDS))[0]:
                if clock() > deadline:
                    message = f"The query took more than {config.timeout:g} s (timeout)."
                    raise InvokeError("ERR_QUERY_LIMIT", f"{message} {_ASK_FOR_LESS}")
                if _memory(process) > most_bytes:
                    raise self._out_of_memory()
            if reply.result().get("isOutOfMemory"):
                raise self._out_of_memory()
            return reply.result()
        finally:
            reply.cancel()
            await asyncio.gather(reply, return_exceptions=True)

    def _out_of_memory(self) -> InvokeError:
        message = f"The query needs more than {self._config.max_memory:,} MB (maxMemory)."
        return InvokeError("ERR_QUERY_LIMIT", f"{message} {_ASK_FOR_LESS}")


def _versions(sources: list[Source]) -> list[tuple[str, str]]:
    return [(source.path, source.version) for source in sources]


def _memory(process: ChildProcess) -> int:
    with suppress(psutil.Error):
        if program := process.program():
            return program.memory_info().rss
    return 0


def _send(process: ChildProcess, message: Json) -> None:
    process.stdin.write(json.dumps(message).encode() + b"\n")


async def _send_arrow(process: ChildProcess, table: Any) -> None:
    import pyarrow as pa

    sink = pa.BufferOutputStream()
    await asyncio.to_thread(write_arrow, table, sink)
    data = memoryview(sink.getvalue())
    for start in range(0, len(data), _PIPE_BYTES):
        process.stdin.write(bytes(data[start : start + _PIPE_BYTES]))
        await process.stdin.drain()


async def _receive(process: ChildProcess) -> Json:
    line = await process.stdout.readline()
    if not line.endswith(b"\n"):
        await process.stop(seconds_to_leave=5)
        cause = process.last_output().rpartition("\n")[2]
        message = f"DuckDB's process {process.how_it_ended()}. {cause}"
        raise InvokeError("ERR_QUERY_FAILED", message.strip())
    reply: Json = json.loads(line)
    return reply


def _checked(reply: Json) -> Json:
    if "error" in reply:
        raise InvokeError(**reply["error"])
    return reply
