"""Asking a person, where there is one."""

import asyncio
import builtins
import getpass
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from telo_jupyter.plugin.calls import key_prompt_preface
from telo_jupyter.runtime.execute import bridge


@dataclass(frozen=True)
class Question:
    """One that buttons may answer, by a reply that names `id` as its request."""

    id: str
    text: str


_open: Question | None = None


def open_question() -> Question | None:
    return _open


def ask(question: str, *, hidden: bool = False, question_id: str | None = None) -> str | None:
    # A kernel replaces `input` with its own, which raises when the front end takes no input.
    in_kernel = not inspect.isbuiltin(builtins.input)
    if not in_kernel and not (sys.stdin and sys.stdin.isatty()):
        return None
    if not in_kernel:
        _drop_what_was_typed_ahead()
    try:
        with _only_replies_to_this_question(question, question_id):
            return getpass.getpass(question) if hidden else input(question)
    except (EOFError, NotImplementedError):
        return None


def _drop_what_was_typed_ahead() -> None:
    if sys.platform != "win32":
        import termios

        with suppress(termios.error, OSError):
            termios.tcflush(sys.stdin, termios.TCIFLUSH)


@contextmanager
def _only_replies_to_this_question(text: str, question_id: str | None) -> Iterator[None]:
    """The box of an interrupted question stays on the page, and can still be answered.

    A reply names the request that it answers, but the kernel takes whichever comes first, and has
    no setting or hook for that. So its session is watched for as long as the question is open.
    """
    global _open
    kernel = getattr(builtins.input, "__self__", None)
    session = getattr(kernel, "session", None)
    if session is None:
        yield
        return
    send, receive, asked = session.send, session.recv, set()

    def noting_requests(*arguments: Any, **named: Any) -> Any:
        global _open
        message = send(*arguments, **named)
        if message and message.get("msg_type") == "input_request":
            asked.add(message["header"]["msg_id"])
            # No sooner, since the kernel discards the replies that come before its request.
            if question_id:
                asked.add(question_id)
                _open = Question(question_id, text)
        return message

    def without_stale_replies(*arguments: Any, **named: Any) -> Any:
        sender, message = receive(*arguments, **named)
        request = message["parent_header"] if message else {}
        # A console names no request, and leaves no box behind.
        is_stale = request.get("msg_type") == "input_request" and request["msg_id"] not in asked
        return (None, None) if is_stale else (sender, message)

    try:
        session.send, session.recv = noting_requests, without_stale_replies
        yield
    finally:
        session.send, session.recv, _open = send, receive, None


class HiddenPrompt:
    """Asks for secrets one at a time, so that calls which need the same one ask once."""

    def __init__(self) -> None:
        self._turn = asyncio.Lock()

    async def ask(self, question: str, is_answered: Callable[[], bool]) -> str | None:
        async with bridge.holding(self._turn):
            preface = key_prompt_preface.get()
            if is_answered() or preface is None:
                return None
            return await bridge.on_caller(lambda: ask(preface + question, hidden=True))
