"""Asking a person, where there is one."""

from __future__ import annotations

import builtins
import getpass
import inspect
import sys


def ask(question: str, *, hidden: bool = False) -> str | None:
    # A kernel replaces `input` with its own, which raises when the front end takes no input.
    in_kernel = not inspect.isbuiltin(builtins.input)
    if not in_kernel and not (sys.stdin and sys.stdin.isatty()):
        return None
    try:
        return getpass.getpass(question) if hidden else input(question)
    except (EOFError, NotImplementedError):
        return None
