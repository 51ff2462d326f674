"""Untrusted Markdown as HTML that runs no script and loads no address."""

from __future__ import annotations

import html
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from telo_jupyter.errors import counted
from telo_jupyter.notebook.views.html import cells, markup, maths, unfenced
from telo_jupyter.notebook.views.html.highlight import listing
from telo_jupyter.notebook.views.html.style import inlined

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_core import StateCore
    from markdown_it.token import Token

#: Past this many characters, an answer is shown as plain text.
LONGEST_MARKDOWN = 200_000
# The parser is quadratic on odd input, so it gets a long text in pieces.
_SAVED_PIECE = 12_000
_LIVE_PIECE = 1_200
_SMALLEST_LIVE_PIECE = 500
_LIVE_END = 600

_LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)
_TABLE_RULE = re.compile(r"^[ \t>|:-]+$", re.MULTILINE)
_LINE_BREAK = re.compile(r"<br ?/?>", re.IGNORECASE)
_DEEPEST = 30
#: The style of each block that has a direction, for when that is right to left.
_RIGHT_TO_LEFT = {
    "paragraph_open": "paragraph-rtl",
    "heading_open": "right",
    "bullet_list_open": "list-rtl",
    "ordered_list_open": "list-rtl",
    "blockquote_open": "quote-rtl",
    "table_open": "wide",
}


def code_html(text: str, language: str) -> str:
    """A highlighted block of code, ready to display."""
    return inlined(listing(text, language))


def rendered(text: str) -> str:
    """The whole of `text`. No line and no fenced code is divided, so each can be copied whole."""
    rest, pieces = markup.clean(text), []
    overflow = len(rest) - LONGEST_MARKDOWN
    while len(rest) > _SAVED_PIECE and len(rest) > overflow:
        piece, rest = _first_piece(rest)
        pieces.append(markup.div("scroll", piece) if len(piece) > LONGEST_MARKDOWN else piece)
    if len(rest) <= _SAVED_PIECE:
        return "".join(pieces) + _render(rest)
    label = f"{counted(len(rest), 'more character')}, as plain text"
    return "".join(pieces) + markup.folded(label, markup.div("scroll", markup.pre(rest)))


def _first_piece(text: str) -> tuple[str, str]:
    """The HTML for the start of a long text, and the rest of that text."""
    cut = _cut(text[:_SAVED_PIECE])
    line_start = text.rfind("\n", 0, cut.at) + 1
    if cut.fence:
        closer = re.compile(rf"^[ \t>]*{cut.fence}+[ \t]*$", re.MULTILINE).search(text, line_start)
        end = closer.end() if closer else len(text)
        return _render(text[:end]), text[end:]
    if line_start > len(cut.reopen):
        return _render(text[:line_start]), cut.reopen + text[line_start:]
    # A line that is too long for the parser.
    line, _, rest = text[line_start:].partition("\n")
    plain = f'<p class="telo-paragraph">{markup.text(line)}</p>'
    return _render(text[:line_start]) + plain, cut.reopen + rest


def opening_words(text: str, limit: int) -> str:
    """The start of `text` on one line, without Markdown's marks."""
    words = re.sub(r"<[^>]*>", "", _render(markup.clean(text[: limit * 8])))
    return markup.one_line(html.unescape(words), limit)


class GrowingMarkdown:
    """A text that arrives bit by bit. All but its end is rendered once, and then left alone."""

    def __init__(self) -> None:
        self._read = ""
        self._settled: list[str] = []
        self._rest = ""

    def blocks(self, text: str) -> list[str]:
        """Blocks of HTML, of which only the last may differ next time."""
        if not text.startswith(self._read):
            self._read, self._settled, self._rest = "", [], ""
        start = text[:LONGEST_MARKDOWN].removesuffix("\r")
        rest, pieces = self._rest + markup.clean(start[len(self._read) :]), []
        while len(rest) > _SMALLEST_LIVE_PIECE:
            cut = _cut(rest[:_LIVE_PIECE])
            if len(rest) <= _LIVE_PIECE and not (cut.natural and cut.at > _SMALLEST_LIVE_PIECE / 2):
                break
            pieces.append(_render(rest[: cut.at]))
            rest = cut.reopen + rest[cut.at :]
        if pieces:
            self._settled.append("".join(pieces))
        self._read, self._rest = start, rest
        end = _render(rest)
        if len(text) > LONGEST_MARKDOWN:
            end += markup.div("quiet", f"{len(text):,} characters so far. The latest:")
            end += markup.pre(text[-_LIVE_END:])
        return [*self._settled, end]


@dataclass(frozen=True)
class _Cut:
    at: int
    #: What makes the remainder continue a block that was cut: a fence, or a table's header.
    reopen: str = ""
    #: Whether it falls between two blocks.
    natural: bool = False
    #: The marks that opened the code in which it falls.
    fence: str = ""


def _cut(window: str) -> _Cut:
    """The last place to divide a text that starts with `window`, between blocks if possible."""
    starts = [0, *(match.end() for match in re.finditer("\n", window))]
    tokens: list[Token] = []
    if not _has_hollow_table(window):
        # An unfinished line cannot say which block it belongs to, unless a blank one precedes it.
        complete = window[: starts[-1]]
        source = window if complete.endswith("\n\n") else complete
        _parser().block.parse(source, _parser(), {}, tokens)
    blocks = [(token, token.map[0]) for token in tokens if token.map and token.level == 0]
    if len(blocks) > 1:
        return _Cut(starts[blocks[-1][1]], natural=True)
    items = [t.map[0] for t in tokens if t.map and t.level == 1 and t.type == "list_item_open"]
    if len(items) > 1:
        return _Cut(starts[items[-1]])
    leaves = [token for token in tokens if token.nesting == 0]
    fence = leaves[-1].markup if leaves and leaves[-1].type == "fence" else ""
    half = len(window) // 2
    at = next(
        (found + len(end) for end in ("\n", ". ", " ") if (found := window.rfind(end)) >= half),
        len(window),
    )
    for token, first in blocks:
        last = first + {"fence": 1, "table_open": 2}.get(token.type, 0)
        header = window[starts[first] : starts[min(last, len(starts) - 1)]]
        if token.type == "fence" and window[:at].rstrip().endswith(token.markup):
            return _Cut(at)
        if len(header) < half:
            return _Cut(at, header, fence=fence)
    return _Cut(at, fence=fence)


