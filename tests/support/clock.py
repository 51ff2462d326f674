"""Time that passes at once, for tests of waiting."""

import asyncio
import selectors

from telo_jupyter.calls import retries
from telo_jupyter.calls.limits import layer, waiting


def skip_waits(monkeypatch):
    """Each wait of a call moves the clock and ends. Gives the list of those waits."""
    waits = []

    async def sleep(seconds, unless):
        waits.append(round(seconds, 6))
        await asyncio.sleep(0)

    monkeypatch.setattr(waiting, "_sleep", sleep)
    for module in (retries, layer):
        monkeypatch.setattr(module, "now", lambda: 1000 + sum(waits))
    return waits


class SimulatedLoop(asyncio.SelectorEventLoop):
    """When it has nothing to do, its clock jumps to the next timer."""

    def __init__(self):
        self.seconds = 1000.0
        loop = self

        class Selector(selectors.DefaultSelector):
            def select(self, timeout=None):
                loop.seconds += timeout or 0
                return super().select(0)

        super().__init__(Selector())

    def time(self):
        return self.seconds
