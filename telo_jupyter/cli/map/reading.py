"""The input file. It is read to its end first, so that a bad line is found before any call."""

import json
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any, Literal, TypeVar

from telo_jupyter.api.batch.rows import Row, Rows
from telo_jupyter.cli.map.on_disk import Spool
from telo_jupyter.errors import TeloError, missing_extra
from telo_jupyter.modules.data.csv_file import CODE_FENCE, CsvFile, opened_as_text
from telo_jupyter.plugin import Json

T = TypeVar("T")
Format = Literal["csv", "jsonl", "parquet"]

CHUNK_ROWS = 2_000
_FORMATS: dict[str, Format] = {".csv": "csv", ".tsv": "csv", ".parquet": "parquet"}
_FORMATS |= {".jsonl": "jsonl", ".ndjson": "jsonl"}


def format_of(path: Path) -> Format:
    if (found := _FORMATS.get(path.suffix.lower())) is None:
        message = f"{path} must end in one of {', '.join(_FORMATS)}, which gives its format."
        raise TeloError("ERR_USAGE", message)
    if found == "parquet" and not find_spec("pyarrow"):
        raise missing_extra("A Parquet file", "data")
    return found


class InputTable:
    """A chunk is the format's own: lists of texts, lines of JSON, or an Arrow batch."""

    def __init__(self, path: Path, chunks: Spool[Any]) -> None:
        self.path, self.format, self.chunks = path, format_of(path), chunks
        self.columns: list[str] = []
        self.row_count = 0
        #: Of a CSV file, for how it is written. Of a Parquet file, its Arrow schema.
        self.csv: CsvFile | None = None
        self.schema: Any = None
        read = {"csv": self._csv, "jsonl": self._json_lines, "parquet": self._parquet}
        chunk: Any
        for chunk in read[self.format]():
            chunks.append(chunk)
            self.row_count += len(chunk)

    def records(self, chunk: Any) -> list[Json]:
        if self.format == "csv":
            return [dict(zip(self.columns, cells, strict=True)) for cells in chunk]
        return list(map(json.loads, chunk)) if self.format == "jsonl" else list(chunk.to_pylist())

    def rows(self, chunk: Any) -> Rows:
        """For a batch. An empty cell of a CSV file is a missing value."""
        records = self.records(chunk)
        if self.format == "csv":
            records = [{n: cell for n, cell in each.items() if cell.strip()} for each in records]
        items = [Row({name: each.get(name) for name in self.columns}) for each in records]
        return Rows(items, names=self.columns, is_for_a_file=True)

    def _csv(self) -> Iterator[list[list[str]]]:
        self.csv = CsvFile(self.path)
        self.columns = self.csv.columns
        return _in_chunks(self.csv.rows())

    def _json_lines(self) -> Iterator[list[str]]:
        names: dict[str, None] = {}

        def checked(lines: Iterable[str]) -> Iterator[str]:
            for number, line in enumerate(map(str.strip, lines), 1):
                if line and not CODE_FENCE.fullmatch(line):
                    names.update(dict.fromkeys(self._object_in(line, number)))
                    yield line

        with opened_as_text(self.path) as file:
            yield from _in_chunks(checked(file))
        self.columns = list(names)

    def _object_in(self, line: str, number: int) -> Json:
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            fault = f"is not JSON ({getattr(error, 'msg', error)})"
        else:
            if isinstance(record, dict):
                return record
            fault = "is not an object"
        message = f"Line {number} of {self.path.name} {fault}. Each line must be one JSON object."
        raise TeloError("ERR_INVALID_INPUT", message)

    def _parquet(self) -> Iterator[Any]:
        import pyarrow as pa
        import pyarrow.parquet as pq

        try:
            # A file and not its name, which Arrow might take for an address.
            with self.path.open("rb") as binary:
                file = pq.ParquetFile(binary, buffer_size=2**20, pre_buffer=False)
                self.schema, self.columns = file.schema_arrow, file.schema_arrow.names
                yield from file.iter_batches(CHUNK_ROWS, use_threads=False)
        except (pa.ArrowException, OSError) as error:
            cause = getattr(error, "strerror", None) or error
            message = f"{self.path.name} cannot be read: {str(cause).rstrip('.')}."
            raise TeloError("ERR_INVALID_INPUT", message) from None


def _in_chunks(items: Iterator[T]) -> Iterator[list[T]]:
    return iter(lambda: list(islice(items, CHUNK_ROWS)), [])
