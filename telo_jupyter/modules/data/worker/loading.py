"""Putting the listed tables into the database."""

import glob
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection as Connection

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.data.csv_file import CsvFile
from telo_jupyter.modules.data.worker.column_types import with_types
from telo_jupyter.modules.data.worker.guards import literal, quoted
from telo_jupyter.modules.data.worker.profile import profile
from telo_jupyter.modules.data.worker.query import cause_of
from telo_jupyter.plugin import Json

_BATCH_ROWS = 2000
#: The name of a table while it is copied in.
_INCOMING = "telo incoming"


def load(connection: Connection, tables: list[Json], frames: BinaryIO) -> list[Json]:
    """Each table's profile. `frames` holds an Arrow stream for each that is no file."""
    fields: list[pa.Field] = []
    notes: dict[str, list[Json]] = {table["name"]: [] for table in tables}
    _set_time_zone(connection, fields)
    for table in tables:
        name, path = table["name"], Path(table["path"])
        try:
            if table["format"] == "csv":
                notes[name] = _load_csv(connection, name, CsvFile(path))
            elif table["format"] == "parquet":
                fields += _link_parquet(connection, name, path)
            else:
                fields += _load_arrow(connection, name, pa.ipc.open_stream(frames).read_all())
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            message = f"{path.name or name} cannot be read: {cause_of(error)}"
            raise InvokeError("ERR_INVALID_INPUT", message) from None
    _set_time_zone(connection, fields)
    return [profile(connection, name) | {"notes": notes[name]} for name in notes]


def _load_arrow(connection: Connection, name: str, table: pa.Table) -> pa.Schema:
    connection.register(_INCOMING, table)
    connection.execute(f"CREATE TABLE {quoted(name)} AS FROM {quoted(_INCOMING)}")
    connection.unregister(_INCOMING)
    return table.schema


def _link_parquet(connection: Connection, name: str, path: Path) -> pa.Schema:
    """It is read where it lies, so it may be larger than memory."""
    file = f"read_parquet({literal(glob.escape(str(path)))}, hive_partitioning = false)"
    connection.execute(f"CREATE VIEW {quoted(name)} AS FROM {file}")
    return pq.read_schema(path)


def _load_csv(connection: Connection, name: str, file: CsvFile) -> list[Json]:
    schema = pa.schema((column, pa.string()) for column in file.columns)
    rows, batches = file.rows(), []
    while batch := list(islice(rows, _BATCH_ROWS)):
        batches.append(pa.record_batch(list(zip(*batch, strict=True)), schema=schema))
    table, notes = with_types(connection, pa.Table.from_batches(batches, schema), file)
    _load_arrow(connection, name, table)
    return notes + [{"about": name, "text": text} for text in file.notes]


def _set_time_zone(connection: Connection, fields: list[pa.Field]) -> None:
    """The tables' own if they agree, so that an hour is what pandas says. Never the machine's."""
    zones = {field.type.tz for field in fields if getattr(field.type, "tz", None)}
    connection.execute("SET TimeZone = 'UTC'")
    if len(zones) == 1:
        with suppress(duckdb.Error):  # A bare offset is no zone to DuckDB.
            connection.execute(f"SET TimeZone = {literal(zones.pop())}")
