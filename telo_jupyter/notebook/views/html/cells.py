"""Markdown rules for the cells of a table, which models write more freely than GitHub allows."""

from __future__ import annotations

import re
from itertools import pairwise
from typing import TYPE_CHECKING

from telo_jupyter.notebook.views.html import maths

if TYPE_CHECKING:
    from markdown_it.rules_core import StateCore

# It stands for a `|` that divides no cells. No text has it, since control characters are replaced.
_HIDDEN = "\x01"
_DIVIDER = re.compile(r"(?<!\\)\|")
_RULE = re.compile(r"(?=.*\|)(?=.*-)[ \t>|:-]+")
_CODE_OR_MATHS = re.compile(r"(?<!`)(`{1,3})(?!`).{1,400}?(?<!`)\1(?!`)|\$|\\[(\[]")


def hide_pipes(state: StateCore) -> None:
    """The parser divides a row at every `|`, and drops the cells that are too many."""
    lines, columns = state.src.split("\n"), 0
    for number, line in enumerate(lines):
        if not line.strip():
            columns = 0
        elif columns:
            lines[number] = _fitted(line, columns)
        elif number and _RULE.fullmatch(line):
            columns = len(_dividers(line)) + 1
            lines[number - 1] = _pipes_hidden(lines[number - 1], columns)
    state.src = "\n".join(lines)


def restore_pipes(state: StateCore) -> None:
    for token in state.tokens:
        token.content = token.content.replace(_HIDDEN, "|")


def mark_text(state: StateCore) -> None:
    """In a cell, `<br>` is the only way to start a line."""
    for before, token in pairwise(state.tokens):
        if before.type in ("th_open", "td_open"):
            for child in token.children or ():
                if child.type == "text":
                    child.type = "cell_text"


def _dividers(row: str) -> list[int]:
    """Where the row's cells meet."""
    start, end = len(row) - len(row.lstrip(" \t>")), len(row.rstrip()) - 1
    return [match.start() for match in _DIVIDER.finditer(row) if start < match.start() < end]


def _fitted(row: str, columns: int) -> str:
    """What is still too much stays in the last cell."""
    characters = list(row := _pipes_hidden(row, columns))
    for position in _dividers(row)[columns - 1 :]:
        characters[position] = _HIDDEN
    return "".join(characters)


def _pipes_hidden(row: str, columns: int) -> str:
    """Those in code and in formulas, as long as the row has cells to spare."""
    spare, position = len(_dividers(row)) + 1 - columns, 0
    while match := _CODE_OR_MATHS.search(row, position):
        position = match.end()
        span = match if match[1] else maths.formula_at(row, match.start(), len(row))
        if not span:
            continue
        hidden, count = _DIVIDER.subn(_HIDDEN, span[0])
        if not match[1] and hidden.count("\\|") % 2 == 0:  # The bars of a norm.
            hidden = hidden.replace("|", _HIDDEN)
        if count <= max(spare, 0):
            row = row[: span.start()] + hidden + row[span.end() :]
            spare, position = spare - count, span.end()
    return row
