"""The files that paths, folders and globs name."""

import hashlib
import os
import time
from functools import cache, partial
from pathlib import Path

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.docs.reading.documents import Document, Section, digest_of, unreadable
from telo_jupyter.modules.docs.reading.formats import READERS, sections_of

MAX_FILES = 100_000
MAX_FILE_BYTES = 100_000_000

#: A file that is written twice within this time may keep its timestamp.
_SETTLED_SECONDS = 2


class Files:
    """It hashes a file again only if that may have changed."""

    def __init__(self, patterns: list[str], directory: Path) -> None:
        self._patterns = [pattern.replace("\\", "/") for pattern in patterns]
        self._directory = directory
        self._known: dict[str, tuple[object, Document]] = {}
        # Every search scans, and making the paths would take most of its time.
        self._located = cache(partial(_located, directory))

    def scan(self) -> tuple[list[Document], list[str]]:
        """The documents, and the names of the files that are of no type that is read."""
        found: dict[str, Document] = {}
        others: set[str] = set()
        for pattern in self._patterns:
            # A folder or a bare * must not sweep up keys and data files.
            takes_any_type = not (pattern.endswith("*") or self._located(pattern)[1].is_dir())
            for match in self._matches(pattern):
                source, path = self._located(match)
                if takes_any_type or path.suffix.lower() in READERS:
                    found[source] = self._document(source, path)
                else:
                    others.add(source)
        return [found[source] for source in sorted(found)], sorted(others - found.keys())

    def _matches(self, pattern: str) -> list[str]:
        from wcmatch import glob

        _, path = self._located(pattern)
        if path.is_file():
            return [pattern]
        folder, wanted = (path, "**") if path.is_dir() else (self._directory, pattern)
        flags = glob.GLOBSTAR | glob.GLOBTILDE | glob.BRACE | glob.NODIR | glob.IGNORECASE
        matches = []
        for match in glob.iglob(wanted, flags=flags, root_dir=folder):
            # Word keeps such a file beside a document that is open.
            if not match.rpartition(os.sep)[2].startswith("~$"):
                matches.append(match if wanted == pattern else f"{pattern}/{match}")
            if len(matches) > MAX_FILES:
                message = f"'{pattern}' matches more than {MAX_FILES:,} files. Name fewer."
                raise InvokeError("ERR_INVALID_INPUT", message)
        if not matches:
            message = f"'{pattern}' matches no file. Paths start at {self._directory}."
            if "*" in pattern and "**" not in pattern:
                message += " To look in subfolders too, write **/ before the file's name."
            raise InvokeError("ERR_FILE", message)
        return matches

    def _document(self, source: str, path: Path) -> Document:
        try:
            status = path.stat()
            state = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        except OSError:
            state = None
        if state and source in self._known and self._known[source][0] == state:
            return self._known[source][1]
        try:
            # Git on Windows changes the line ends, and a recording must still fit.
            content = hashlib.sha256(_bytes_of(path, source).replace(b"\r\n", b"\n")).hexdigest()
        except InvokeError as error:
            content = error.message
        document = Document(source, digest_of(source, content), partial(_read, path, source))
        if state and abs(time.time() - status.st_mtime) > _SETTLED_SECONDS:
            self._known[source] = state, document
        return document


def _located(directory: Path, match: str) -> tuple[str, Path]:
    """Its name as a source, which is the same on every machine if it can be, and its path."""
    written = Path(match).expanduser() if match.startswith("~/") else Path(match)
    for start, name in ((directory, "."), (Path.home(), "~")):
        if written.is_relative_to(start):
            return _as_text(name / written.relative_to(start)), written
    return _as_text(written), directory / written


def _as_text(path: Path) -> str:
    """An old archive may give names that are not UTF-8."""
    return os.fsencode(path.as_posix()).decode(errors="backslashreplace")


def _read(path: Path, source: str) -> list[Section]:
    return sections_of(_bytes_of(path, source), source)


def _bytes_of(path: Path, source: str) -> bytes:
    try:
        # Reading a pipe or a device may never end.
        if not path.is_file():
            raise unreadable(source, "is not a file")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise unreadable(source, f"is larger than {MAX_FILE_BYTES // 10**6} MB")
        return path.read_bytes()
    except OSError as error:
        raise unreadable(source, f"cannot be read: {error.strerror}") from None
