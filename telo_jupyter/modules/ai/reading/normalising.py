"""A provider's parts, with the reasoning and the tool calls taken out of the text."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

from telo_jupyter.modules.ai.parts import DELTA_MEMBERS, parts_of, reply_of
from telo_jupyter.modules.ai.reading.thinking import ThinkTags
from telo_jupyter.modules.ai.reading.written_calls import WrittenCalls
from telo_jupyter.plugin import Json
from telo_jupyter.plugin.calls import current_call


async def normalised(
    parts: AsyncGenerator[Json, None], request: Json
) -> AsyncGenerator[Json, None]:
    """Parts that have been through this once pass unchanged."""
    reader = _Reader(request)
    try:
        async with aclosing(parts):
            async for part in parts:
                if "otherChoices" in part:
                    others = [_whole(choice, request) for choice in part["otherChoices"]]
                    part = {**part, "otherChoices": others}
                for read in reader.feed(part):
                    yield read
    except asyncio.CancelledError:
        keep_after_a_stop(reader.flush())
        raise
    except Exception:
        for held in reader.flush():
            yield held
        raise


def keep_after_a_stop(held: list[Json]) -> None:
    """A cancelled stream cannot yield what it holds. Those that it reads from hold later text."""
    if call := current_call.get():
        call.held_back[:0] = [part for part in held if part["type"] in DELTA_MEMBERS]


def _whole(reply: Json, request: Json) -> Json:
    reader = _Reader(request)
    return reply_of(read for part in parts_of(reply) for read in reader.feed(part))


class _Reader:
    def __init__(self, request: Json) -> None:
        options = request.get("options") or {}
        choices = (options.get("toolChoice"), options.get("tool_choice"))
        may_call = request.get("tools") and "none" not in choices
        self._thinking = ThinkTags()
        self._calls = WrittenCalls(request["tools"]) if may_call else None

    def feed(self, part: Json) -> list[Json]:
        parts = self._thinking.feed(part)
        return [read for each in parts for read in self._calls.feed(each)] if self._calls else parts

    def flush(self) -> list[Json]:
        return (self._calls.flush() if self._calls else []) + self._thinking.flush()
