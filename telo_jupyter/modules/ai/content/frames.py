"""A DataFrame as a bounded description, which says what it left out."""

import csv
import io
from numbers import Number
from typing import Any

from telo_jupyter.errors import InvokeError, counted
from telo_jupyter.modules.ai.result import Table
from telo_jupyter.plugin import well_formed

MAX_ROWS = 50
MAX_COLUMNS = 40
MAX_CELL_CHARACTERS = 200
MAX_CHARACTERS = 6000

_MISSING = "null"


def is_frame(value: Any) -> bool:
    return any(
        cls.__module__.partition(".")[0] in ("pandas", "polars", "pyarrow", "narwhals", "dask")
        and cls.__name__ in ("DataFrame", "Series", "LazyFrame", "Table")
        for cls in type(value).__mro__
    )


def is_pandas(frame: Any) -> bool:
    return any(cls.__module__.startswith("pandas") for cls in type(frame).__mro__)


def is_missing(value: Any) -> bool:
    if isinstance(value, str | int):
        return False
    name = type(value).__name__
    if value is None or name in ("NAType", "NaTType"):
        return True
    return (isinstance(value, Number) or name == "datetime64") and bool(value != value)


def eager(native: Any) -> Any:
    """A table or a series, through narwhals."""
    import narwhals as nw

    frame: Any = nw.from_native(native, allow_series=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame | nw.Series):
        message = "A lazy table has no rows yet. Call .collect() or .compute() on it first."
        raise InvokeError("ERR_INVALID_INPUT", message)
    return frame


def describe(frame: Any) -> tuple[str, Table, str]:
    """The text for a model, the same rows for a person, and how they were cut, if they were."""
    whole, types, labels = _of_pandas(frame) if is_pandas(frame) else _of_other(frame)
    headers = [_shortened(name) for name in whole.headers]
    rows: list[list[str]] = []
    lines = [_csv_line(headers)]
    for row in whole.rows:
        line = _csv_line(cells := [_shortened(cell) for cell in row])
        if rows and sum(map(len, lines)) + len(line) > MAX_CHARACTERS:
            break
        rows.append(cells)
        lines.append(line)
    left_out, cuts = [], []
    if whole.total_rows > len(rows):
        left_out.append(f"the last {counted(whole.total_rows - len(rows), 'row')}")
        cuts.append(f"only {len(rows)} of {whole.total_rows:,} rows are sent")
    if whole.total_columns > MAX_COLUMNS:
        left_out.append(f"the last {counted(whole.total_columns - MAX_COLUMNS, 'column')}")
        cuts.append(f"only {MAX_COLUMNS} of {whole.total_columns:,} columns are sent")
    if rows != whole.rows[: len(rows)]:
        left_out.append(f"the end of texts longer than {MAX_CELL_CHARACTERS} characters (marked …)")
        cuts.append(f"long texts end after {MAX_CELL_CHARACTERS} characters")
    typed = [f"{name} ({dtype})" for name, dtype in zip(headers, types, strict=True)]
    text = [
        f"A table of {counted(whole.total_rows, 'row')} ",
        f"and {counted(whole.total_columns, 'column')}.\n",
        f"Index: {', '.join(typed[:labels])}\n" if labels else "",
        f"Columns: {', '.join(typed[labels:])}\n",
        *lines,
        f"Left out: {'; '.join(left_out)}." if left_out else "",
    ]
    table = Table(headers, rows, whole.total_rows, whole.total_columns)
    return "".join(text).removesuffix("\n"), table, "; ".join(cuts)


def rows_within(text: str, headers: list[str], rows: list[list[str]]) -> list[list[str]]:
    """The rows that are whole in a description that may have been cut."""
    rest = f"{text}\n".partition(f"\n{_csv_line(headers)}")[2]
    for count, line in enumerate(map(_csv_line, rows)):
        if not rest.startswith(line):
            return rows[:count]
        rest = rest.removeprefix(line)
    return rows


def _of_pandas(frame: Any) -> tuple[Table, list[str], int]:
    """Not through narwhals, which knows no index and refuses repeated column names."""
    frame = (
        frame.to_frame("value" if frame.name is None else frame.name) if frame.ndim == 1 else frame
    )
    head = frame.iloc[:MAX_ROWS, :MAX_COLUMNS]
    index = head.index
    counts_rows = (
        index.name is None and index.dtype.kind == "i" and [*index] == [*range(len(index))]
    )
    labels = [] if counts_rows else [index.get_level_values(n) for n in range(index.nlevels)]
    columns = [*labels, *(head.iloc[:, n] for n in range(head.shape[1]))]
    names = ["index" if label.name is None else label.name for label in labels] + list(head.columns)
    cells = [
        [_MISSING if missing else str(v) for v, missing in zip(c.array, c.isna(), strict=True)]
        for c in columns
    ]
    headers = [" / ".join(map(str, n)) if isinstance(n, tuple) else str(n) for n in names]
    rows = [list(row) for row in zip(*cells, strict=True)]
    return Table(headers, rows, *frame.shape), [str(c.dtype) for c in columns], len(labels)


def _of_other(native: Any) -> tuple[Table, list[str], int]:
    frame = eager(native)
    frame = frame if hasattr(frame, "columns") else frame.to_frame()
    head = frame.head(MAX_ROWS)[:, :MAX_COLUMNS]
    rows = [[_MISSING if value is None else str(value) for value in row] for row in head.rows()]
    return Table(head.columns, rows, *frame.shape), [str(t) for t in head.schema.dtypes()], 0


def _shortened(text: str) -> str:
    start = well_formed(text[:MAX_CELL_CHARACTERS])
    return f"{start}…" if len(text) > MAX_CELL_CHARACTERS else start


def _csv_line(cells: list[str]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(cells)
    return line.getvalue().removesuffix("\r\n") + "\n"
