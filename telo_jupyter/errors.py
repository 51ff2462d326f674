"""The errors that users see. Each has a code, and prints without Python frames in a notebook."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

#: A provider raises this code when a server rejects its key, so that a typed key is asked again.
ERR_AUTHENTICATION = "ERR_AUTHENTICATION"
ERR_NO_CONFIDENCE = "ERR_NO_CONFIDENCE"
ERR_RATE_LIMITED = "ERR_RATE_LIMITED"
#: A note on a cancellation: the server had the request, and may bill it.
REQUEST_WAS_SENT = "The request had been sent."


class TeloError(Exception):
    """Anything that goes wrong in declaring or running a resource."""

    #: What had arrived when a call failed, if anything had.
    partial: Any = None
    #: How often the call was tried, once trying again has been given up.
    attempts = 0
    #: The service has been refusing every call for longer than a batch waits.
    is_outage = False

    def __init__(self, code: str, message: str, data: Any = None) -> None:
        super().__init__(code, message, data)
        self.code = code
        self.message = message
        self.data = data

    def __str__(self) -> str:
        return self.message

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.code!r}, {self.message!r})"

    def to_dict(self) -> dict[str, Any]:
        """The error in Telo's wire shape."""
        data = {} if self.data is None else {"data": self.data}
        return {"code": self.code, "message": self.message, **data}

    def _render_traceback_(self) -> list[str]:
        text = "\n".join([str(self), *getattr(self, "__notes__", ())])
        return f"\x1b[31m{self.code}\x1b[0m {printable(text)}".split("\n")


class InvokeError(TeloError):
    """A failure while a resource runs. Controllers raise it to fail with a code."""


class TransientError(InvokeError):
    """A failure that may pass, so the call is tried again. `data` may hold `retryAfter` seconds."""


class UncodedError(InvokeError):
    """An exception that has no code of its own, such as a bug in a controller."""

    #: The resource and the line that raised it.
    origin = ""
    #: The class of the exception, if there was one.
    type_name = ""

    @classmethod
    def of(cls, message: str, origin: str = "", type_name: str = "") -> UncodedError:
        error = cls("ERR_EXECUTION_FAILED", message)
        error.origin, error.type_name = origin, type_name
        return error

    def __str__(self) -> str:
        return f"{self.message}\n{self.origin}".strip()


def printable(text: str) -> str:
    """`text` with nothing in it that a terminal would act on, or that UTF-8 cannot hold."""
    return re.sub("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "\ufffd", text)


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence that names the choice closest to `word`, with a leading space, or nothing."""
    from difflib import get_close_matches

    by_folded = {choice.casefold(): choice for choice in choices}
    close = get_close_matches(word.casefold(), by_folded, n=1)
    return f" Did you mean '{by_folded[close[0]]}'?" if close else ""


def missing_extra(needed_by: str, extra: str) -> InvokeError:
    """It names the extra's own packages, which works wherever this one was installed from."""
    from importlib.metadata import requires

    entries = (entry.partition(";") for entry in requires("telo-jupyter") or ())
    packages = [f'"{name}"' for name, _, when in entries if re.search(rf"\b{extra}\b", when)]
    return InvokeError(
        "ERR_MISSING_EXTRA",
        f"{needed_by} needs the '{extra}' extra of telo-jupyter. "
        "Run this in a cell, or without the % in a terminal:\n"
        f"%pip install {' '.join(packages)}",
    )
