"""The cache on disk: one SQLite database, which any number of processes share."""

import asyncio
import json
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from telo_jupyter.errors import TeloError
from telo_jupyter.plugin import Json, compact_json
from telo_jupyter.plugin.system import indexes
from telo_jupyter.plugin.system.folders import CACHE_VARIABLE, cache_folder

VERSION = 1
MAX_BYTES = 1_000_000_000
MAX_DAYS = 30
#: A claim lapses this long after its process has died.
CLAIM_SECONDS = 3.0

_DAY = 86_400
_TABLES = (
    "CREATE TABLE IF NOT EXISTS answers (digest TEXT PRIMARY KEY, stored REAL, answer TEXT)",
    "CREATE INDEX IF NOT EXISTS answers_by_age ON answers (stored)",
    "CREATE TABLE IF NOT EXISTS claims (digest TEXT PRIMARY KEY, owner TEXT, until REAL)",
)
_CLAIM = """
INSERT INTO claims SELECT :digest, :owner, :until
WHERE NOT EXISTS (SELECT 1 FROM answers WHERE digest = :digest)
ON CONFLICT (digest) DO UPDATE SET owner = :owner, until = :until WHERE until < :now
"""


def cache_file() -> Path:
    return cache_folder() / "answers" / "answers.sqlite3"


class CacheStore:
    """For one batch, on the background loop. After a fault it does nothing but say why."""

    def __init__(self) -> None:
        self.fault: str | None = None
        #: Sets a batch apart from an identical one that ran before it. It is part of each digest.
        self.repeat = 0
        self._path = cache_file()
        self._owner = os.urandom(8).hex()
        self._database: sqlite3.Connection | None = None
        self._renewal: asyncio.TimerHandle | None = None

    def get(self, digest: str) -> Json | None:
        cursor = self._run("SELECT answer FROM answers WHERE digest = ?", (digest,))
        with suppress(TypeError, ValueError, sqlite3.Error):
            row = cursor and cursor.fetchone()
            return dict(json.loads(row[0])) if row else None
        self.forget(digest)
        return None

    def claim(self, digest: str) -> bool:
        """Whether the request is ours to send: nobody has answered it, or is asking it now."""
        return self._claim(digest, self._owner, CLAIM_SECONDS)

    def count_repeat(self, digest: str) -> None:
        """Count this batch among those with the same digest, in whichever process they run."""
        self.repeat = next(n for n in count() if self._claim(f"{digest} {n}", "", _DAY))

    def put(self, digest: str, answer: Json) -> None:
        values = digest, time.time(), compact_json(answer)
        self._run("INSERT OR REPLACE INTO answers VALUES (?, ?, ?)", values)

    def release(self, digest: str) -> None:
        self._run("DELETE FROM claims WHERE digest = ? AND owner = ?", (digest, self._owner))

    def forget(self, digest: str) -> None:
        self._run("DELETE FROM answers WHERE digest = ?", (digest,))

    def close(self) -> None:
        if self._renewal:
            self._renewal.cancel()
        if self._database:
            with suppress(sqlite3.Error), closing(self._database):
                _prune(self._database)
        self._database = self._renewal = None

    def _claim(self, digest: str, owner: str, seconds: float) -> bool:
        now = time.time()
        values = {"digest": digest, "owner": owner, "now": now, "until": now + seconds}
        cursor = self._run(_CLAIM, values)
        return cursor is None or cursor.rowcount > 0

    def _run(self, statement: str, values: tuple[object, ...] | Json) -> sqlite3.Cursor | None:
        if self.fault:
            return None
        try:
            if self._database is None:
                self._database = _open(self._path)
                self._renew_claims()
            return self._database.execute(statement, values)
        except (sqlite3.Error, OSError) as error:
            self.fault = f"{_explained(error, self._path)} This batch's answers are not kept."
            return None

    def _renew_claims(self) -> None:
        self._renewal = asyncio.get_running_loop().call_later(CLAIM_SECONDS / 3, self._renew_claims)
        values = time.time() + CLAIM_SECONDS, self._owner
        self._run("UPDATE claims SET until = ? WHERE owner = ?", values)


@dataclass(frozen=True)
class CacheSummary:
    path: Path
    answers: int
    size: int


def summarise() -> CacheSummary:
    path = cache_file()
    if not path.exists():
        return CacheSummary(path, 0, 0)
    with _reported(path), closing(_open(path)) as database:
        (answers,) = database.execute("SELECT count(*) FROM answers").fetchone()
        return CacheSummary(path, answers, _size(database))


def clear() -> None:
    """Emptied in place, since other kernels may have it open. A damaged one is deleted."""
    path = cache_file()
    with _reported(path):
        indexes.clear()
        try:
            with closing(_open(path)) as database:
                database.executescript(
                    "DELETE FROM answers; VACUUM; PRAGMA wal_checkpoint(TRUNCATE)"
                )
        except sqlite3.DatabaseError:
            for file in path.parent.glob(f"{path.name}*"):
                file.unlink()


def _open(path: Path) -> sqlite3.Connection:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    database = sqlite3.connect(path, timeout=10, isolation_level=None)
    try:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > VERSION:
            raise sqlite3.NotSupportedError("a newer telo-jupyter wrote it")
        # Each answer logs seven whole pages, and a batch waits whenever the log goes to disk.
        database.execute("PRAGMA page_size = 1024")
        database.execute("PRAGMA wal_autocheckpoint = 4000")
        _use_write_ahead_log(database)
        # With the log, this still loses nothing when a process is killed.
        database.execute("PRAGMA synchronous = NORMAL")
        if version < VERSION:
            for statement in (*_TABLES, f"PRAGMA user_version = {VERSION}"):
                database.execute(statement)
        _prune(database)
    except BaseException:
        database.close()
        raise
    return database


def _use_write_ahead_log(database: sqlite3.Connection) -> None:
    """SQLite does not wait here for another process that is creating the same file."""
    for _ in range(20):
        with suppress(sqlite3.OperationalError):
            database.execute("PRAGMA journal_mode = WAL")
            return
        time.sleep(0.05)


def _prune(database: sqlite3.Connection) -> None:
    now = time.time()
    database.execute("DELETE FROM claims WHERE until < ?", (now,))
    database.execute("DELETE FROM answers WHERE stored < ?", (now - MAX_DAYS * _DAY,))
    oldest_tenth = """
        DELETE FROM answers WHERE rowid IN
        (SELECT rowid FROM answers ORDER BY stored LIMIT (SELECT count(*) / 10 + 1 FROM answers))
    """
    while _size(database) > MAX_BYTES and database.execute(oldest_tenth).rowcount:
        pass


def _size(database: sqlite3.Connection) -> int:
    pages, free, page_size = (
        database.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("page_count", "freelist_count", "page_size")
    )
    return int((pages - free) * page_size)


@contextmanager
def _reported(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        raise TeloError("ERR_FILE", _explained(error, path)) from None


def _explained(error: Exception, path: Path) -> str:
    is_damaged = type(error) is sqlite3.DatabaseError
    fix = "Run %telo cache clear." if is_damaged else f"Set {CACHE_VARIABLE} to another folder."
    cause = error.strerror if isinstance(error, OSError) else error
    return f"The cache {path} cannot be used: {cause}. {fix}"
