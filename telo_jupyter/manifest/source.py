"""Where manifest text came from, and places in it."""

from __future__ import annotations

import re
from dataclasses import dataclass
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
        object.__setattr__(self, "text", re.sub("\r\n?", "\n", self.text.removeprefix("\ufeff")))


@dataclass(frozen=True, repr=False)
class Position:
    source: Source
    index: int

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.index) + self.source.first_line

    @property
    def column(self) -> int:
        return self.index - self.source.text.rfind("\n", 0, self.index)

    @property
    def line_text(self) -> str:
        text = self.source.text
        end = text.find("\n", self.index)
        return text[self.index - self.column + 1 : end if end >= 0 else None]

    def __str__(self) -> str:
        if self.source.name:
            return f"{self.source.name}:{self.line}:{self.column}"
        return f"line {self.line}"
