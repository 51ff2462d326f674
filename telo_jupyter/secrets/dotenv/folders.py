"""Which `.env` files apply to a folder."""

import os
import stat
import tempfile
from itertools import takewhile
from pathlib import Path

_NAMES = (".env.local", ".env")
#: What marks a project's root. The second group also turns up in a project's subfolders, so it
#: counts only where nothing of the first is found.
_ROOT_MARKS = (
    (".git", ".hg", "pyproject.toml"),
    ("Makefile", "requirements.txt", "environment.yml", "setup.py"),
)


def dotenv_paths(directory: Path) -> list[Path]:
    """Where to look, nearest first. The files need not exist."""
    return [folder / name for folder in _up_to_the_root(directory) for name in _NAMES]


def is_trusted(path: Path, status: os.stat_result, directory: Path) -> bool:
    """Another user's file counts only beside the notebook, as in a container, and not in /tmp."""
    if _is_own(status):
        return True
    return path.parent == directory and not directory.stat().st_mode & stat.S_ISVTX


def _is_own(status: os.stat_result) -> bool:
    return os.name != "posix" or status.st_uid == os.geteuid()


def _up_to_the_root(directory: Path) -> list[Path]:
    parents = Path(os.path.realpath(directory)).parents
    folders = [directory, *takewhile(_is_private, parents)]
    for marks in _ROOT_MARKS:
        for index, folder in enumerate(folders):
            if any(os.path.lexists(folder / mark) for mark in marks):
                return folders[: index + 1]
    return [directory]


def _is_private(folder: Path) -> bool:
    """A file that someone else put there could send prompts and keys to their server."""
    try:
        status = folder.stat()
        is_open_to_all = os.name == "posix" and status.st_mode & stat.S_IWOTH
        is_shared = is_open_to_all or folder.samefile(tempfile.gettempdir())
    except OSError:
        return False
    return _is_own(status) and not is_shared and folder != folder.parent
