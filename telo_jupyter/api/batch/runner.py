"""Running the rows of a batch: a few at a time, and stopping when going on is pointless."""

from __future__ import annotations

import asyncio
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from telo_jupyter.api.batch.results import NOT_RUN, BatchResults
from telo_jupyter.calls.recording.numbering import Lane
from telo_jupyter.errors import ERR_AUTHENTICATION, InvokeError, TeloError
from telo_jupyter.modules.ai.chat.resource import ChatResource, drain
from telo_jupyter.modules.ai.result import Result
from telo_jupyter.modules.ai.session import Session, calling, calling_with
from telo_jupyter.plugin import Json, Progress
from telo_jupyter.plugin.tasks import run_together

DEFAULT_CONCURRENCY = 8

_HITS_EVERY_ROW = {
    ERR_AUTHENTICATION,
    "ERR_INVALID_ENVIRONMENT",
    "ERR_INVOKE_CANCELLED",
    "ERR_MANIFEST_VALIDATION_FAILED",
    "ERR_MISSING_EXTRA",
    "ERR_MODEL_NOT_FOUND",
    "ERR_QUOTA_EXCEEDED",
    "ERR_RECORDING_FILE",
    "ERR_RECORDING_MISS",
    "ERR_USAGE_UNKNOWN",
}
_ROWS_OWN = {"ERR_CONTEXT_LENGTH", "ERR_SCHEMA_MISMATCH", "ERR_AGENT_MAX_STEPS"}
_OUTAGES = {"ERR_NETWORK_UNREACHABLE", "ERR_RATE_LIMITED", "ERR_TIMEOUT"}
#: So many failures in a row with one code, before any answer or in an outage, stop the batch.
_HOPELESS_STREAK = 8
_RATE_LIMIT_RETRIES, _LONGEST_WAIT = 2, 120.0


