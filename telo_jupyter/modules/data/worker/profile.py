"""A table's columns with their types and typical values. The same data gives the same profile."""

import re
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection as Connection

from telo_jupyter.modules.data.worker.guards import quoted
from telo_jupyter.plugin import Json

_MOST_COLUMNS = 200
_MOST_COLUMNS_WITH_VALUES = 50
#: A column with no more values than this has them all listed. Any other gets its commonest few.
_MOST_VALUES = 20
_FEW_VALUES = 3
_ROWS_FOR_VALUES = 1_000_000
_HAS_A_RANGE = re.compile(r"\w*INT(EGER)?|FLOAT|DOUBLE|DECIMAL\(.*\)|DATE|TIME[\w ]*")


def profile(connection: Connection, name: str) -> Json:
    table = quoted(name)
    [(rows,)] = connection.execute(f"SELECT count(*) FROM {table}").fetchall()
    described = connection.execute(f"DESCRIBE {table}").fetchall()
    columns = []
    for index, (column, kind, *_) in enumerate(described[:_MOST_COLUMNS]):
        has_values = index < _MOST_COLUMNS_WITH_VALUES
        values = _values(connection, table, quoted(column), kind, rows) if has_values else {}
        columns.append({"name": _as_written(connection, column), "type": kind, **values})
    return {
        "name": _as_written(connection, name),
        "rows": rows,
        "columns": columns,
        "moreColumns": len(described) - len(columns),
        "lookup": _lookup(connection, table, columns, rows),
    }


def _lookup(connection: Connection, table: str, columns: list[Json], rows: int) -> list[Any]:
    """The rows of a short table of codes and names. Given two lists, a model guesses the pairs."""
    if rows > _MOST_VALUES or [column["type"] for column in columns] != ["VARCHAR"] * 2:
        return []
    return connection.execute(f"SELECT (COLUMNS(*))[:1000] FROM {table}").fetchall()


def _values(connection: Connection, table: str, column: str, kind: str, rows: int) -> Json:
    [(count,)] = connection.execute(f"SELECT count({column}) FROM {table}").fetchall()
    values: Json = {"hasNulls": count < rows}
    if count and _HAS_A_RANGE.fullmatch(kind):
        shown = "printf('%.6g', {})" if kind in ("FLOAT", "DOUBLE") else "{}::VARCHAR"
        ends = ", ".join(shown.format(f"{end}({column})") for end in ("min", "max"))
        [values["range"]] = connection.execute(f"SELECT {ends} FROM {table}").fetchall()
    elif count and kind == "VARCHAR":
        commonest = connection.execute(
            f"SELECT v[:1000] FROM (SELECT {column} AS v FROM {table} LIMIT {_ROWS_FOR_VALUES}) "
            f"WHERE v IS NOT NULL GROUP BY v ORDER BY count(*) DESC, v LIMIT {_MOST_VALUES + 1}"
        ).fetchall()
        are_few = len(commonest) <= _MOST_VALUES
        values["values"] = [value for (value,) in commonest[: None if are_few else _FEW_VALUES]]
        values["isComplete"] = are_few and rows <= _ROWS_FOR_VALUES
    return values


def _as_written(connection: Connection, name: str) -> str:
    """With quotation marks only where SQL needs them, as for `order` and `unit price`."""
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        return quoted(name)
    try:
        connection.extract_statements(f"SELECT t.x AS y, {name} + 1 FROM {name}")
    except duckdb.ParserException:
        return quoted(name)
    return name
