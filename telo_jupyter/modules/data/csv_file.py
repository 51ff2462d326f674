"""A CSV file as people save it, read as rows of text. This needs no extra."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import dropwhile, islice
from pathlib import Path
from typing import TextIO

import webencodings

from telo_jupyter.errors import InvokeError, counted

#: Of two that fit equally well the earlier wins, since commas also occur in numbers and names.
_SEPARATORS = "\t;|,"
_SAMPLE_CHARACTERS = 200_000
_SAMPLE_ROWS = 200
#: In characters. Python's own limit is less than a long document.
_LONGEST_CELL = 10_000_000
_NUMBER = re.compile(r"[-+]?[\d.,]*\d")
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
_NOT_TEXT = 'is not UTF-8 text. Save it as UTF-8, in Excel as "CSV UTF-8"'

Row = list[str]


class CsvFile:
    """Every cell stays as it was written. Empty rows and a title above the header are left out."""

    def __init__(self, path: Path) -> None:
        self.path = path
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
        #: What `rows` left out besides, as sentences for the person.
        self.notes: list[str] = []
        with opened_as_text(self.path) as file:
            self.has_byte_order_mark = file.tell() > 0
            sample = file.read(_SAMPLE_CHARACTERS)
        if "\0" in sample:
            raise self._refusal(_NOT_TEXT)
        self.separator = max(_SEPARATORS, key=lambda each: _fit(sample, each))
        rows = _sample_rows(sample, self.separator)
        if not any(map(_filled, rows)):
            raise self._refusal("is empty")
        self._header_index = _header_index(rows)
        self.header = _trimmed(rows[self._header_index])
        if all(map(_NUMBER.fullmatch, self.header)):
            raise self._refusal("has only numbers where its header should be. Name its columns")
        self.columns = unique_names(self.header)
        # A space after a separator is layout only if the header has it too.
        as_written = _sample_rows(sample, self.separator, skips_spaces=False)
        self._skips_spaces = self.header not in map(_trimmed, as_written)

    def rows(self) -> Iterator[Row]:
        """Each has a cell for each column."""
        self.notes = []
        # A total or a footnote is known as such only once no row of data follows it.
        held: list[tuple[int, Row]] = []
        follows_a_gap = False
        for line, row in self._records():
            if not row:
                follows_a_gap = True
            elif row == self.header and len(row) > 1:
                continue  # Files that were joined repeat it.
            elif self._may_be_a_footer(row, follows_a_gap):
                held.append((line, row))
            else:
                yield from (self._padded(*each) for each in [*held, (line, row)])
                held, follows_a_gap = [], False
        self.notes = [
            f"Line {line} of {self.path.name} was left out as a total or a footnote."
            for line, _ in held
        ]

    def _may_be_a_footer(self, row: Row, follows_a_gap: bool) -> bool:
        if len(self.columns) == 1:
            return False
        if len(row) == 1:
            return follows_a_gap
        label = row[0].strip()
        return bool(_TOTAL.fullmatch(label)) and not any(map(str.isalpha, "".join(row[1:])))

    def _records(self) -> Iterator[tuple[int, Row]]:
        """Below the header, each with the line where it starts."""
        with opened_as_text(self.path) as file:
            reader = csv.reader(
                file, delimiter=self.separator, skipinitialspace=self._skips_spaces, strict=True
            )
            line = 1
            try:
                for index, row in enumerate(reader):
                    if index > self._header_index:
                        yield line, _trimmed(row, keeps_spaces=len(self.columns))
                    line = reader.line_num + 1
            except csv.Error as error:
                raise self._refusal(
                    f"cannot be read from line {line}: {error}. Check the quotation marks there"
                ) from None

    def _padded(self, line: int, row: Row) -> Row:
        missing = len(self.columns) - len(row)
        if missing < 0:
            raise self._refusal(
                f"has {counted(len(row), 'value')} in line {line}, but its header has "
                f"{counted(len(self.columns), 'name')}. Name every column, and put quotation "
                f"marks around a value that holds {self.separator!r}"
            )
        return row + [""] * missing

    def _refusal(self, fault: str) -> InvokeError:
        return _refusal(self.path, fault)


@contextmanager
def opened_as_text(path: Path) -> Iterator[TextIO]:
    """UTF-8, or what its byte-order mark says."""
    try:
        with path.open("rb") as binary:
            encoding = webencodings.decode(binary.read(4), "utf-8")[1].codec_info.name
        with path.open(encoding=encoding, newline="") as file:
            if file.read(1) != "\ufeff":
                file.seek(0)
            yield file
    except UnicodeError:
        raise _refusal(path, _NOT_TEXT) from None
    except OSError as error:
        raise _refusal(path, f"cannot be read: {error.strerror}") from None


def _refusal(path: Path, fault: str) -> InvokeError:
    return InvokeError("ERR_INVALID_INPUT", f"{path.name} {fault}.")


def unique_names(names: Iterable[str]) -> list[str]:
    """None is empty, and no two differ only in case, which SQL would not tell apart."""
    unique: dict[str, str] = {}
    for position, written in enumerate(names, 1):
        name = base = " ".join(written.split()) or f"column_{position}"
        count = 1
        while name.lower() in unique:
            count += 1
            name = f"{base}_{count}"
        unique[name.lower()] = name
    return list(unique.values())


def _sample_rows(sample: str, separator: str, *, skips_spaces: bool = True) -> list[Row]:
    reader = csv.reader(
        io.StringIO(sample, newline=""), delimiter=separator, skipinitialspace=skips_spaces
    )
    rows: list[Row] = []
    with suppress(csv.Error):  # Reading the whole file names the line.
        rows.extend(islice(reader, _SAMPLE_ROWS))
    return rows


def _fit(sample: str, separator: str) -> tuple[int, bool]:
    """How many rows agree on having several columns. A file with one column counts as commas."""
    widths = [len(row) for row in _sample_rows(sample, separator) if _filled(row)]
    split = Counter(width for width in widths if width > 1)
    below_title = list(dropwhile(lambda width: width == 1, widths))
    if split and (widths[0] > 1 or split.total() > len(below_title) * 0.8):
        return max(split.values()), False
    return 0, separator == ","


def _header_index(rows: list[Row]) -> int:
    """The first row that names most columns, unless it is part of a title that a gap sets off."""
    widths = Counter(len(_trimmed(row)) for row in rows if _filled(row))
    width = max(widths, key=lambda each: (widths[each], each))
    # pandas leaves the name of its index empty.
    names = [_filled(row) + (_filled(row) > 0 and not row[0].strip()) for row in rows]
    for index, row in enumerate(rows):
        is_remark = bool(row) and row[0].startswith("#") and names[index] != width
        if names[index] * 2 <= width or is_remark or "".join(row).rstrip(_SEPARATORS) == "sep=":
            continue
        next_full_or_empty = next((n for n in names[index:] if n == 0 or n >= width), width)
        if next_full_or_empty:
            return index
    return next(index for index, count in enumerate(names) if count)


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _trimmed(row: Row, keeps_spaces: int = 0) -> Row:
    """Spreadsheets pad rows with empty cells. In the first `keeps_spaces`, a space is a value."""
    end = len(row) if any(map(str.strip, row)) else 0
    while end and not (row[end - 1] if end <= keeps_spaces else row[end - 1].strip()):
        end -= 1
    return row[:end]
