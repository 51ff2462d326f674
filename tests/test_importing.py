import gc
import weakref

import pytest

from telo_jupyter.importing import collector_paused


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
