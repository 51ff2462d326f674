"""Running a model's query."""

import base64
import re
from contextlib import suppress

import duckdb
import pyarrow as pa
from duckdb import DuckDBPyConnection as Connection

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.data.csv_file import unique_names
from telo_jupyter.modules.data.sources import write_arrow
from telo_jupyter.modules.data.worker.guards import check, quoted
from telo_jupyter.modules.data.worker.near_misses import near_misses
from telo_jupyter.plugin import Json

_MAX_RESULT_BYTES = 100_000_000
#: Python would show these as bytes or as a tuple of parts.
_READ_AS_TEXT = ("INTERVAL", "UUID", "BIT", "TIME WITH TIME ZONE")
#: DuckDB cannot put a limit around a query that has one after its semicolon.
_CLOSING_COMMENT = re.compile(r""";\s*--[^'"\n]*\s*\Z""")


def run_query(connection: Connection, sql: str, most_rows: int) -> Json:
    """The result as an Arrow stream in base64, and notes on it."""
    try:
        check(connection, sql)
        connection.execute("SELECT setseed(0)").fetchall()
        table = _fetch(connection, sql, most_rows)
        notes = near_misses(connection, sql) if _found_nothing(table) else []
    except duckdb.OutOfMemoryException:
        raise
    except duckdb.Error as error:
        raise InvokeError("ERR_QUERY_FAILED", cause_of(error)) from None
    if table.nbytes > _MAX_RESULT_BYTES:
        message = f"The result is larger than {_MAX_RESULT_BYTES // 10**6} MB. Select less."
        raise InvokeError("ERR_QUERY_LIMIT", message)
    sink = pa.BufferOutputStream()
    write_arrow(table, sink)
    return {"arrow": base64.b64encode(sink.getvalue()).decode(), "notes": notes}


def cause_of(error: Exception) -> str:
    """Without the copy of the query, a list of overloads, or advice to install an extension."""
    return re.split(r"\n\s*\n|\nLINE \d|\n\s*Candidate functions", str(error))[0].strip()


def _found_nothing(table: pa.Table) -> bool:
    """No row, or what counting and adding give without one."""
    return table.num_rows <= 1 and all(
        str(value) in ("0", "None") for column in table.columns for value in column
    )


def _fetch(connection: Connection, sql: str, most_rows: int) -> pa.Table:
    relation = connection.sql(_CLOSING_COMMENT.sub("", sql))
    names, types = unique_names(relation.columns), list(map(str, relation.types))
    columns = [
        f"#{position}{'::VARCHAR' if kind in _READ_AS_TEXT else ''} AS {quoted(name)}"
        for position, (name, kind) in enumerate(zip(names, types, strict=True), 1)
    ]
    table = relation.limit(most_rows).project(", ".join(columns)).to_arrow_table()
    for index, kind in enumerate(types):
        # A sum of integers has 128 bits, which pandas would hold as objects.
        if kind == "HUGEINT":
            with suppress(pa.ArrowInvalid):
                table = table.set_column(index, names[index], table[index].cast(pa.int64()))
    return table
