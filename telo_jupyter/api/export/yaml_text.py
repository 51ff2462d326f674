"""Documents as text: as they were typed where nothing has changed, and else written afresh."""

import json
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from telo_jupyter.api.export.comments import Comment, DocumentSpan, span_at, tag_at
from telo_jupyter.errors import TeloError
from telo_jupyter.manifest.diagnostics import Mistakes
from telo_jupyter.manifest.expressions import Expression
from telo_jupyter.manifest.markers import Code
from telo_jupyter.manifest.nodes import Include, Map, Ref, Seq, walk
from telo_jupyter.manifest.parse import parse
from telo_jupyter.manifest.source import Position, Source

_WIDTH = 100
_UNPRINTABLE = re.compile(
    "[\x00-\x09\x0b-\x1f\x7f-\xa0\u2000-\u200b\u2028-\u202f\u3000\ufeff-\uffff]"
)
_PLAIN = re.compile(r"(?:[^\W\d]|\.{0,2}/)(?:[\w./@^+=-]|:(?=\w|/)| (?=\w))*")
_NOT_TEXT = re.compile("null|true|false|yes|no|on|off", re.IGNORECASE)

Redact = Callable[[str], str]
Line = tuple[Source, int]


def document_text(fields: Map, redact: Redact, *, merged: bool = False) -> str:
    """`redact` sees each comment. A `merged` document has entries from several."""
    span = None if merged else span_at(fields.position)
    if span is not None:
        text = span.text_with([redact(comment.text) for comment in span.comments])
        if _reads_as(text, fields):
            return text
    return _Writer(fields, redact).text()


def _reads_as(text: str, fields: Map) -> bool:
    try:
        documents = parse(Source(text, fields.position.source.directory), Mistakes())
    except TeloError:
        return False
    return [repr(document.fields) for document in documents] == [repr(fields)]


def _entries(node: Any) -> Iterator[tuple[str | None, Any, Position | None, Position | None]]:
    """Each key (none in a list) and value, with their positions where they have any."""
    if isinstance(node, Map):
        yield from ((k, v, node.key_at[k], node.value_at[k]) for k, v in node.items())
    elif isinstance(node, Seq):
        yield from ((None, v, at, at) for v, at in zip(node, node.value_at, strict=True))
    elif isinstance(node, dict):
        yield from ((key, value, None, None) for key, value in node.items())


class _Writer:
    def __init__(self, root: Map, redact: Redact) -> None:
        self.root = root
        self.above: dict[Line, list[str]] = defaultdict(list)
        self.beside: dict[Line, str] = {}
        self.opening: list[str] = []
        self.below: list[str] = []
        lines: dict[DocumentSpan, set[int]] = defaultdict(set)
        # Of a header cell that was run again, the first run has left only its sections' keys.
        in_force: dict[DocumentSpan, None] = {}
        for path, node in walk(root):
            for _, value, at, _ in _entries(node):
                if at and (span := span_at(at)):
                    lines[span].add(at.line)
                    if path or not isinstance(value, Map):
                        in_force[span] = None
        placed: set[str] = set()
        for span in in_force:
            comments = [each for each in span.comments if each.text not in placed]
            placed.update(each.text for each in comments)
            opening = [each for each in span.opening if each in comments]
            self.opening[:0] = [redact(each.text) for each in opening]
            self._place(comments[len(opening) :], sorted(lines[span]), redact)

    def _place(self, comments: list[Comment], lines: list[int], redact: Redact) -> None:
        """A comment stays with the entry on its line, or else with the next one."""
        for comment in comments:
            text, following = redact(comment.text), bisect_left(lines, comment.position.line)
            if following == len(lines):
                self.below.append(text)
            elif lines[following] == comment.position.line:
                self.beside[comment.position.source, lines[following]] = text
            else:
                self.above[comment.position.source, lines[following]].append(text)

    def text(self) -> str:
        return "\n".join([*self.opening, *self._block(self.root, ""), *self.below]) + "\n"

    def _block(self, node: Any, indent: str) -> list[str]:
        lines = []
        for key, value, key_at, value_at in _entries(node):
            line = key_at and (key_at.source, key_at.line)
            lines += [indent + comment for comment in self.above.pop(line, ())] if line else []
            head = f"{indent}-" if key is None else f"{indent}{_text(key)}:"
            first, *rest = self._value(value, value_at, indent + "  ", len(head))
            beside = f"  {self.beside.pop(line)}" if line in self.beside else ""
            if key is None and not (first or beside or rest[0].lstrip().startswith("#")):
                first = rest.pop(0).lstrip()
            lines += [f"{head} {first}".rstrip() + beside, *rest]
        return lines

    def _value(self, value: Any, at: Position | None, indent: str, used: int) -> list[str]:
        """What follows the key or the dash on its line, and the lines below."""
        if isinstance(value, dict | list):
            flow = _flow(value, at) if _was_one_line(value) else None
            if flow and (not value or used + len(flow) < _WIDTH):
                return [flow]
            return ["", *self._block(value, indent)]
        tag, text = _tagged(value, at)
        body = text.removesuffix("\n")
        is_block = "\n" in body and body == body.strip() and not _UNPRINTABLE.search(body)
        if not is_block:
            return [_scalar(value, at)]
        indicator = "|" if text.endswith("\n") else "|-"
        lines = [line and indent + line for line in body.split("\n")]
        return [f"{tag} {indicator}".lstrip(), *lines]


def _was_one_line(node: Any) -> bool:
    if not node or not isinstance(node, Map | Seq):
        return True
    start = node.position
    places = (at for _, inner in walk(node) for _, _, at, _ in _entries(inner))
    return start.source.text.startswith(("{", "["), start.index) and all(
        at and (at.source, at.line) == (start.source, start.line) for at in places
    )


def _flow(node: Any, at: Position | None) -> str:
    if isinstance(node, dict):
        pairs = (f"{_text(k or '')}: {_flow(v, p)}" for k, v, _, p in _entries(node))
        return "{" + ", ".join(pairs) + "}"
    if isinstance(node, list):
        return "[" + ", ".join(_flow(v, p) for _, v, _, p in _entries(node)) + "]"
    return _scalar(node, at)


def _tagged(value: Any, at: Position | None) -> tuple[str, str]:
    """A scalar's tag, if it needs one, and its text."""
    if isinstance(value, Ref):
        return "!ref", value.name
    if isinstance(value, Include):
        return "!include-bytes" if value.binary else "!include-text", value.path
    if isinstance(value, Expression):
        only, *others = value.pieces
        if isinstance(only, Code) and not others and at and tag_at(at) == "!cel":
            return "!cel", only.text
        return "", str(value)
    if isinstance(value, str):
        return "!literal" if "${{" in value else "", value
    return "", json.dumps(value).replace("Infinity", ".inf").replace("NaN", ".nan")


def _scalar(value: Any, at: Position | None) -> str:
    tag, text = _tagged(value, at)
    if isinstance(value, int | float | None):
        return text
    return f"{tag} {_quoted(text) if tag == '!cel' else _text(text)}".lstrip()


def _text(text: str) -> str:
    return text if _PLAIN.fullmatch(text) and not _NOT_TEXT.fullmatch(text) else _quoted(text)


def _quoted(text: str) -> str:
    quoted = json.dumps(text, ensure_ascii=False)
    return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", quoted)
