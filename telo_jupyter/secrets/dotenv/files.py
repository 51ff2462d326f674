"""The `.env` files as they are now. Every call looks, so only a change is parsed again."""

import asyncio
import os
import stat
import time
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from telo_jupyter.errors import TeloError
from telo_jupyter.secrets.dotenv.folders import dotenv_paths, is_trusted
from telo_jupyter.secrets.dotenv.lines import MAX_SIZE, Setting, read_settings, variables_read_by
from telo_jupyter.secrets.dotenv.pipes import read_pipe

#: How long a project's root is taken to stay where it is.
_ROOT_SECONDS = 1.0


@dataclass
class DotenvFile:
    path: Path
    content: bytes = b""
    #: Why it cannot be read, which is told only when it is needed.
    fault: str | None = None
    settings: list[Setting] = field(default_factory=list)
    #: The variables that its values read, as the environment had them.
    reads: dict[str, str | None] = field(default_factory=dict)

    @classmethod
    def parsed(cls, path: Path, content: bytes) -> "DotenvFile":
        if len(content) > MAX_SIZE:
            return cls(path, content, f"{path} is larger than {MAX_SIZE >> 20} MB.")
        text = content.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")
        fault = f"{path} is not UTF-8 text. Save it as UTF-8." if "\0" in text else None
        reads = {name: os.environ.get(name) for name in variables_read_by(text)}
        return cls(path, content, fault, read_settings(text), reads)

    def __post_init__(self) -> None:
        self._latest = {setting.name: setting for setting in self.settings}

    def get(self, name: str) -> str | None:
        if self.fault:
            raise TeloError("ERR_FILE", self.fault)
        if (setting := self._latest.get(name)) and setting.fault:
            raise TeloError("ERR_FILE", f"{self.path}, line {setting.line}: {setting.fault}.")
        return setting.value if setting else None


class DotenvFiles:
    def __init__(self) -> None:
        self._paths: dict[Path, tuple[float, list[Path]]] = {}
        self._files: dict[Path, DotenvFile] = {}
        #: What each pipe last gave, and the inode of each that need not be read again.
        self._piped: dict[Path, bytes] = {}
        self._pipes_read: dict[Path, int] = {}
        self._turn = asyncio.Lock()

    def of(self, directory: Path) -> Iterator[DotenvFile]:
        """Nearest first. A pipe is empty until `read_pipes` has read it."""
        for path, status in self._existing(directory):
            try:
                content = _bytes_of(path) if stat.S_ISREG(status.st_mode) else self._piped.get(path)
            except OSError as error:
                yield DotenvFile(path, fault=f"Cannot read {path}: {error.strerror}.")
            else:
                yield self._parsed(path, content or b"")

    def unread_pipes(self, directories: Iterable[Path]) -> dict[Path, int]:
        return {
            path: status.st_ino
            for directory in directories
            for path, status in self._existing(directory)
            if stat.S_ISFIFO(status.st_mode) and self._pipes_read.get(path) != status.st_ino
        }

    async def read_pipes(self, directories: Iterable[Path]) -> None:
        """Each only once, since its writer may ask a person every time."""
        for path, inode in self.unread_pipes(directories).items():
            async with self._turn:
                if self._pipes_read.get(path) != inode:
                    await self._read_pipe(path)
                    self._pipes_read[path] = inode

    def expire_pipes(self) -> None:
        self._pipes_read.clear()

    async def _read_pipe(self, path: Path) -> None:
        try:
            content, why = await read_pipe(path), "nothing wrote to this named pipe"
        except OSError as error:
            content, why = b"", str(error.strerror)
        if content:
            self._piped[path] = content
        elif path not in self._piped:
            warnings.warn(f"{path} was not read: {why}.", stacklevel=1)

    def _existing(self, directory: Path) -> Iterator[tuple[Path, os.stat_result]]:
        found_at, paths = self._paths.get(directory, (0.0, []))
        if not paths or time.monotonic() - found_at > _ROOT_SECONDS:
            paths = dotenv_paths(directory)
            self._paths[directory] = time.monotonic(), paths
        for path in paths:
            try:
                status = path.stat()
            except OSError:
                continue
            # `.env` is also a common name for a virtual environment's folder.
            is_readable = stat.S_ISREG(status.st_mode) or stat.S_ISFIFO(status.st_mode)
            if is_readable and is_trusted(path, status, directory):
                yield path, status

    def _parsed(self, path: Path, content: bytes) -> DotenvFile:
        file = self._files.get(path)
        if (
            file is None
            or file.content != content
            or any(os.environ.get(name) != value for name, value in file.reads.items())
        ):
            file = self._files[path] = DotenvFile.parsed(path, content)
        return file


def _bytes_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(min(os.fstat(file.fileno()).st_size, MAX_SIZE) + 1)
