"""The first Stop lets work under way end. The second does not."""

import asyncio
import signal

import pytest

from telo_jupyter.plugin import Progress
from telo_jupyter.plugin.system.tasks import run_together
from telo_jupyter.runtime.execute import bridge
from telo_jupyter.runtime.execute.threads import mailbox
from telo_jupyter.runtime.execute.threads.progress import run_with_view


def stop():
    signal.raise_signal(signal.SIGINT)


class Stopper:
    """A view that presses Stop once for each note that it is shown, up to `times`."""

    def __init__(self, times):
        self.times, self.notes = times, []

    def draw(self, progress, *, now=False):
        if progress and progress.note not in self.notes:
            self.notes.append(progress.note)
            if len(self.notes) <= self.times:
                stop()

    def close(self):
        pass


def stopped(work, wind_down, times=1):
    view = Stopper(times)

    async def reporting():
        bridge.report(Progress("Rows", note="working"))
        await work()

    with pytest.raises(KeyboardInterrupt):
        run_with_view(lambda: view, lambda: bridge.run(reporting, wind_down=wind_down))
    return view.notes


def test_work_that_winds_down_ends_by_itself_and_is_served_meanwhile():
    told, done = asyncio.Event(), []

    async def work():
        await told.wait()
        done.append(await bridge.on_caller(lambda: "kept"))

    assert stopped(work, told.set) == [
        "working",
        "Stopping: waiting for the calls under way. Stop again to end them",
    ]
    assert done == ["kept"]


@pytest.mark.parametrize(("times", "seconds"), [(2, 3600), (1, 0.2)])
def test_a_second_stop_or_the_end_of_the_wait_cancels(monkeypatch, times, seconds):
    monkeypatch.setattr(mailbox, "WIND_DOWN_SECONDS", seconds)
    events = []

    async def work():
        try:
            await asyncio.Event().wait()
        finally:
            events.append("cancelled")

    stopped(work, lambda: events.append("told"), times)
    assert events == ["told", "cancelled"]


def test_a_stop_inside_sync_code_ends_sync_code_and_spares_the_rest(monkeypatch):
    monkeypatch.setattr(mailbox, "WIND_DOWN_SECONDS", 3600)
    told, done = asyncio.Event(), []

    async def hosted_row():
        await told.wait()
        await asyncio.sleep(0.2)
        done.append("under way")

    async def work():
        sync_rows = bridge.on_caller(stop), bridge.on_caller(lambda: done.append("queued"))
        await run_together([*sync_rows, hosted_row()])

    stopped(work, told.set, times=0)
    assert done == ["under way"]
