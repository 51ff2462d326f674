"""The table of an earlier batch: which of its columns are whose, and which row is which."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from telo_jupyter.api.batch.results import Outcome
from telo_jupyter.api.batch.resuming.cells import plain
from telo_jupyter.api.batch.rows import Rows, joined_names
from telo_jupyter.api.batch.tasks import COUNTS
from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.ai.content.frames import is_pandas

COLUMNS = ("text", "finish_reason", "error", *COUNTS, "request_key")
#: A column of those tables only in which an answer brought more than its text.
EXTRAS_COLUMN = "answer_extras"

#: Columns that say something about an answer, and are no part of it.
PROVENANCE_COLUMN = re.compile(r"((?:.+_)?confidence|answered_by|sources)(?:_ai)*", re.DOTALL)
_SAVED_INDEX = re.compile(r"(Unnamed: \d+|__index_level_\d+__)?")


class Earlier:
    def __init__(self, frame: Any, fields: list[str], provenance: list[str], rows: Rows) -> None:
        import narwhals as nw

        self._table: Any = nw.from_native(frame, eager_only=True, pass_through=True)
        names = self._table.columns if isinstance(self._table, nw.DataFrame) else []
        theirs = list(rows.columns())
        found = {
            n: m[1]
            for n in names
            if (m := PROVENANCE_COLUMN.fullmatch(str(n))) and m[1] not in fields
        }
        ours = _our_columns([name for name in names if name not in found], fields, theirs)
        if renamed := _renamed_by_join(names, fields, theirs):
            ours = {name: each for name, each in ours.items() if each not in theirs} | renamed
        if not set(COLUMNS) <= set(ours):
            message = f"To resume, give the table of an earlier batch, with {', '.join(COLUMNS)}."
            raise InvokeError("ERR_INVALID_INPUT", message)
        self._rows = rows
        self._index = frame.index if is_pandas(frame) else None
        first = min(names.index(name) for name in ours.values())
        between = names[first : names.index(ours["finish_reason"])]
        for name, plain_name in found.items():
            if plain_name in provenance and (name in between or name not in theirs):
                ours[plain_name] = name
        not_added = {*ours.values(), *_joined(names[:first], theirs, rows), *fields, *COLUMNS}
        #: The columns that a person added.
        self.added = [n for n in names if n not in not_added and not _SAVED_INDEX.fullmatch(str(n))]
        self._columns = {name: self._cells(each) for name, each in ours.items()}

    def __len__(self) -> int:
        return len(self._table)

    def row(self, position: int) -> dict[str, Any]:
        """The batch's own cells, in JSON form."""
        return {name: plain(cells[position]) for name, cells in self._columns.items()}

    def added_cells(self, positions: list[int]) -> Iterator[dict[str, Any]]:
        names = [name for name in self.added if name not in self._rows.names]
        columns = {name: self._cells(name) for name in names} if positions else {}
        for position in positions:
            yield {name: plain(cells[position]) for name, cells in columns.items()}

    def added_columns(self, positions: list[int | None]) -> dict[str, Any]:
        return {
            name: self._rows.gathered(self._table.get_column(name), self._cells(name), positions)
            for name in self.added
        }

    def positions(self, outcomes: list[Outcome]) -> list[int | None]:
        """For each row of this batch, the earlier row that made the same request."""
        before = _by_request(self._columns["request_key"])
        positions: list[int | None] = [None] * len(outcomes)
        keys = [each.request_key for each in outcomes]
        for request, twins in _by_request(keys).items():
            if request in before:
                for now, then in self._paired(twins, before[request], keys):
                    positions[now] = then
        return positions

    def _paired(self, now: list[int], then: list[int], keys: list[Any]) -> list[tuple[int, int]]:
        """Rows with one request are told apart by index, by their key's number or by order."""
        numbers = [self._columns["request_key"][n].partition("-")[2] for n in then]
        if len(now) == len(then) == 1:
            return [(now[0], then[0])]
        is_numbered = len(set(numbers)) == len(numbers)
        # Where two tables were stacked, a row's answer goes before its failure.
        errors = self._columns["error"]
        failures_first = sorted(then, key=lambda n: not errors[n])
        if self._index is not None and self._rows.index is not None:
            is_shuffled = is_numbered and numbers != sorted(numbers, key=lambda n: (len(n), n))
            was_reset = is_shuffled and all(self._index[n] == n for n in then)
            labels = {self._rows.index[n]: n for n in now}
            by_label = {self._index[n]: n for n in failures_first}
            shared = labels.keys() & by_label.keys()
            is_whole = len(labels) == len(now) and (
                len(shared) == len(now) or len(shared) == len(then)
            )
            labels_repeat = is_numbered and len(by_label) < len(then)
            if is_whole and not was_reset and not labels_repeat:
                return [(labels[label], by_label[label]) for label in shared]
        by_key = {self._columns["request_key"][n]: n for n in then}
        pairs = [(n, by_key[keys[n]]) for n in now if keys[n] in by_key]
        # A key that names a partition means nothing to a table that is split otherwise.
        if is_numbered and (pairs or "p" not in keys[now[0]] + numbers[0]):
            return pairs
        # Each partition of a Dask table numbers its rows from 0.
        surplus = max(len(then) - len(now), 0)
        return list(zip(now, sorted(failures_first[surplus:]), strict=False))

    def _cells(self, name: Any) -> list[Any]:
        column = self._table.get_column(name)
        cells = zip(column.to_list(), column.is_null().to_list(), strict=True)
        return [None if is_null else cell for cell, is_null in cells]


def _by_request(keys: list[Any]) -> dict[str, list[int]]:
    """A key is a request's digest, and the row's number among those with that request."""
    positions = defaultdict(list)
    for position, key in enumerate(keys):
        if key and isinstance(key, str):
            positions[key.partition("-")[0]].append(position)
    return positions


def _our_columns(names: list[Any], fields: list[str], of_input: Sequence[Any]) -> dict[str, Any]:
    """Joined to an input with a column of the same name, ours is renamed but keeps its place."""
    ours = {name: name for name in (*fields, *COLUMNS, EXTRAS_COLUMN) if name in names}
    if "finish_reason" in ours:
        before = names[: names.index("finish_reason")]
        for name, found in zip(["text", *fields[::-1]], before[::-1], strict=False):
            may_clash = name == "text" or name in of_input or name not in names
            if may_clash and _is_renamed(found, name):
                ours[name] = found
    return ours


def _renamed_by_join(names: list[Any], fields: list[str], of_input: list[Any]) -> dict[str, Any]:
    """Those of ours that `join=True` renamed. A column after the last of ours is a person's."""
    joined = joined_names([*fields, *COLUMNS, EXTRAS_COLUMN], of_input)
    last = joined["request_key"]
    up_to_last = names[: names.index(last) + 1] if last in names else []
    return {name: new for name, new in joined.items() if new != name and new in up_to_last}


def _joined(leading: list[Any], of_input: list[Any], rows: Rows) -> list[Any]:
    """Of the columns before ours, those that came from the input or its index."""
    theirs = [*of_input, *getattr(rows.index, "names", ())]
    return [n for n in leading if any(n == each or _is_renamed(n, each) for each in theirs)]


def _is_renamed(found: Any, name: Any) -> bool:
    return str(found).startswith((f"{name}_", f"{name}."))
