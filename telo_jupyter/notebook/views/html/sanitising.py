"""Another program's HTML, reduced to its text and structure. No attribute or script is kept."""

from html.parser import HTMLParser

from telo_jupyter.notebook.views.html import markup

_KEPT = frozenset(
    """b strong i em code pre p div ul ol li h1 h2 h3 h4 h5 h6 blockquote sub sup small
    table caption thead tbody tr th td""".split()  # noqa: SIM905
)
# Outside a table, a browser would take these as a part of a table around the output.
_IN_A_TABLE = frozenset({"caption", "thead", "tbody", "tr", "th", "td"})
_NOT_TEXT = frozenset({"script", "style", "svg", "template", "title", "noscript"})
_DEEPEST = 40


def sanitised(html: str) -> str:
    """Nothing if it has no text, like a chart that a script draws."""
    reader = _Reader()
    # The parser raises at an odd `<![`, and is quadratic in tags that never end.
    end = html.rfind(">") + 1
    reader.feed(html[:end].replace("<![", "<!-[") + html[end:].replace("<", "&lt;"))
    reader.close()
    closers = [f"</{tag}>" for tag in reversed(reader.open_tags)]
    return "".join(reader.pieces + closers) if reader.has_text else ""


class _Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self.open_tags: list[str] = []
        self.has_text = False
        self._skipping = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if self._skipping or (tag in _IN_A_TABLE and "table" not in self.open_tags):
            return
        if tag in _NOT_TEXT:
            self._skipping = tag
        elif tag == "br":
            self.pieces.append("<br>")
        elif tag in _KEPT and len(self.open_tags) < _DEEPEST:
            # A stray `</div>` would close the card, and a browser ignores a stray `</section>`.
            name = "section" if tag == "div" else tag
            spans = [
                f' {key}="{value}"'
                for key, value in attrs
                if key in ("colspan", "rowspan") and value and value.isdecimal()
            ]
            style = ' class="telo-table"' if tag == "table" else ""
            self.pieces.append(f"<{name}{style}{''.join(spans)}>")
            self.open_tags.append(name)

    def handle_endtag(self, tag: str) -> None:
        name = "section" if tag == "div" else tag
        if tag == self._skipping:
            self._skipping = ""
        elif name in self.open_tags and not self._skipping:
            while (closed := self.open_tags.pop()) != name:
                self.pieces.append(f"</{closed}>")
            self.pieces.append(f"</{name}>")

    def handle_data(self, data: str) -> None:
        if not self._skipping:
            self.pieces.append(markup.text(data))
            self.has_text = self.has_text or bool(data.strip())
