"""What the chunks come to: one progress bar while they run, and a summary after."""

from collections import Counter

from telo_jupyter.api.batch.options import OPTION_OF_LIMIT
from telo_jupyter.api.batch.results import NOT_RUN, BatchResults
from telo_jupyter.errors import counted
from telo_jupyter.plugin import Progress
from telo_jupyter.plugin.calls.cost import Estimate
from telo_jupyter.runtime.execute.threads.progress import TextProgressBar


class Report(TextProgressBar):
    def __init__(self, name: str, total: int) -> None:
        super().__init__()
        self._name, self._total = name, total
        #: Of the chunk that is running. The rest is of those before it.
        self.running = BatchResults(0)
        self.rows = self.answered = self.tokens = 0
        self._cached = self._failed = 0
        self._estimate = Estimate()
        self._stopped_by: str | None = None
        self._codes = Counter[str]()
        #: By code, the first row's error.
        self._examples: dict[str, str] = {}
        self._warnings: dict[str, None] = {}

    def end_chunk(self) -> None:
        results, self.running = self.running, BatchResults(0)
        for number, outcome in enumerate(results.outcomes, self.rows + 1):
            if outcome.code not in (None, NOT_RUN) and outcome.error:
                self._codes[outcome.code] += 1
                message = outcome.error.removeprefix(f"{outcome.code}: ").partition("\n")[0]
                self._examples.setdefault(outcome.code, f"Row {number:,}: {message[:240]}")
        self.rows += len(results.outcomes)
        self.answered += results.answered
        self.tokens += results.tokens
        self._cached += results.cached
        self._failed += results.failed
        self._estimate += results.estimate
        self._stopped_by = results.stopped_by or self._stopped_by
        self._warnings |= dict.fromkeys(results.warnings())

    def draw(self, progress: Progress | None, *, now: bool = False) -> None:
        """A chunk's own progress becomes that of the file. A model's download passes as it is."""
        if progress is None or progress.label == self._name:
            running = self.running
            note = [
                f"{self._failed + running.failed:,} failed",
                str(self._estimate + running.estimate),
                running.notice,
                "stopping" if running.is_stopping else "",
            ]
            done = self.rows + running.done
            progress = Progress(
                self._name, done, self._total, "rows", " · ".join(filter(None, note))
            )
        super().draw(progress, now=now)

    def summary(self) -> list[str]:
        facts = [
            f"{self._name}: {self.answered:,} of {counted(self._total, 'row')} answered",
            f"{self._cached:,} reused" if self._cached else "",
            f"{self.tokens:,} tokens" if self.tokens else "",
            str(self._estimate),
        ]
        lines = [" · ".join(filter(None, facts))]
        for code, count in self._codes.most_common():
            lines.append(f"{counted(count, 'row')} failed with {code}. {self._examples[code]}")
        if self._stopped_by:
            left = counted(self._total - self.answered - self._failed, "row")
            lines.append(
                f"It reached its {OPTION_OF_LIMIT[self._stopped_by]} with {left} still to run."
            )
        return lines + [f"Warning: {warning}" for warning in self._warnings]
