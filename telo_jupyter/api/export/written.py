"""What the tree of a manifest forgets: where its documents lie in the text, and their comments."""

from __future__ import annotations

import re
from bisect import bisect_left
from dataclasses import dataclass, field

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


@dataclass(eq=False)
class Passage:
    """One document's share of a text, with the comments above and below it."""

    source: Source
    start: int
    end: int
    comments: list[Comment] = field(default_factory=list)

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


class Originals:
    def __init__(self) -> None:
        self._passages: dict[Source, list[Passage]] = {}

    def passage(self, position: Position) -> Passage | None:
        """The one that holds `position`. What an export adds has none."""
        if position.source not in self._passages:
            self._passages[position.source] = _passages(position.source)
        passages = self._passages[position.source]
        found = bisect_left(passages, position.index + 1, key=lambda passage: passage.end)
        return passages[found] if found < len(passages) else None


def written_tag(position: Position) -> str:
    """Such as `!cel`, or nothing."""
    match = re.compile(r"(?:&\S+\s+)?(![\w-]+)").match(position.source.text, position.index)
    return match[1] if match else ""


def _passages(source: Source) -> list[Passage]:
    passages: list[Passage] = []
    current, done, has_content = Passage(source, 0, 0), 0, False

    def take_comments(passage: Passage, until: int) -> None:
        for match in _COMMENT.finditer(source.text, done, until):
            passage.comments.append(Comment(Position(source, match.start()), match[0]))

    for event in syntax.events(source):
        if isinstance(event, yaml.ScalarEvent) and event.end_mark.index > event.start_mark.index:
            take_comments(current, _content_start(source.text, event))
            done = event.end_mark.index
        elif isinstance(event, yaml.MappingStartEvent):
            has_content = True
        elif isinstance(event, yaml.DocumentEndEvent) and has_content:
            take_comments(current, end := event.end_mark.index)
            current.end = done = end
            passages.append(current)
            current, has_content = Passage(source, end, end), False
    if passages:
        passages[-1].end, done = len(source.text), passages[-1].end
        take_comments(passages[-1], len(source.text))
    return passages


def _content_start(text: str, scalar: yaml.ScalarEvent) -> int:
    """After any tag, and after the line of a `|` or `>`: both may be followed by a comment."""
    lead = _TAG_AND_ANCHOR.match(text, scalar.start_mark.index, scalar.end_mark.index)
    start: int = lead.end() if lead else scalar.start_mark.index
    return max(start, text.find("\n", start)) if scalar.style in ("|", ">") else start
