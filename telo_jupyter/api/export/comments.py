"""What a manifest's tree forgets: where its documents lie in the text, and their comments."""

import re
from bisect import bisect_right
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise

from ruamel.yaml import events as yaml

from telo_jupyter.manifest import syntax
from telo_jupyter.manifest.source import Position, Source

_COMMENT = re.compile(r"(?<!\S)#.*")
_LEAD = re.compile(r"(?:\s|[#%].*|---|\.\.\.)*")
_TAG_AND_ANCHOR = re.compile(r"(?:[!&]\S*(?:\s+|$)(?:#.*\s+)*)*")
_MARKER_LINE = re.compile(r"(?m)^(?:%.*\n|(?:---|\.\.\.)(?:[ \t]*(?:\n|\Z)|[ \t]+))")


@dataclass(frozen=True)
class Comment:
    position: Position
    text: str


@dataclass(frozen=True)
class DocumentSpan:
    """One document's share of a text, with the comments above and below it."""

    source: Source
    start: int
    end: int
    comments: list[Comment] = field(compare=False)

    @property
    def opening(self) -> list[Comment]:
        """The comments that speak of a whole header. Those of a Telo.Import speak of one entry."""
        text = self.source.text[self.start : self.end]
        lead = _LEAD.match(text)
        end = self.start + lead.end() if lead and "Telo.Import" not in text else 0
        return [comment for comment in self.comments if comment.position.index < end]

    def text_with(self, comments: list[str]) -> str:
        """As it was typed, with these texts in the place of its comments."""
        pieces, done = [], self.start
        for old, new in zip(self.comments, comments, strict=True):
            pieces += [self.source.text[done : old.position.index], new]
            done = old.position.index + len(old.text)
        text = "".join([*pieces, self.source.text[done : self.end]])
        return _MARKER_LINE.sub("", text).rstrip().lstrip("\n") + "\n"


def span_at(position: Position) -> DocumentSpan | None:
    """What an export adds lies in none."""
    spans = _spans(position.source)
    found = bisect_right(spans, position.index, key=lambda span: span.end)
    return spans[found] if found < len(spans) else None


def tag_at(position: Position) -> str:
    """Such as `!cel`, or nothing."""
    match = re.compile(r"(?:&\S+\s+)?(![\w-]+)").match(position.source.text, position.index)
    return match[1] if match else ""


@lru_cache(maxsize=32)
def _spans(source: Source) -> list[DocumentSpan]:
    comments: list[Comment] = []
    ends: list[int] = []
    done, has_content = 0, False

    def take_comments(until: int) -> None:
        for match in _COMMENT.finditer(source.text, done, until):
            comments.append(Comment(Position(source, match.start()), match[0]))

    for event in syntax.events(source):
        if isinstance(event, yaml.ScalarEvent) and event.end_mark.index > event.start_mark.index:
            take_comments(_content_start(source.text, event))
            done = event.end_mark.index
        elif isinstance(event, yaml.MappingStartEvent):
            has_content = True
        elif isinstance(event, yaml.DocumentEndEvent) and has_content:
            ends.append(event.end_mark.index)
            has_content = False
    take_comments(len(source.text))
    bounds = [0, *ends[:-1], len(source.text)]
    spans = [DocumentSpan(source, start, end, []) for start, end in pairwise(bounds)]
    for comment in comments:
        spans[bisect_right(bounds, comment.position.index) - 1].comments.append(comment)
    return spans


def _content_start(text: str, scalar: yaml.ScalarEvent) -> int:
    """After any tag, and after the line of a `|` or `>`: both may be followed by a comment."""
    lead = _TAG_AND_ANCHOR.match(text, scalar.start_mark.index, scalar.end_mark.index)
    start: int = lead.end() if lead else scalar.start_mark.index
    return max(start, text.find("\n", start)) if scalar.style in ("|", ">") else start
