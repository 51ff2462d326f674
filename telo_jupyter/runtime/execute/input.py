"""Asking a person, where there is one."""

from __future__ import annotations

import asyncio
import builtins
import getpass
import inspect
import sys
from collections.abc import Callable

from telo_jupyter.runtime.execute import bridge


def ask(question: str, *, hidden: bool = False) -> str | None:
    # A kernel replaces `input` with its own, which raises when the front end takes no input.
    in_kernel = not inspect.isbuiltin(builtins.input)
    if not in_kernel and not (sys.stdin and sys.stdin.isatty()):
        return None
    try:
        return getpass.getpass(question) if hidden else input(question)
    except (EOFError, NotImplementedError):
        return None


class HiddenPrompt:
    """Asks for secrets one at a time, so that calls which need the same one ask once."""

    def __init__(self) -> None:
        self._turn = asyncio.Lock()

    async def ask(self, question: str, is_answered: Callable[[], bool]) -> str | None:
        async with bridge.holding(self._turn):
            if is_answered():
                return None
            return await bridge.on_caller(lambda: ask(question, hidden=True))
