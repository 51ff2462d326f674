"""Where variables and secrets come from, and keeping the secrets out of what is shown."""

import json
import os
import threading
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from telo_jupyter.errors import TeloError
from telo_jupyter.manifest.nodes import map_texts
from telo_jupyter.secrets.dotenv.files import DotenvFiles
from telo_jupyter.secrets.masking import redact
from telo_jupyter.secrets.recognising import is_distinctive, is_key_variable, is_placeholder

#: Shorter values would be found inside ordinary words.
SHORTEST_PROTECTED = 5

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
        self._files = DotenvFiles()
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
        """Those of `protected` that stand in one of `texts`, in whichever spelling.

        It looks for no new secret, so read `protected` first.
        """
        with self._lock:
            protected = self._protected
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
        """From the environment, then the nearest file. An empty value hides no other."""
        return self.get_each([name], directory)[name]

    def get_each(self, names: Iterable[str], directory: Path) -> dict[str, str | None]:
        """As `get`, with at most one look at each file. Every call to a resource comes here."""
        values = {name: os.environ.get(name) for name in names}
        files = self._files.of(directory)
        while (unset := [n for n in values if _is_empty(values[n])]) and (
            file := next(files, None)
        ):
            values |= {name: value for name in unset if (value := file.get(name)) is not None}
        return values

    def has_unread_pipes(self, directory: Path) -> bool:
        return bool(self._files.unread_pipes([directory]))

    async def read_pipes(self, *directories: Path) -> None:
        """`get` never waits, so a `.env` that is a named pipe is read by this beforehand."""
        await self._files.read_pipes({*directories, *self._declared.directories})

    def origin(self, name: str, directory: Path) -> str | None:
        """Words on where `known_secret` finds a value, and on any other that it hides."""
        values = {"the environment": os.environ.get(name)}
        for file in self._files.of(directory):
            with suppress(TeloError):
                values[str(file.path)] = file.get(name)
        places = [place for place, value in values.items() if not _is_empty(value)]
        if not places:
            return "was typed at the prompt" if name in self._typed else None
        used, *others = places
        if hidden := [place for place in others if values[place] != values[used]]:
            return f"came from {used}, which hides a different value in {' and '.join(hidden)}"
        return f"came from {used}"

    def known_secret(self, name: str, directory: Path) -> str | None:
        value = self.get(name, directory)
        return value or self._typed.get(name, value)

    async def ask_for(self, name: str, directory: Path, needed_by: str) -> None:
        question = f"{needed_by} needs {name} (hidden, and never saved): "
        if answer := (await self._ask(question, lambda: name in self._typed) or "").strip():
            self._typed[name] = answer
        if name not in self._typed:
            self._files.expire_pipes()
            nearest = next((file.path for file in self._files.of(directory)), directory / ".env")
            raise TeloError(
                "ERR_MANIFEST_VALIDATION_FAILED",
                f"{needed_by} needs the secret {name}, which is not set.\n"
                f"Set it in the environment, or add a line {name}=... to {nearest}",
                {"missing": [name]},
            )

    def forget_refused(self, names: Iterable[str]) -> None:
        """The next call asks again, of a person or of a pipe."""
        self._files.expire_pipes()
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
        return map_texts(node, lambda text: redact(text, secrets))

    def _protect_declared(self) -> None:
        """Also a value that another one overrides, since a tool may read the file."""
        declared = self._declared
        names = declared.secrets | declared.variables
        with self._lock:
            own = {n: os.environ.get(n) for n in os.environ if n in names or is_key_variable(n)}
            files = [file for folder in declared.directories for file in self._files.of(folder)]
            if (own, files) == self._last_seen or self._is_reading:
                return
            written = [(each.name, each.value) for file in files for each in file.settings]
            for name, value in [*own.items(), *written]:
                is_a_key = is_key_variable(name) and is_distinctive(value or "")
                if value and (name in declared.secrets or is_a_key):
                    self.protect(value)
            self._is_reading = True  # A fault in reading asks for `protected` too.
            try:
                declared.read()
            finally:
                self._is_reading = False
            self._last_seen = own, files


def _spellings_of(value: str) -> set[str]:
    if len(value) < SHORTEST_PROTECTED or is_placeholder(value):
        return set()
    quoted = (json.dumps(value), json.dumps(value, ensure_ascii=False), repr(value))
    spellings = {value, quote(value, safe="", errors="replace"), *(text[1:-1] for text in quoted)}
    decoded = unquote(value).strip()
    return spellings if decoded == value else spellings | _spellings_of(decoded)


def _is_empty(value: str | None) -> bool:
    return not (value or "").strip()
