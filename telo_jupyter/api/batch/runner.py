"""Running the rows of a batch: a few at a time, and stopping when going on is pointless."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

from telo_jupyter.api.batch.allowance import Allowance, OutOfMoney
from telo_jupyter.api.batch.binary import EmbeddingTask, invoking_task
from telo_jupyter.api.batch.chat import ChatTask
from telo_jupyter.api.batch.estimate.calls import estimate_calls, estimate_invocations
from telo_jupyter.api.batch.estimate.result import BatchEstimate
from telo_jupyter.api.batch.inputs.prompts import Blank
from telo_jupyter.api.batch.options import BatchOptions, RowsBefore
from telo_jupyter.api.batch.results import NOT_RUN, BatchResults, Outcome, Pace
from telo_jupyter.api.batch.resuming.earlier import EXTRAS_COLUMN
from telo_jupyter.api.batch.resuming.resume import Originals
from telo_jupyter.api.batch.rows import Columns, joined_names, read_rows
from telo_jupyter.api.batch.tasks import COUNTS, Task
from telo_jupyter.api.chat import masked_request
from telo_jupyter.api.prices import require_prices
from telo_jupyter.calls.cache_store import CacheStore
from telo_jupyter.calls.keys import key_of
from telo_jupyter.calls.recording.layer import Recording
from telo_jupyter.calls.rows import BatchRow, BatchState, current_row, stops_the_batch
from telo_jupyter.calls.samples import Sample, Samples
from telo_jupyter.errors import InvokeError, TeloError
from telo_jupyter.modules.ai.chat.resource import ChatResource
from telo_jupyter.plugin import Json, Progress, map_texts, well_formed
from telo_jupyter.plugin.calls.budget import budgets, spending
from telo_jupyter.plugin.system.folders import is_cache_on
from telo_jupyter.plugin.system.tasks import run_together
from telo_jupyter.runtime.execute import bridge
from telo_jupyter.runtime.execute.controllers import as_telo_error
from telo_jupyter.runtime.execute.runtime import Runtime
from telo_jupyter.runtime.execute.threads.interrupts import Interruptible

_ROWS_OWN = {"ERR_CONTEXT_LENGTH", "ERR_SCHEMA_MISMATCH", "ERR_AGENT_MAX_STEPS"}
_ROWS_OWN |= {"ERR_TRUNCATED", "ERR_CONTENT_FILTER", "ERR_NO_ANSWER", "ERR_MISSING_VALUE"}
#: So many failures in a row with one code, before any answer or as timeouts, stop the batch.
_HOPELESS_STREAK = 8
_COLUMN_TYPES: dict[str, type] = dict.fromkeys(COUNTS, int)
_COLUMN_TYPES |= dict.fromkeys(
    ["text", "finish_reason", "error", "request_key", EXTRAS_COLUMN], str
)


class Batch:
    """One call of a resource for each row. Any of `inputs` but a schema may be a function of it."""

    def __init__(
        self, runtime: Runtime, name: str, rows: Any, inputs: Json, options: BatchOptions
    ) -> None:
        self._runtime = runtime
        self._resource = resource = runtime.named(name).resource
        self.rows = read_rows(rows)
        self._recording, self._samples = runtime.shared(Recording), runtime.shared(Samples)
        is_main = threading.current_thread() is threading.main_thread()
        #: Otherwise the rows may be a partition of a larger table.
        self._is_whole = is_main and not self._samples.is_on_a_worker and options.partition is None
        originals = runtime.shared(Originals)
        self._task: Task = (
            ChatTask(resource, self.rows, inputs, originals, self._is_whole, options.model)
            if isinstance(resource, ChatResource)
            else invoking_task(resource, self.rows, inputs)
        )
        self._options = options
        #: To ask for the confidence of answers is not to ask for other answers.
        self._series = " with confidence" if inputs.get("confidence") else ""
        self._before = options.before or RowsBefore()
        is_refreshing = self._recording.file is not None and self._recording.mode == "refresh"
        cache = CacheStore() if is_cache_on() else None
        self._state = BatchState(cache, options.fresh or is_refreshing, self._show_notice)
        self._waiters = 0
        self.results = BatchResults(len(self.rows.items))
        #: By position, for the rows that can be sent.
        self._inputs: dict[int, Json] = {}
        self._places: dict[int, Sample] = {}
        self._waiting: deque[int] = deque()
        self._setting_off = asyncio.Lock()
        self._streak: list[str] = []
        self._allowance: Allowance | None = None
        self._planned: list[int] | None = None

    def plan(self) -> dict[int, Json]:
        """Refuse what cannot run, with no call. Gives each row's inputs, by position."""
        if self._planned is None:
            with Interruptible(), spending(self._options.budget):
                if budgets.get():
                    priced = self._options.model or self._resource
                    self._allowance = Allowance(bridge.run(partial(require_prices, priced)))
                bridge.run(self._task.prepare)
                self._planned = self._plan()
        return self._inputs

    def run(self) -> None:
        with Interruptible(), spending(self._options.budget):
            try:
                self.plan()
                bridge.run(partial(self._run, self._planned or []), wind_down=self._wind_down)
            except BaseException:
                self._give_back()
                raise

    def estimate(self, *, counts_stored: bool = True) -> BatchEstimate:
        """In place of `run`. Without `counts_stored`, it is as if no answer were stored."""
        with Interruptible():
            try:
                self.plan()
                asked = bridge.run(partial(self._estimate, self._planned or [], counts_stored))
            finally:
                # The run that follows is to find the same answers. The next chunk is not.
                if self._options.before is None:
                    self._give_back()
        return asked + BatchEstimate(self.results.done, self.results.reused, self.results.failed)

    def first_request(self) -> tuple[Any, Json] | None:
        """The first row that a model would be asked about, and what it would be sent."""
        asked = (each for each in self.plan().items() if not isinstance(each[1], Blank))
        if not (isinstance(self._task, ChatTask) and (first := next(asked, None))):
            return None
        # A search of the `context` may download a model, build an index and cost money.
        chat = replace(self._task.chat, retriever=None)
        return self.rows.items[first[0]], masked_request(chat, first[1])

    def columns(self) -> tuple[Columns, dict[str, type]]:
        """The batch's own, and the types that are known even of a column of nulls."""
        columns = self._task.columns(self.results.outcomes)
        # JSON can spell half an emoji, which no column of texts holds.
        columns = map_texts(columns, well_formed)
        return columns, _COLUMN_TYPES | self._task.column_types()

    def table(self) -> Any:
        columns, known = self.columns()
        if not self._options.join:
            return self.rows.frame(columns, known)
        theirs = self.rows.columns()
        names = joined_names(list(columns), list(theirs))
        types = {names[name]: each for name, each in known.items() if name in names}
        return self.rows.frame(theirs | {names[n]: each for n, each in columns.items()}, types)

    def _give_back(self) -> None:
        if current_row.get() is None and not self._options.is_repeatable:
            self._samples.give_back(self._places.values(), self._series)

    def _wind_down(self) -> None:
        self.results.is_stopping = True
        self._state.stopping.set()

    def _plan(self) -> list[int]:
        """Know every row's request before any is sent. Gives the rows to run, in order."""
        results, outcomes = self.results, self.results.outcomes
        seen = self._before.requests
        keys, first_error = [], None
        for position, row in enumerate(self.rows.items):
            try:
                inputs = self._task.inputs(row)
                key = self._task.key(inputs)
            except Exception as cause:
                error = self._as_error(cause, f"the inputs of {self._resource.name}")
                first_error = first_error or error
                outcomes[position].fail(error)
                results.failed += 1
                continue
            self._inputs[position] = inputs
            digest, repeat = self._task.key_in_table(inputs, key)[:20], seen.get(key, 0)
            outcomes[position].request_key = f"{digest}-{self._in_partition(repeat)}"
            seen[key] = repeat + 1
            keys.append(key)
        if first_error and not (keys or self._before.answered):
            raise first_error
        self._places = dict(zip(self._inputs, self._number(keys), strict=True))
        failed_before: set[str | None] = set()
        if self._options.resume is not None and outcomes:
            failed_before = self._task.reuse(self._options.resume, results)
            results.reused = sum(outcome.code is None for outcome in outcomes)
        for position, outcome in enumerate(outcomes):
            if outcome.code != NOT_RUN:
                results.tally.add(position, outcome)
        # Rows that failed before go last, so that they cannot keep the others from their turn.
        waiting = [n for n, outcome in enumerate(outcomes) if outcome.code == NOT_RUN]
        return sorted(waiting, key=lambda n: outcomes[n].request_key in failed_before)

    def _number(self, keys: list[str]) -> list[Sample]:
        if self._options.is_repeatable and not current_row.get():
            return Samples().for_rows(keys)
        if current_row.get() or self._is_whole:
            return self._samples.for_rows(keys, self._series)
        index = self.rows.index
        labels = (position if index is None else index[position] for position in self._inputs)
        return self._samples.for_partition(keys, map(self._in_partition, labels), self._recording)

    def _in_partition(self, label: object) -> str:
        partition = self._options.partition
        return str(label) if partition is None else f"{label}p{partition}"

    async def _estimate(self, waiting: list[int], counts_stored: bool) -> BatchEstimate:
        if not isinstance(task := self._task, ChatTask):
            return estimate_invocations(self._resource, len(waiting))
        rows = ((self._inputs[position], self._places[position]) for position in waiting)
        return await estimate_calls(task, rows, self._state if counts_stored else None)

    async def _run(self, waiting: list[int]) -> None:
        results, cache = self.results, self._state.cache
        results.pace = Pace()
        self._report()
        try:
            if self._recording.file:
                await self._record_resumed_rows()
            elif cache and waiting and self._samples.is_on_a_worker:
                # A loop's second batch may go to another worker, and is still a second sample.
                cache.count_repeat(key_of([self._samples.run_id, list(self._places.values())]))
            # Which rows were under way at the limit was chance, so all that are recorded count.
            has_limit = self._options.max_total_tokens is not None or self._allowance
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
        for position, outcome in enumerate(self.results.outcomes):
            if outcome.code is None and (
                answer := self._task.answer_of(self._inputs[position], outcome)
            ):
                call, parts = answer
                call.key, call.number = self._places[position]
                self._recording.add_reused(call, parts)
                await asyncio.sleep(0)

    def _is_recorded(self, position: int) -> bool:
        return self._recording.find(*self._places[position]) is not None

    async def _run_rows(self, positions: Iterable[int], used: Callable[[], int]) -> None:
        self._waiting.extend(positions)
        per_request = self._task.rows_per_request if isinstance(self._task, EmbeddingTask) else 1
        count = min(self._options.concurrency * per_request, len(self._waiting))
        await run_together(self._work(used) for _ in range(count))

    async def _work(self, used: Callable[[], int]) -> None:
        limit = self._options.max_total_tokens
        while await self._has_a_next_row():
            if limit is not None and self._before.tokens + used() >= limit:
                self.results.stopped_by = "maxTotalTokens"
                return
            if self.results.stopped_by == "maxCost" and not self._is_recorded(self._waiting[0]):
                return
            await self._run_row(self._waiting.popleft())

    async def _has_a_next_row(self) -> bool:
        """Rows set off one by one. Side by side, none is sent until all are ready, in each wave."""
        async with self._setting_off:
            await asyncio.sleep(0)
            if self._allowance:
                await self._allowance.wait_for_room()
        return bool(self._waiting) and not self._state.stopping.is_set()

    async def _run_row(self, position: int) -> None:
        results, outcome = self.results, self.results.outcomes[position]
        row = BatchRow(self._state, *self._places[position])
        token = current_row.set(row)
        try:
            with self._allowance.running(row) if self._allowance else nullcontext():
                await self._task.run(self._inputs.pop(position), outcome, row)
        except OutOfMoney:
            # Its calls stay in the cache, so the next run goes on from them.
            results.outcomes[position] = outcome = Outcome(outcome.request_key, usage=outcome.usage)
            results.stopped_by = "maxCost"
        except asyncio.CancelledError:
            # A Stop that ends one row must not end the others, which have seconds to finish.
            if not self._state.stopping.is_set():
                raise
        except Exception as cause:
            outcome.fail(error := self._as_error(cause, self._resource.label))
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
        has_answers = self.results.has_answers or self._before.answered
        is_hopeless = is_endless and (error.code == "ERR_TIMEOUT" or not has_answers)
        if stops_the_batch(error) or is_hopeless:
            message = f"{error}\nThe batch stopped, since this would hit every row."
            raise InvokeError(error.code, message, error.data) from None

    def _as_error(self, cause: Exception, where: str) -> TeloError:
        return as_telo_error(cause, where, self._runtime.environment)

    def _show_notice(self, notice: str) -> None:
        """One row's wait may end while others go on."""
        self._waiters += 1 if notice else -1
        if notice or not self._waiters:
            self.results.notice = notice
        self._report()

    def _report(self) -> None:
        results = self.results
        results.cache_fault = self._state.cache.fault if self._state.cache else None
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
