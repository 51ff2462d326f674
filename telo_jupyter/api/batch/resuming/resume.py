"""Taking over the rows of an earlier table as a person left them, corrections and all."""

import warnings
from array import array
from collections import deque
from typing import Any

from telo_jupyter.api.batch.provenance import ProvenanceColumns
from telo_jupyter.api.batch.results import ANSWERED_BY, NOT_RUN, SOURCES, BatchResults, Outcome
from telo_jupyter.api.batch.resuming.cells import is_unchanged, restored, type_of, types_of
from telo_jupyter.api.batch.resuming.earlier import (
    COLUMNS,
    EXTRAS_COLUMN,
    PROVENANCE_COLUMN,
    Earlier,
)
from telo_jupyter.api.batch.rows import Rows
from telo_jupyter.api.batch.tasks import COUNTS
from telo_jupyter.errors import InvokeError, counted
from telo_jupyter.modules.ai.chat.answer_type import AnswerType
from telo_jupyter.modules.ai.reading.json_reply import written_value
from telo_jupyter.plugin import Json, compact_json, well_formed
from telo_jupyter.plugin.calls.usage import Usage

_NOT_READ_AS_TEXT = (
    "In the table to resume, a row with no error has a number, a boolean or a null as its 'text'. "
    "A CSV reader does that to answers such as 7, true and N/A. Read the file with "
    "dtype=str, keep_default_na=False (in polars, infer_schema=False). "
    "To have a row asked again, leave it out of the table."
)
#: An empty cell, also as `astype(str)` spells it.
_EMPTY = (None, "", "nan", "<NA>")


class AnswerHashes:
    """Hashes of the answers that the latest batches gave, by which an edit is known for one.

    Of a table from another kernel, only a cell that disagrees with its row's text is known.
    """

    def __init__(self) -> None:
        self._batches: deque[array[int]] = deque(maxlen=16)

    def new_batch(self) -> "array[int]":
        self._batches.append(array("q"))
        return self._batches[-1]

    def all(self) -> set[int]:
        return {each for batch in list(self._batches) for each in batch}


def hashes_of(key: str | None, text: str, cells: Json) -> list[int]:
    text = well_formed(text)
    of_cells = [_hash(key, text, name, compact_json(cell)) for name, cell in cells.items()]
    return [_hash(key), _hash(key, text), *of_cells]


def _hash(key: Any, *texts: Any) -> int:
    return hash((str(key).partition("-")[0], *texts))


def fields_of(answer_type: AnswerType | None) -> list[str]:
    """The schema's own columns. A schema without fields has the one column `value`."""
    return (answer_type.fields or ["value"]) if answer_type else []


def cells_of(answer_type: AnswerType | None, value: Any) -> Json:
    """An answer's value by column. Raises if the schema's own code does."""
    if answer_type is None:
        return {}
    dumped = answer_type.dump(value)
    if answer_type.fields and isinstance(dumped, dict):
        return {name: dumped.get(name) for name in answer_type.fields}
    if answer_type.fields:
        message = f"The schema's serializer gave a {type(dumped).__name__}, which has no fields."
        raise InvokeError("ERR_SCHEMA_MISMATCH", message)
    return {"value": dumped}


