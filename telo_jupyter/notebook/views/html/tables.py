"""Short tables of text."""

import re
from collections.abc import Iterable, Sequence

from telo_jupyter.notebook.views.html import markup
from telo_jupyter.notebook.views.html.style import standalone

Rows = Iterable[Sequence[object]]

_NUMBER = re.compile(r"[-+~<]?\$?[\d,.]+(e[-+]?\d+)?%?")
_MISSING = {"", "unknown", "nan", "NaN", "None", "null", "<NA>", "…"}


def table_html(headers: Sequence[str], rows: Rows) -> str:
    return standalone(table(headers, rows))


def table(headers: Sequence[str], rows: Rows) -> str:
    lines = _texts(headers, rows)
    # A notebook aligns cells to the right unless told otherwise.
    sides = ["" if numeric else ' class="telo-left"' for numeric in _numeric_columns(lines)]

    def row(tag: str, cells: list[str]) -> str:
        pairs = zip(sides, cells, strict=True)
        return (
            f"<tr>{''.join(f'<{tag}{side}>{markup.phrase(c)}</{tag}>' for side, c in pairs)}</tr>"
        )

    body = "".join(row("td", cells) for cells in lines[1:])
    inside = f"<thead>{row('th', lines[0])}</thead><tbody>{body}</tbody>"
    return markup.div("wide", f'<table class="telo-table">{inside}</table>')


def table_plain(headers: Sequence[str], rows: Rows) -> str:
    lines = _texts(headers, rows)
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    pads = [str.rjust if numeric else str.ljust for numeric in _numeric_columns(lines)]
    return "\n".join(
        "  ".join(pad(c, width) for pad, c, width in zip(pads, cells, widths, strict=True)).rstrip()
        for cells in lines
    )


def _texts(headers: Sequence[str], rows: Rows) -> list[list[str]]:
    return [[" ".join(markup.clean(str(c)).split()) for c in row] for row in [headers, *rows]]


def _numeric_columns(lines: list[list[str]]) -> list[bool]:
    columns = (set(column[1:]) - _MISSING for column in zip(*lines, strict=True))
    return [bool(cells) and all(map(_NUMBER.fullmatch, cells)) for cells in columns]
