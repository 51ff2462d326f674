"""Writing Parquet, where a column has one type in every chunk."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from telo_jupyter.api.batch.rows import Columns
from telo_jupyter.cli.map.reading import InputTable
from telo_jupyter.plugin import compact_json, map_texts, well_formed

_ARROW_TYPES = {str: "string", int: "int64", float: "float64", bool: "bool"}


def write_parquet(
    path: Path,
    table: InputTable,
    answers: Callable[[], Iterator[Columns]],
    known: dict[str, type | None],
) -> None:
    """A Parquet file's columns are copied. The others get the type that all their cells fit."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    is_copied = table.format == "parquet"

    def chunks() -> Iterator[tuple[Any, Columns]]:
        for chunk, columns in zip(table.chunks, answers(), strict=True):
            if is_copied:
                yield chunk.columns, columns
            else:
                records = table.records(chunk)
                own = {name: [each.get(name) for each in records] for name in table.columns}
                yield [], own | columns

    shapes = defaultdict[str, set[Any]](set)
    for _, columns in chunks():
        for name, cells in columns.items():
            shapes[name].update(_shape(cell) for cell in cells if cell is not None)
    names = [*([] if is_copied else table.columns), *known]
    types = {name: _arrow_type(shapes[name] or {known.get(name) or str}) for name in names}
    schema = table.schema if is_copied else pa.schema([])
    for name, each in types.items():
        schema = schema.append(pa.field(name, each or pa.string()))
    with path.open("wb") as file, pq.ParquetWriter(file, schema) as writer:
        for copied, columns in chunks():
            arrays = [_array(columns[name], each) for name, each in types.items()]
            writer.write_batch(pa.record_batch([*copied, *arrays], schema=schema))


def _shape(cell: Any) -> Any:
    if isinstance(cell, list):
        return frozenset(map(_shape, cell))
    if type(cell) is int and abs(cell) > 2**53:
        return "too long for a float" if abs(cell) < 2**63 else "too long"
    return type(cell)


def _arrow_type(shapes: set[Any]) -> Any:
    """`None` for a mix, or for nesting, which goes in as JSON text."""
    import pyarrow as pa

    if all(isinstance(shape, frozenset) for shape in shapes):
        items = set().union(*shapes) or {str}
        is_flat = not any(isinstance(shape, frozenset) for shape in items)
        return pa.list_(item) if is_flat and (item := _arrow_type(items)) else None
    if shapes <= {int, "too long for a float"}:
        return pa.int64()
    if shapes == {int, float}:
        return pa.float64()
    name = _ARROW_TYPES.get(next(iter(shapes))) if len(shapes) == 1 else None
    return name and pa.type_for_alias(name)


def _array(cells: list[Any], arrow_type: Any) -> Any:
    import pyarrow as pa

    if arrow_type is None:
        cells = [None if cell is None else compact_json(cell) for cell in cells]
    # JSON can spell half an emoji, which no column of texts holds.
    cells = map_texts(cells, well_formed)
    return pa.array(cells, arrow_type or pa.string())
