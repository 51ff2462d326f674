"""Keeping relative paths right when the manifest is written to another folder."""

import base64
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from telo_jupyter.api.export.comments import tag_at
from telo_jupyter.manifest.diagnostics import Mistakes
from telo_jupyter.manifest.expressions import Expression
from telo_jupyter.manifest.markers import Code
from telo_jupyter.manifest.nodes import Include, Map, dotted, leaves, locate, walk
from telo_jupyter.manifest.parse import parse
from telo_jupyter.manifest.source import Position, Source
from telo_jupyter.plugin.targets import python_target
from telo_jupyter.runtime.compile import kinds, registry
from telo_jupyter.runtime.compile.declaration import Declaration
from telo_jupyter.runtime.compile.linking import Program
from telo_jupyter.secrets.dotenv.folders import dotenv_paths

#: Base64 of more would not fit an expression.
_MOST_BYTES_INLINE = 30_000

#: Given a field's text and its folder, the part of it that is a relative path, if any.
Finder = Callable[[str, Path], str | None]


def _in_target(target: str, _: Path) -> str | None:
    file = target.removeprefix("python:").strip().rpartition(":")[0]
    return file if file.endswith(".py") else None


def _in_model(model: str, folder: Path) -> str | None:
    model = model.strip()
    return model if model.lower().endswith(".gguf") or os.path.isfile(folder / model) else None  # noqa: PTH113


def _in_command(command: str, _: Path) -> str | None:
    return command if "/" in command else None


def _in_argument(word: str, folder: Path) -> str | None:
    """A server starts in the manifest's folder, so `server.py` is a path too."""
    is_there = ("." in word or "/" in word) and os.path.exists(folder / word)  # noqa: PTH110
    return word if is_there or word.startswith(("./", "../")) else None


def _in_source(source: str, _: Path) -> str | None:
    return source if source.startswith(("./", "../")) else None


_PATH_FIELDS: dict[str, dict[str, Finder]] = {
    "python#Function": {"function": _in_target},
    "python#Tools": {"functions": _in_target},
    "local#Model": {"model": _in_model},
    "mcp-client#StdioClient": {"command": _in_command, "args": _in_argument},
}


class Relocation:
    """With no folder, paths become absolute and included files are written in."""

    def __init__(self, program: Program, folder: Path | None) -> None:
        self.notes: list[str] = []
        self._folder = folder and folder.resolve()
        self._finders: dict[Position, Finder] = {}
        self._parsed_again: dict[Source, dict[Position, Any]] = {}
        unit = program.unit
        for alias, entry in unit.section("imports").items():
            place = (alias, "source") if isinstance(entry, Map) else (alias,)
            self._finders[locate(unit.section("imports"), place)[1]] = _in_source
        for document in unit.definitions.values():
            for at in getattr(document.fields.get("controllers"), "value_at", ()):
                self._finders[at] = _in_target
        for declaration in program.declarations.values():
            if not declaration.scope.prefix:
                self._find_path_fields(declaration)
        entries = [*unit.section("variables").values(), *unit.section("secrets").values()]
        homes = {entry.position.source.directory for entry in entries}
        homes |= {each.fields.position.source.directory for each in unit.resources.values()}
        still_read = {file.resolve() for file in dotenv_paths(folder)} if folder else set()
        for file in sorted({file for home in homes for file in dotenv_paths(home)}):
            if (file.is_file() or file.is_fifo()) and file.resolve() not in still_read:
                self.notes.append(f"{file} is not read from the new folder. Copy what you need.")

    def apply_to(self, fields: Map, original: Map) -> Map:
        """`fields`, changed in place. It is a copy of `original`, less any secret."""
        before = _values_by_position(original)
        for (*_, key), node, at in leaves(fields):
            value = node[key]
            is_untouched = isinstance(value, str | bytes) and value == before[at]
            if is_untouched and (include := self._include_at(at, value)):
                node[key] = self._included(include, value)
            elif (
                isinstance(value, str) and at in self._finders and self._moves(at.source.directory)
            ):
                path = self._finders[at](value, at.source.directory)
                if path and not path.startswith("~") and not Path(path).is_absolute():
                    head, _, tail = value.rpartition(path)
                    node[key] = head + self._path_from_folder(at.source.directory / path) + tail
        return fields

    def _find_path_fields(self, declaration: Declaration) -> None:
        fields = declaration.fields
        kind = registry.reference_to(kinds.implementation(declaration.kind) or declaration.kind)
        moves = self._moves(fields.position.source.directory)
        for path, node in walk(fields):
            if finder := path and _PATH_FIELDS.get(kind, {}).get(str(path[0])):
                self._finders[locate(fields, path)[1]] = finder
                if moves and isinstance(node, Expression):
                    self.notes.append(
                        f"{declaration.name}.{dotted(path)} is computed. If it gives a relative "
                        "path, that now starts in the new folder."
                    )
        if python_target(fields.get("schema")):
            self._finders[locate(fields, ("schema",))[1]] = _in_target
        if moves and kind == "mcp-client#StdioClient":
            self.notes.append(f"The server of {declaration.label} now starts in the new folder.")

    def _moves(self, home: Path) -> bool:
        return home.resolve() != self._folder

    def _path_from_folder(self, path: Path) -> str:
        # The last step stays as it is: an environment's python is a link, and must remain one.
        path = path.resolve() if path.name == ".." else path.parent.resolve() / path.name
        if self._folder is None or path.anchor != self._folder.anchor:
            return path.as_posix()
        relative = Path(os.path.relpath(path, self._folder)).as_posix()
        return relative if relative.startswith("../") else f"./{relative}"

    def _include_at(self, at: Position, value: str | bytes) -> Include | None:
        """The runtime has put each included file's content in the place of its tag."""
        if isinstance(value, str) and not tag_at(at).startswith("!include"):
            return None
        if at.source not in self._parsed_again:
            documents = [document.fields for document in parse(at.source, Mistakes())]
            self._parsed_again[at.source] = _values_by_position(documents)
        include: Include = self._parsed_again[at.source][at]
        return include

    def _included(self, include: Include, content: str | bytes) -> Any:
        home = include.position.source.directory
        file = (home / include.path).resolve()
        if not self._moves(home):
            return include
        if self._folder and file.is_relative_to(self._folder):
            path = file.relative_to(self._folder).as_posix()
            return Include(path, include.binary, include.position)
        if isinstance(content, bytes) and len(content) > _MOST_BYTES_INLINE:
            self.notes.append(f"Copy {file} to {include.path}, beside the manifest.")
            return include
        self.notes.append(f"{file} is outside the new folder, so its content is written in.")
        if isinstance(content, str):
            return content
        code = Code(f"bytesFromBase64('{base64.b64encode(content).decode()}')")
        return Expression((code,), include.position)


def _values_by_position(root: Any) -> dict[Position, Any]:
    return {at: node[path[-1]] for path, node, at in leaves(root)}