@dataclass
class Batch:
    speaker: ChatResource
    sheet: BatchResults
    #: For each row, its inputs, or why it has none.
    inputs: list[Json | TeloError]
    concurrency: int
    max_total_tokens: int | None
    resume: Any
    report: Callable[[Progress | None], None]

    def __post_init__(self) -> None:
        self._lanes: dict[int, tuple[str, int]] = {}
        self._recorder = self.speaker.instance.shared(Session).recorder
        self._replayed_tokens = 0
        self._waiting: deque[int] = deque()
        self._setting_off = asyncio.Lock()
        self._streak: list[str] = []
        self._held_until = 0.0
        self._started = time.monotonic()

    async def run(self) -> None:
        waiting = await self._plan()
        self._report()
        try:
            # Which rows were under way at the limit was chance, so all that are recorded count.
            recorded = dict.fromkeys(
                filter(self._is_recorded, waiting) if self.max_total_tokens else ()
            )
            await self._run_rows(recorded, lambda: self.sheet.tokens - self._replayed_tokens)
            await self._run_rows(
                (n for n in waiting if n not in recorded), lambda: self.sheet.tokens
            )
        finally:
            self.report(None)

    def _is_recorded(self, position: int) -> bool:
        return self._recorder is not None and self._recorder.has(*self._lanes[position])

    async def _run_rows(self, positions: Iterable[int], used: Callable[[], int]) -> None:
        self._waiting.extend(positions)
        count = min(self.concurrency, len(self._waiting))
        await run_together(self._work(used) for _ in range(count))

    async def _plan(self) -> list[int]:
        """Know every row's request before any is sent. Gives the rows to run, in order."""
        sheet, keyer = self.sheet, await self.speaker.keyer()
        seen: Counter[str] = Counter()
        keys, errors = {}, []
        for position, inputs in enumerate(self.inputs):
            try:
                if isinstance(inputs, TeloError):
                    raise inputs
                key, question = keyer(inputs)
            except TeloError as error:
                errors.append(error)
                sheet.outcomes[position].fail(error)
                continue
            if not seen:
                sheet.expect(question.answer_type)
            sheet.outcomes[position].request_key = f"{key[:20]}-{seen[key]}"
            seen[key] += 1
            keys[position] = key
            if position % 512 == 511:
                await asyncio.sleep(0)
        if errors and not seen:
            raise errors[0]
        sheet.failed = len(errors)
        if recorder := self._recorder:
            self._lanes = dict(zip(keys, recorder.row_places([*keys.values()]), strict=True))
        failed = sheet.reuse(self.resume) if self.resume is not None else set()
        # Rows that failed before go last, so that they cannot keep the others from their turn.
        waiting = [n for n, outcome in enumerate(sheet.outcomes) if outcome.code == NOT_RUN]
        return sorted(waiting, key=lambda n: sheet.outcomes[n].request_key in failed)

    async def _work(self, used: Callable[[], int]) -> None:
        while await self._has_a_next_row():
            if self.max_total_tokens is not None and used() >= self.max_total_tokens:
                self.sheet.stopped_by = "maxTotalTokens"
                return
            position = self._waiting.popleft()
            result, error = await self._ask(position)
            self.sheet.enter(position, result, error)
            if result.replayed:
                self._replayed_tokens += result.usage.total_tokens or 0
            self._report()
            self._stop_if_hopeless(result, error)

    async def _has_a_next_row(self) -> bool:
        """Rows set off one by one. Side by side, none is sent until all are ready, in each wave."""
        async with self._setting_off:
            await asyncio.sleep(0)
        return bool(self._waiting)

    async def _ask(self, position: int) -> tuple[Result, TeloError | None]:
        inputs, place = self.inputs[position], self._lanes.get(position)
        assert isinstance(inputs, dict)
        for tries in range(_RATE_LIMIT_RETRIES + 1):
            while (pause := self._held_until - time.monotonic()) > 0:  # noqa: ASYNC110
                await asyncio.sleep(pause)
            result, failure = await self.speaker.new_result(), None
            lane = Lane(*place, calling().tool) if place else None
            try:
                with calling_with(lane=lane) if lane else nullcontext():
                    await drain(self.speaker.answer(inputs, result, False))
            except TeloError as error:
                failure = error
            finally:
                self.sheet.count(result)
            # A row whose tools have run is not started over.
            if failure is None or failure.code != "ERR_RATE_LIMITED" or result.steps:
                break
            told = failure.data.get("retryAfter") if isinstance(failure.data, dict) else None
            wait = min(told if isinstance(told, int | float) else 2.0**tries, _LONGEST_WAIT)
            self._held_until = max(self._held_until, time.monotonic() + wait)
            self._report(f"Rate limited; waiting {wait:g} s")
        return result, failure

    def _stop_if_hopeless(self, result: Result, error: TeloError | None) -> None:
        if error is None or error.code in _ROWS_OWN:
            self._streak.clear()
            if (
                self.max_total_tokens is not None
                and not error
                and result.usage.total_tokens is None
            ):
                message = f"The batch has maxTotalTokens, but {result.model} reports no usage."
                raise InvokeError("ERR_USAGE_UNKNOWN", message)
            return
        self._streak = [*self._streak, error.code] if error.code in self._streak else [error.code]
        has_worked = self.sheet.answered or self.sheet.reused
        is_endless = len(self._streak) >= _HOPELESS_STREAK
        if error.code in _HITS_EVERY_ROW or (
            is_endless and (error.code in _OUTAGES or not has_worked)
        ):
            message = f"{error}\nThe batch stopped, since this would hit every row."
            raise InvokeError(error.code, message, error.data)

    def _report(self, *more: str) -> None:
        sheet = self.sheet
        done = sheet.answered + sheet.failed
        facts = [
            f"{done / max(time.monotonic() - self._started, 1e-6):,.1f} rows/s",
            f"{sheet.failed:,} failed",
            sheet.tokens_used(),
            str(sheet.estimate),
            *more,
        ]
        note = " · ".join(filter(None, facts))
        total = len(sheet.outcomes)
        self.report(Progress(self.speaker.name, done + sheet.reused, total, "rows", note))
