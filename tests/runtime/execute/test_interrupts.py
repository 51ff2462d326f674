import signal

import pytest

from telo_jupyter.runtime.execute.interrupts import InterruptsHeld


@pytest.fixture
def received():
    signals = []
    usual = signal.signal(signal.SIGINT, lambda number, _: signals.append(number))
    yield signals
    signal.signal(signal.SIGINT, usual)


@pytest.mark.parametrize(("sent", "at_once"), [(0, 0), (1, 0), (2, 2), (3, 2)])
def test_a_lone_interrupt_waits_and_none_is_lost(received, sent, at_once):
    with InterruptsHeld():
        for _ in range(sent):
            signal.raise_signal(signal.SIGINT)
        assert len(received) == at_once
    assert len(received) == sent
