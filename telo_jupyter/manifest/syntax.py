"""YAML text to events, and syntax errors in words that name the usual cause."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import Reader, ReaderError
from ruamel.yaml.scanner import Scanner

from telo_jupyter.manifest.diagnostics import Diagnostic, ManifestError
from telo_jupyter.manifest.source import Position, Source

TAB_INDENT = "This line is indented with a tab. YAML is indented with spaces only."
WIDE_SPACE = (
    "This line has a non-breaking or wide space, as text copied from a web page does. "
    "Retype it as an ordinary space."
)
WIDE_SPACES = "\u00a0\u2002\u2003\u2009\u200b\u202f\u3000"


class _Reader(Reader):
    """Hides three characters from the scanner, which takes them for YAML 1.1's line breaks."""

    def peek(self, index: int = 0) -> str:
        character = super().peek(index)
        return "\ufffd" if character in "\x85\u2028\u2029" else character


class _TabScanner(Scanner):
    """YAML 1.2 allows a tab wherever it is not indentation; ruamel.yaml allows it in few places."""

    def scan_to_next_token(self) -> Any:
        super().scan_to_next_token()
        while self.reader.peek() == "\t":
            width = self._blank_width()
            if self.allow_simple_key and self.reader.peek(width) not in "#\n\0":
                if not self._follows_a_dash():
                    return
                # A tab may separate an item from its dash, but not indent a mapping there.
                self.allow_simple_key = False
            self.reader.forward(width)
            super().scan_to_next_token()

    def scan_plain_spaces(self, indent: Any, start_mark: Any) -> Any:
        blank = self.reader.prefix(self._blank_width())
        if "\t" in blank:
            self.reader.forward(len(blank))
            if self.reader.peek() != "\n":
                return [blank]
        return super().scan_plain_spaces(indent, start_mark)

    def scan_tag(self) -> Any:
        return self._with_tabs_as_spaces(super().scan_tag)

    def scan_block_scalar_indicators(self, start_mark: Any) -> Any:
        return self._with_tabs_as_spaces(super().scan_block_scalar_indicators, start_mark)

    def scan_block_scalar_ignored_line(self, start_mark: Any) -> Any:
        return self._with_tabs_as_spaces(super().scan_block_scalar_ignored_line, start_mark)

    def _with_tabs_as_spaces(self, scan: Callable[..., Any], *arguments: Any) -> Any:
        peek = self.reader.peek
        self.reader.peek = lambda offset=0: peek(offset).replace("\t", " ")
        try:
            return scan(*arguments)
        finally:
            del self.reader.peek

    def _follows_a_dash(self) -> bool:
        before = self.reader.buffer[self.reader.pointer - self.reader.column : self.reader.pointer]
        return bool(before.rstrip().endswith("-"))

    def _blank_width(self) -> int:
        width = 0
        while self.reader.peek(width) in " \t":
            width += 1
        return width


def refusal(message: str, position: Position) -> ManifestError:
    return ManifestError.of([Diagnostic("MANIFEST_PARSE_FAILED", message, position)])


def events(source: Source) -> Iterator[Any]:
    yaml = YAML(typ="safe", pure=True)
    yaml.Reader, yaml.Scanner = _Reader, _TabScanner
    try:
        yield from yaml.parse(source.text)
    except ReaderError as error:
        message = f"The control character U+{error.character:04X} is not allowed in YAML."
        raise refusal(message, Position(source, error.position)) from None
    except MarkedYAMLError as error:
        raise refusal(*_explain(error, source)) from None
    except (AssertionError, ValueError, OverflowError):
        # ruamel.yaml raises these on an unknown `%YAML` version and on escapes beyond Unicode.
        message = "This is not valid YAML 1.2: check its % directives and \\U escapes."
        raise refusal(message, Position(source, 0)) from None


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
