"""The recording on disk: JSON Lines, only ever appended to, and indexed by key."""

import codecs
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from telo_jupyter.errors import InvokeError
from telo_jupyter.manifest.json_text import compact_json
from telo_jupyter.plugin import Json

VERSION = 1

_START = b'{"teloRecording":'
_HEAD = re.compile(re.escape(_START) + rb'(\d+),"key":"(\w+)","n":(\d+),')
_TAIL_BYTES = 256


class RecordingFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        #: For each key and number, where lines that claim it start. The last whole one counts.
        self._index: dict[tuple[str, int], list[int]] = {}
        self._keys: set[str] = set()
        self._models: list[Json] | None = None
        self._indexed_to = self._lines = 0
        self._tail = b""
        self._seen: tuple[int, int, int] | None = None

    @property
    def has_entries(self) -> bool:
        return bool(self._index)

    def has_key(self, key: str) -> bool:
        return key in self._keys

    def find(self, key: str, number: int) -> Json | None:
        return next(self.find_all(key, number), None)

    def find_all(self, key: str, number: int) -> Iterator[Json]:
        """The latest first."""
        self.refresh()
        for offset in reversed(self._index.get((key, number), ())):
            with self._opened() as file:
                file.seek(offset)
                entry = _parsed(file.readline())
            if entry and (entry.get("key"), entry.get("n")) == (key, number):
                yield entry

    def models(self) -> list[Json]:
        """The different settings that were recorded, the latest first."""
        self.refresh()
        if self._models is None:
            models = {compact_json(each.get("model")): each.get("model") for each in self.entries()}
            self._models = [each for each in reversed(models.values()) if isinstance(each, dict)]
        return self._models

    def entries(self) -> Iterator[Json]:
        self.refresh()
        if self._index:
            with self._opened() as file:
                for offsets in list(self._index.values()):
                    file.seek(offsets[-1])
                    if entry := _parsed(file.readline()):
                        yield entry

    def append(self, key: str, number: int, members: Json) -> None:
        line = compact_json({"teloRecording": VERSION, "key": key, "n": number, **members})
        # JSON allows these raw, but editors and `splitlines` take them for line ends.
        line = re.sub("[\x85\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", line)
        with self._opened("a+b") as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(size - 1, 0))
            after_a_torn_line = file.read(1) not in (b"", b"\n")
            data = (f"\n{line}\n" if after_a_torn_line else f"{line}\n").encode()
            # One write in append mode, so that two kernels never interleave their lines.
            if os.write(file.fileno(), data) != len(data):
                raise self._fault("could not be written whole. Is the disk full?")

    def check_writable(self) -> None:
        with self._opened("a+b"):
            pass

    def refresh(self) -> None:
        """Index what has been appended, by anyone. A file that was rewritten is read afresh."""
        try:
            status = self.path.stat()
        except (FileNotFoundError, NotADirectoryError):
            self._index, self._indexed_to, self._lines, self._seen = {}, 0, 0, None
            return
        seen = status.st_ino, status.st_size, status.st_mtime_ns
        if seen == self._seen:
            return
        with self._opened() as file:
            file.seek(max(0, self._indexed_to - _TAIL_BYTES))
            has_grown = self._seen and self._seen[0] == seen[0] and self._seen[1] < seen[1]
            if not has_grown or file.read(min(self._indexed_to, _TAIL_BYTES)) != self._tail:
                self._index, self._indexed_to, self._lines = {}, 0, 0
            self._seen = self._models = None
            file.seek(self._indexed_to)
            for line in file:
                self._index_line(line)
                if not line.endswith(b"\n"):
                    # Someone is writing it. Reading on would take its rest for a line of its own.
                    break
                self._indexed_to += len(line)
                self._lines += 1
            file.seek(max(0, self._indexed_to - _TAIL_BYTES))
            self._tail = file.read(min(self._indexed_to, _TAIL_BYTES))
        self._seen = seen

    def _index_line(self, line: bytes) -> None:
        # An entry may follow, on the same line, one that a dying process left unfinished.
        heads: list[Any] = [(head.start(), *head.groups()) for head in _HEAD.finditer(line)]
        text = line.removeprefix(codecs.BOM_UTF8).strip(b"\0 \t\r\n")
        if not heads and (entry := _parsed(line)) and {"teloRecording", "key", "n"} <= entry.keys():
            heads = [(0, entry["teloRecording"], str(entry["key"]).encode(), entry["n"])]
        if not heads and not (_START.startswith(text) or text.startswith(_START)):
            conflict = text.startswith((b"<<<<<<<", b"=======", b">>>>>>>"))
            why = "a merge conflict's marker. Delete the markers and keep both sides"
            why = why if conflict else "not an entry of a recording. Is this the right file?"
            raise self._fault(f"line {self._lines + 1} is {why}")
        if b"\r" in text:
            raise self._fault("has lines that end in CR alone. Save it with LF or CRLF.")
        for start, version, key, number in heads:
            if not (_is_count(version) and _is_count(number)) or int(version) > VERSION:
                raise self._fault(f"line {self._lines + 1} needs a newer telo-jupyter.")
            offsets = self._index.setdefault((key.decode(), int(number)), [])
            offsets.append(self._indexed_to + start)
            self._keys.add(key.decode())

    @contextmanager
    def _opened(self, mode: str = "rb") -> Iterator[BinaryIO]:
        try:
            if mode != "rb":
                self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open(mode) as file:
                yield file  # type: ignore[misc]
        except OSError as error:
            verb = "read" if mode == "rb" else "written"
            raise self._fault(f"cannot be {verb}: {error.strerror}.") from None

    def _fault(self, what: str) -> InvokeError:
        return InvokeError("ERR_RECORDING_FILE", f"The recording {self.path}: {what}")


def _is_count(value: object) -> bool:
    return isinstance(value, int) or (isinstance(value, bytes) and len(value) < 20)


def _parsed(line: bytes) -> Json | None:
    try:
        entry = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return entry if isinstance(entry, dict) else None
