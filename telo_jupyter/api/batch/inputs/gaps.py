"""Missing values on their way into a prompt, which must not read `nan` or `None`.

A function of the row first gets the row as it is, so that its own handling of a gap stands. Only
if a gap then shows in its text, or makes it raise, is it called again, with a stand-in.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from telo_jupyter.api.batch.rows import Row
from telo_jupyter.modules.ai.content.frames import is_missing
from telo_jupyter.plugin import walk

MISSING = "(missing)"

_PRINTED = re.compile(r"(?<![a-z])(?:nan|none|nat)(?![a-z])|<na>", re.IGNORECASE)
_IN_JSON = re.compile(r"\b(?:null|NaN)\b")


@dataclass(frozen=True)
class Filled:
    value: Any
    #: Whether the function read nothing but gaps, and did not handle them.
    is_blank: bool = False
    reads_row: bool = True


def fill(function: Callable[[Any], Any], row: Any) -> Filled:
    """What `function` gives for `row`, with each gap that it would print in plain words."""
    cells = _cells_of(row)
    gaps = [name for name, cell in cells.items() if is_missing(cell)]
    if not gaps:
        return Filled(function(row))
    attempt = first = _Attempt(function, row, [])
    # The gap that was read last is the likeliest cause of an error.
    while attempt.error and (suspects := attempt.untouched(gaps)):
        attempt = _Attempt(function, row, [*attempt.replaced, suspects[-1]])
    if attempt.error:
        # `str.join` and `re` take nothing but a text.
        attempt = _Attempt(function, row, attempt.replaced, MISSING)
    for name in attempt.untouched(gaps):
        if _PRINTED.search(attempt.text):
            other = _Attempt(function, row, [*attempt.replaced, name], attempt.stand_in)
            if other.mends(attempt, cells[name]):
                attempt = other
    reads_only_gaps = bool(attempt.read) and set(attempt.read) <= set(gaps)
    is_unhandled = attempt.error or attempt.shows_a_gap or is_missing(attempt.value)
    if reads_only_gaps and (is_unhandled or _writes_gaps_as_json(function, row, attempt)):
        return Filled(attempt.value, is_blank=True)
    if attempt.error:
        raise first.error or attempt.error
    return Filled(attempt.value, reads_row=bool(attempt.read))


def _writes_gaps_as_json(function: Callable[[Any], Any], row: Any, attempt: _Attempt) -> bool:
    if not (nulls := len(_IN_JSON.findall(attempt.text))):
        return False
    worded = _Attempt(function, row, attempt.read, MISSING).text
    return f'"{MISSING}"' in worded and len(_IN_JSON.findall(worded)) < nulls


def text_of(content: Any) -> str:
    """The words of a text, of content parts or of messages."""
    if isinstance(content, str):
        return content
    leaves = (leaf for path, leaf in walk(content) if not path or path[-1] != "data")
    return "\n".join(leaf for leaf in leaves if isinstance(leaf, str))


class _Gap(float):
    """NaN to `pd.isna`, false to `or`, and plain words in a text, whatever is done to it."""

    def __new__(cls) -> _Gap:
        return super().__new__(cls, "nan")

    def __repr__(self) -> str:
        return MISSING

    def __format__(self, spec: str) -> str:
        return MISSING

    def __bool__(self) -> bool:
        return False

    def __add__(self, other: Any) -> Any:
        return MISSING + other if isinstance(other, str) else self

    def __radd__(self, other: Any) -> Any:
        return other + MISSING if isinstance(other, str) else self

    def _itself(self, *arguments: Any, **keywords: Any) -> Any:
        return self

    __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = _itself
    __round__ = __abs__ = __neg__ = __call__ = __getitem__ = _itself
    # With `__getitem__` alone, a loop over it would never end.
    __iter__ = None

    def __getattr__(self, name: str) -> Any:
        of_dates = ("strftime", "isoformat", "date", "year", "month", "day")
        if name in of_dates or (hasattr(str, name) and not name.startswith("_")):
            return self
        raise AttributeError(name)


_GAP = _Gap()


class _Watched(dict[Any, Any]):
    """Cells that note which of them are read."""

    def __init__(self, cells: dict[Any, Any]) -> None:
        super().__init__(cells)
        self.read: list[Any] = []
        self.is_read_whole = False

    def __getitem__(self, name: Any) -> Any:
        cell = super().__getitem__(name)
        self.read.append(name)
        return cell

    def get(self, name: Any, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401

    def __iter__(self) -> Any:
        # Without an `__iter__` of its own, `**cells` would pass `__getitem__` by.
        return super().__iter__()

    def items(self) -> Any:
        self.read.extend(self)
        self.is_read_whole = True
        return super().items()

    def values(self) -> Any:
        return dict(self.items()).values()

    def __repr__(self) -> str:
        return repr(dict(self.items()))


class _Attempt:
    """One call of the function, with a stand-in for each of the cells named in `replaced`."""

    def __init__(
        self, function: Callable[[Any], Any], row: Any, replaced: list[Any], stand_in: Any = _GAP
    ) -> None:
        self.stand_in = stand_in
        self.replaced = replaced
        self.value: Any = None
        self.error: Exception | None = None
        cells = _Watched(_cells_of(row) | dict.fromkeys(replaced, stand_in))
        try:
            self.value = function(_like(row, cells))
        except Exception as error:
            self.error = error
        self.read = cells.read
        self.text = text_of(self.value)
        self.shows_a_gap = cells.is_read_whole or (bool(replaced) and MISSING in self.text.lower())

    def untouched(self, gaps: list[Any]) -> list[Any]:
        """The gaps that it read as they are, in the order of reading."""
        return [n for n in dict.fromkeys(self.read) if n in gaps and n not in self.replaced]

    def mends(self, before: _Attempt, cell: Any) -> bool:
        """Whether it took a printed gap out of the text, and undid no handling of the gap."""
        if self.error or _times_printed(cell, self.text) >= _times_printed(cell, before.text):
            return False
        # The stand-in passes every test for NaN, but fails `is None`, and so may change a branch.
        return isinstance(cell, float) or _without_gaps(self.text) == _without_gaps(before.text)


def _times_printed(cell: Any, text: str) -> int:
    return [word.lower() for word in _PRINTED.findall(text)].count(str(cell).lower())


def _without_gaps(text: str) -> list[str]:
    return _PRINTED.sub(MISSING, text).lower().split()


def _cells_of(row: Any) -> dict[Any, Any]:
    if isinstance(row, Row):
        return row._cells
    if type(row) is dict:
        return row
    if type(row) in (tuple, list) or (isinstance(row, tuple) and hasattr(row, "_make")):
        return dict(enumerate(row))
    return {None: row}


def _like(row: Any, cells: _Watched) -> Any:
    """A row of the same type. Of one that cannot be watched, every cell counts as read."""
    if isinstance(row, Row):
        return Row(cells)
    if type(row) is dict:
        return cells
    values = [cells[name] for name in cells]
    if isinstance(row, tuple | list):
        return getattr(row, "_make", type(row))(values)
    return values[0]
