"""Manifest text to documents, within limits that keep a hostile or runaway file cheap."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import events as yaml

from telo_jupyter.errors import TeloError
from telo_jupyter.manifest import syntax
from telo_jupyter.manifest.diagnostics import ManifestError, Mistakes
from telo_jupyter.manifest.expressions import Expression
from telo_jupyter.manifest.nodes import Document, Map, Seq, copy_of
from telo_jupyter.manifest.scalars import CORE_TAG, DECIMAL_COMMA, TAGS, read_scalar, unknown_tag
from telo_jupyter.manifest.source import Position, Source
from telo_jupyter.manifest.syntax import MAX_DEPTH

MAX_CHARACTERS = 1_000_000
MAX_ALIASED_VALUES = 100_000
MAX_ALIASED_CHARACTERS = 10_000_000

_TOO_LONG = f"is past the limit of {MAX_CHARACTERS:,} characters."
_TOO_DEEP = f"This is nested past the limit of {MAX_DEPTH} levels."
_NUMBER_BEFORE_COMMA = re.compile(r"[-+]?[0-9][0-9.]*,[0-9]")


def read_source(path: Path) -> Source:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise TeloError("ERR_FILE", f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise TeloError("ERR_FILE", f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    return Source(text, path.absolute().parent, str(path))


def parse(source: Source, mistakes: Mistakes) -> list[Document]:
    """The documents of `source`. A mistake is added, and raised too if it ends the reading."""
    if len(source.text) > MAX_CHARACTERS:
        message = f"{source.name or 'The manifest'} {_TOO_LONG}"
        raise TeloError("ERR_MANIFEST_VALIDATION_FAILED", message)
    try:
        return _Reader(source, mistakes).documents()
    except ManifestError as error:
        mistakes.extend(error.diagnostics)
        raise


@dataclass(frozen=True)
class _Anchor:
    value: Any
    values: int
    characters: int
    depth: int


class _Reader:
    def __init__(self, source: Source, mistakes: Mistakes) -> None:
        self.source = source
        self.mistakes = mistakes
        self.events = syntax.events(source)
        self.anchors: dict[str, _Anchor] = {}
        # Totals with aliases expanded, and the aliases' share of them.
        self.values = self.characters = self.deepest = 0
        self.aliased_values = self.aliased_characters = 0

    def documents(self) -> list[Document]:
        documents = []
        start = 0
        for event in self.events:
            if not isinstance(event, yaml.DocumentStartEvent):
                continue
            self.anchors.clear()
            first = next(self.events)
            root = self.value(first, 1)
            end = next(self.events).end_mark.index
            if isinstance(root, Map):
                text = re.sub(r"(?m)^(---|\.\.\.)(\s+|\Z)", "", self.source.text[start:end])
                documents.append(Document(root, text.strip("\n")))
                start = end
            elif root is not None:
                message = (
                    "A document is a mapping that starts with 'kind:', such as 'kind: Ai.Text'."
                )
                self.mistakes.add("MISSING_KIND_OR_NAME", message, self.at(first))
        return documents

    def at(self, event: Any) -> Position:
        return Position(self.source, event.start_mark.index)

    def mistake(self, message: str, event: Any) -> None:
        self.mistakes.add("MANIFEST_PARSE_FAILED", message, self.at(event))

    def value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self.alias(event, depth)
        if depth > MAX_DEPTH:
            raise syntax.refusal(_TOO_DEEP, self.at(event))
        values, characters, deepest = self.values, self.characters, self.deepest
        self.values += 1
        self.deepest = depth
        if isinstance(event, yaml.ScalarEvent):
            value = self.scalar(event)
        else:
            value = self.collection(event, depth)
        if event.anchor:
            size = (self.values - values, self.characters - characters, self.deepest - depth)
            self.anchors[event.anchor] = _Anchor(value, *size)
        self.deepest = max(deepest, self.deepest)
        return value

    def alias(self, event: Any, depth: int) -> Any:
        anchor = self.anchors.get(event.anchor)
        if anchor is None:
            message = "No anchor above has this name. Quote a text that starts with '*'."
            raise syntax.refusal(message, self.at(event))
        self.values += anchor.values
        self.characters += anchor.characters
        self.deepest = max(self.deepest, depth + anchor.depth)
        self.aliased_values += anchor.values
        self.aliased_characters += anchor.characters
        if depth + anchor.depth > MAX_DEPTH:
            raise syntax.refusal(_TOO_DEEP, self.at(event))
        if (
            self.aliased_values > MAX_ALIASED_VALUES
            or self.aliased_characters > MAX_ALIASED_CHARACTERS
        ):
            limit = f"{MAX_ALIASED_VALUES:,} values or {MAX_ALIASED_CHARACTERS:,} characters"
            raise syntax.refusal(f"Aliases expand past the limit of {limit}.", self.at(event))
        return copy_of(anchor.value)

    def text(self, event: Any) -> str:
        text: str = event.value
        self.characters += len(text)
        try:
            # A "\ud83d\ude00" escape, as JSON writes an emoji, arrives as two halves.
            return text.encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeDecodeError:
            message = "A \\u escape here is only half of a character."
            raise syntax.refusal(message, self.at(event)) from None

    def scalar(self, event: Any) -> Any:
        plain = event.style is None
        if plain and event.value.startswith(tuple(syntax.WIDE_SPACES)):
            raise syntax.refusal(syntax.WIDE_SPACE, self.at(event))
        text = self.text(event)
        try:
            return read_scalar(text, event.tag, plain, self.at(event))
        except ValueError as error:
            self.mistake(str(error), event)
            # Like any expression it passes for every type, so no second mistake follows from it.
            return Expression(("",), self.at(event))

    def collection(self, start: Any, depth: int) -> Map | Seq:
        if start.tag in TAGS:
            self.mistake(f"{start.tag} takes one text. Put it in quotes.", start)
        elif start.tag not in (None, CORE_TAG + "map", CORE_TAG + "seq"):
            self.mistake(unknown_tag(start.tag), start)
        if isinstance(start, yaml.MappingStartEvent):
            return self.mapping(start, depth)
        items = Seq(self.at(start))
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            items.put(self.value(event, depth + 1), self.at(event))
        return items

    def mapping(self, start: Any, depth: int) -> Map:
        members = Map(self.at(start))
        while not isinstance(key := next(self.events), yaml.MappingEndEvent):
            if not isinstance(key, yaml.ScalarEvent):
                message = "A key must be a text. Quote a value that starts with '{' or '['."
                raise syntax.refusal(message, self.at(key))
            key.value = self.text(key)
            if key.anchor:
                self.anchors[key.anchor] = _Anchor(key.value, 1, len(key.value), 0)
            event = next(self.events)
            value = self.value(event, depth + 1)
            if self.key_is_usable(key, members):
                # A value that is left out has no place of its own; its mark is on the next line.
                is_left_out = event.start_mark.index == event.end_mark.index and value is None
                at = self.at(key if is_left_out else event)
                members.put(key.value, value, self.at(key), at)
            if start.flow_style:
                self.check_commas(key, event)
        return members

    def key_is_usable(self, key: Any, members: Map) -> bool:
        if key.style is None and any(space in key.value for space in syntax.WIDE_SPACES):
            raise syntax.refusal(syntax.WIDE_SPACE, self.at(key))
        if key.value == "kind" and "kind" in members:
            raise syntax.refusal(
                "A second 'kind'. Put a line '---' between documents.", self.at(key)
            )
        if key.tag is not None:
            self.mistake("A key takes no tag.", key)
        elif key.value == "<<" and key.style is None:
            self.mistake("YAML 1.2 has no '<<' merge key. Write the fields out.", key)
        elif key.value in members:
            first = members.key_at[key.value].line
            self.mistake(f"'{key.value}' is given twice, here and on line {first}.", key)
        else:
            return True
        return False

    def check_commas(self, key: Any, value: Any) -> None:
        """Between braces a comma ends the value, and what follows would become a key of its own."""
        if _NUMBER_BEFORE_COMMA.match(self.source.text, value.start_mark.index):
            raise syntax.refusal(DECIMAL_COMMA, self.at(value))
        if value.end_mark.index == key.end_mark.index and key.style is None:
            self.mistake(
                "This has no value. Between { } write 'name: value', with a space after the "
                "colon, and quote a text that holds a comma.",
                key,
            )
