"""Help on a kind, as a notebook and a terminal show it."""

import re
import textwrap

from telo_jupyter.notebook.editor.reference.kind_help import Field, KindHelp
from telo_jupyter.notebook.views.html import markup
from telo_jupyter.notebook.views.html.highlight import listing
from telo_jupyter.notebook.views.html.style import standalone

HEADERS = ("Field", "Type", "Default", "Description")
NO_FIELDS = "It has no fields of its own."

_CELL = 'class="telo-left" style="vertical-align:top;max-width:none;white-space:{}"'


def help_html(about: KindHelp) -> str:
    parts = [
        markup.div(
            "paragraph", f"<b>{markup.text(about.name)}</b> &nbsp;{_prose(about.description)}"
        ),
        markup.div("paragraph", markup.span("quiet", _prose(about.relations))),
        _table(about.fields) if about.fields else markup.div("paragraph", NO_FIELDS),
    ]
    for name, fields in about.entries.items():
        parts += [f"<b>{markup.text(name)}</b>", _table(fields)]
    return standalone("".join([*parts, "<b>Example</b>", listing(about.example, "yaml")]))


def help_plain(about: KindHelp) -> str:
    blocks = [
        "\n".join(filter(None, [about.name, _wrap(about.description), _wrap(about.relations)]))
    ]
    blocks.append(_list("Fields", about.fields) if about.fields else NO_FIELDS)
    blocks += [_list(name, fields) for name, fields in about.entries.items()]
    blocks.append(f"Example\n{textwrap.indent(about.example, '  ')}")
    return markup.clean("\n\n".join(blocks))


def _prose(text: str) -> str:
    pieces = re.split(r"`([^`]+)`", text)
    return "".join(_code(piece) if i % 2 else markup.text(piece) for i, piece in enumerate(pieces))


def _code(text: str) -> str:
    return f'<code class="telo-literal">{markup.literal(text)}</code>'


def _table(fields: list[Field]) -> str:
    def row(tag: str, first: str, *others: str) -> str:
        cells = "".join(f"<{tag} {_CELL.format('normal')}>{cell}</{tag}>" for cell in others)
        return f"<tr><{tag} {_CELL.format('nowrap')}>{first}</{tag}>{cells}</tr>"

    rows = (row("td", f"<b>{markup.text(name)}</b>", *map(_prose, rest)) for name, *rest in fields)
    inside = f"<thead>{row('th', *HEADERS)}</thead><tbody>{''.join(rows)}</tbody>"
    return markup.div("wide", f'<table class="telo-table" style="width:100%">{inside}</table>')


def _list(title: str, fields: list[Field]) -> str:
    lines = [title]
    for name, words, default, description in fields:
        note = default and (" (required)" if default == "required" else f" (default: {default})")
        lines += [f"  {name}: {words}{note}".replace("`", ""), _wrap(description, "      ")]
    return "\n".join(filter(None, lines))


def _wrap(text: str, indent: str = "  ") -> str:
    return textwrap.fill(text, 88, initial_indent=indent, subsequent_indent=indent)
