"""Keeping IPython from editing prompts and manifests before a magic sees them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import takewhile
from typing import Any

from IPython.core import inputtransformer2
from IPython.core.inputtransformer2 import HelpEnd

Transform = Callable[[list[str]], list[str]]

_OUR_LINE = re.compile(r"(?:%|^)ai_(?:text|stream|agent|map)\s+\S")
_OUR_CELL = re.compile(r"%%(?:telo|ai_\w+)\s")


class _HelpUnlessPrompt(HelpEnd):
    """A line that ends in `?` asks IPython for help, unless it is a prompt."""

    @classmethod
    def find(cls, tokens_by_line: Any) -> Any:
        others = [line for line in tokens_by_line if not _OUR_LINE.search(line[0].line)]
        return super().find(others)  # type: ignore[no-untyped-call]


def _unless_our_cell(transform: Transform) -> Transform:
    def unless_ours(lines: list[str]) -> list[str]:
        # Ours may stand below another, such as %%time.
        magics = takewhile(lambda line: line.startswith("%%"), lines)
        return lines if any(map(_OUR_CELL.match, magics)) else transform(lines)

    return unless_ours


def _name_a_misplaced_magic(lines: list[str]) -> list[str]:
    """Python would call the manifest or the prompt a syntax error of its own."""
    if not lines or lines[0].startswith("%%"):
        return lines
    for index, line in enumerate(lines):
        if ours := _OUR_CELL.match(line):
            fault = f"{ours[0].strip()} must be the first line of its cell, above any comment."
        elif line.strip() == "%telo" and "".join(lines[index + 1 :]).lstrip().startswith("kind:"):
            fault = "To declare, start the cell with %%telo, with two percent signs."
        else:
            continue
        above = "".join(lines[:index])
        is_in_a_string = above.count('"""') % 2 or above.count("'''") % 2
        if not is_in_a_string:
            return [f"raise __import__('telo_jupyter').TeloError('ERR_USAGE', {fault!r})\n"]
    return lines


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
    manager.cleanup_transforms.append(_name_a_misplaced_magic)
    try:
        yield
    finally:
        manager.cleanup_transforms.remove(_name_a_misplaced_magic)
        for place, theirs, ours in swaps:
            place[:] = [theirs if each is ours else each for each in place]
