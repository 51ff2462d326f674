"""Keeping the garbage collector out of work that makes many objects and little garbage."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager

#: New objects. With fewer, nothing large was imported.
_MANY = 10_000
#: New objects: more than the rows in flight hold, at some 400 each.
_RARELY = 100_000


@contextmanager
def collector_paused() -> Iterator[None]:
    """For an import, a tenth of whose time goes on looking for garbage."""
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


@contextmanager
def collector_relaxed() -> Iterator[None]:
    """For a batch. Rows in flight age like lasting objects, and set off scans of the whole heap."""
    usual = gc.get_threshold()
    is_frequent = 0 < usual[0] < _RARELY
    if is_frequent:
        gc.set_threshold(_RARELY)
    try:
        yield
    finally:
        if is_frequent:
            gc.set_threshold(usual[0])
