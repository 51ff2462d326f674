"""The command itself. The chunks are numbered and cached as the rows of one batch would be."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from telo_jupyter.api.batch.batch import Batch
from telo_jupyter.api.batch.estimate.result import BatchEstimate
from telo_jupyter.api.batch.options import DEFAULT_CONCURRENCY, BatchOptions, RowsBefore
from telo_jupyter.api.batch.rows import Rows
from telo_jupyter.calls.samples import Samples
from telo_jupyter.cli.checking import CheckedFile, is_notebook
from telo_jupyter.cli.map.inputs import batch_inputs
from telo_jupyter.cli.map.on_disk import Counts, Spool
from telo_jupyter.cli.map.reading import InputTable, format_of
from telo_jupyter.cli.map.report import Report
from telo_jupyter.cli.map.writing import Answers, write_output
from telo_jupyter.cli.printing import tell
from telo_jupyter.errors import TeloError
from telo_jupyter.modules.ai.session import calling_with
from telo_jupyter.plugin.calls.budget import Budget
from telo_jupyter.plugin.system.folders import is_cache_on
from telo_jupyter.runtime.execute.runtime import Runtime
from telo_jupyter.runtime.execute.threads.progress import run_with_view

_NO_PYTHON = (
    "Here the notebook's Python cells do not run. Put the code in a file, and name it as in "
    "python:./labels.py:Verdict."
)


def map_file(arguments: Namespace) -> int:
    checked = CheckedFile(arguments.file)
    tell("Warning: ", checked.warnings)
    if checked.mistakes:
        tell("", [*checked.mistakes, "Nothing was run."])
        return 1
    with ExitStack() as stack, closing(checked.runtime):
        try:
            job = _Job(checked.runtime, arguments, stack)
            return job.estimate() if arguments.dry_run else job.run()
        except TeloError as error:
            if error.code == "ERR_TARGET_NOT_FOUND" and is_notebook(arguments.file):
                error.add_note(_NO_PYTHON)
            raise
        except OSError as error:
            message = f"Cannot write {arguments.output or 'a temporary file'}: {error.strerror}."
            raise TeloError("ERR_FILE", message) from None


class _Job:
    def __init__(self, runtime: Runtime, arguments: Namespace, stack: ExitStack) -> None:
        self._runtime, self._arguments = runtime, arguments
        resource = runtime.named(arguments.name).resource
        folder = None if arguments.dry_run else _folder_of(arguments.output, arguments.input)
        # Beside the output, which shows before any call that it can be written.
        chunks, answers = (stack.enter_context(closing(Spool[Any](folder))) for _ in range(2))
        numbers, request_keys = (stack.enter_context(closing(Counts())) for _ in range(2))
        self._table, self._answers = InputTable(arguments.input, chunks), Answers(answers)
        tell("Warning: ", self._table.csv.notes if self._table.csv else [])
        columns, has_rows = self._table.columns, self._table.row_count
        self._inputs = batch_inputs(resource, arguments.inputs, columns) if has_rows else {}
        if arguments.confidence:
            self._inputs["confidence"] = True
        runtime.shared(Samples).restart(numbers)
        self._before = RowsBefore(request_keys)
        self._options = BatchOptions(
            arguments.concurrency or DEFAULT_CONCURRENCY,
            arguments.max_total_tokens,
            fresh=arguments.fresh,
            budget=None if arguments.max_cost is None else Budget.written(arguments.max_cost),
            before=self._before,
        )
        self._report = Report(arguments.name, self._table.row_count)

    def estimate(self) -> int:
        print(sum((batch.estimate() for batch in self._batches()), BatchEstimate()))
        return 0

    def run(self) -> int:
        output, report = self._arguments.output, self._report
        try:
            with calling_with(approve_all=bool(self._arguments.approve)):
                run_with_view(lambda: report, self._run_batches)
            write_output(output, self._table, self._answers)
        except BaseException:
            if (report.answered or report.running.answered) and is_cache_on():
                tell("", [f"{output} was not written. To go on from the cache, run this again."])
            raise
        tell("", [*report.summary(), f"Wrote {output}."])
        return 0 if report.answered == self._table.row_count else 1

    def _run_batches(self) -> None:
        report = self._report
        for batch in self._batches():
            report.running = batch.results
            batch.run()
            self._answers.add(*batch.columns())
            report.end_chunk()
            self._before.answered, self._before.tokens = report.answered, report.tokens

    def _batches(self) -> Iterator[Batch]:
        table, no_rows = self._table, Rows([], is_for_a_file=True)
        # With no rows, a batch still gives the output's columns.
        for rows in map(table.rows, table.chunks) if table.row_count else [no_rows]:
            yield Batch(self._runtime, self._arguments.name, rows, self._inputs, self._options)


def _folder_of(output: Path, source: Path) -> Path:
    format_of(output)
    if output.is_dir():
        raise TeloError("ERR_USAGE", f"{output} is a folder. Name the output's file.")
    if output.exists() and source.exists() and output.samefile(source):
        raise TeloError("ERR_USAGE", f"{output} is the input. Name another file as the output.")
    return output.resolve().parent
