"""A file's bytes as sections. HTML, Word and notebooks are read by way of Markdown."""

import io
import json
import re
from collections.abc import Callable
from itertools import pairwise
from pathlib import PurePosixPath
from typing import Any

import webencodings

from telo_jupyter.errors import TeloError
from telo_jupyter.modules.ai.content.pdf import pages_of
from telo_jupyter.modules.docs.reading.documents import Section, unreadable

_FRONT_MATTER = re.compile(r"\A---[ \t]*\n(?=[\w-]+:)(.*?\n)---[ \t]*(?:\n|\Z)", re.S)
_EMBEDDED_FILE = re.compile(r"data:[\w/+.-]+;base64,[\w+/=]+")
#: What is longer is a paragraph that only looks like a heading.
_LONGEST_HEADING = 300
_NOT_PROSE = "title, script, style, template, noscript, nav, svg, [hidden], a.headerlink"
#: markdownify would join the last word of one to the next.
_OTHER_BLOCKS = "address, aside, details, figure, footer, header, legend, main, option, summary"
#: How a .doc starts, and a .docx that has a password.
_OFFICE_CONTAINER = b"\xd0\xcf\x11\xe0"


def sections_of(data: bytes, source: str) -> list[Section]:
    if not data:
        raise unreadable(source, "is empty")
    suffix = PurePosixPath(source).suffix.lower()
    try:
        return READERS.get(suffix, _plain)(data, source)
    except (TeloError, ImportError):
        raise
    except Exception:  # Each library has errors of its own for a broken file.
        raise unreadable(source, f"is damaged, or is no {suffix} file") from None


def markdown_sections(text: str) -> list[Section]:
    from markdown_it import MarkdownIt

    text = _EMBEDDED_FILE.sub("", re.sub(r"\r\n?", "\n", text))
    # Its closing dashes would make a heading of its last line.
    text = _FRONT_MATTER.sub(r"\1\n", text)
    lines = text.split("\n")
    sections, start = [], 0
    headings: dict[int, str] = {}
    for token, title in pairwise(MarkdownIt().disable("inline").parse(text)):
        is_heading = token.type == "heading_open" and len(title.content) <= _LONGEST_HEADING
        if is_heading and token.level == 0 and token.map:
            body, level = "\n".join(lines[start : token.map[0]]), int(token.tag[1])
            if not body.strip() and level <= max(headings, default=0):
                body = headings[max(headings)]  # With nothing under it, it would be lost.
            sections.append(Section(body, tuple(headings.values())))
            headings = {above: name for above, name in headings.items() if above < level}
            headings[level], start = " ".join(title.content.split()), token.map[1]
    body = "\n".join(lines[start:]).strip() or headings.get(max(headings, default=0), "")
    return [*sections, Section(body, tuple(headings.values()))]


def _decoded(data: bytes, source: str, declared: str = "") -> str:
    encoding = webencodings.lookup(declared) or webencodings.UTF8
    try:
        text: str = webencodings.decode(data, encoding, "strict")[0]
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise unreadable(source, "is not UTF-8 text. If it is text, save it as UTF-8")
    return re.sub(r"\r\n?", "\n", text)


def _plain(data: bytes, source: str) -> list[Section]:
    return [Section(_decoded(data, source))]


def _markdown(data: bytes, source: str) -> list[Section]:
    return markdown_sections(_decoded(data, source))


def _html(data: bytes, source: str) -> list[Section]:
    from bs4.dammit import EncodingDetector

    declared = EncodingDetector.find_declared_encoding(data, is_html=True) or ""
    # It was found by reading ASCII, so a page that says UTF-16 has since been saved otherwise.
    return _html_sections(_decoded(data, source, "" if "utf-16" in declared else declared))


def _html_sections(html: str) -> list[Section]:
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    # Python's own parser does not know that a <p>, <li> or <td> needs no closing tag. With a tag
    # in front, Beautiful Soup does not warn that a page looks like XML or like a file's name.
    page = BeautifulSoup(f"<html>{html}", "lxml")
    for element in page.select(_NOT_PROSE):
        element.extract()
    for element in page.select(_OTHER_BLOCKS):
        element.name = "div"
    converter = MarkdownConverter(
        heading_style="atx",
        strip=["a", "img", "b", "strong", "i", "em"],
        escape_asterisks=False,
        escape_underscores=False,
        sup_symbol="^",  # Or 10³ would read 103.
        table_infer_header=True,
    )
    return markdown_sections(converter.convert_soup(page))


def _word(data: bytes, source: str) -> list[Section]:
    import mammoth

    if data.startswith(_OFFICE_CONTAINER):
        raise unreadable(source, "is locked, or in Word's old format. Save it as a plain .docx")
    page = mammoth.convert_to_html(io.BytesIO(data), convert_image=lambda _: [])
    return _html_sections(page.value)


def _pdf(data: bytes, source: str) -> list[Section]:
    pages = pages_of(data, source)
    if not any(pages):
        raise unreadable(source, "has no text: it may be a scan. Run OCR on it")
    return [Section(text, page=number) for number, text in enumerate(pages, 1)]


def _notebook(data: bytes, source: str) -> list[Section]:
    """Without its outputs."""
    return markdown_sections("\n\n".join(map(_cell, json.loads(_decoded(data, source))["cells"])))


def _cell(cell: Any) -> str:
    text = "".join(cell["source"])
    if cell["cell_type"] == "markdown" or not text.strip():
        return text
    fence = "`" + max(["``", *re.findall("`+", text)], key=len)
    return f"{fence}\n{text}\n{fence}"


READERS: dict[str, Callable[[bytes, str], list[Section]]] = {
    **dict.fromkeys([".md", ".markdown", ".mdx", ".qmd", ".rmd"], _markdown),
    **dict.fromkeys([".txt", ".rst", ".tex"], _plain),
    **dict.fromkeys([".html", ".htm", ".xhtml"], _html),
    **dict.fromkeys([".docx", ".doc"], _word),
    ".pdf": _pdf,
    ".ipynb": _notebook,
}
