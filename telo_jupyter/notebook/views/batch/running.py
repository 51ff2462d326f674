"""A batch while it runs."""

import time

from IPython.core.getipython import get_ipython

from telo_jupyter.notebook.views import captions, live
from telo_jupyter.notebook.views.batch import blocks, saved
from telo_jupyter.notebook.views.batch.facts import BatchFacts
from telo_jupyter.notebook.views.html import markup
from telo_jupyter.notebook.views.reply import BUSY
from telo_jupyter.plugin import Progress
from telo_jupyter.runtime.execute.progress import TextProgressBar, View

# The longer a batch has run, the less often it is drawn, however many rows finish meanwhile.
_SHORTEST_PAUSE, _LONGEST_PAUSE, _PAUSE_PER_SECOND = 0.3, 2.0, 0.1


def open_view(facts: BatchFacts) -> View:
    has_kernel = getattr(get_ipython(), "kernel", None) is not None
    return _BatchView(facts) if has_kernel else TextProgressBar()


class _BatchView:
    def __init__(self, facts: BatchFacts) -> None:
        from telo_jupyter.notebook.views.widgets import WidgetColumn

        self._facts = facts
        self._column = WidgetColumn(every_run=True)
        self._opened_at = time.monotonic()
        self._drawn_at = 0.0
        self.draw(None)

    def draw(self, progress: Progress | None, *, now: bool = False) -> None:
        facts, moment = self._facts, time.monotonic()
        pause = min(_LONGEST_PAUSE, (moment - self._opened_at) * _PAUSE_PER_SECOND)
        if now or facts.results.is_stopping:
            pause = 0
        if moment - self._drawn_at < max(pause, _SHORTEST_PAUSE):
            return
        self._drawn_at = moment
        latest = facts.sample(reversed(list(facts.results.tally.latest)), 100)
        self._column.show(
            [
                _heading(facts) + markup.div("warning", markup.text(_waiting(facts, progress))),
                blocks.charts(facts.charts()),
                blocks.table(latest, live=True),
                blocks.failures(facts.failures(), with_advice=False),
            ]
        )

    def close(self) -> None:
        self._column.hide()
        live.retire(self._column, self._opened_at, self._paint_the_end)

    def _paint_the_end(self) -> None:
        self._column.show([saved.body(self._facts, None)])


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
