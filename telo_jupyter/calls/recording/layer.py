"""The layer that answers from a recording, and adds to it."""

import asyncio
import os
from collections.abc import Callable
from contextlib import aclosing, suppress
from functools import partial
from pathlib import Path

from telo_jupyter.calls.keys import described, key_of
from telo_jupyter.calls.recording.file import RecordingFile
from telo_jupyter.calls.recording.nearest import fills_the_gaps, has_gaps, how_it_differs
from telo_jupyter.calls.rows import current_row, stops_the_batch
from telo_jupyter.errors import InvokeError, TeloError, did_you_mean
from telo_jupyter.plugin import Json
from telo_jupyter.plugin.calls import Call, Parts, key_prompt_preface
from telo_jupyter.plugin.calls.budget import ERR_MAX_COST
from telo_jupyter.plugin.secrets import mask_values, maskable
from telo_jupyter.plugin.system.context_variables import set_within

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

    def stop(self) -> None:
        self.file = None

    def handle(self, call: Call, send: Callable[[], Parts]) -> Parts:
        if self.file is None or not call.instance.is_recording:
            return send()
        return self._answer(self.file, call, send)

    def key_of(self, call: Call) -> str:
        asked = described(call)
        if self.file and has_gaps(asked["model"]):
            # A variable is not set here. It takes the value that it was recorded with.
            for model in self.file.models():
                if fills_the_gaps(model, asked["model"]):
                    key = key_of({**asked, "model": model})
                    if self.file.has_key(key):
                        return key
        return key_of(asked)

    def find(self, key: str, number: int) -> Json | None:
        if self.file is None or (self.mode == "refresh" and (key, number) not in self._refreshed):
            return None
        return self.file.find(key, number)

    def answer_to(self, call: Call) -> list[Json] | None:
        """The parts of a good answer, if one is recorded for the call's key and number."""
        with suppress(ValueError):
            if (entry := self.find(call.key, call.number)) and _is_answer(entry):
                return call.from_entry(entry)
        return None

    def add_reused(self, call: Call, parts: list[Json]) -> None:
        """Record an answer that came from an earlier table, unless a good one is there."""
        if self.file and self.mode != "replay" and not _is_answer(self.find(call.key, call.number)):
            self._store(self.file, call, call.to_entry(parts))

    async def _answer(self, file: RecordingFile, call: Call, send: Callable[[], Parts]) -> Parts:
        entry = await self._entry_to_replay(file, call)
        if entry is None and self.mode == "replay":
            message = f"{await _miss(file, call)}\nTo record it, run with the mode 'auto'."
            raise InvokeError("ERR_RECORDING_MISS", message)
        if entry is None:
            source = self._record(file, call, send)
        else:
            call.source, source = "recording", _replay(file, call, entry)
            if self.mode != "replay" and _is_answer(entry):
                call.on_discard.append(partial(self._mark_failed, file, call, entry))
        async with aclosing(source) as parts:
            async for part in parts:
                yield part

    async def _entry_to_replay(self, file: RecordingFile, call: Call) -> Json | None:
        latest = self.find(call.key, call.number)
        if latest is None or self.mode == "replay":
            return latest
        if _is_answer(latest) and "address" not in latest:
            return latest
        address = await _address_if_reachable(call)
        if address is None:
            return latest  # Nothing better can be had, as for a colleague with no key.
        # In `refresh`, the lines before the latest are the ones being replaced.
        entries = [latest] if self.mode == "refresh" else file.find_all(call.key, call.number)
        own = next((each for each in entries if each.get("address", address) == address), None)
        return own if _is_answer(own) else None

    async def _record(self, file: RecordingFile, call: Call, send: Callable[[], Parts]) -> Parts:
        # Found out before the answer is paid for.
        file.check_writable()
        address = await _address_if_reachable(call)
        if address is None:
            address = await _address_after_asking(file, call)
        origin = {"address": address} if address else {}
        seen: list[Json] = []
        try:
            async with aclosing(send()) as parts:
                async for part in parts:
                    seen.append(part)
                    if call.is_failure(part):
                        self._store_failure(file, call, origin | {"received": seen})
                    elif call.is_last(part):
                        self._store(file, call, answer := origin | call.to_entry(seen))
                        call.on_discard.append(partial(self._mark_failed, file, call, answer))
                    yield part
        except TeloError as error:
            if not stops_the_batch(error):
                failure = {"code": error.code, "message": error.message}
                self._store_failure(file, call, origin | {"received": seen, "error": failure})
            raise

    def _mark_failed(self, file: RecordingFile, call: Call, answer: Json, code: str) -> None:
        # The same limit would cut it again, and each Run All would pay for that.
        if code != "ERR_TRUNCATED":
            self._store(file, call, answer | {"failed": True})

    def _store_failure(self, file: RecordingFile, call: Call, members: Json) -> None:
        """A batch goes on after a failed row, and a run ends well at its `maxCost`.

        So must their replay. No good answer gives way.
        """
        goes_on = current_row.get() or members.get("error", {}).get("code") == ERR_MAX_COST
        if goes_on and not _is_answer(file.find(call.key, call.number)):
            self._store(file, call, members | {"failed": True})

    def _store(self, file: RecordingFile, call: Call, members: Json) -> None:
        # Masked only now: the model has read its key, and so that is known.
        file.append(call.key, call.number, _masked(call) | members)
        if self.mode == "refresh":
            self._refreshed.add((call.key, call.number))


def _is_answer(entry: Json | None) -> bool:
    return entry is not None and not entry.get("failed")


async def _address(call: Call, preface: str | None) -> str:
    """As a digest, since a recording is shared and a server's name may be private."""
    with set_within(key_prompt_preface, preface):
        address = await call.address()
    return address and key_of(address)[:16]


async def _address_if_reachable(call: Call) -> str | None:
    """`None` if a key or a variable is missing. Nobody is asked for one."""
    try:
        return await _address(call, None)
    except TeloError:
        return None


async def _address_after_asking(file: RecordingFile, call: Call) -> str:
    """Someone who expected a replay is told why a key is needed."""
    why = f"{await _miss(file, call)}\n" if file.has_entries else ""
    try:
        return await _address(call, why)
    except TeloError as error:
        error.message = why + error.message
        raise


async def _replay(file: RecordingFile, call: Call, entry: Json) -> Parts:
    try:
        parts = entry["received"] if "received" in entry else call.from_entry(entry)
    except ValueError as fault:
        message = f"The recording {file.path}: in the reply of {entry['key']}, {fault}."
        raise InvokeError("ERR_RECORDING_FILE", message) from None
    stride = max(_PARTS_PER_PAUSE, len(parts) // _PAUSES)
    for count, part in enumerate(parts, 1):
        yield part
        if call.streaming and count % stride == 0:
            await asyncio.sleep(_PAUSE_SECONDS)
    if error := entry.get("error"):
        raise InvokeError(error["code"], error["message"])


async def _miss(file: RecordingFile, call: Call) -> str:
    # Its own reader, since the search runs beside the loop.
    entries = RecordingFile(file.path).entries()
    difference = await asyncio.to_thread(how_it_differs, _masked(call), entries)
    return f"{file.path.name} has no answer to this request to {call.instance.label}.\n{difference}"


def _masked(call: Call) -> Json:
    return dict(mask_values(described(call), maskable(call.instance.protected())))


def _checked(mode: str, what: str) -> str:
    if mode not in MODES:
        message = f"{what} is auto, replay or refresh, not '{mode}'.{did_you_mean(mode, MODES)}"
        raise TeloError("ERR_USAGE", message)
    return mode
