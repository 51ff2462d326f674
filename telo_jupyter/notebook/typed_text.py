"""Keeping IPython from editing prompts and manifests before a magic sees them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from IPython.core import inputtransformer2
from IPython.core.inputtransformer2 import HelpEnd

Transform = Callable[[list[str]], list[str]]

_OUR_LINE = re.compile(r"\s*(?:[^%#]*=\s*)?%ai_\w+\s+\S")
_OUR_CELL = re.compile(r"%%(?:telo|ai_\w+)\s")


class _HelpUnlessPrompt(HelpEnd):
    """A line that ends in `?` asks IPython for help, unless it is a prompt."""

    @classmethod
    def find(cls, tokens_by_line: Any) -> Any:
        others = [line for line in tokens_by_line if not _OUR_LINE.match(line[0].line)]
        return super().find(others)  # type: ignore[no-untyped-call]


def _unless_our_cell(transform: Transform) -> Transform:
    return lambda lines: lines if lines and _OUR_CELL.match(lines[0]) else transform(lines)


@contextmanager
def kept_as_typed(manager: Any) -> Iterator[None]:
    # These would strip `>>> ` and `In [1]: `, and the blanks of a line that has nothing else.
    edits = ("leading_indent", "classic_prompt", "ipython_prompt")
    swaps: list[tuple[list[Any], Any, Any]] = [
        (manager.token_transformers, HelpEnd, _HelpUnlessPrompt)
    ]
    for edit in (getattr(inputtransformer2, name) for name in edits):
        swaps.append((manager.cleanup_transforms, edit, _unless_our_cell(edit)))
    for place, theirs, ours in swaps:
        place[:] = [ours if each is theirs else each for each in place]
    try:
        yield
    finally:
        for place, theirs, ours in swaps:
            place[:] = [theirs if each is ours else each for each in place]
