"""A CSV file as people save it, read as rows of text. This needs no extra."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import dropwhile, islice
from pathlib import Path
from statistics import multimode
from typing import TextIO

import webencodings

from telo_jupyter.errors import InvokeError, counted

#: Of two that fit equally well the earlier wins, since commas also occur in numbers and names.
_SEPARATORS = "\t;|,"
_SAMPLE_CHARACTERS = 200_000
_SAMPLE_ROWS = 200
#: In characters. Python's own limit is less than a long document.
_LONGEST_CELL = 10_000_000
_LONGEST_FOOTER = 10
_NUMBER = re.compile(r"[-+]?[\d.,]*\d")
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
#: Around a table that was copied from a chat or a README.
CODE_FENCE = re.compile(r"```\w*")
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
        separator = _separator(sample)
        self.separator = separator or ","
        rows = _sample_rows(sample, self.separator)
        first = next((index for index, row in enumerate(rows) if _trimmed(row)), None)
        if first is None:
            raise self._refusal("is empty")
        self._header_index = _header_index(rows, first) if separator else first
        self.header = _trimmed(rows[self._header_index])
        if all(map(_NUMBER.fullmatch, self.header)):
            raise self._refusal("has only numbers where its header should be. Name its columns")
        self.columns = unique_names(self.header)
        # A space after a separator is layout only if the header has it too.
        as_written = _sample_rows(sample, self.separator, skips_spaces=False)
        self._skips_spaces = self.header not in map(_trimmed, as_written)

    def rows(self) -> Iterator[Row]:
        """Each has a cell for each column."""
        # A total or a footnote is known as such only once no row of data follows it.
        held: list[tuple[int, Row]] = []
        follows_a_gap, is_after_a_block = False, False
        for line, row in self._records():
            if not row:
                follows_a_gap = True
            elif row == self.header and len(row) > 1:
                continue  # Files that were joined repeat it.
            elif len(held) < _LONGEST_FOOTER and self._may_be_a_footer(
                row, is_set_off=follows_a_gap and is_after_a_block
            ):
                held.append((line, row))
            else:
                yield from (self._padded(*each) for each in [*held, (line, row)])
                # Where each row follows a gap, a gap sets nothing off.
                held, follows_a_gap, is_after_a_block = [], False, not follows_a_gap
        self.notes = [
            f"Line {line} of {self.path.name} was left out as a total or a footnote."
            for line, _ in held
        ]

    def _may_be_a_footer(self, row: Row, *, is_set_off: bool) -> bool:
        label = row[0].strip()
        if len(row) == 1:
            return is_set_off and len(self.columns) > 1 and any(map(str.isalpha, label))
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
                f"{counted(len(self.columns), 'name')}: {', '.join(self.columns)[:200]}. Name "
                "every column, remove any title, and put quotation marks around a value that "
                f"holds {self.separator!r}"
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


def _separator(sample: str) -> str | None:
    """`None` for one column. The library's sniffers fail on a title, and on a cell of code."""
    fits = {each: fit for each in _SEPARATORS if (fit := _fit(sample, each))}
    return max(fits, key=fits.__getitem__, default=None)


def _fit(sample: str, separator: str) -> tuple[float, int] | None:
    """The share of rows that it splits, and how many of those have the same length."""
    rows = list(filter(_trimmed, _sample_rows(sample, separator, skips_spaces=False)))
    table = list(dropwhile(lambda row: len(row) == 1, rows))
    widths = Counter(len(row) for row in table if len(row) > 1)
    if not table:
        return None
    # A first line that it does not split is a title, or the name of one column of sentences.
    if table != rows and (table[0][1].startswith(" ") or widths.total() <= len(table) * 0.8):
        return None
    return widths.total() / len(rows), max(widths.values())


def _header_index(rows: list[Row], first: int) -> int:
    """Of the first row that is no title, no remark, and no row of names for groups of columns."""
    names = list(map(_trimmed, rows))
    width = max(multimode(map(len, filter(None, names))))
    lengths = multimode(len(row) for row in rows if _trimmed(row))
    for index, row in enumerate(names):
        # pandas leaves the name of its index empty.
        count = 1 + sum(bool(cell.strip()) for cell in row[1:])
        is_sparse = count * 2 <= width and (count == 1 or count < len(row))
        # An empty row comes before the next full one.
        is_set_off = not next((each for each in names[index:] if not 0 < len(each) < width), row)
        is_remark = "".join(row).startswith("#") and len(rows[index]) not in lengths
        if not (is_sparse or is_set_off or is_remark):
            return index
    return first


def _trimmed(row: Row, keeps_spaces: int = 0) -> Row:
    """Spreadsheets pad rows with empty cells. In the first `keeps_spaces`, a space is a value."""
    is_a_fence = len(row) == 1 and CODE_FENCE.fullmatch(row[0].strip())
    end = len(row) if any(map(str.strip, row)) and not is_a_fence else 0
    while end and not (row[end - 1] if end <= keeps_spaces else row[end - 1].strip()):
        end -= 1
    return row[:end]
