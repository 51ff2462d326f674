"""What grows with the rows is kept on disk. None of it outlives the process, even after a kill."""

import pickle
import sqlite3
from collections.abc import Iterator, MutableMapping
from pathlib import Path
from tempfile import TemporaryFile
from typing import Generic, TypeVar

T = TypeVar("T")


class Spool(Generic[T]):
    """A list to append to, and then to read in order."""

    def __init__(self, folder: Path | None) -> None:
        self._file = TemporaryFile(dir=folder)  # noqa: SIM115
        self._length = 0

    def append(self, item: T) -> None:
        pickle.dump(item, self._file)
        self._length += 1

    def __iter__(self) -> Iterator[T]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._length))

    def close(self) -> None:
        self._file.close()


class Counts(MutableMapping[str, int]):
    def __init__(self) -> None:
        # A batch is planned on one thread and then runs on another, never on both at once.
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.execute("CREATE TABLE counts (key TEXT PRIMARY KEY, n INT) WITHOUT ROWID")

    def __getitem__(self, key: str) -> int:
        for (count,) in self._database.execute("SELECT n FROM counts WHERE key = ?", (key,)):
            return int(count)
        raise KeyError(key)

    def __setitem__(self, key: str, count: int) -> None:
        self._database.execute("INSERT OR REPLACE INTO counts VALUES (?, ?)", (key, count))

    def __delitem__(self, key: str) -> None:
        self._database.execute("DELETE FROM counts WHERE key = ?", (key,))

    def __iter__(self) -> Iterator[str]:
        return (key for (key,) in self._database.execute("SELECT key FROM counts"))

    def __len__(self) -> int:
        return int(self._database.execute("SELECT count(*) FROM counts").fetchone()[0])

    def close(self) -> None:
        self._database.close()
