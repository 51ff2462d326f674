"""Tells IPython when Tab is pressed in our text. Nothing heavy is imported until then."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from IPython.core import completer

if TYPE_CHECKING:
    from telo_jupyter.notebook.editor.completion.suggestions import Suggestions
    from telo_jupyter.notebook.syntax import Syntax


class _Nothing:
    """No completions. IPython silences its Python matchers only for a result that has a length."""

    def __len__(self) -> int:
        return 1

    def __iter__(self) -> Iterator[Any]:
        return iter(())


def matcher_for(
    shell: Any, magics: Collection[str], syntax_of: Callable[[str], Syntax]
) -> Callable[[Any], Any]:
    magic = f"(?P<magic>{'|'.join(magics)})"
    cell_magic = re.compile(rf"\s*%%{magic}(?=\s)(?P<line>.*)\n?")
    line_magic = re.compile(rf"\s*(?:(?:[\w., ]|\[[^\]]*\])+=\s*)?%{magic}(?P<line>\s.*)")

    def suggest(before: str, after: str) -> Suggestions | None:
        """For the cell's text on each side of the cursor. `None` if the text is not ours."""
        found = cell_magic.match(before) or line_magic.match(before.rpartition("\n")[2])
        if found is None:
            return None
        from telo_jupyter.notebook.editor.completion.magics import complete_magic
        from telo_jupyter.notebook.editor.completion.suggestions import Suggestions

        body = before[found.end() :] if found.re is cell_magic and found[0].endswith("\n") else None
        # A half-typed cell may hold anything, and a traceback is no answer to Tab.
        with suppress(Exception):
            return complete_magic(shell, syntax_of(found["magic"]), found["line"], body, after)
        return Suggestions()

    def match_in_cell(context: completer.CompletionContext) -> dict[str, Any]:
        lines = context.full_text.split("\n")
        before = "\n".join([*lines[: context.cursor_line], context.text_until_cursor])
        suggestions = suggest(before, context.full_text[len(before) :])
        if suggestions is None:
            return {"completions": []}
        result: dict[str, Any] = {"completions": _Nothing(), "suppress": True, "ordered": True}
        if choices := [
            completer.SimpleCompletion(text, type=category)
            for text, category in suggestions.matching()
        ]:
            result |= {"completions": choices, "matched_fragment": suggestions.typed}
        return result

    def match_in_line(word: str) -> list[str]:
        """Each match replaces `word`, which IPython has cut from the line by its own rules."""
        line = shell.Completer.text_until_cursor
        if (suggestions := suggest(line, "")) is None:
            return []
        start, kept = line.removesuffix(suggestions.typed), line.removesuffix(word)
        lines = [start + text for text, _ in suggestions.matching()]
        return [each.removeprefix(kept) for each in lines if each.startswith(kept)]

    # Before 8.6, as on Colab, IPython shows a matcher only the line that the cursor is in.
    if not hasattr(completer, "context_matcher"):
        return match_in_line
    return completer.context_matcher(identifier="telo_jupyter", priority=100)(match_in_cell)  # type: ignore[no-any-return]
