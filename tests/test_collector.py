import gc
import weakref

import pytest

from telo_jupyter.collector import collector_paused, collector_relaxed


@pytest.mark.parametrize("was_enabled", [True, False])
def test_the_collector_is_left_as_it_was_found_even_after_an_interrupt(was_enabled):
    gc.enable() if was_enabled else gc.disable()
    try:
        with pytest.raises(KeyboardInterrupt), collector_paused():
            assert not gc.isenabled()
            raise KeyboardInterrupt
        assert gc.isenabled() == was_enabled
    finally:
        gc.enable()


def test_garbage_from_a_large_import_is_still_collected():
    class Knot:
        def __init__(self):
            self.itself = self

    with collector_paused():
        knots = [Knot() for _ in range(20_000)]
    first = weakref.ref(knots[0])
    del knots
    gc.collect()
    assert first() is None


@pytest.mark.parametrize("threshold", [0, 700, 1_000_000])
def test_overlapping_batches_leave_the_threshold_as_they_found_it(threshold):
    usual = gc.get_threshold()
    gc.set_threshold(threshold)
    try:
        first, second = collector_relaxed(), collector_relaxed()
        first.__enter__()
        second.__enter__()
        assert gc.get_threshold()[0] == (100_000 if threshold == 700 else threshold)
        first.__exit__(None, None, None)
        second.__exit__(None, None, None)
        assert gc.get_threshold() == (threshold, *usual[1:])
    finally:
        gc.set_threshold(*usual)
