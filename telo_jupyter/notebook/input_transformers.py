"""Keeping IPython from editing prompts and manifests before a magic sees them."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import takewhile
from typing import Any

from IPython.core.inputtransformer2 import HelpEnd, classic_prompt, ipython_prompt, leading_indent


def _unless_our_cell(
    our_cell: re.Pattern[str], transform: Callable[[list[str]], list[str]], lines: list[str]
) -> list[str]:
    # Ours may stand below another, such as %%time.
    magics = takewhile(lambda line: line.startswith("%%"), lines)
    return lines if any(map(our_cell.match, magics)) else transform(lines)


def _name_a_misplaced_magic(our_cell: re.Pattern[str], lines: list[str]) -> list[str]:
    """Python would call the manifest or the prompt a syntax error of its own."""
    if not lines or lines[0].startswith("%%"):
        return lines
    for index, line in enumerate(lines):
        if ours := our_cell.match(line):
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
def kept_as_typed(manager: Any, magics: Collection[str]) -> Iterator[None]:
    our_line = re.compile(rf"(?:%|^)(?:{'|'.join(magics)})\s+\S")
    our_cell = re.compile(rf"%%(?:{'|'.join(magics)})\s")

    class HelpUnlessPrompt(HelpEnd):
        """A line that ends in `?` asks IPython for help, unless it is a prompt."""

        @classmethod
        def find(cls, tokens_by_line: Any) -> Any:
            others = [line for line in tokens_by_line if not our_line.search(line[0].line)]
            return super().find(others)  # type: ignore[no-untyped-call]

    swaps: list[tuple[list[Any], Any, Any]] = [
        (manager.token_transformers, HelpEnd, HelpUnlessPrompt)
    ]
    # These would strip `>>> ` and `In [1]: `, and the blanks of a line that has nothing else.
    for edit in (leading_indent, classic_prompt, ipython_prompt):
        swaps.append((manager.cleanup_transforms, edit, partial(_unless_our_cell, our_cell, edit)))
    for transforms, theirs, ours in swaps:
        transforms[:] = [ours if each is theirs else each for each in transforms]
    manager.cleanup_transforms.append(check := partial(_name_a_misplaced_magic, our_cell))
    try:
        yield
    finally:
        manager.cleanup_transforms.remove(check)
        for transforms, theirs, ours in swaps:
            transforms[:] = [theirs if each is ours else each for each in transforms]
