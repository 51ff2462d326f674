"""The texts or the rows of a Python target."""

import copy
import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.ai.content.frames import eager, is_frame, is_missing, is_pandas
from telo_jupyter.modules.docs.reading.documents import Document, Section, digest_of
from telo_jupyter.plugin import Json, well_formed

MAX_ROWS = 1_000_000

#: A longer cell is no label, and each passage of its row would repeat it.
_LONGEST_METADATA = 200


class Variable:
    """It keeps a copy of the value, since comparing with that is much quicker than hashing."""

    def __init__(self, target: str) -> None:
        self.target = target
        self._known: tuple[Any, list[Document]] | None = None

    def documents(self, value: Any) -> list[Document]:
        if hasattr(value, "__array__") and hasattr(value, "tolist") and not is_frame(value):
            value = value.tolist()
        if self._known is None or not _is_same(value, self._known[0]):
            documents = [self._document(name, item) for name, item in self._items(value)]
            self._known = copy.deepcopy(value), documents
        return self._known[1]

    def _items(self, value: Any) -> Iterator[tuple[str, Any]]:
        """Each with its name as a source."""
        name = self.target.rpartition(":")[2]
        if isinstance(value, str):
            return iter([(name, value)])
        table = eager(value) if is_frame(value) and not is_pandas(value) else value
        if not (is_frame(value) or isinstance(value, list | tuple | Mapping)):
            raise self._refusal(f"is of the type {type(value).__name__}")
        if not 0 < len(table) <= MAX_ROWS:
            message = f"'{self.target}' has {len(table):,} items. An index takes 1 to {MAX_ROWS:,}."
            raise InvokeError("ERR_INVALID_INPUT", message)
        if isinstance(value, Mapping):
            return ((str(key), item) for key, item in value.items())
        labels: Iterable[Any] = range(len(table))
        items = table
        if is_pandas(value):
            labels, cells = value.index, value.astype(object).where(value.notna(), None)
            items = cells.to_dict("records") if value.ndim == 2 else cells
        elif is_frame(value):
            items = table.rows(named=True) if len(table.shape) == 2 else table.to_list()
        return ((f"{name}[{label}]", item) for label, item in zip(labels, items, strict=True))

    def _document(self, source: str, item: Any) -> Document:
        if is_missing(item):
            item = ""
        if isinstance(item, Mapping):
            row = {str(name): _as_json(each) for name, each in item.items() if not is_missing(each)}
            # A missing text is an empty one: the other cells must not take its place.
            row = {"text": ""} | row if "text" in item else row
            source, item = str(row.pop("source", source)), row
        elif not isinstance(item, str):
            raise self._refusal(f"holds an item of the type {type(item).__name__}")
        source = well_formed(source)
        return Document(source, digest_of(source, item), partial(_sections, item))

    def _refusal(self, fault: str) -> InvokeError:
        return InvokeError(
            "ERR_INVALID_INPUT",
            f"'{self.target}' {fault}. An index takes a text, a table, or a list or dict of "
            "texts or rows. Files go in 'sources' by their paths.",
        )


def _sections(item: str | Json) -> list[Section]:
    if isinstance(item, str):
        return [Section(item)]
    text = "\n".join(f"{name}: {cell}" for name, cell in item.items() if name != "text")
    if "text" in item:
        text = str(item["text"])
    metadata = {
        name: cell
        for name, cell in item.items()
        if name != "text" and len(str(cell)) <= _LONGEST_METADATA
    }
    heading = metadata.get("heading") or metadata.get("title")
    headings = (str(heading),) if heading and "text" in item else ()
    return [Section(text, headings, metadata=metadata)]


def _is_same(value: Any, earlier: Any) -> bool:
    if type(value) is type(earlier):
        with suppress(TypeError, ValueError):  # Cells that are arrays cannot be compared so.
            return bool(value.equals(earlier) if is_frame(value) else value == earlier)
    return False


def _as_json(cell: Any) -> Any:
    cell = cell.tolist() if hasattr(cell, "tolist") else cell
    is_number = isinstance(cell, int) or (isinstance(cell, float) and math.isfinite(cell))
    return cell if is_number else well_formed(str(cell))
