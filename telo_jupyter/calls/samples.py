"""The layer that tells identical requests apart, so that each keeps an answer of its own."""

import os
from collections.abc import Callable, Iterable, MutableMapping
from contextlib import aclosing

from telo_jupyter.calls.keys import key_of
from telo_jupyter.calls.numbering import Numbering
from telo_jupyter.calls.recording.layer import Recording
from telo_jupyter.calls.rows import current_row
from telo_jupyter.plugin.calls import Call, Parts, call_depth

#: A request's key, and its number among those with that key.
Sample = tuple[str, int]

_NUMBERS_PER_LABEL = 1_000_000


class Samples:
    def __init__(self) -> None:
        #: In a process that a handle was sent to, which batches ran before is a matter of chance.
        self.is_on_a_worker = False
        self.restart()

    def restart(self, counts: MutableMapping[str, int] | None = None) -> None:
        """Count from 0 again, so that the same requests get the same answers as before.

        `counts` is an empty mapping to count in, for more requests than memory should hold.
        """
        self._numbering = Numbering() if counts is None else Numbering(counts)
        self.run_id = os.urandom(8).hex()

    def handle(self, call: Call, send: Callable[[], Parts]) -> Parts:
        is_kept = call.instance.is_recording or current_row.get() is not None
        if is_kept and call.has_one_answer:
            call.key = call.instance.shared(Recording).key_of(call)
            return send()
        return self._numbered(call, send) if is_kept else send()

    def for_rows(self, keys: list[str], series: str = "") -> list[Sample]:
        """For the rows of a batch, by position, and before any of them runs.

        Batches of different `series` count apart, so one is no further sample of another.
        """
        if current_row.get():
            return [self._next(key) for key in keys]
        return [(key, self._numbering.take(key + series)) for key in keys]

    def for_partition(
        self, keys: list[str], labels: Iterable[object], recording: Recording
    ) -> list[Sample]:
        """For rows that may be part of a larger table, whose other parts run in any order.

        A row is known by its label in the index, so identical rows of two parts differ.
        """
        numbering = Numbering() if self.is_on_a_worker else self._numbering
        by_position, samples = Numbering(), []
        for key, label in zip(keys, labels, strict=True):
            first = (1 + int(key_of(str(label))[:8], 16)) * _NUMBERS_PER_LABEL
            number, plain = first + numbering.take(f"{key} {first}"), by_position.take(key)
            # A recording of the table as a whole serves its parts too.
            is_plain = recording.find(key, plain) and not recording.find(key, number)
            samples.append((key, plain if is_plain else number))
        return samples

    def give_back(self, samples: Iterable[Sample], series: str = "") -> None:
        """Of a batch that was cut short, so that running it again goes on with the same answers."""
        for key, number in samples:
            repeat = number % _NUMBERS_PER_LABEL
            self._numbering.give_back(
                key + series if number == repeat else f"{key} {number - repeat}", repeat
            )

    async def _numbered(self, call: Call, send: Callable[[], Parts]) -> Parts:
        row, numbering = current_row.get(), self._numbering
        call.key, call.number = self._next(call.instance.shared(Recording).key_of(call))
        if row and not call.stands_alone:
            row.calls.append(call)
        is_answered = False
        try:
            async with aclosing(send()) as parts:
                async for part in parts:
                    is_answered = call.is_last(part) and not call.is_failure(part)
                    yield part
        finally:
            if not is_answered and not row:
                numbering.give_back(call.key, call.number)

    def _next(self, key: str) -> Sample:
        row = current_row.get()
        if row is None:
            return key, self._numbering.take(key)
        if call_depth.get() == row.depth and key not in row.asked:
            row.asked.add(key)
            if row.number < _NUMBERS_PER_LABEL:
                self._numbering.skip_past(key, row.number)
            return key, row.number
        key = key_of([row.key, row.number, key])
        return key, row.numbering.take(key)
