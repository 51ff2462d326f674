import gc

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
