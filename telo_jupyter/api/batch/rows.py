"""Tables and iterables as rows, and columns of answers as a table of the same library."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from importlib.util import find_spec
from itertools import islice
from typing import Any

from pydantic_core import to_jsonable_python

from telo_jupyter.errors import InvokeError, did_you_mean, missing_extra
from telo_jupyter.manifest.json_text import compact_json
from telo_jupyter.manifest.nodes import with_base64
from telo_jupyter.modules.ai.content.frames import eager, is_frame, is_pandas

MAX_ROWS = 1_000_000

#: Each is a list, or a series that `Rows.gathered` made.
Columns = dict[str, Any]


class Row:
    """`row.city` and `row["city"]`. A column called `items` or `values` is that column."""

    __slots__ = ("_cells",)

    def __init__(self, cells: dict[Any, Any]) -> None:
        self._cells = cells

    def __getitem__(self, column: Any) -> Any:
        if column not in self._cells:
            raise KeyError(self._missing(column))
        return self._cells[column]

    def __getattr__(self, column: str) -> Any:
        if column != "_cells" and column in self._cells:
            return self._cells[column]
        if column in ("get", "keys", "values", "items"):
            return getattr(self._cells, column)
        raise AttributeError(column if column.startswith("_") else self._missing(column))

    def __iter__(self) -> Iterator[Any]:
        return iter(self._cells)

    def __repr__(self) -> str:
        return repr(self._cells)

    def _asdict(self) -> dict[Any, Any]:
        return dict(self._cells.items())

    def _missing(self, column: Any) -> str:
        names = [str(name) for name in self._cells]
        hint = did_you_mean(str(column), names) or f" The columns are {', '.join(names[:20])}."
        return f"There is no column {column!r}.{hint}"


@dataclass(frozen=True)
class Rows:
    items: list[Any]
    #: A pandas index, if the input had one.
    index: Any = None
    #: For a table of another library, that library as narwhals names it.
    backend: Any = None
    #: The names of the columns, or the name of a series.
    names: Sequence[Any] = ()
    #: The table or series itself: of pandas, or else as narwhals wraps it.
    source: Any = None
    #: The answers go to a file, so their columns stay lists and need no library of tables.
    is_for_a_file: bool = False

    def columns(self) -> Columns:
        """The input, for `frame`. Items that have no name are the column `row`."""
        if self.source is None:
            if not (self.items and all(isinstance(item, dict) for item in self.items)):
                return {"row": self.items}
            names = dict.fromkeys(name for item in self.items for name in item)
            return {name: [item.get(name) for item in self.items] for name in names}
        source = self.source if self.index is None else self.source.reset_index(drop=True)
        if len(source.shape) == 1:
            return {"row" if source.name in (None, "") else source.name: source}
        return {name: source[name] for name in self.names}

    def frame(self, columns: Columns, dtypes: Mapping[str, type]) -> Any:
        """`dtypes` names the columns whose type is known even when they hold only nulls."""
        series = {
            name: self._series(values, dtypes.get(name)) if isinstance(values, list) else values
            for name, values in columns.items()
        }
        if self.backend is not None:
            import narwhals as nw

            return nw.from_dict({str(name): each for name, each in series.items()}).to_native()
        import pandas as pd

        frame = pd.DataFrame(series)
        return frame if self.index is None else frame.set_axis(self.index)

    def gathered(self, column: Any, cells: list[Any], positions: list[int | None]) -> Any:
        """A narwhals series, whose values are `cells`, at `positions`. It keeps its type."""
        import narwhals as nw

        values = [None if position is None else cells[position] for position in positions]
        if self.backend is not None and column.implementation == self.backend:
            return nw.new_series("", values, column.dtype, backend=self.backend)
        if self.backend is not None or not is_pandas(native := column.to_native()):
            return self._series(values, None)
        if None in positions and native.dtype.kind in "iub":
            native = native.convert_dtypes()
        rows = [-1 if position is None else position for position in positions]
        return native.reset_index(drop=True).reindex(rows).reset_index(drop=True)

    def _series(self, values: list[Any], known: type | None) -> Any:
        if known and not all(isinstance(value, known) for value in values if value is not None):
            known = None
        if self.backend is not None:
            import narwhals as nw

            dtype = {str: nw.String(), int: nw.Int64(), float: nw.Float64()}.get(known or object)
            return nw.new_series("", _uniform(values), dtype, backend=self.backend)
        import pandas as pd

        return pd.Series(values, dtype=_pandas_dtype(values, known))


def joined_names(ours: list[Any], theirs: list[Any]) -> dict[Any, Any]:
    """What a batch's columns are called beside the input's, which keep their names."""
    names, taken = {}, {*ours, *theirs}
    for name in ours:
        names[name] = name
        while name in theirs and names[name] in taken:
            names[name] = f"{names[name]}_ai"
        taken.add(names[name])
    return names


def read_rows(source: Any) -> Rows:
    if isinstance(source, Rows):
        return source
    if is_frame(source):
        return _of_pandas(source) if is_pandas(source) else _of_other(source)
    if isinstance(source, str | bytes | Mapping) or not isinstance(source, Iterable):
        hint = " For a dict, give its .values() or .items()." if isinstance(source, Mapping) else ""
        message = f"A batch runs over a table or a list, not a {type(source).__name__}.{hint}"
        raise InvokeError("ERR_INVALID_INPUT", message)
    items = list(islice(source, MAX_ROWS + 1))
    _check_size(len(items))
    names = list(items[0]) if items and isinstance(items[0], dict) else []
    if find_spec("pandas"):
        return Rows(items, names=names)
    if find_spec("polars"):
        return Rows(items, backend="polars", names=names)
    raise missing_extra("A batch gives a DataFrame, so it", "lab")


def _check_size(count: int) -> None:
    if count > MAX_ROWS:
        message = f"A batch is limited to {MAX_ROWS:,} rows. Run it in parts."
        raise InvokeError("ERR_INVALID_INPUT", message)


def _of_pandas(frame: Any) -> Rows:
    _check_size(len(frame))
    if frame.ndim == 1:
        names = [] if frame.name is None else [frame.name]
        return Rows(frame.tolist(), frame.index, names=names, source=frame)
    names = list(frame.columns)
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise InvokeError("ERR_INVALID_INPUT", f"The table has two columns named {repeated!r}.")
    # Not `iterrows`, which turns an integer id into a float beside a float column.
    tuples = frame.itertuples(name=None)
    items = [Row(dict(zip(names, cells, strict=True))) for _, *cells in tuples]
    return Rows(items, frame.index, names=names, source=frame)


def _of_other(native: Any) -> Rows:
    table = eager(native)
    _check_size(len(table))
    is_table = hasattr(table, "columns")
    items = [Row(cells) for cells in table.iter_rows(named=True)] if is_table else table.to_list()
    names = table.columns if is_table else [table.name]
    return Rows(items, backend=table.implementation, names=names, source=table)


def _uniform(values: list[Any]) -> list[Any]:
    """Libraries with typed columns refuse a mix, so a mix, or nesting, goes in as JSON text."""

    def shape(value: Any) -> Any:
        if isinstance(value, list):
            return frozenset(map(shape, value))
        return "too large" if isinstance(value, int) and abs(value) >= 2**63 else type(value)

    shapes = {shape(value) for value in values if value is not None} - {frozenset()}
    if shapes == {int, float}:
        return [None if value is None else float(value) for value in values]
    simple = (str, int, float, bool, date, datetime)
    if len(shapes) <= 1 and shapes <= {*simple, *(frozenset([each]) for each in simple)}:
        return values
    return [None if value is None else _json_text(value) for value in values]


def _json_text(value: Any) -> str:
    try:
        return compact_json(value)
    except TypeError:
        value = with_base64(value)
        return compact_json(to_jsonable_python(value, bytes_mode="base64", fallback=str))


def _pandas_dtype(values: list[Any], known: type | None) -> str | None:
    """Nullable types, so that one failed row does not turn integers into floats."""
    kinds = {known} if known else {type(value) for value in values if value is not None}
    if known is float:
        return "float64"
    if kinds == {int}:
        return "Int64" if all(abs(value or 0) < 2**63 for value in values) else "object"
    return "boolean" if kinds == {bool} else "object" if known or not kinds else None
