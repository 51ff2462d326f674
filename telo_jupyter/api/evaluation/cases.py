"""The rows that candidates are tried on."""

from dataclasses import dataclass, replace
from typing import Any

from telo_jupyter.api.batch.resuming.cells import plain
from telo_jupyter.api.batch.rows import Row, Rows, read_rows
from telo_jupyter.errors import InvokeError, did_you_mean


@dataclass(frozen=True)
class Cases:
    rows: Rows
    #: Where each row stands in the table that was given.
    positions: list[int]
    #: The column of expected values, and its cells. `None` where a score needs none.
    column: Any = None
    expected: list[Any] | None = None
    #: The rows that have no expected value.
    left_out: int = 0

    def __len__(self) -> int:
        return len(self.positions)

    def cells(self, case: int) -> dict[Any, Any]:
        """An item that has no columns is the one column `row`."""
        item = self.rows.items[case]
        return {name: item[name] for name in item} if _is_a_record(item) else {"row": item}

    def label(self, case: int) -> Any:
        """What the row is called in the table that was given."""
        index = self.rows.index
        return self.positions[case] if index is None else index[case : case + 1].tolist()[0]


def read_cases(source: Any, column: Any) -> Cases:
    rows = read_rows(source)
    if not rows.items:
        raise InvokeError("ERR_INVALID_INPUT", "The table has no rows to evaluate on.")
    if column is None:
        return Cases(rows, list(range(len(rows.items))))
    column = _column_named(column, rows)
    cells = [plain(_cell(item, column)) for item in rows.items]
    if isinstance(rows.items[0], Row) and str(rows.source[column].dtype).lower() == "float32":
        # Such a column gives 0.1 as 0.10000000149.
        cells = [None if cell is None else float(f"{cell:.7g}") for cell in cells]
    kept = [position for position, cell in enumerate(cells) if not _is_empty(cell)]
    if not kept:
        raise InvokeError("ERR_INVALID_INPUT", f"The column {column!r} has no expected values.")
    items = [rows.items[position] for position in kept]
    index = None if rows.index is None else rows.index[kept]
    expected = [cells[position] for position in kept]
    labelled = replace(rows, items=items, index=index, source=None)
    return Cases(labelled, kept, column, expected, len(cells) - len(kept))


def _column_named(wanted: Any, rows: Rows) -> Any:
    if not isinstance(wanted, str | int | tuple):
        message = f"'expected' takes the name of a column, not a {type(wanted).__name__}."
        raise InvokeError("ERR_INVALID_INPUT", message)
    if not all(map(_is_a_record, rows.items)):
        message = f"The rows have no columns, so {wanted!r} is none. Give a table, or dicts."
        raise InvokeError("ERR_INVALID_INPUT", message)
    records = rows.items if rows.source is None else rows.items[:1]
    # A magic's line gives every name as a text.
    names = {str(name): name for record in records for name in record}
    if str(wanted) not in names:
        hint = did_you_mean(str(wanted), names) or f" They are {', '.join(list(names)[:20])}."
        if all(each.strip() in names for each in str(wanted).split(",")):
            hint = " An evaluation scores one column, so run one for each."
        message = f"The expected values' column {wanted!r} is none of the table's.{hint}"
        raise InvokeError("ERR_INVALID_INPUT", message)
    return names[str(wanted)]


def _is_a_record(item: Any) -> bool:
    return isinstance(item, Row | dict)


def _cell(item: Any, column: Any) -> Any:
    # On a `Row`, `.get` may be a column.
    return item.get(column) if isinstance(item, dict) else item[column]


def _is_empty(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())
