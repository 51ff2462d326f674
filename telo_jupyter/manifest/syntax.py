"""YAML text to events, and syntax errors in words that name the usual cause."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.events import CollectionEndEvent, CollectionStartEvent, ScalarEvent
from ruamel.yaml.reader import ReaderError

from telo_jupyter.manifest.diagnostics import Diagnostic, ManifestError
from telo_jupyter.manifest.source import Position, Source

TAB_INDENT = "This line is indented with a tab. YAML is indented with spaces only."
WIDE_SPACE = (
    "This line has a non-breaking or wide space, as text copied from a web page does. "
    "Retype it as an ordinary space."
)
WIDE_SPACES = "\u00a0\u2002\u2003\u2009\u200b\u202f\u3000"
MAX_DEPTH = 64

#: ruamel.yaml ends an unquoted text at a tab, and takes the others for YAML 1.1's line breaks.
_MISREAD = "\t\x85\u2028\u2029"
# A tab after a dash indents too, if a mapping starts there.
_INDENTATION_OR_TAB = re.compile(r"(?m)(^[ \t]*(?:- +)*(?:-\t[ \t]*(?=\w+:\s))?)|\t")
_TAB_ON_AN_EMPTY_LINE = re.compile(r"(?m)^( *)\t(?=[ \t]*(#|$))")
_TAG_ANCHOR_AND_HEADER = re.compile(r"([!&]\S*\s*)*([|>].*)?")
_BLANKS = re.compile(r"(?<=[^ \t\n])[ \t]+(?=[^ \t\n])")


def refusal(message: str, position: Position) -> ManifestError:
    return ManifestError.of([Diagnostic("MANIFEST_PARSE_FAILED", message, position)])


def events(source: Source) -> Iterator[Any]:
    stand_ins = _unused_characters(source.text, len(_MISREAD))
    restore = str.maketrans(stand_ins, _MISREAD)
    text = source.text.translate(str.maketrans(_MISREAD[1:], stand_ins[1:]))
    try:
        if "\t" in text:
            text = _with_tabs_only_in_scalars(text, tab_stand_in=stand_ins[0])
        for event in _parse(text):
            if isinstance(event, ScalarEvent):
                event.value = event.value.translate(restore)
            yield event
    except ReaderError as error:
        message = f"The control character U+{error.character:04X} is not allowed in YAML."
        raise refusal(message, Position(source, error.position)) from None
    except MarkedYAMLError as error:
        raise refusal(*_explain(error, source)) from None
    except (AssertionError, ValueError, OverflowError):
        # ruamel.yaml raises these on an unknown `%YAML` version and on escapes beyond Unicode.
        message = "This is not valid YAML 1.2: check its % directives and \\U escapes."
        raise refusal(message, Position(source, 0)) from None


def _parse(text: str) -> Any:
    return YAML(typ="safe", pure=True).parse(text)


def _unused_characters(text: str, count: int) -> str:
    """Some that `text` holds neither as they are nor as escapes."""
    escaped = (int(digits, 16) for digits in re.findall(r"\\U([0-9a-fA-F]{8})", text))
    used = {*map(ord, set(text)), *escaped}
    unused = (point for point in range(0x10000, 0x110000) if point not in used)
    return "".join(map(chr, islice(unused, count)))


def _with_tabs_only_in_scalars(text: str, tab_stand_in: str) -> str:
    """YAML 1.2 allows a tab wherever it is not indentation; ruamel.yaml allows it in few places.

    A first reading, with no such tab, finds the scalars. Every character keeps its position.
    """
    spaced = _spaced(_TAB_ON_AN_EMPTY_LINE.sub(r"\1#", text))
    characters, depth = list(spaced), 0
    for event in _parse(spaced):
        if isinstance(event, CollectionStartEvent):
            depth += 1
        elif isinstance(event, CollectionEndEvent):
            depth -= 1
        elif isinstance(event, ScalarEvent):
            start, end = event.start_mark.index, event.end_mark.index
            if before := _TAG_ANCHOR_AND_HEADER.match(spaced, start, end):
                start = before.end()
            scalar = text[start:end]
            characters[start:end] = scalar if event.style else _without_tabs(scalar, tab_stand_in)
        if depth > MAX_DEPTH:
            break  # The second reading is refused there.
    return "".join(characters)


def _without_tabs(unquoted: str, stand_in: str) -> str:
    """A tab between words is part of the text. One at the end of a line is not."""
    hidden = _BLANKS.sub(lambda blanks: blanks[0].replace("\t", stand_in), unquoted)
    return _spaced(hidden)


def _spaced(text: str) -> str:
    return _INDENTATION_OR_TAB.sub(lambda found: " " if found[1] is None else found[1], text)


def _explain(error: MarkedYAMLError, source: Source) -> tuple[str, Position]:
    context, problem = error.context or "", error.problem or ""
    unfinished = "quoted scalar" in context or "simple key" in context
    mark = error.context_mark if unfinished and "escape" not in problem else error.problem_mark
    position = Position(source, min(mark.index, len(source.text.rstrip())))
    line = position.line_text
    if re.match(r" *(- *)*\t", line):
        return TAB_INDENT, position
    if any(space in line for space in WIDE_SPACES):
        return WIDE_SPACE, position
    # After a colon it makes a pair into a text, and the parser stumbles only on the next line.
    pattern = rf":[{WIDE_SPACES}][^\n]*\n[^\n]*\Z"
    if "mapping values" in problem and (pair := re.search(pattern, source.text[: mark.index])):
        return WIDE_SPACE, Position(source, pair.start() + 1)
    if line.startswith("```"):
        return "Remove the ``` lines: they belong to Markdown, not to YAML.", position
    if line.startswith("%%telo"):
        return "%%telo belongs on the first line of a cell only.", position
    if re.match(r"%(ai_|telo|load_ext)", line):
        return "A magic needs a cell of its own, after this one.", Position(
            source, position.index - position.column + 1
        )
    if line.strip() == "---" and line[0] == " ":
        return "'---' must not be indented.", position
    if "escape" in problem:
        hint = "Inside double quotes a backslash starts an escape: use single quotes."
    elif "quoted scalar" in context:
        return "This quote is never closed.", position
    elif "simple key" in context:
        return "A 'name: value' pair is expected here, with a space after the colon.", position
    elif re.search(r"""(?<!["'])\$\{\{""", line):
        hint = "Put a value that holds ${{ }} in quotes."
    elif "mapping values" in problem:
        hint = "Check the indentation, or quote the text if it holds ': '."
    elif "flow" in context:
        hint = "Check the commas and closing brackets."
    else:
        hint = "Check the indentation and the quotes."
    return f"Not valid YAML: {problem}. {hint}", position
