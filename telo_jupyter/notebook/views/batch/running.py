"""A batch while it runs."""

import time
from collections.abc import Callable
from functools import partial

from telo_jupyter.notebook.views import captions, live
from telo_jupyter.notebook.views.batch import blocks, saved
from telo_jupyter.notebook.views.batch.facts import BatchFacts
from telo_jupyter.notebook.views.html import markup
from telo_jupyter.notebook.views.result.reply import BUSY
from telo_jupyter.plugin import Progress
from telo_jupyter.runtime.execute.threads.progress import TextProgressBar, View

# The longer a batch has run, the less often it is drawn, however many rows finish meanwhile.
_SHORTEST_PAUSE, _LONGEST_PAUSE, _PAUSE_PER_SECOND = 0.3, 2.0, 0.1


def open_view(facts: BatchFacts) -> View:
    results = facts.results
    return open_live(
        partial(blocks_of, facts), lambda: saved.body(facts, None), lambda: results.is_stopping
    )


def open_live(
    paint: Callable[[Progress | None], list[str]],
    ending: Callable[[], str],
    is_stopping: Callable[[], bool],
) -> View:
    """`paint` gives the blocks to show, and `ending` what a reloaded page is left with."""
    return _LiveView(paint, ending, is_stopping) if live.has_kernel() else TextProgressBar()


def blocks_of(facts: BatchFacts, progress: Progress | None) -> list[str]:
    latest = facts.sample(reversed(list(facts.results.tally.latest)), 100)
    return [
        _heading(facts) + markup.div("warning", markup.text(_waiting(facts, progress))),
        blocks.charts(facts.charts()),
        blocks.table(latest, live=True),
        blocks.failures(facts.failures(), with_advice=False),
    ]


class _LiveView:
    def __init__(
        self,
        paint: Callable[[Progress | None], list[str]],
        ending: Callable[[], str],
        is_stopping: Callable[[], bool],
    ) -> None:
        from telo_jupyter.notebook.views.widgets import WidgetColumn

        self._paint, self._ending, self._is_stopping = paint, ending, is_stopping
        self._column = WidgetColumn(every_run=True)
        self._opened_at = time.monotonic()
        self._drawn_at = 0.0
        self.draw(None)

    def draw(self, progress: Progress | None, *, now: bool = False) -> None:
        moment = time.monotonic()
        pause = min(_LONGEST_PAUSE, (moment - self._opened_at) * _PAUSE_PER_SECOND)
        if now or self._is_stopping():
            pause = 0
        if moment - self._drawn_at < max(pause, _SHORTEST_PAUSE):
            return
        self._drawn_at = moment
        self._column.show(self._paint(progress))

    def close(self) -> None:
        self._column.hide()
        live.retire(self._column, self._opened_at, lambda: self._column.show([self._ending()]))


def _heading(facts: BatchFacts) -> str:
    results = facts.results
    total, rate = len(results.outcomes), results.pace.rows_per_second()
    notes = [
        _time_left((total - results.done) / rate) if rate and not results.is_stopping else "",
        str(results.pace),
        f"{results.failed:,} failed" if results.failed else "",
        *facts.spending(live=True),
        "not cached" if results.cache_fault else "",
    ]
    count = f"{results.done:,} of {total:,} rows"
    return blocks.heading(BUSY, facts.name, count, list(filter(None, notes)), results)


def _time_left(seconds: float) -> str:
    if seconds < 90:
        return f"about {max(1, round(seconds))} s left"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"about {hours:,} h {minutes} min left" if hours else f"about {minutes} min left"


def _waiting(facts: BatchFacts, progress: Progress | None) -> str:
    """Why no row comes: a Stop, a wait of the rows, or other work such as a download."""
    if progress and facts.results.is_stopping:
        return progress.note
    if progress and (progress.label, progress.unit) != (facts.name, "rows"):
        return f"{markup.one_line(progress.label, 200)} {captions.amount(progress)}"
    return markup.one_line(facts.results.notice, 200)
