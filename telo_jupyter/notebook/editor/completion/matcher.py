"""Tells IPython when Tab is pressed in our text. Nothing heavy is imported until then."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from IPython.core.completer import CompletionContext, SimpleCompletion, context_matcher

if TYPE_CHECKING:
    from telo_jupyter.notebook.syntax import Syntax


class _Nothing:
    """No completions. IPython silences its Python matchers only for a result that has a length."""

    def __len__(self) -> int:
        return 1

    def __iter__(self) -> Iterator[SimpleCompletion]:
        return iter(())


def matcher_for(
    shell: Any, magics: Collection[str], syntax_of: Callable[[str], Syntax]
) -> Callable[[CompletionContext], Any]:
    magic = f"(?P<magic>{'|'.join(magics)})"
    cell_magic = re.compile(rf"\s*%%{magic}(?=\s)(?P<line>.*)\n?")
    line_magic = re.compile(rf"\s*(?:(?:[\w., ]|\[[^\]]*\])+=\s*)?%{magic}(?P<line>\s.*)")

    def match(context: CompletionContext) -> dict[str, Any]:
        lines = context.full_text.split("\n")
        before = "\n".join([*lines[: context.cursor_line], context.text_until_cursor])
        found = cell_magic.match(before) or line_magic.match(context.text_until_cursor)
        if found is None:
            return {"completions": []}
        body = before[found.end() :] if found.re is cell_magic and found[0].endswith("\n") else None
        result: dict[str, Any] = {"completions": _Nothing(), "suppress": True, "ordered": True}
        # A half-typed cell may hold anything, and a traceback is no answer to Tab.
        with suppress(Exception):
            from telo_jupyter.notebook.editor.completion.magics import complete_magic

            after = context.full_text[len(before) :]
            suggestions = complete_magic(
                shell, syntax_of(found["magic"]), found["line"], body, after
            )
            if choices := [
                SimpleCompletion(text, type=category) for text, category in suggestions.matching()
            ]:
                result |= {"completions": choices, "matched_fragment": suggestions.typed}
        return result

    return context_matcher(identifier="telo_jupyter", priority=100)(match)  # type: ignore[no-any-return]
