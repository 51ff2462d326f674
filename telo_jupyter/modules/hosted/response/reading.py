"""Reading one response into stream parts, within limits of time and size."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from telo_jupyter.modules.hosted.response.reader import Reader
from telo_jupyter.modules.hosted.transport.events import EventDecoder
from telo_jupyter.modules.hosted.transport.failures import (
    ERR_PROVIDER,
    ERR_STREAM_CUT,
    ERR_TIMEOUT,
    Failure,
)
from telo_jupyter.plugin import Json

MAX_BODY_BYTES = 128_000_000
MAX_ANSWER_CHARACTERS = 20_000_000
#: For a whole answer, unless the timeout for one piece of it is longer still.
MAX_SECONDS = 3600.0
#: For the token counts, which follow the last of the answer.
USAGE_SECONDS = 5.0
#: For the end of the body after its last event. Reaching it lets the connection be used again.
DRAIN_SECONDS = 0.1


async def read_parts(
    body: AsyncGenerator[bytes, None], reader: Reader, idle_timeout: float
) -> AsyncGenerator[Json, None]:
    decoder = EventDecoder()
    clock = _Clock(idle_timeout)
    received = 0
    async with aclosing(body):
        while not reader.is_done:
            try:
                chunk = await clock.next_chunk(body, reader)
            except Failure as failure:
                if not reader.is_complete or failure.code not in (ERR_STREAM_CUT, ERR_TIMEOUT):
                    raise
                chunk = None
            for event in decoder.end() if chunk is None else decoder.feed(chunk):
                reader.note_service(event.data)
                for part in reader.read(event):
                    yield part
                if reader.is_done:
                    break
            if chunk is None:
                break
            received += len(chunk)
            _check_size(received, reader.size)
        else:
            with suppress(Failure, TimeoutError):
                async with asyncio.timeout(DRAIN_SECONDS):
                    await anext(body, None)
    if not reader.is_complete:
        raise _incomplete(decoder.stray, reader.size, received)
    for part in reader.finish():
        yield part


async def read_whole(body: AsyncGenerator[bytes, None], seconds: float) -> bytes:
    whole = bytearray()
    try:
        async with aclosing(body), asyncio.timeout(seconds):
            async for chunk in body:
                whole += chunk
                _check_size(len(whole), fix="Ask for less in one request.")
        return bytes(whole)
    except TimeoutError:
        raise Failure(ERR_TIMEOUT, f"{{server}} sent no answer for {seconds:g} s") from None


class _Clock:
    """Counts the time spent waiting for the server, and not for a slow consumer."""

    def __init__(self, idle_timeout: float) -> None:
        self._idle_timeout = idle_timeout
        self._limit = max(MAX_SECONDS, idle_timeout)
        self._now = asyncio.get_running_loop().time
        self._waited = self._grew_at = 0.0
        self._size = 0

    async def next_chunk(self, body: AsyncGenerator[bytes, None], reader: Reader) -> bytes | None:
        if reader.size != self._size:
            self._size, self._grew_at = reader.size, self._waited
        idle_timeout = (
            min(self._idle_timeout, USAGE_SECONDS) if reader.is_complete else self._idle_timeout
        )
        deadline = min(self._grew_at + idle_timeout, self._limit)
        started = self._now()
        try:
            if self._waited < deadline:
                async with asyncio.timeout_at(started + deadline - self._waited):
                    return await anext(body, None)
        except TimeoutError:
            pass
        finally:
            self._waited += self._now() - started
        if self._grew_at + idle_timeout > self._limit:
            cause = f"{{server}} was still answering after {self._limit:g} s"
            raise Failure(ERR_TIMEOUT, cause, fix="Set maxTokens in options, or raise timeout.")
        what = "no more of its answer" if self._size else "no answer"
        raise Failure(ERR_TIMEOUT, f"{{server}} sent {what} for {idle_timeout:g} s")


def _check_size(received: int, characters: int = 0, fix: str = "Set maxTokens in options.") -> None:
    if received > MAX_BODY_BYTES:
        limit = f"{MAX_BODY_BYTES / 1e6:g} MB"
    elif characters > MAX_ANSWER_CHARACTERS:
        limit = f"{MAX_ANSWER_CHARACTERS:,} characters"
    else:
        return
    cause = f"the answer from {{server}} is past the limit of {limit}"
    raise Failure(ERR_PROVIDER, cause, fix=fix)


def _incomplete(stray: str, characters: int, received: int) -> Failure:
    if stray and not characters:
        return Failure.unreadable(stray)
    if received:
        return Failure.cut(stray)
    fix = "Some servers do that when the prompt is too long: shorten it, or read the server's log."
    return Failure(ERR_STREAM_CUT, "{server} sent an empty response", fix=fix)
