"""Any Python value as compact JSON, written piece by piece so that it can stop early."""

import heapq
import math
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum
from types import GeneratorType
from typing import Any

from pydantic_core import to_jsonable_python

from telo_jupyter.modules.ai.content import files, frames, images
from telo_jupyter.modules.ai.content.pictures import Picture
from telo_jupyter.modules.ai.result import Result
from telo_jupyter.plugin import Json, Stream, compact_json, well_formed

_MAX_ITEMS = 1_000_000
#: An array is turned into Python values this many elements at a time.
_CHUNK = 100_000


@dataclass(frozen=True)
class _Array:
    """A large array, whose items are made as they are read."""

    array: Any

    def __iter__(self) -> Iterator[Any]:
        array = self.array
        rows = max(1, _CHUNK * len(array) // _size(array))
        for start in range(0, len(array), rows):
            chunk = array[start : start + rows]
            # A row of a numpy matrix is a matrix again, and so cannot be taken apart this way.
            if _size(chunk) > _CHUNK and chunk[0].ndim < chunk.ndim:
                yield chunk[0]
            else:
                yield from _as_list(chunk)


class _FullError(Exception):
    pass


class JsonWriter:
    """Writes at most about `most` characters, and reads an iterator only up to `most_read`."""

    def __init__(self, most: float = math.inf, most_read: float = math.inf) -> None:
        self.is_whole = True
        #: Each image inside the value, which the text names as `[image 1]`.
        self.images: list[Json] = []
        self.figures: list[Any] = []
        #: How each table inside the value was cut.
        self.cuts: list[str] = []
        self._most, self._most_read = most, most_read
        self._pieces: list[str] = []
        self._length = 0
        self._put_aside: dict[str, Any] = {}

    def text_of(self, value: Any) -> str:
        value = self._plain(value)
        if isinstance(value, str):
            return well_formed(value)
        try:
            self._write(value)
        except _FullError:
            self.is_whole = False
        return "".join(self._pieces)

    def image_of(self, value: Any) -> Json | None:
        if figure := images.figure_of(value):
            self.figures.append(figure)
        return images.as_part(value)

    def _write(self, node: Any) -> None:
        node = self._plain(node)
        if isinstance(node, dict):
            self._write_members(node)
        elif isinstance(node, list | tuple | Iterator | _Array):
            self._write_items(node)
        elif isinstance(node, str | bytes) and len(node) > self._most:
            start = compact_json(node[: int(self._most)])
            self._pieces.append(start.removesuffix('"'))
            raise _FullError
        else:
            self._add(compact_json(node))

    def _add(self, piece: str) -> None:
        if self._length > self._most:
            raise _FullError
        self._pieces.append(piece)
        self._length += len(piece)

    def _write_members(self, node: dict[Any, Any]) -> None:
        members: Iterable[tuple[str, Any]] = ((self._key(k), v) for k, v in node.items())
        if len(node) <= self._most_read:
            members = dict(members).items()  # 1 and "1" are one key in JSON.
        self._add("{")
        for count, (key, member) in enumerate(members):
            self._add(f"{',' if count else ''}{compact_json(key)}:")
            self._write(member)
        self._add("}")

    def _write_items(self, items: Iterable[Any]) -> None:
        is_read_once = isinstance(items, Iterator)
        self._add("[")
        try:
            for count, item in enumerate(items):
                if count == _MAX_ITEMS:
                    raise ValueError(f"it has more than {_MAX_ITEMS:,} items")
                if is_read_once and self._length > self._most_read:
                    raise _FullError
                if count:
                    self._add(",")
                self._write(item)
        finally:
            if isinstance(items, GeneratorType):
                items.close()  # Here, so that it cleans up on the thread that it ran on.
        self._add("]")

    def _plain(self, node: Any) -> Any:
        """A JSON scalar, or a collection whose members have yet to be made plain."""
        if type(node) is str and node in self._put_aside:
            return self._plain(self._put_aside[node])
        if isinstance(node, str | int | float | bytes | None) and not isinstance(node, Enum):
            return node
        is_mapping = isinstance(node, dict) and not isinstance(node, Picture)
        if is_mapping or isinstance(node, _Array) or type(node) in (list, tuple):
            return node
        if isinstance(node, Stream):
            raise TypeError("it holds a stream. Decode the stream first")
        if frames.is_frame(node):
            text, _, cut = frames.describe(node)
            if cut:
                self.cuts.append(cut)
            return text
        if files.is_open_file(node):
            # As an iterator, it would give its lines once and then nothing.
            raise TypeError("it holds an open file. Pass each file by itself")
        if part := self.image_of(node):
            # Each of a figure's axes, as `df.hist()` returns them, gives the whole figure.
            if part not in self.images:
                self.images.append(part)
            return f"[image {self.images.index(part) + 1}]"
        if isinstance(node, set | frozenset):
            return self._in_order(node)
        if hasattr(node, "_asdict") or (type(node).__name__ == "Row" and hasattr(node, "keys")):
            return node._asdict() if hasattr(node, "_asdict") else dict(node)
        if isinstance(node, list | tuple | Iterator):
            return node
        if hasattr(node, "tolist"):
            return _Array(node) if _size(node) > _CHUNK else self._plain(_as_list(node))
        if isinstance(node, Result):
            return node.text
        if type(node).__name__ in ("NAType", "NaTType"):
            return None
        return self._of_record(node)

    def _of_record(self, record: Any) -> Any:
        """What pydantic does not know, such as an array in a dataclass, waits for its turn."""

        def put_aside(inner: Any) -> str:
            if inner is record:
                return str(inner)
            self._put_aside[name := uuid.uuid4().hex] = inner
            return name

        data = to_jsonable_python(record, bytes_mode="base64", fallback=put_aside)
        return self._plain(data) if type(data) is str else data

    def _in_order(self, items: set[Any] | frozenset[Any]) -> list[Any]:
        """A set's own order differs between runs, and the request would then differ too."""
        if len(items) > self._most:
            return heapq.nsmallest(int(self._most), items, key=repr)
        return sorted(items, key=self._whole)

    def _key(self, key: Any) -> str:
        key = self._plain(key)
        return key if isinstance(key, str) else self._whole(key)

    def _whole(self, node: Any) -> str:
        writer = JsonWriter()
        writer._put_aside = self._put_aside
        writer._write(node)
        return "".join(writer._pieces)


def _size(array: Any) -> int:
    if hasattr(array, "shape"):
        return int(math.prod(array.shape))
    return len(array) if hasattr(array, "__len__") and hasattr(array, "__getitem__") else 1


def _as_list(array: Any) -> Any:
    is_time = getattr(getattr(array, "dtype", None), "kind", "") in ("M", "m")
    return array.astype(str).tolist() if is_time else array.tolist()
