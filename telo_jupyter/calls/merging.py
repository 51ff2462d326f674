"""The layer that sends the calls of many items as one request."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass, field

from telo_jupyter.calls.keys import key_of
from telo_jupyter.calls.rows import RowNotRun, current_row
from telo_jupyter.errors import TeloError
from telo_jupyter.plugin import Json
from telo_jupyter.plugin.calls import Call, Parts
from telo_jupyter.plugin.calls.items import ItemCall

#: A request that is not full leaves once no call has joined it for so long.
_GATHERING_SECONDS = 0.005


@dataclass
class _Group:
    """Calls take turns in the order of `waiting`. One that finds no answer asks for the others."""

    waiting: list[ItemCall] = field(default_factory=list)
    answers: dict[ItemCall, Json | TeloError] = field(default_factory=dict)
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)


class Merging:
    def __init__(self) -> None:
        #: The groups that a call can still join.
        self._open: dict[object, _Group] = {}

    def handle(self, call: Call, send: Callable[[], Parts]) -> Parts:
        return self._answer(call, send) if isinstance(call, ItemCall) else send()

    async def _answer(self, call: ItemCall, send: Callable[[], Parts]) -> Parts:
        row = current_row.get()
        key = call.instance, row and row.batch, key_of(call.shared_part())
        group = self._open.get(key)
        if group is None or len(group.waiting) >= call.per_request:
            group = self._open[key] = _Group()
        group.waiting.append(call)
        try:
            async with group.turn:
                if call not in group.answers:
                    if row or not call.is_alone:
                        await _gather(group, call.per_request)
                    self._close(key, group)
                    if row and row.batch.stopping.is_set():
                        raise RowNotRun
                    group.answers |= await _ask(call, list(group.waiting), send)
        finally:
            self._close(key, group)
            group.waiting.remove(call)
        if isinstance(answer := group.answers[call], TeloError):
            raise answer
        yield answer

    def _close(self, key: object, group: _Group) -> None:
        if self._open.get(key) is group:
            del self._open[key]


async def _gather(group: _Group, most: int) -> None:
    before = 0
    while before < len(group.waiting) < most:
        before = len(group.waiting)
        await asyncio.sleep(_GATHERING_SECONDS)


async def _ask(
    first: ItemCall, calls: list[ItemCall], send: Callable[[], Parts]
) -> dict[ItemCall, Json | TeloError]:
    """A refused request is halved: that finds a server's limit, and the one item at fault."""
    while True:
        first.items = calls
        try:
            async with aclosing(send()) as parts:
                [whole] = [part async for part in parts]
        except TeloError as error:
            if len(calls) == 1 or not _may_be_about_an_item(error):
                return dict.fromkeys(calls, error)
            calls = calls[: len(calls) // 2]
        else:
            first.request_usage = first.usage(whole)
            return dict(zip(calls, first.replies(whole), strict=True))


def _may_be_about_an_item(error: TeloError) -> bool:
    status = error.data.get("status") if isinstance(error.data, dict) else None
    is_refusal = error.code == "ERR_PROVIDER" and status in (400, 422)
    return is_refusal or error.code in ("ERR_CONTEXT_LENGTH", "ERR_INVALID_INPUT")
