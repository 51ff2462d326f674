"""From an entry of `tables` to what it holds now."""

import hashlib
import io
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from telo_jupyter.errors import InvokeError, did_you_mean
from telo_jupyter.modules.ai.content import frames
from telo_jupyter.modules.data.config import file_format, target_of
from telo_jupyter.modules.data.csv_file import unique_names
from telo_jupyter.plugin import Context

MAX_CSV_BYTES = 500_000_000


@dataclass(frozen=True)
class Source:
    name: str
    #: "csv", "parquet" or "arrow".
    format: str
    #: Changes when the data does.
    version: str
    path: str = ""
    arrow: Any = None


async def find_source(name: str, source: str, context: Context) -> Source:
    if kind := file_format(source):
        return _of_file(name, kind, context.directory, source)
    value = await context.target(target_of(source))
    if not frames.is_frame(value):
        raise InvokeError(
            "ERR_INVALID_INPUT",
            f"'{source}' is no pandas, polars or Arrow table. Its type is {type(value).__name__}.",
        )
    return await context.on_worker(partial(_of_frame, name, value))


def write_arrow(table: Any, sink: Any) -> None:
    import pyarrow as pa

    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)


def _of_file(name: str, kind: str, directory: Path, source: str) -> Source:
    path = directory / Path(source).expanduser()
    if not path.is_file():
        hint = did_you_mean(path.name, [each.name for each in path.parent.glob("*")])
        raise InvokeError("ERR_INVALID_INPUT", f"There is no file {path}.{hint}")
    status = path.stat()
    if kind == "csv" and status.st_size > MAX_CSV_BYTES:
        message = f"{path.name} is larger than {MAX_CSV_BYTES // 10**6} MB. Save it as Parquet."
        raise InvokeError("ERR_INVALID_INPUT", message)
    version = f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"
    return Source(name, kind, version, str(path.resolve()))


def _of_frame(name: str, frame: Any) -> Source:
    if frames.is_pandas(frame):
        table = _pandas_as_arrow(frame)
    else:
        eager = frames.eager(frame)
        table = (eager if hasattr(eager, "columns") else eager.to_frame()).to_arrow()
    if not table.num_columns:
        raise InvokeError("ERR_INVALID_INPUT", f"The table '{name}' has no columns.")
    table = table.rename_columns(unique_names(table.column_names))
    # The content decides, since a table may have been changed in place.
    digest = _Digest()
    write_arrow(table, digest)
    return Source(name, "arrow", digest.hash.hexdigest(), arrow=table)


class _Digest(io.RawIOBase):
    def __init__(self) -> None:
        self.hash = hashlib.sha256()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.hash.update(data)
        return len(data)


def _pandas_as_arrow(frame: Any) -> Any:
    """An index becomes columns, unless it only numbers the rows."""
    import pyarrow as pa

    if frame.ndim == 1:
        frame = frame.to_frame("value" if frame.name is None else frame.name)
    levels = [frame.index.get_level_values(n) for n in range(frame.index.nlevels)]
    labels = [level for level in levels if _says_more(level, frame)]
    names = ["index" if label.name is None else label.name for label in labels]
    columns = [label.to_series() for label in labels] + [column for _, column in frame.items()]
    return pa.table(
        [_column_as_arrow(column) for column in columns],
        ["_".join(map(str, n)) if isinstance(n, tuple) else str(n) for n in [*names, *frame]],
    )


def _says_more(level: Any, frame: Any) -> bool:
    """A column may share its name and not its values, as after `groupby("city").city.count()`."""
    if level.name is None:
        return bool(level.dtype.kind != "i")
    namesakes = (column for name, column in frame.items() if name == level.name)
    return not any(column.array.equals(level.array) for column in namesakes)


def _column_as_arrow(column: Any) -> Any:
    """What SQL has no type for becomes text: mixed values, periods, the bins of `pd.cut`."""
    import pyarrow as pa

    with suppress(pa.ArrowException, TypeError, OverflowError):
        array = pa.array(column, from_pandas=True)
        values = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
        if not isinstance(values, pa.BaseExtensionType):
            return array.cast(pa.float32()) if values == pa.float16() else array
    pairs = zip(column, column.isna(), strict=True)
    return pa.array([None if missing else str(value) for value, missing in pairs], pa.string())
