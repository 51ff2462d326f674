"""A result as plain text, in pieces that only grow while it runs, so a terminal can follow it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from telo_jupyter.notebook.display import captions
from telo_jupyter.notebook.display.markup import clean

if TYPE_CHECKING:
    from telo_jupyter.modules.ai.result import Result


def pieces(result: Result) -> Iterator[str]:
    # The state is read first: a text read after the end is whole.
    running = result.state == "running"
    text = result.text.rstrip()
    yield clean(text)
    if not running:
        lines = filter(None, [captions.notice(result), captions.footer(result)])
        yield "\n\n" * bool(text) + "\n".join(f"[{line}]" for line in lines)
