"""The layer that answers from a recording, and adds to it."""

import asyncio
import os
from collections.abc import Callable
from contextlib import aclosing
from pathlib import Path

from telo_jupyter.calls.keys import described, key_of
from telo_jupyter.calls.numbering import Numbering
from telo_jupyter.calls.recording.file import RecordingFile
from telo_jupyter.calls.recording.nearest import how_it_differs
from telo_jupyter.calls.rows import current_row
from telo_jupyter.errors import InvokeError, TeloError, did_you_mean
from telo_jupyter.plugin import Json
from telo_jupyter.plugin.calls import Call, Parts, call_depth
from telo_jupyter.plugin.secrets import mask_values, maskable

MODES = ("auto", "replay", "refresh")
MODE_VARIABLE = "TELO_RECORD_MODE"

# A replay pauses this often, and this long, so that it is seen to stream.
_PAUSES, _PAUSE_SECONDS, _PARTS_PER_PAUSE = 12, 0.025, 8


class Recording:
    def __init__(self) -> None:
        #: `None` while recording is off.
        self.file: RecordingFile | None = None
        self.mode = "auto"
        #: Tells one `start` from the next.
        self.identity = ""
        #: On a worker, which batches ran before this one is a matter of chance.
        self.numbers_each_batch = False
        self._numbering = Numbering()
        self._refreshed: set[tuple[str, int]] = set()

    def start(self, path: Path, mode: str) -> None:
        mode = _checked(mode, "The mode")
        if override := os.environ.get(MODE_VARIABLE, "").strip():
            mode = _checked(override, MODE_VARIABLE)
        if mode == "replay" and not path.exists():
            message = f"There is no recording at {path}. Make one with the mode 'auto'."
            raise TeloError("ERR_RECORDING_FILE", message)
        file = RecordingFile(path)
        file.refresh()
        self.file, self.mode, self.identity = file, mode, os.urandom(8).hex()
        self._refreshed = set()
        self.restart_numbering()

    def stop(self) -> None:
        self.file = None

    def restart_numbering(self) -> None:
        self._numbering = Numbering()

    def handle(self, call: Call, send: Callable[[], Parts]) -> Parts:
        return send() if self.file is None else self._answer(self.file, call, send)

    async def _answer(self, file: RecordingFile, call: Call, send: Callable[[], Parts]) -> Parts:
        asked = described(call)
        key, number, numbering = self._place(key_of(asked))
        is_stored = False
        seen: list[Json] = []
        try:
            if entry := self.find(key, number):
                is_stored = call.replayed = True
                source = _replay(file, call, entry)
            elif self.mode == "replay":
                raise await _miss(file, call, asked)
            else:
                # Found out before the answer is paid for.
                file.check_writable()
                source = send()
            async with aclosing(source) as parts:
                async for part in parts:
                    seen.append(part)
                    if not is_stored and call.is_last(part) and (answer := call.to_entry(seen)):
                        # Masked only now: the model has read its key, and so that is known.
                        file.append(key, number, _masked(call, asked) | answer)
                        self._refreshed.add((key, number))
                        is_stored = True
                    yield part
        finally:
            if not is_stored and numbering:
                numbering.give_back(key, number)

    def find(self, key: str, number: int) -> Json | None:
        if self.file is None or (self.mode == "refresh" and (key, number) not in self._refreshed):
            return None
        return self.file.find(key, number)

    def row_places(self, keys: list[str]) -> list[tuple[str, int]]:
        """For the rows of a batch, by position, and before any of them runs."""
        if self.file is None or (self.numbers_each_batch and current_row.get() is None):
            numbering = Numbering()
            return [(key, numbering.take(key)) for key in keys]
        return [self._place(key)[:2] for key in keys]

    def _place(self, key: str) -> tuple[str, int, Numbering | None]:
        row = current_row.get()
        if row is None:
            return key, self._numbering.take(key), self._numbering
        if call_depth.get() == row.depth and key not in row.asked:
            row.asked.add(key)
            self._numbering.skip_past(key, row.number)
            return key, row.number, None
        key = key_of([row.key, row.number, key])
        return key, row.numbering.take(key), row.numbering


async def _replay(file: RecordingFile, call: Call, entry: Json) -> Parts:
    try:
        parts = call.from_entry(entry)
    except ValueError as fault:
        message = f"The recording {file.path}: in the reply of {entry['key']}, {fault}."
        raise InvokeError("ERR_RECORDING_FILE", message) from None
    stride = max(_PARTS_PER_PAUSE, len(parts) // _PAUSES)
    for count, part in enumerate(parts, 1):
        yield part
        if call.streaming and count % stride == 0:
            await asyncio.sleep(_PAUSE_SECONDS)


async def _miss(file: RecordingFile, call: Call, asked: Json) -> InvokeError:
    # Its own reader, since the search runs beside the loop.
    entries = RecordingFile(file.path).entries()
    difference = await asyncio.to_thread(how_it_differs, _masked(call, asked), entries)
    return InvokeError(
        "ERR_RECORDING_MISS",
        f"{file.path.name} has no answer to this request to {call.instance.label}.\n{difference}\n"
        "To record it, run with the mode 'auto'.",
    )


def _masked(call: Call, asked: Json) -> Json:
    return dict(mask_values(asked, maskable(call.instance.protected())))


def _checked(mode: str, what: str) -> str:
    if mode not in MODES:
        message = f"{what} is auto, replay or refresh, not '{mode}'.{did_you_mean(mode, MODES)}"
        raise TeloError("ERR_USAGE", message)
    return mode
