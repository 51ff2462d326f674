import signal

import pytest

from telo_jupyter.runtime.execute import bridge
from telo_jupyter.runtime.execute.threads.interrupts import Interruptible, InterruptsHeld
from tests.support.scripted import scripted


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


class Swallower:
    """Python prints and drops what a finalizer raises."""

    def __del__(self):
        signal.raise_signal(signal.SIGINT)


swallowing = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")


@swallowing
@pytest.mark.parametrize("moment", ["reading rows", "planning"])
def test_a_swallowed_interrupt_stops_a_batch_before_any_row(telo, moment):
    model, usual = scripted(telo), signal.getsignal(signal.SIGINT)

    def rows():
        yield from "abc"
        if moment == "reading rows":
            Swallower()

    def prompt(row):
        if moment == "planning":
            Swallower()
        return row

    with pytest.raises(KeyboardInterrupt):
        telo["M"].map(rows(), prompt=prompt)
    assert model.requests == []
    assert signal.getsignal(signal.SIGINT) is usual
    assert telo["M"].invoke(prompt="x").text == "x"


@swallowing
def test_an_interrupt_that_sync_code_swallows_lets_nothing_follow():
    followed = []

    async def work():
        await bridge.on_caller(lambda: Swallower() and None)
        followed.append(True)

    with pytest.raises(KeyboardInterrupt):
        bridge.run(work)
    assert followed == []


def test_calls_still_work_while_an_interrupt_is_being_handled(telo):
    scripted(telo)
    texts = []
    with pytest.raises(KeyboardInterrupt), Interruptible():
        try:
            signal.raise_signal(signal.SIGINT)
        finally:
            texts.append(telo["M"].invoke(prompt="x").text)
    assert texts == ["x"]


def test_a_programs_own_handler_decides_what_an_interrupt_does(received):
    with Interruptible():
        signal.raise_signal(signal.SIGINT)
    assert received == [signal.SIGINT]
