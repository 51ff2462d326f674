"""Which calls run together, and in which of llama.cpp's slots.

The slots share one context. If they outgrow it, llama.cpp fails every call that is running, so a
call starts only when there is room for its prompt and its longest answer.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

Tokens = tuple[int, ...]

SLOTS = 8
#: A shorter start is read again sooner than it is copied.
_WORTH_SHARING = 32
#: A slot is kept for its own prompt, unless a call uses at least this share of that.
_WORTH_REPLACING = 0.25


@dataclass(eq=False)
class _Slot:
    number: int
    #: Of its latest call. llama.cpp reads only what the next one adds to it.
    prompt: Tokens = ()
    #: The most tokens that it holds or will hold.
    size: int = 0


class Slots:
    def __init__(
        self, context_size: int, copy: Callable[[int, list[int]], Awaitable[None]]
    ) -> None:
        self._context_size = context_size
        #: Copies what one slot holds to some others, and empties the rest.
        self._copy = copy
        #: The one that has rested longest is first.
        self._free = [_Slot(number) for number in range(SLOTS)]
        self._busy: list[_Slot] = []
        self._queue = asyncio.Lock()
        self._freed = asyncio.Event()
        self._is_second_call = False

    @asynccontextmanager
    async def take(self, prompt: Tokens, size: int) -> AsyncIterator[int]:
        """A slot's number, in order of arrival. `size` counts the prompt and the answer."""
        async with self._queue:
            if self._is_second_call and self._busy:
                await self._share_start(prompt, size)
            while not (slot := self._slot_with_room(prompt, size)):
                await self._until_one_is_freed()
            self._is_second_call = not self._busy
            self._free.remove(slot)
            self._busy.append(slot)
            # What it held may stay until llama.cpp gets round to this prompt.
            slot.prompt, slot.size = prompt, max(size, slot.size)
        try:
            yield slot.number
        finally:
            slot.size = size
            self._busy.remove(slot)
            self._free.append(slot)
            self._freed.set()

    def _slot_with_room(self, prompt: Tokens, size: int) -> _Slot | None:
        if not self._free:
            return None
        slot = max(reversed(self._free), key=lambda slot: shared_length(slot.prompt, prompt))
        if shared_length(slot.prompt, prompt) < _WORTH_REPLACING * len(slot.prompt):
            slot = self._free[0]
        # Free slots do not count: llama.cpp empties them when it needs their room.
        needed = max(size, slot.size) + sum(other.size for other in self._busy)
        return slot if needed < self._context_size or not self._busy else None

    async def _share_start(self, prompt: Tokens, size: int) -> None:
        """Two calls that start alike are likely the first of a batch, so the start is read once."""
        (first,) = self._busy
        held = max(shared_length(slot.prompt, prompt) for slot in self._free)
        if shared_length(first.prompt, prompt) - held < _WORTH_SHARING:
            return
        others = list(self._free)
        await self._until_one_is_freed()
        at_once = self._context_size // max(size, first.size)
        targets = others[: max(0, at_once - 1)]
        if targets:
            await self._copy(first.number, [slot.number for slot in targets])
            for slot in others:
                slot.prompt, slot.size = (first.prompt, first.size) if slot in targets else ((), 0)

    async def _until_one_is_freed(self) -> None:
        self._freed.clear()
        await self._freed.wait()


def shared_length(one: Tokens, other: Tokens) -> int:
    differences = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))
