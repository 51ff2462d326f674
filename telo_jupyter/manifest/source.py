"""Where manifest text came from, and places in it."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path


@dataclass(frozen=True, eq=False, repr=False)
class Source:
    text: str
    #: Where relative paths and `.env` files are looked for.
    directory: Path
    #: A file's name. Text from a cell has none.
    name: str = ""
    #: The number of the text's first line: 2 in a cell, below `%%telo`.
    first_line: int = 1

    def __post_init__(self) -> None:
        # Files that were joined keep their byte order marks, each at the start of a line.
        text = re.sub("(?m)^\ufeff", "", re.sub("\r\n?", "\n", self.text))
        object.__setattr__(self, "text", text)

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(newline.end() for newline in re.finditer("\n", self.text))]


@dataclass(frozen=True, repr=False)
class Position:
    source: Source
    index: int

    @property
    def _lines_above(self) -> int:
        return bisect_right(self.source.line_starts, self.index) - 1

    @property
    def line(self) -> int:
        return self._lines_above + self.source.first_line

    @property
    def column(self) -> int:
        return self.index - self.source.line_starts[self._lines_above] + 1

    @property
    def line_text(self) -> str:
        text = self.source.text
        end = text.find("\n", self.index)
        return text[self.index - self.column + 1 : end if end >= 0 else None]

    def __str__(self) -> str:
        if self.source.name:
            return f"{self.source.name}:{self.line}:{self.column}"
        return f"line {self.line}"