class Resumption:
    def __init__(
        self,
        table: Any,
        rows: Rows,
        answer_type: AnswerType | None,
        provenance: ProvenanceColumns,
        answer_hashes: set[int],
    ) -> None:
        self._confidences = provenance.confidences
        self._answer_type = answer_type
        self._fields = fields_of(answer_type)
        self._earlier = Earlier(table, self._fields, provenance.columns, rows)
        self._answer_hashes = answer_hashes
        #: The keys of the rows that failed before, and are to be asked again.
        self.failed: set[str | None] = set()
        #: The columns that a person added, in the order of this batch.
        self.added: dict[str, Any] = {}
        #: For `AnswerHashes`: those of the reused rows that were never edited.
        self.unedited = array("q")

    def fill_in(self, results: BatchResults) -> None:
        positions = self._earlier.positions(results.outcomes)
        for outcome, position in zip(results.outcomes, positions, strict=True):
            if position is not None:
                self._take_over(self._earlier.row(position), outcome)
        kept = set(positions) - {None}
        if kept:
            self.added = self._earlier.added_columns(positions)
        left = [n for n in range(len(self._earlier)) if n not in kept]
        results.lost_edits = sum(
            self._is_edited(self._earlier.row(position) | added)
            for position, added in zip(left, self._earlier.added_cells(left), strict=True)
        )
        if results.lost_edits:
            message = (
                f"The table to resume has edits in {counted(results.lost_edits, 'row')} whose "
                "request has changed or is not in this batch. The new table lacks these edits."
            )
            warnings.warn_explicit(message, UserWarning, "<resume>", 0)

    def _take_over(self, row: Json, outcome: Outcome) -> None:
        text = row["text"]
        has_cells = any(row.get(name) not in _EMPTY for name in (*self._fields, EXTRAS_COLUMN))
        if not has_cells and (text in _EMPTY if row["error"] else text == ""):
            if not str(row["error"]).startswith(NOT_RUN):
                self.failed.add(outcome.request_key)
            return
        if not (isinstance(text, str) or (text is None and has_cells)):
            raise InvokeError("ERR_INVALID_INPUT", _NOT_READ_AS_TEXT)
        answer = self._read(text)
        if answer is None and not self._is_edited(row):
            return  # The schema no longer takes the model's answer.
        if self._lacks_confidence(row) and not self._is_edited(row):
            return
        outcome.text = text or None
        outcome.extras = None if row.get(EXTRAS_COLUMN) in _EMPTY else row[EXTRAS_COLUMN]
        outcome.value = {name: self._cell(row, name, answer) for name in self._fields} or None
        outcome.confidence = self._confidence(row, answer, outcome.value)
        outcome.answered_by = None if row.get(ANSWERED_BY) in _EMPTY else str(row[ANSWERED_BY])
        outcome.sources = None if row.get(SOURCES) in _EMPTY else str(row[SOURCES])
        outcome.finish_reason = row["finish_reason"] or None
        outcome.usage = Usage(*(None if row[n] in _EMPTY else int(float(row[n])) for n in COUNTS))
        outcome.succeed()
        if text and answer is not None and not row["error"] and not self._has_edited_text(row):
            self.unedited.extend(hashes_of(outcome.request_key, text, answer))

    def _lacks_confidence(self, row: Json) -> bool:
        """One of a fallback's models may give none, and asking it again would not change that."""
        if row.get(ANSWERED_BY) not in _EMPTY:
            return any(name not in row for name in self._confidences)
        return bool(self._confidences) and all(row.get(n) in _EMPTY for n in self._confidences)

    def _confidence(self, row: Json, answer: Json | None, cells: Any) -> Json | None:
        """It is that of the model's choice, so a choice that a person changed has none."""
        if not self._confidences or not answer or row["error"] or self._has_edited_text(row):
            return None
        return {
            name: _probability(row.get(name)) if cells[field] == answer[field] else None
            for name, field in self._confidences.items()
        }

    def _read(self, text: Any) -> Json | None:
        try:
            return cells_of(
                self._answer_type, self._answer_type and self._answer_type.read(text or "")
            )
        except (ValueError, InvokeError):
            return None

    def _cell(self, row: Json, name: str, answer: Json | None) -> Any:
        """The table's cell if a person wrote it, and else what the text gives."""
        value = answer[name] if answer else None
        if name not in row or (row["error"] and row[name] in _EMPTY):
            return value
        if answer and (is_unchanged(row[name], value) or self._is_original(row, name)):
            return value
        return restored(row[name], self._types(name) or ({type_of(value)} if value else set()))

    def _types(self, name: str) -> set[str]:
        assert self._answer_type
        return types_of(self._answer_type.field_schema(name), self._answer_type.schema)

    def _is_original(self, row: Json, name: str) -> bool:
        cell = compact_json(row[name])
        return _hash(row["request_key"], row["text"], name, cell) in self._answer_hashes

    def _has_edited_text(self, row: Json) -> bool:
        key, text = row["request_key"], row["text"]
        is_known = isinstance(text, str) and _hash(key) in self._answer_hashes
        return is_known and _hash(key, text) not in self._answer_hashes

    def _is_edited(self, row: Json) -> bool:
        """The row may be of another schema than this batch's."""
        names = [name for name in row if name not in (*COLUMNS, EXTRAS_COLUMN)]
        names = [
            name
            for name in names
            if name in self._fields or not PROVENANCE_COLUMN.fullmatch(str(name))
        ]
        if row["error"]:
            return any(row[name] not in _EMPTY for name in ("text", *names))
        if self._has_edited_text(row):
            return True
        text = "" if row["text"] is None else str(row["text"])
        readings = [_as_written(text), self._read(text) or {}]
        return not all(
            self._is_original(row, name)
            or any(is_unchanged(row[name], each.get(name)) for each in readings if name in each)
            or (row[name] in _EMPTY and name not in readings[0])
            for name in names
        )


def _probability(cell: Any) -> float | None:
    number = restored(cell, {"number"})
    return float(number) if isinstance(number, int | float) and 0 <= number <= 1 else None


def _as_written(text: str) -> Json:
    try:
        value = written_value(text)
    except ValueError:
        return {}
    return {"value": value} | (value if isinstance(value, dict) else {})
