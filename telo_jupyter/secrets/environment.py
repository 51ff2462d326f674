"""Where variables and secrets come from, and keeping the secrets out of what is shown."""

from __future__ import annotations

import io
import json
import os
import re
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from telo_jupyter.errors import TeloError
from telo_jupyter.manifest.nodes import map_leaves
from telo_jupyter.secrets.masking import redact
from telo_jupyter.secrets.recognising import is_placeholder

#: Shorter values would be found inside ordinary words.
SHORTEST_PROTECTED = 5

#: Puts a question to a person when its turn comes, unless the second argument then says that it
#: has been answered.
Ask = Callable[[str, Callable[[], bool]], Awaitable[str | None]]


class Environment:
    def __init__(self, ask: Ask) -> None:
        self._files: dict[Path, tuple[bytes, dict[str, str | None]]] = {}
        self._typed: dict[str, str] = {}
        self._ask = ask
        #: Longest first, so that a secret that contains another is replaced whole.
        self.protected: list[str] = []

    def get(self, name: str, directory: Path) -> str | None:
        """From the environment, then `.env.local`, then `.env`."""
        return self.get_each([name], directory)[name]

    def get_each(self, names: Iterable[str], directory: Path) -> dict[str, str | None]:
        """As `get`, with at most one look at each file. Every call to a resource comes here."""
        values = {name: os.environ.get(name) for name in names}
        for file in (".env.local", ".env"):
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
        is_new = len(value) >= SHORTEST_PROTECTED and value not in self.protected
        if is_new and not is_placeholder(value):
            spellings = {value, json.dumps(value)[1:-1], repr(value)[1:-1]}
            spellings.add(quote(value, safe="", errors="replace"))
            self.protected = sorted({*self.protected, *spellings}, key=len, reverse=True)
            self.protect(unquote(value))

    def redact(self, text: str) -> str:
        return redact(text, self.protected)

    def redact_values(self, node: Any) -> Any:
        return map_leaves(node, lambda leaf: self.redact(leaf) if isinstance(leaf, str) else leaf)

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
