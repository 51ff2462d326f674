"""Small pieces of HTML. Text from a user, a model or a tool goes through `text` or `literal`."""

import html
import re
import unicodedata

from telo_jupyter.errors import printable

_STARTS_MATHS = re.compile(r"[$\\]")
_TERMINAL_CODE = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][A-Z0-9])"
)


def clean(raw: str) -> str:
    """`raw` with ordinary line ends, and nothing that a terminal would act on."""
    return printable(raw.replace("\r\n", "\n"))


def without_colours(raw: str) -> str:
    """A program's output without the codes that it meant for a terminal."""
    return _TERMINAL_CODE.sub("", raw)


def is_right_to_left(raw: str) -> bool:
    """By its words. A browser goes by the first letter, which may be that of a Latin name."""
    if raw.isascii():
        return False
    sides = [unicodedata.bidirectional(word[0]) for word in re.findall(r"\w+", raw[:2000])]
    right = sides.count("R") + sides.count("AL")
    return right > 0 and right >= sides.count("L")


def phrase(raw: str) -> str:
    """`text` that keeps its own direction amid other text."""
    return f'<span dir="rtl">{text(raw)}</span>' if is_right_to_left(raw) else text(raw)


def literal(raw: str) -> str:
    """Text for an attribute, `<pre>` or `<code>`, where MathJax does not look."""
    return html.escape(clean(raw), quote=False).replace('"', "&quot;")


def text(raw: str) -> str:
    """Text for anywhere else. MathJax finds no formula that spans two elements."""
    return _STARTS_MATHS.sub(r"<span>\g<0></span>", literal(raw))


def div(style: str, markup: str) -> str:
    return f'<div class="telo-{style}">{markup}</div>' if markup else ""


def span(style: str, markup: str) -> str:
    return f'<span class="telo-{style}">{markup}</span>' if markup else ""


def code(raw: str) -> str:
    return f'<code class="telo-literal" dir="ltr">{literal(raw)}</code>'


def pre(raw: str) -> str:
    return f'<pre class="telo-code">\n{literal(raw)}</pre>'


def folded(label: str, markup: str) -> str:
    return f'<details><summary class="telo-fold">{text(label)}</summary>{markup}</details>'


def one_line(raw: str, limit: int) -> str:
    """The start of `raw` on one line, with an ellipsis if there is more."""
    start = " ".join(clean(raw[: limit * 8]).split())
    whole = len(start) <= limit and len(raw) <= limit * 8
    return start if whole else start[: limit - 1].rstrip() + "…"
