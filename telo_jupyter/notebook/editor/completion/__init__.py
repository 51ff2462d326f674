"""Tab completion, from the kernel. Nothing heavy is imported until Tab is pressed in our text."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from IPython.core.completer import CompletionContext, SimpleCompletion, context_matcher

_MAGIC = r"(?P<magic>telo|ai_(?:text|stream|agent|map))"
_CELL = re.compile(rf"\s*%%{_MAGIC}(?=\s)(?P<line>.*)\n?")
_LINE = re.compile(rf"\s*(?:(?:[\w., ]|\[[^\]]*\])+=\s*)?%{_MAGIC}(?P<line>\s.*)")


class _Nothing:
    """No completions. IPython silences its Python matchers only for a result that has a length."""

    def __len__(self) -> int:
        return 1

    def __iter__(self) -> Iterator[SimpleCompletion]:
        return iter(())


def matcher_for(shell: Any) -> Callable[[CompletionContext], Any]:
    def match(context: CompletionContext) -> dict[str, Any]:
        lines = context.full_text.split("\n")
        before = "\n".join([*lines[: context.cursor_line], context.text_until_cursor])
        found = _CELL.match(before) or _LINE.match(context.text_until_cursor)
        if found is None:
            return {"completions": []}
        body = before[found.end() :] if found.re is _CELL and found[0].endswith("\n") else None
        result: dict[str, Any] = {"completions": _Nothing(), "suppress": True, "ordered": True}
        # A half-typed cell may hold anything, and a traceback is no answer to Tab.
        with suppress(Exception):
            from telo_jupyter.notebook.editor.completion.magics import complete_magic

            after = context.full_text[len(before) :]
            suggestions = complete_magic(shell, found["magic"], found["line"], body, after)
            if choices := [
                SimpleCompletion(text, type=category) for text, category in suggestions.matching()
            ]:
                result |= {"completions": choices, "matched_fragment": suggestions.typed}
        return result

    return context_matcher(identifier="telo_jupyter", priority=100)(match)  # type: ignore[no-any-return]
