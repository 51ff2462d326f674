"""Importing a large package a little sooner."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager

#: New objects. With fewer, nothing large was imported.
_MANY = 10_000


@contextmanager
def collector_paused() -> Iterator[None]:
    """An import makes many objects and little garbage, and a tenth of its time goes on looking."""
    was_enabled = gc.isenabled()
    try:
        gc.disable()
        yield
    finally:
        if was_enabled:
            if gc.get_count()[0] > _MANY and not gc.get_freeze_count():
                # This moves them to the oldest generation at once, where they would end up.
                gc.freeze()
                gc.unfreeze()
            gc.enable()
