"""Manifest text that is valid, but hardly means what its author did."""

import re
from collections.abc import Iterator

from telo_jupyter.manifest.source import Position, Source

_RULES = [
    # system: You are the #1 tutor
    (
        re.compile(r"""(?m)^ *(?:system|description): +[^\s"'|>#!][^#\n]*(?<=\S )#\S"""),
        "YAML drops this text from its # on, as a comment. To keep it, quote it.",
    ),
    # apiKey: "{{ secrets.key }}", or "${ secrets.key }"
    (
        re.compile(r"(?:(?<!\$)\{\{|\$\{(?!\{)) *(?:secrets|variables)\.\w+ *\}"),
        "This stays text. For the value, write ${{ ... }}, with a $ and two braces.",
    ),
]


def lint(source: Source) -> Iterator[str]:
    for pattern, message in _RULES:
        for match in pattern.finditer(source.text):
            yield f"{Position(source, match.start())}: {message}"
