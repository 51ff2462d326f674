"""The output file: each row of the input as it was, and then its answer."""

import csv
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from telo_jupyter.api.batch.rows import Columns, joined_names
from telo_jupyter.cli.map.on_disk import Spool
from telo_jupyter.cli.map.parquet import write_parquet
from telo_jupyter.cli.map.reading import InputTable, format_of
from telo_jupyter.modules.ai.content.frames import is_missing
from telo_jupyter.plugin import Json, with_base64
from telo_jupyter.plugin.system.files import replacing

_FORMULA = re.compile(r"\s*[=+\-@]")
_NUMBER = re.compile(r"[-+]\d*\.?\d+")


class Answers:
    """The batches' columns. One may first appear in a late chunk, so writing waits for them all."""

    def __init__(self, chunks: Spool[Columns]) -> None:
        self._chunks = chunks
        #: The type of each, where it is known though the column holds only nulls.
        self.types: dict[str, type | None] = {}

    def add(self, columns: Columns, types: dict[str, type]) -> None:
        if columns["error"]:
            self._chunks.append({name: list(map(as_json, each)) for name, each in columns.items()})
        self.types |= {name: types.get(name) for name in columns}

    def under(self, names: dict[str, str]) -> Iterator[Columns]:
        """Each chunk with every column, under its name in the output."""
        for columns in self._chunks:
            nulls = [None] * len(columns["error"])
            yield {new: columns.get(own, nulls) for own, new in names.items()}


def write_output(path: Path, table: InputTable, answers: Answers) -> None:
    names = joined_names(list(answers.types), table.columns)
    with replacing(path) as draft:
        if format_of(path) == "parquet":
            types = {names[name]: each for name, each in answers.types.items()}
            write_parquet(draft, table, lambda: answers.under(names), types)
        elif format_of(path) == "jsonl":
            _write_json_lines(draft, table, answers.under(names))
        else:
            separator = _separator(path, table)
            _write_csv(draft, separator, table, list(names.values()), answers.under(names))


def as_json(cell: Any) -> Any:
    if isinstance(cell, str | int | None):
        return cell
    if is_missing(cell):
        return None
    cell = with_base64(cell)
    return to_jsonable_python(cell, bytes_mode="base64", inf_nan_mode="strings", fallback=_plain)


def _plain(value: Any) -> Any:
    """The text of a numpy array, such as a vector, is rounded and cut short."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _separator(path: Path, table: InputTable) -> str:
    if path.suffix.lower() == ".tsv":
        return "\t"
    return table.csv.separator if table.csv and table.path.suffix.lower() == ".csv" else ","


def _write_csv(
    path: Path, separator: str, table: InputTable, names: list[str], answers: Iterator[Columns]
) -> None:
    # Excel reads UTF-8 only after the mark that it writes itself.
    encoding = "utf-8-sig" if table.csv and table.csv.has_byte_order_mark else "utf-8"
    with path.open("w", encoding=encoding, errors="backslashreplace", newline="") as file:
        writer = csv.writer(file, delimiter=separator)
        header = table.csv.header if table.csv else table.columns
        writer.writerow([*header, *map(_no_formula, names)])
        for chunk, columns in zip(table.chunks, answers, strict=True):
            rows = chunk if table.csv else (_texts(each, table) for each in table.records(chunk))
            for own, *cells in zip(rows, *columns.values(), strict=True):
                writer.writerow([*own, *(_no_formula(_as_text(cell)) for cell in cells)])


def _texts(record: Json, table: InputTable) -> list[str]:
    return [_as_text(as_json(record.get(name))) for name in table.columns]


def _as_text(cell: Any) -> str:
    if cell is None:
        return ""
    return cell if isinstance(cell, str) else json.dumps(cell, ensure_ascii=False)


def _no_formula(text: str) -> str:
    """A spreadsheet would run it, and an apostrophe marks it as text."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _write_json_lines(path: Path, table: InputTable, answers: Iterator[Columns]) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        for chunk, columns in zip(table.chunks, answers, strict=True):
            # The input's own lines, so that each number keeps its digits.
            lines = chunk if table.format == "jsonl" else map(_line, table.records(chunk))
            for line, *cells in zip(lines, *columns.values(), strict=True):
                members = line[1:-1].strip(), _line(dict(zip(columns, cells, strict=True)))[1:-1]
                file.write(f"{{{', '.join(filter(None, members))}}}\n")


def _line(record: Json) -> str:
    return json.dumps({name: as_json(cell) for name, cell in record.items()}, ensure_ascii=False)
