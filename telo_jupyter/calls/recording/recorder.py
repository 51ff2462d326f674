"""Answering from a recording, and adding to it."""

from __future__ import annotations

import asyncio
import os
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from contextlib import aclosing
from itertools import accumulate, pairwise
from pathlib import Path
from weakref import WeakSet

from telo_jupyter.calls.recording.file import RecordingFile
from telo_jupyter.calls.recording.keys import key_of
from telo_jupyter.calls.recording.nearest import how_it_differs
from telo_jupyter.calls.recording.numbering import Numbering
from telo_jupyter.errors import InvokeError, TeloError, did_you_mean
from telo_jupyter.modules.ai import shapes
from telo_jupyter.modules.ai.chat.parts import DELTA_MEMBERS, parts_of, reply_of
from telo_jupyter.modules.ai.session import calling
from telo_jupyter.plugin import Json

MODES = ("auto", "replay", "refresh")
MODE_VARIABLE = "TELO_RECORD_MODE"

# A replay pauses this often, and this long, so that it is seen to stream.
_PAUSES, _PAUSE_SECONDS, _PARTS_PER_PAUSE = 12, 0.025, 8

_all: WeakSet[Recorder] = WeakSet()


def start_a_cell() -> None:
    """Identical requests are numbered from the start of each cell run."""
    for recorder in list(_all):
        recorder.numbering = Numbering()


class Recorder:
    def __init__(self, path: Path, mode: str, *, numbers_each_batch: bool = False) -> None:
        self.mode = _checked(mode, "The mode")
        if override := os.environ.get(MODE_VARIABLE, "").strip():
            self.mode = _checked(override, MODE_VARIABLE)
        self.file = RecordingFile(path)
        self.identity = os.urandom(8).hex()
        self.numbering = Numbering()
        # On a worker, which batches ran before this one is a matter of chance.
        self._numbers_each_batch = numbers_each_batch
        self._refreshed: set[tuple[str, int]] = set()
        if self.mode == "replay" and not path.exists():
            message = f"There is no recording at {path}. Make one with the mode 'auto'."
            raise TeloError("ERR_RECORDING_FILE", message)
        self.file.refresh()
        _all.add(self)

    async def through(
        self,
        asked: Json,
        masked: Callable[[Json], Json],
        label: str,
        ask: Callable[[], Awaitable[AsyncGenerator[Json, None]]],
        on_replay: Callable[[], None],
        streaming: bool,
    ) -> AsyncGenerator[Json, None]:
        """The parts that answer `asked`: from the file, or else from `ask`, and then stored."""
        key, number, numbering = self._place(key_of(asked))
        is_stored = False
        seen: list[Json] = []
        try:
            if entry := self._entry(key, number):
                is_stored = True
                on_replay()
                source = self._replay(entry, streaming)
            elif self.mode == "replay":
                raise await self._miss(masked(asked), label)
            else:
                # Found out before the answer is paid for.
                self.file.check_writable()
                source = await ask()
            async with aclosing(source) as parts:
                async for part in parts:
                    seen.append(part)
                    if not is_stored and part.get("finishReason") not in (None, "error"):
                        # Masked only now: the model has read its key, and so that is known.
                        self.file.append(key, number, masked(asked) | _answer(seen))
                        self._refreshed.add((key, number))
                        is_stored = True
                    yield part
        finally:
            if not is_stored and numbering:
                numbering.give_back(key, number)

    def has(self, key: str, number: int) -> bool:
        return self._entry(key, number) is not None

    def _entry(self, key: str, number: int) -> Json | None:
        if self.mode == "refresh" and (key, number) not in self._refreshed:
            return None
        return self.file.find(key, number)

    def row_places(self, keys: list[str]) -> list[tuple[str, int]]:
        """For the rows of a batch, by position, and before any of them runs."""
        if self._numbers_each_batch and calling().lane is None:
            numbering = Numbering()
            return [(key, numbering.take(key)) for key in keys]
        return [self._place(key)[:2] for key in keys]

    def _place(self, key: str) -> tuple[str, int, Numbering | None]:
        lane = calling().lane
        if lane is None:
            return key, self.numbering.take(key), self.numbering
        if calling().tool is lane.tool and key not in lane.asked:
            lane.asked.add(key)
            self.numbering.skip_past(key, lane.number)
            return key, lane.number, None
        key = key_of([lane.key, lane.number, key])
        return key, lane.numbering.take(key), lane.numbering

    async def _replay(self, entry: Json, streaming: bool) -> AsyncGenerator[Json, None]:
        if fault := shapes.fault_in(shapes.Reply, entry.get("reply")):
            message = f"The recording {self.file.path}: in the reply of {entry['key']}, {fault}."
            raise InvokeError("ERR_RECORDING_FILE", message)
        parts = list(_split_as_recorded(entry))
        stride = max(_PARTS_PER_PAUSE, len(parts) // _PAUSES)
        for count, part in enumerate(parts, 1):
            yield part
            if streaming and count % stride == 0:
                await asyncio.sleep(_PAUSE_SECONDS)

    async def _miss(self, asked: Json, label: str) -> InvokeError:
        # Its own reader, since the search runs beside the loop.
        entries = RecordingFile(self.file.path).entries()
        difference = await asyncio.to_thread(how_it_differs, asked, entries)
        return InvokeError(
            "ERR_RECORDING_MISS",
            f"{self.file.path.name} has no answer to this request to {label}.\n{difference}\n"
            "To record it, run with the mode 'auto'.",
        )


def _checked(mode: str, what: str) -> str:
    if mode not in MODES:
        message = f"{what} is auto, replay or refresh, not '{mode}'.{did_you_mean(mode, MODES)}"
        raise TeloError("ERR_USAGE", message)
    return mode


def _answer(parts: list[Json]) -> Json:
    """The reply, and how it was split, so that a replay encodes to the same bytes."""
    letters = {"text-delta": "t", "reasoning-delta": "r", "tool-call": "c"}
    split = [f"{letters[p['type']]}{len(p['delta']) if 'delta' in p else ''}" for p in parts[:-1]]
    return {"reply": reply_of(parts), "parts": " ".join(split)}


def _split_as_recorded(entry: Json) -> Iterator[Json]:
    reply, steps = entry["reply"], str(entry.get("parts", "")).split()
    whole = list(parts_of(reply))
    pieces = {"c": [part for part in whole if part["type"] == "tool-call"]}
    fits = steps.count("c") == len(pieces["c"])
    for kind, member in DELTA_MEMBERS.items():
        text = reply.get(member, "")
        lengths = [int(step[1:]) for step in steps if step[0] == kind[0] and step[1:].isdecimal()]
        bounds = pairwise(accumulate(lengths, initial=0))
        pieces[kind[0]] = [{"type": kind, "delta": text[start:end]} for start, end in bounds]
        fits = fits and sum(lengths) == len(text)
    if not fits or sum(map(len, pieces.values())) != len(steps):
        yield from whole  # Someone has edited the reply.
        return
    remaining = {letter: iter(parts) for letter, parts in pieces.items()}
    yield from (next(remaining[step[0]]) for step in steps)
    yield whole[-1]
