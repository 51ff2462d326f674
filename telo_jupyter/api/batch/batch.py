"""A batch from its rows to its table. Every request is planned before any is sent."""

import threading
from dataclasses import replace
from functools import partial
from typing import Any

from telo_jupyter.api.batch.binary import invoking_task
from telo_jupyter.api.batch.chat import ChatTask
from telo_jupyter.api.batch.cost_limit import CostLimit
from telo_jupyter.api.batch.estimate.calls import estimate_calls, estimate_invocations
from telo_jupyter.api.batch.estimate.result import BatchEstimate
from telo_jupyter.api.batch.inputs.prompts import Blank
from telo_jupyter.api.batch.options import BatchOptions, RowsBefore
from telo_jupyter.api.batch.results import NOT_RUN, BatchResults
from telo_jupyter.api.batch.resuming.earlier import EXTRAS_COLUMN
from telo_jupyter.api.batch.resuming.resume import AnswerHashes
from telo_jupyter.api.batch.rows import Columns, joined_names, read_rows
from telo_jupyter.api.batch.runner import Plan, Runner
from telo_jupyter.api.batch.tasks import COUNTS, Task
from telo_jupyter.api.chat import masked_request
from telo_jupyter.api.prices import require_prices
from telo_jupyter.calls.recording.layer import Recording
from telo_jupyter.calls.rows import current_row
from telo_jupyter.calls.samples import Sample, Samples
from telo_jupyter.modules.ai.chat.resource import ChatResource
from telo_jupyter.plugin import Json, map_texts, well_formed
from telo_jupyter.plugin.calls.budget import budgets, spending
from telo_jupyter.runtime.execute import bridge
from telo_jupyter.runtime.execute.controllers import as_telo_error
from telo_jupyter.runtime.execute.runtime import Runtime
from telo_jupyter.runtime.execute.threads.interrupts import Interruptible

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
        answer_hashes = runtime.shared(AnswerHashes)
        self._task: Task = (
            ChatTask(resource, self.rows, inputs, answer_hashes, self._is_whole, options.model)
            if isinstance(resource, ChatResource)
            else invoking_task(resource, self.rows, inputs)
        )
        self._options = options
        #: To ask for the confidence of answers is not to ask for other answers.
        self._series = " with confidence" if inputs.get("confidence") else ""
        self._before = options.before or RowsBefore()
        self.results = BatchResults(len(self.rows.items))
        self._plan = Plan()
        self._is_planned = False
        self._runner = Runner(runtime, resource, self._task, options, self._plan, self.results)

    def plan(self) -> dict[int, Json]:
        """Refuse what cannot run, with no call. Gives each row's inputs, by position."""
        if not self._is_planned:
            with Interruptible(), spending(self._options.budget):
                if budgets.get():
                    priced = self._options.model or self._resource
                    self._plan.cost_limit = CostLimit(bridge.run(partial(require_prices, priced)))
                bridge.run(self._task.prepare)
                self._plan_rows()
                self._is_planned = True
        return self._plan.inputs

    def run(self) -> None:
        with Interruptible(), spending(self._options.budget):
            try:
                self.plan()
                bridge.run(self._runner.run, wind_down=self._runner.wind_down)
            except BaseException:
                self._give_back()
                raise

    def estimate(self, *, counts_stored: bool = True) -> BatchEstimate:
        """In place of `run`. Without `counts_stored`, it is as if no answer were stored."""
        with Interruptible():
            try:
                self.plan()
                asked = bridge.run(partial(self._estimate, counts_stored))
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
            self._samples.give_back(self._plan.places.values(), self._series)

    def _plan_rows(self) -> None:
        plan, results, outcomes = self._plan, self.results, self.results.outcomes
        seen = self._before.requests
        keys, first_error = [], None
        for position, row in enumerate(self.rows.items):
            try:
                inputs = self._task.inputs(row)
                key = self._task.key(inputs)
            except Exception as cause:
                where = f"the inputs of {self._resource.name}"
                error = as_telo_error(cause, where, self._runtime.environment)
                first_error = first_error or error
                outcomes[position].fail(error)
                results.failed += 1
                continue
            plan.inputs[position] = inputs
            digest, repeat = self._task.key_in_table(inputs, key)[:20], seen.get(key, 0)
            outcomes[position].request_key = f"{digest}-{self._in_partition(repeat)}"
            seen[key] = repeat + 1
            keys.append(key)
        if first_error and not (keys or self._before.answered):
            raise first_error
        plan.places = dict(zip(plan.inputs, self._number(keys), strict=True))
        failed_before: set[str | None] = set()
        if self._options.resume is not None and outcomes:
            failed_before = self._task.reuse(self._options.resume, results)
            results.reused = sum(outcome.code is None for outcome in outcomes)
        for position, outcome in enumerate(outcomes):
            if outcome.code != NOT_RUN:
                results.tally.add(position, outcome)
        # Rows that failed before go last, so that they cannot keep the others from their turn.
        waiting = [n for n, outcome in enumerate(outcomes) if outcome.code == NOT_RUN]
        plan.waiting = sorted(waiting, key=lambda n: outcomes[n].request_key in failed_before)

    def _number(self, keys: list[str]) -> list[Sample]:
        if self._options.is_repeatable and not current_row.get():
            return Samples().for_rows(keys)
        if current_row.get() or self._is_whole:
            return self._samples.for_rows(keys, self._series)
        index = self.rows.index
        labels = (position if index is None else index[position] for position in self._plan.inputs)
        return self._samples.for_partition(keys, map(self._in_partition, labels), self._recording)

    def _in_partition(self, label: object) -> str:
        partition = self._options.partition
        return str(label) if partition is None else f"{label}p{partition}"

    async def _estimate(self, counts_stored: bool) -> BatchEstimate:
        plan = self._plan
        if not isinstance(task := self._task, ChatTask):
            return estimate_invocations(self._resource, len(plan.waiting))
        rows = ((plan.inputs[position], plan.places[position]) for position in plan.waiting)
        return await estimate_calls(task, rows, self._runner.state if counts_stored else None)