def _render(source: str) -> str:
    if _has_hollow_table(source):
        return listing(source)
    parser = _parser()
    tokens = parser.parse(source)
    # The parser drops what lies deeper.
    if any(token.level >= _DEEPEST - 1 for token in tokens):
        return listing(source)
    return str(parser.renderer.render(tokens, parser.options, {}))


def _has_hollow_table(source: str) -> bool:
    """Rows are padded to the header's width, which can make few characters into many cells."""
    for block in source.split("\n\n"):
        columns = max((rule.count("|") for rule in _TABLE_RULE.findall(block)), default=0)
        if columns * block.count("\n") > len(block) + 200:
            return True
    return False


@cache
def _parser() -> MarkdownIt:
    from markdown_it import MarkdownIt

    options = {"html": False, "breaks": True, "xhtmlOut": False, "maxNesting": _DEEPEST}
    parser = MarkdownIt("commonmark", options)
    # A reference would hide its line, and mean nothing to the other pieces of the text.
    parser.enable(["table", "strikethrough"]).disable("reference")
    parser.validateLink = lambda url: bool(_LINK.match(url))  # type: ignore[method-assign]
    parser.inline.ruler.before("escape", "maths", maths.inline_rule)
    parser.block.ruler.before("fence", "maths", maths.block_rule, {"alt": ["paragraph"]})
    parser.block.ruler.before("hr", "unfenced", unfenced.block_rule, {"alt": ["paragraph"]})
    parser.inline.ruler.before("emphasis", "unfenced", unfenced.inline_rule)
    parser.inline.ruler.before("newline", "indent", unfenced.indent_rule)
    parser.core.ruler.before("block", "hide_pipes", cells.hide_pipes)
    parser.core.ruler.after("block", "restore_pipes", cells.restore_pipes)
    parser.core.ruler.after("inline", "cell_text", cells.mark_text)
    parser.core.ruler.push("directions", _set_directions)
    for name in _OWN_TOKENS:
        parser.add_render_rule(name, _render_token)
    return parser


def _set_directions(state: StateCore) -> None:
    """Each block runs the way that most of its words do. Code and formulas have no say."""
    if state.src.isascii():
        return
    opened: list[tuple[int, list[str]]] = []
    for index, token in enumerate(state.tokens):
        if token.nesting == 1:
            opened.append((index, []))
        elif token.children:
            opened[-1][1].extend(c.content for c in token.children if c.type.endswith("text"))
        elif token.nesting == -1:
            start, words = opened.pop()
            if opened:
                opened[-1][1].extend(words)
            block = state.tokens[start]
            if block.type in _RIGHT_TO_LEFT and markup.is_right_to_left(" ".join(words)):
                block.attrs |= {"class": f"telo-{_RIGHT_TO_LEFT[block.type]}", "dir": "rtl"}
                for cell in state.tokens[start:index]:
                    if cell.type in ("th_open", "td_open"):
                        cell.attrs.setdefault("style", "text-align:right")


def _render_token(_: Any, tokens: Sequence[Token], index: int, *__: Any) -> str:
    return _OWN_TOKENS[tokens[index].type](tokens[index])


def link(label: str, address: str) -> str:
    """Only the label, if the address is not one for a browser to open."""
    shown = markup.text(label)
    return f"{_link(address)}{shown}</a>" if _LINK.match(address) else shown


def _link(address: object) -> str:
    href = markup.literal(str(address))
    return f'<a href="{href}" target="_blank" rel="noopener noreferrer">'


def _image(token: Token) -> str:
    label = f"[image: {token.content}]" if token.content else "[image]"
    return f"{_link(token.attrs['src'])}{markup.text(label)}</a>"


def _block(tag: str, style: str, token: Token) -> str:
    if "dir" in token.attrs:
        return f'<{tag} class="{token.attrs["class"]}" dir="rtl">'
    return f'<{tag} class="telo-{style}">'


def _cell(token: Token) -> str:
    side = str(token.attrs.get("style", "left")).removeprefix("text-align:")
    return f'<{token.tag} class="telo-{side}">'


def _code(token: Token) -> str:
    return listing(token.content, token.info.strip().partition(" ")[0])


_OWN_TOKENS: dict[str, Callable[[Token], str]] = {
    "text": lambda token: markup.text(token.content),
    "cell_text": lambda token: "<br>".join(map(markup.text, _LINE_BREAK.split(token.content))),
    "indent": lambda token: markup.span("spaces", token.content),
    "maths": lambda token: maths.formula(token.content, display=token.block),
    "code_inline": lambda token: markup.code(token.content),
    "code_block": _code,
    "fence": _code,
    "link_open": lambda token: _link(token.attrs["href"]),
    "image": _image,
    "paragraph_open": lambda token: "" if token.hidden else _block("p", "paragraph", token),
    "table_open": lambda token: _block("div", "wide", token) + '<table class="telo-table">',
    "table_close": lambda _: "</table></div>",
    "th_open": _cell,
    "td_open": _cell,
}
