"""Running the rows of a batch: a few at a time, and stopping when going on is pointless."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass, field

from telo_jupyter.api.batch.binary import EmbeddingTask
from telo_jupyter.api.batch.cost_limit import CostLimit, OutOfMoney
from telo_jupyter.api.batch.options import BatchOptions, RowsBefore
from telo_jupyter.api.batch.results import NOT_RUN, BatchResults, Outcome, Pace
from telo_jupyter.api.batch.tasks import Task
from telo_jupyter.calls.cache_store import CacheStore
from telo_jupyter.calls.keys import key_of
from telo_jupyter.calls.recording.layer import Recording
from telo_jupyter.calls.rows import BatchRow, BatchState, current_row, stops_the_batch
from telo_jupyter.calls.samples import Sample, Samples
from telo_jupyter.errors import InvokeError, TeloError
from telo_jupyter.plugin import Json, Progress, Resource
from telo_jupyter.plugin.system.folders import is_cache_on
from telo_jupyter.plugin.system.tasks import run_together
from telo_jupyter.runtime.execute import bridge
from telo_jupyter.runtime.execute.controllers import as_telo_error
from telo_jupyter.runtime.execute.runtime import Runtime

_ROWS_OWN = {"ERR_CONTEXT_LENGTH", "ERR_SCHEMA_MISMATCH", "ERR_AGENT_MAX_STEPS"}
_ROWS_OWN |= {"ERR_TRUNCATED", "ERR_CONTENT_FILTER", "ERR_NO_ANSWER", "ERR_MISSING_VALUE"}
#: So many failures in a row with one code, before any answer or as timeouts, stop the batch.
_HOPELESS_STREAK = 8


@dataclass
class Plan:
    #: By position, for the rows that can be sent.
    inputs: dict[int, Json] = field(default_factory=dict)
    places: dict[int, Sample] = field(default_factory=dict)
    #: The rows to run, in order.
    waiting: list[int] = field(default_factory=list)
    cost_limit: CostLimit | None = None


class Runner:
    def __init__(
        self,
        runtime: Runtime,
        resource: Resource,
        task: Task,
        options: BatchOptions,
        plan: Plan,
        results: BatchResults,
    ) -> None:
        self._environment = runtime.environment
        self._recording, self._samples = runtime.shared(Recording), runtime.shared(Samples)
        self._resource = resource
        self._task = task
        self._options = options
        self._plan = plan
        self._results = results
        self._before = options.before or RowsBefore()
        is_refreshing = self._recording.file is not None and self._recording.mode == "refresh"
        cache = CacheStore() if is_cache_on() else None
        self.state = BatchState(cache, options.fresh or is_refreshing, self._show_notice)
        self._waiters = 0
        self._waiting: deque[int] = deque()
        self._setting_off = asyncio.Lock()
        self._streak: list[str] = []

    def wind_down(self) -> None:
        self._results.is_stopping = True
        self.state.stopping.set()

    async def run(self) -> None:
        results, cache, waiting = self._results, self.state.cache, self._plan.waiting
        results.pace = Pace()
        self._report()
        try:
            if self._recording.file:
                await self._record_resumed_rows()
            elif cache and waiting and self._samples.is_on_a_worker:
                # A loop's second batch may go to another worker, and is still a second sample.
                cache.count_repeat(key_of([self._samples.run_id, list(self._plan.places.values())]))
            # Which rows were under way at the limit was chance, so all that are recorded count.
            has_limit = self._options.max_total_tokens is not None or self._plan.cost_limit
            recorded = dict.fromkeys(filter(self._is_recorded, waiting) if has_limit else ())
            await self._run_rows(recorded, lambda: results.tokens)
            await self._run_rows(
                (n for n in waiting if n not in recorded),
                lambda: results.tokens + (results.totals.replayed_usage.total_tokens or 0),
            )
        finally:
            bridge.report(None)
            if cache:
                cache.close()
                results.cache_fault = cache.fault

    async def _record_resumed_rows(self) -> None:
        for position, outcome in enumerate(self._results.outcomes):
            if outcome.code is None and (
                answer := self._task.answer_of(self._plan.inputs[position], outcome)
            ):
                call, parts = answer
                call.key, call.number = self._plan.places[position]
                self._recording.add_reused(call, parts)
                await asyncio.sleep(0)

    def _is_recorded(self, position: int) -> bool:
        return self._recording.find(*self._plan.places[position]) is not None

    async def _run_rows(self, positions: Iterable[int], used: Callable[[], int]) -> None:
        self._waiting.extend(positions)
        per_request = self._task.rows_per_request if isinstance(self._task, EmbeddingTask) else 1
        count = min(self._options.concurrency * per_request, len(self._waiting))
        await run_together(self._work(used) for _ in range(count))

    async def _work(self, used: Callable[[], int]) -> None:
        limit = self._options.max_total_tokens
        while await self._has_a_next_row():
            if limit is not None and self._before.tokens + used() >= limit:
                self._results.stopped_by = "maxTotalTokens"
                return
            if self._results.stopped_by == "maxCost" and not self._is_recorded(self._waiting[0]):
                return
            await self._run_row(self._waiting.popleft())

    async def _has_a_next_row(self) -> bool:
        """Rows set off one by one. Side by side, none is sent until all are ready, in each wave."""
        async with self._setting_off:
            await asyncio.sleep(0)
            if self._plan.cost_limit:
                await self._plan.cost_limit.wait_for_room()
        return bool(self._waiting) and not self.state.stopping.is_set()

    async def _run_row(self, position: int) -> None:
        results, outcome = self._results, self._results.outcomes[position]
        row = BatchRow(self.state, *self._plan.places[position])
        token = current_row.set(row)
        try:
            with self._plan.cost_limit.running(row) if self._plan.cost_limit else nullcontext():
                await self._task.run(self._plan.inputs.pop(position), outcome, row)
        except OutOfMoney:
            # Its calls stay in the cache, so the next run goes on from them.
            results.outcomes[position] = outcome = Outcome(outcome.request_key, usage=outcome.usage)
            results.stopped_by = "maxCost"
        except asyncio.CancelledError:
            # A Stop that ends one row must not end the others, which have seconds to finish.
            if not self.state.stopping.is_set():
                raise
        except Exception as cause:
            outcome.fail(error := as_telo_error(cause, self._resource.label, self._environment))
            results.failed += 1
            for call in () if stops_the_batch(error) else row.calls:
                call.discard(error.code)
            self._stop_if_hopeless(error)
        else:
            outcome.succeed()
            results.answered += 1
            if row.totals.cached_calls and not row.totals.calls:
                results.cached += 1
            self._streak.clear()
            if self._options.max_total_tokens is not None and row.totals.uncounted_calls:
                message = (
                    f"The batch has maxTotalTokens, but {self._resource.name} reports no usage."
                )
                raise InvokeError("ERR_USAGE_UNKNOWN", message)
        finally:
            current_row.reset(token)
            results.count(row.totals)
            if outcome.code != NOT_RUN:
                results.tally.add(position, outcome)
                if row.totals.calls or not row.totals.cached_calls:
                    results.pace.add()
            self._report()

    def _stop_if_hopeless(self, error: TeloError) -> None:
        if error.code in _ROWS_OWN:
            self._streak.clear()
            return
        self._streak = [*self._streak, error.code] if error.code in self._streak else [error.code]
        is_endless = len(self._streak) >= _HOPELESS_STREAK
        has_answers = self._results.has_answers or self._before.answered
        is_hopeless = is_endless and (error.code == "ERR_TIMEOUT" or not has_answers)
        if stops_the_batch(error) or is_hopeless:
            message = f"{error}\nThe batch stopped, since this would hit every row."
            raise InvokeError(error.code, message, error.data) from None

    def _show_notice(self, notice: str) -> None:
        """One row's wait may end while others go on."""
        self._waiters += 1 if notice else -1
        if notice or not self._waiters:
            self._results.notice = notice
        self._report()

    def _report(self) -> None:
        results = self._results
        results.cache_fault = self.state.cache.fault if self.state.cache else None
        facts = [
            str(results.pace),
            f"{results.failed:,} failed",
            results.tokens_used(),
            str(results.estimate),
            "not cached" if results.cache_fault else "",
            results.notice,
        ]
        note = " · ".join(filter(None, facts))
        total = len(results.outcomes)
        bridge.report(Progress(self._resource.name, results.done, total, "rows", note))
