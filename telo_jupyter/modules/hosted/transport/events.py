"""The JSON documents in a response body, be it server-sent events or one document."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from telo_jupyter.modules.hosted.transport.failures import Failure

# Servers leave control characters unescaped, and write -Infinity among log probabilities.
_decode = json.JSONDecoder(strict=False, parse_constant=lambda _: None).decode
_NOT_JSON = object()
_MAX_STRAY_LINES = 200
_KEEP_ALIVE = re.compile(r"\W*(ping|keep.?alive|heartbeat)\W*", re.IGNORECASE)

#: The name of the event that stands for `data: [DONE]`.
DONE = "[DONE]"
#: The name of the event that stands for a body that is one JSON document.
WHOLE = "[WHOLE]"


class Event(NamedTuple):
    name: str
    data: Any


class EventDecoder:
    """Takes a body in chunks of any size.

    The body itself tells its format, since gateways mislabel it, stream when asked not to, and
    answer at once when asked to stream.
    """

    def __init__(self) -> None:
        utf8 = codecs.getincrementaldecoder("utf-8-sig")("replace")
        self._text = io.IncrementalNewlineDecoder(utf8, translate=True)
        self._is_document: bool | None = None
        self._unread: list[str] = []
        self._name = ""
        self._data: list[str] = []
        self._stray: list[str] = []

    @property
    def stray(self) -> str:
        """Text that belonged to no event, such as a web page."""
        return "\n".join(self._stray)

    def feed(self, chunk: bytes) -> Iterator[Event]:
        return self._read(self._text.decode(chunk))

    def end(self) -> Iterator[Event]:
        """What the end of the body completes. A document that was cut gives nothing."""
        yield from self._read(self._text.decode(b"", final=True) + "\n")
        if self._is_document:
            body = "".join(self._unread)
            if (document := _parse(body)) is not _NOT_JSON:
                yield Event(WHOLE, document)
            elif body.rstrip().endswith(("}", "]")):
                raise Failure.unreadable(body)
            return
        if self._name == "error" or _parse("\n".join(self._data)) is not _NOT_JSON:
            yield from self._dispatch()
        yield from self._stray_error()

    def _read(self, text: str) -> Iterator[Event]:
        if self._is_document is None:
            if not (text := text.lstrip()):
                return
            self._is_document = text[0] in "{["
        self._unread.append(text)
        if self._is_document or "\n" not in text:
            return
        # Not splitlines(), which also splits at U+2028 and U+0085 inside JSON strings.
        *lines, rest = "".join(self._unread).split("\n")
        self._unread = [rest]
        for line in lines:
            field, _, value = line.partition(":")
            if field == "data":
                # A complete line goes out at once, as some servers omit the blank line after it.
                if not self._data and (event := self._event(value)):
                    yield event
                elif self._data or not _is_keep_alive(self._name, value):
                    self._data.append(value)
            elif not line:
                if self._data:
                    yield from self._dispatch()
                if self._stray:
                    yield from self._stray_error()
                self._name = ""
            elif field == "event":
                self._name = value.strip()
            elif field == "error":
                yield Event("error", parse_or_text(value))
            elif field not in ("", "id", "retry"):
                self._keep_stray(line)

    def _event(self, data: str) -> Event | None:
        data = data.strip()
        if data == DONE:
            return Event(DONE, None)
        document = _parse(data)
        return None if document is _NOT_JSON else Event(self._name, document)

    def _dispatch(self) -> Iterator[Event]:
        if self._data:
            data = "\n".join(self._data)
            self._data = []
            if event := self._event(data):
                yield event
            elif self._name == "error" or not data.lstrip().startswith(("{", "[")):
                yield Event("error", data)
            else:
                # Skipping it would lose a piece of the answer.
                raise Failure.unreadable(data)

    def _stray_error(self) -> Iterator[Event]:
        """A server that fails in mid-stream may write its error with no event around it."""
        if self._stray and self._stray[0].startswith(("{", "[")):
            yield Event("error", parse_or_text(self.stray))

    def _keep_stray(self, line: str) -> None:
        if len(self._stray) < _MAX_STRAY_LINES:
            self._stray.append(line)


def _is_keep_alive(name: str, data: str) -> bool:
    data = data.strip()
    return data[:1] in ("", ":") or any(map(_KEEP_ALIVE.fullmatch, (name, data)))


def parse_or_text(text: str) -> Any:
    document = _parse(text)
    return text if document is _NOT_JSON else document


def _parse(text: str) -> Any:
    try:
        return _decode(text)
    except (ValueError, RecursionError):
        return _NOT_JSON
