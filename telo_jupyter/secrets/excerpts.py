"""Manifest text as it may be shown: a mistake with its line and a caret, or a whole document."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

from telo_jupyter.errors import printable
from telo_jupyter.manifest.diagnostics import Diagnostic, ManifestError
from telo_jupyter.manifest.nodes import Document
from telo_jupyter.manifest.source import Source
from telo_jupyter.secrets.masking import REDACTED, redact
from telo_jupyter.secrets.raw_text import redact_comment, star_out
from telo_jupyter.secrets.recognising import is_distinctive, tokens_in
from telo_jupyter.secrets.typed_keys import typed_keys

_MAX_SHOWN = 20
_EXCERPT_WIDTH = 100
#: How far from a mistake the text may lie that its message quotes.
_QUOTED_WITHIN = 1000
_WORD = re.compile(r"""[^\s"',:\]]+""")
_STARS = re.compile(r"\*{4,}")


class Excerpts:
    """Shows mistakes with no secret in them, be it among the `known` or only recognised."""

    def __init__(self, known: Sequence[str]) -> None:
        self._starred = cache(lambda source: star_out(source.text, known))

    def show(self, mistake: Diagnostic, declared: Source | None = None) -> str:
        position = mistake.position
        place = str(position)
        # A change to one cell can make a mistake of another cell's line.
        if declared not in (None, position.source) and not position.source.name:
            place += " of an earlier cell"
        indent = min(position.column - 1, _EXCERPT_WIDTH - 20)
        start = position.index - indent
        line = self._starred(position.source)[start : start + _EXCERPT_WIDTH].partition("\n")[0]
        excerpt = line.replace("\t", "→")
        return printable(f"{place}: {self._message(mistake)}\n    {excerpt}\n    {' ' * indent}^")

    def explain(self, error: ManifestError) -> ManifestError:
        """The error for a person to read. Its `data` lists every mistake, with Telo's code."""
        mistakes = error.diagnostics
        if not mistakes:  # It has been explained already.
            return error
        lines = [error.message.partition("\n")[0]]
        lines += [self.show(each, error.declared) for each in mistakes[:_MAX_SHOWN]]
        if len(mistakes) > _MAX_SHOWN:
            lines.append(f"... and {len(mistakes) - _MAX_SHOWN} more")
        listed = [replace(each, message=self._message(each)).to_dict() for each in mistakes]
        return ManifestError(error.code, "\n".join(lines), {"diagnostics": listed})

    def _message(self, mistake: Diagnostic) -> str:
        source, index = mistake.position.source, mistake.position.index
        start, end = max(0, index - _QUOTED_WITHIN), index + _QUOTED_WITHIN
        message = redact(mistake.message, tokens_in(mistake.message))
        for stars in _STARS.finditer(self._starred(source), start, end):
            hidden = source.text[stars.start() : stars.end()]
            # In broken text a value has no sure end, so a message may quote just a part of it.
            for secret in [hidden, *_WORD.findall(hidden)]:
                if is_distinctive(secret) or f"'{secret}'" in message:
                    message = message.replace(secret, REDACTED)
        return message


def document_text(document: Document, known: Iterable[str]) -> str:
    """As it was typed, less its secrets."""
    text = re.sub(r"(?<!\S)#.*", lambda comment: redact_comment(comment[0]), document.text)
    typed = [key.value for key in typed_keys(document.fields)]
    # An escape or a line break may spell a key differently from its value.
    if any(key not in text for key in typed):
        text = star_out(text)
    return redact(text, [*known, *typed, *tokens_in(text)])
