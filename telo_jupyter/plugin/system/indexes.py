"""The part of the cache that holds search indexes, one file each."""

import time
from contextlib import suppress
from pathlib import Path

from telo_jupyter.plugin.system.folders import cache_folder

SUFFIX = ".sqlite3"
#: An index that has not been searched for so long is deleted.
MAX_DAYS = 90


def index_folder() -> Path:
    return cache_folder() / "indexes"


def sizes() -> list[int]:
    return [file.stat().st_size for file in index_folder().glob(f"*{SUFFIX}")]


def clear() -> None:
    """With their journals. The lock files stay, since a kernel may hold one."""
    for file in index_folder().glob(f"*{SUFFIX}*"):
        file.unlink(missing_ok=True)


def prune() -> None:
    for file in index_folder().glob(f"*{SUFFIX}"):
        with suppress(OSError):
            if file.stat().st_mtime < time.time() - MAX_DAYS * 86_400:
                file.unlink()
