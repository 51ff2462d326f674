"""Keeping relative paths right when the manifest is written to another folder."""

import base64
import glob
import os
from pathlib import Path
from typing import Any

from telo_jupyter.api.export.comments import tag_at
from telo_jupyter.api.export.locations import located
from telo_jupyter.manifest.diagnostics import Mistakes
from telo_jupyter.manifest.expressions import Expression
from telo_jupyter.manifest.markers import Code
from telo_jupyter.manifest.nodes import Include, Map, dotted, leaves, locate
from telo_jupyter.manifest.parse import parse
from telo_jupyter.manifest.source import Position, Source
from telo_jupyter.plugin.locations import Locates
from telo_jupyter.plugin.targets import python_target
from telo_jupyter.runtime.compile import kinds, registry
from telo_jupyter.runtime.compile.declaration import Declaration
from telo_jupyter.runtime.compile.linking import Program
from telo_jupyter.secrets.dotenv.folders import dotenv_paths

#: Base64 of more would not fit an expression.
_MOST_BYTES_INLINE = 30_000

_CONTROLLER = Locates(target=python_target)
_IMPORT = Locates(path=lambda source, _: source if source.startswith(("./", "../")) else None)


class Relocation:
    """With no folder, paths become absolute and included files are written in.

    If it is declared in `declared_in`, that folder's patterns stay as they are written. An index
    names its passages by them, and a recording its searches.
    """

    def __init__(self, program: Program, folder: Path | None, declared_in: Path | None) -> None:
        self.notes: list[str] = []
        self._folder = folder and folder.resolve()
        self._declared_in = declared_in
        self._marks: dict[Position, Locates] = {}
        self._parsed_again: dict[Source, dict[Position, Any]] = {}
        unit = program.unit
        for alias, entry in unit.section("imports").items():
            place = (alias, "source") if isinstance(entry, Map) else (alias,)
            self._marks[locate(unit.section("imports"), place)[1]] = _IMPORT
        for document in unit.definitions.values():
            for at in getattr(document.fields.get("controllers"), "value_at", ()):
                self._marks[at] = _CONTROLLER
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
            elif isinstance(value, str) and at in self._marks and self._moves(at.source.directory):
                node[key] = self._moved(value, self._marks[at], at.source.directory)
        return fields

    def _moved(self, text: str, mark: Locates, home: Path) -> str:
        if mark.are_patterns and home == self._declared_in:
            return text
        path = mark.path_in(text, home)
        if not path or path.startswith("~") or Path(path).is_absolute():
            return text
        head, _, tail = text.rpartition(path)
        is_pattern = mark.are_patterns and mark.target(text) is None
        if not is_pattern or os.path.exists(home / path):  # noqa: PTH110
            return head + self._path_from_folder(home / path) + tail
        # The way to the old folder is no pattern, whatever its names hold.
        way = glob.escape(self._path_from_folder(home.resolve()))
        return head + f"{way}/{path.removeprefix('./')}" + tail

    def _find_path_fields(self, declaration: Declaration) -> None:
        fields = declaration.fields
        kind = registry.reference_to(kinds.implementation(declaration.kind) or declaration.kind)
        moves = self._moves(fields.position.source.directory)
        for path, node, mark in located(declaration):
            if isinstance(node, str):
                self._marks[locate(fields, path)[1]] = mark
            elif moves and isinstance(node, Expression):
                self.notes.append(
                    f"{declaration.name}.{dotted(path)} is computed. If it gives a relative "
                    "path, that now starts in the new folder."
                )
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
        return relative if relative.partition("/")[0] == ".." else f"./{relative}"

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
