"""Declaring what a manifest or a notebook holds, and keeping every mistake. Nothing runs."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from textwrap import dedent

from telo_jupyter.api.application import read_manifest
from telo_jupyter.errors import TeloError
from telo_jupyter.manifest.diagnostics import ManifestError, Mistakes, in_order
from telo_jupyter.manifest.parse import parse
from telo_jupyter.manifest.source import Position, Source
from telo_jupyter.runtime.compile.unit import APPLICATION, LIBRARY
from telo_jupyter.runtime.execute.runtime import Runtime
from telo_jupyter.secrets.excerpts import Excerpts

#: Blank lines, comments, and cell magics that run their body as a cell.
_LEAD = r"(?P<lead>(?:[ \t]*(?:#.*|%%(?:time|capture)\b.*)?\n)*)"
_CELL_MAGIC = re.compile(rf"{_LEAD}(?P<indent>[ \t]*)%%(?P<name>\w+)(?P<rest>.*)\n?")
_COMMAND = re.compile(r"(?m)^[ \t]*(?:\w+[ \t]*=[ \t]*)?%telo[ \t]+(load|remove)\b[ \t]*(.*)")
#: Tags of a cell that is meant to fail, as nbclient and nbval read them.
_MEANT_TO_FAIL = {"raises-exception", "nbval-raises-exception"}


def is_notebook(path: Path) -> bool:
    return path.suffix.lower() == ".ipynb"


class CheckedFile:
    def __init__(self, path: Path) -> None:
        self.runtime = Runtime({})
        #: Each starts with its place: `file:line:column`, or `file:cell N:line:column`.
        self.mistakes: list[str] = []
        self.warnings: list[str] = []
        try:
            if is_notebook(path):
                self._notebook(path)
            else:
                source = read_manifest(path)
                self._declare(source, _header_kind(source))
        except TeloError as error:
            self.mistakes.append(f"{path}:1:1: {error}")

    def _notebook(self, path: Path) -> None:
        for number, text, tags in _code_cells(path):
            before = len(self.mistakes)
            cell = Source(text, path.absolute().parent, f"{path}:cell {number}")
            magic = _CELL_MAGIC.match(cell.text)
            if magic and magic["name"] == "telo":
                self._telo_cell(cell, magic)
            elif not magic or magic["name"] in ("time", "capture"):
                for command in _COMMAND.finditer(cell.text):
                    self._command(command, cell, path.parent)
            if tags & _MEANT_TO_FAIL:
                del self.mistakes[before:]

    def _telo_cell(self, cell: Source, magic: re.Match[str]) -> None:
        at = Position(cell, magic.end("indent"))
        body = cell.text[magic.end() :].removesuffix("\n") + "\n"
        if "#" in magic["lead"]:
            self.mistakes.append(f"{at}: %%telo must be the cell's first line.")
        elif magic["rest"].strip() and not magic["rest"].lstrip().startswith("#"):
            self.mistakes.append(f"{at}: %%telo takes nothing on its line.")
        elif not body.strip():
            self.mistakes.append(f"{at}: There is no document in this cell.")
        else:
            body = dedent(body) if magic["indent"] else body
            try:
                self._declare(Source(body, cell.directory, cell.name, at.line + 1))
            except TeloError as error:
                self.mistakes.append(f"{at}: {error}")

    def _command(self, command: re.Match[str], cell: Source, folder: Path) -> None:
        argument = re.sub(r"(^|\s)#\s.*", "", command[2]).strip()
        try:
            if not argument:
                raise TeloError("ERR_USAGE", f"%telo {command[1]} needs a name after it.")
            if command[1] == "remove":
                self.runtime.remove(argument)
            else:
                file = Path(re.sub(r"""^(["'])(.*)\1$""", r"\2", argument)).expanduser()
                self._declare(read_manifest(folder / file))
        except TeloError as error:
            self.mistakes.append(f"{Position(cell, command.start(2))}: {error}")

    def _declare(self, source: Source, header_kind: str = APPLICATION) -> None:
        found = Mistakes()
        try:
            self.warnings += self.runtime.declare(source, found, header_kind).warnings
        except ManifestError as error:
            # The error's own text stops at a screenful.
            excerpts = Excerpts(self.runtime.environment.protected)
            self.mistakes += [excerpts.show(each) for each in in_order(found)] or [error.message]


def _header_kind(source: Source) -> str:
    with suppress(TeloError):
        if any(each.fields.get("kind") == LIBRARY for each in parse(source, Mistakes())[:1]):
            return LIBRARY
    return APPLICATION


def _code_cells(path: Path) -> Iterator[tuple[int, str, set[str]]]:
    """Each with its number among all the cells, and its tags."""
    try:
        for number, cell in enumerate(json.loads(path.read_bytes())["cells"], 1):
            if cell["cell_type"] == "code":
                tags = cell.get("metadata", {}).get("tags", ())
                yield number, "".join(cell["source"]), set(tags)
    except OSError as error:
        raise TeloError("ERR_FILE", f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise TeloError("ERR_FILE", "This is not a notebook in Jupyter's format 4.") from None
