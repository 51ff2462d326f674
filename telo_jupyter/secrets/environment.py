"""Where variables and secrets come from, and keeping the secrets out of what is shown."""

import io
import json
import os
import re
import threading
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from telo_jupyter.errors import TeloError
from telo_jupyter.manifest.nodes import map_leaves
from telo_jupyter.secrets.masking import redact
from telo_jupyter.secrets.recognising import is_distinctive, is_key_variable, is_placeholder

#: Shorter values would be found inside ordinary words.
SHORTEST_PROTECTED = 5
_FILES = (".env.local", ".env")

#: Puts a question to a person when its turn comes, unless the second argument then says that it
#: has been answered.
Ask = Callable[[str, Callable[[], bool]], Awaitable[str | None]]


@dataclass(frozen=True)
class DeclaredSecrets:
    """Where an application's secrets lie, so that they are protected before anything reads them."""

    #: The environment variables of its `secrets`, and of its `variables`.
    secrets: set[str] = field(default_factory=set)
    variables: set[str] = field(default_factory=set)
    #: The folders whose `.env` files it may read.
    directories: set[Path] = field(default_factory=set)
    #: Reads, and so protects, each secret that has a value. It asks nobody.
    read: Callable[[], None] = lambda: None


class Environment:
    def __init__(self, ask: Ask) -> None:
        self._files: dict[Path, tuple[bytes, dict[str, str | None]]] = {}
        self._typed: dict[str, str] = {}
        self._ask = ask
        self._declared = DeclaredSecrets()
        self._last_seen: object = None
        self._is_reading = False
        #: Each protected value, with the ways in which it may be written.
        self._spellings: dict[str, set[str]] = {}
        self._protected: list[str] = []
        self._lock = threading.RLock()

    @property
    def protected(self) -> list[str]:
        """As of now. Longest first, so that a secret that contains another is replaced whole."""
        self._protect_declared()
        return self._protected

    def protected_in(self, texts: Iterable[str]) -> list[str]:
        """Those of `protected` that stand in one of `texts`, in whichever spelling."""
        with self._lock:
            if not (protected := self.protected):
                return []
            whole, found = "\0".join(texts), set[str]()
            for spellings in self._spellings.values():
                if any(spelling in whole for spelling in spellings):
                    found |= spellings
        return [secret for secret in protected if secret in found]

    def declare(self, declared: DeclaredSecrets) -> None:
        with self._lock:
            self._declared, self._last_seen = declared, None
        self._protect_declared()

    def get(self, name: str, directory: Path) -> str | None:
        """From the environment, then `.env.local`, then `.env`."""
        return self.get_each([name], directory)[name]

    def get_each(self, names: Iterable[str], directory: Path) -> dict[str, str | None]:
        """As `get`, with at most one look at each file. Every call to a resource comes here."""
        values = {name: os.environ.get(name) for name in names}
        for file in _FILES:
            if unset := [name for name, value in values.items() if value is None]:
                found = self._dotenv(directory / file)
                values |= {name: found.get(name) for name in unset}
        return values

    def known_secret(self, name: str, directory: Path) -> str | None:
        value = self.get(name, directory)
        return value or self._typed.get(name, value)

    async def ask_for(self, name: str, directory: Path, needed_by: str) -> None:
        question = f"{needed_by} needs {name} (hidden, and never saved): "
        if answer := (await self._ask(question, lambda: name in self._typed) or "").strip():
            self._typed[name] = answer
        if name not in self._typed:
            raise TeloError(
                "ERR_MANIFEST_VALIDATION_FAILED",
                f"{needed_by} needs the secret {name}, which is not set.\n"
                f"Set it in the environment, or add a line {name}=... to {directory / '.env'}",
                {"missing": [name]},
            )

    def forget_typed(self, names: set[str]) -> None:
        for name in names:
            self._typed.pop(name, None)

    def protect(self, value: str) -> None:
        value = value.strip()
        if value not in self._spellings and (spellings := _spellings_of(value)):
            with self._lock:
                self._spellings[value] = spellings
                self._protected = sorted({*self._protected, *spellings}, key=len, reverse=True)

    def redact(self, text: str) -> str:
        return redact(text, self.protected)

    def redact_values(self, node: Any) -> Any:
        secrets = self.protected
        return map_leaves(node, lambda v: redact(v, secrets) if isinstance(v, str) else v)

    def _protect_declared(self) -> None:
        """Also a value that another one overrides, since a tool may read the file."""
        declared = self._declared
        names = declared.secrets | declared.variables
        with self._lock:
            own = {n: os.environ.get(n) for n in os.environ if n in names or is_key_variable(n)}
            files = [_bytes_of(folder / file) for folder in declared.directories for file in _FILES]
            if (own, files) == self._last_seen or self._is_reading:
                return
            for name, value in [*own.items(), *(pair for f in files for pair in _readable(f))]:
                is_a_key = is_key_variable(name) and is_distinctive(value or "")
                if value and (name in declared.secrets or is_a_key):
                    self.protect(value)
            self._is_reading = True  # A fault in reading asks for `protected` too.
            try:
                declared.read()
            finally:
                self._is_reading = False
            self._last_seen = own, files

    def _dotenv(self, path: Path) -> dict[str, str | None]:
        # `.env` is also a common name for a virtual environment's folder.
        if not path.is_file():
            return {}
        try:
            content = path.read_bytes()
            if path not in self._files or self._files[path][0] != content:
                self._files[path] = content, _parse_dotenv(content.decode("utf-8-sig"), path)
        except OSError as error:
            raise TeloError("ERR_FILE", f"Cannot read {path}: {error.strerror}.") from None
        except UnicodeDecodeError:
            raise TeloError("ERR_FILE", f"{path} is not UTF-8 text. Save it as UTF-8.") from None
        return self._files[path][1]


def _spellings_of(value: str) -> set[str]:
    if len(value) < SHORTEST_PROTECTED or is_placeholder(value):
        return set()
    quoted = (json.dumps(value), json.dumps(value, ensure_ascii=False), repr(value))
    spellings = {value, quote(value, safe="", errors="replace"), *(text[1:-1] for text in quoted)}
    decoded = unquote(value).strip()
    return spellings if decoded == value else spellings | _spellings_of(decoded)


def _bytes_of(path: Path) -> bytes:
    with suppress(OSError):
        if path.is_file():
            return path.read_bytes()
    return b""


def _readable(content: bytes) -> list[tuple[str, str | None]]:
    """The settings of a `.env` file, even if it has faults. Those are told when one is needed."""
    if not content:
        return []
    from dotenv.parser import parse_stream

    text = io.StringIO(content.decode("utf-8-sig", "replace"), newline=None)
    return [(binding.key, binding.value) for binding in parse_stream(text) if binding.key]


def _parse_dotenv(text: str, path: Path) -> dict[str, str | None]:
    from dotenv import dotenv_values
    from dotenv.parser import parse_stream

    if "\0" in text:
        raise TeloError("ERR_FILE", f"{path} is not UTF-8 text. Save it as UTF-8.")
    for binding in parse_stream(io.StringIO(text, newline=None)):
        written = binding.original.string
        line = binding.original.line + written[: len(written) - len(written.lstrip())].count("\n")
        if binding.error:
            raise TeloError("ERR_FILE", f"{path}, line {line}: write NAME=value, one a line.")
        if re.fullmatch("[“„‘].*[”“’]", binding.value or ""):
            raise TeloError("ERR_FILE", f'{path}, line {line}: replace the curly quotes by ".')
    return dotenv_values(stream=io.StringIO(text, newline=None))
