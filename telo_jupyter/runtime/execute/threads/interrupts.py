"""Interrupts: making sure that none is lost, and putting one off for a moment.

Only a signal handler can do either: a signal mask would just send it to another thread.
"""

from __future__ import annotations

import signal
import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any, Self, TypeVar

T = TypeVar("T")


class _AsyncCellHandler:
    """Stands in for the kernel's handler in a cell that uses `await`, until the cell ends.

    It knows of an interrupt that came before a call, while the loop had no turn to act on it.
    """

    def __init__(self, kernels_own: Callable[[int, FrameType | None], object]) -> None:
        import asyncio

        self._kernels_own = kernels_own
        self._loop = asyncio.get_running_loop()
        self.is_pending = False

    def __call__(self, number: int, frame: FrameType | None) -> None:
        self.is_pending = True
        self._loop.call_soon_threadsafe(setattr, self, "is_pending", False)
        self._kernels_own(number, frame)


def watch_an_async_cell() -> None:
    """Does nothing in any other cell. The kernel puts its earlier handler back afterwards."""
    usual = signal.getsignal(signal.SIGINT)
    is_kernels = getattr(usual, "__module__", None) == "ipykernel.ipkernel"
    if is_kernels and callable(usual) and _is_main_thread():
        signal.signal(signal.SIGINT, _AsyncCellHandler(usual))


class Interruptible:
    """An interrupt inside ends the block, even where Python or the kernel would drop it.

    Python ignores what a `__del__` or a weak reference's callback raises, and so does some code.
    So the interrupt is also noted, for `raise_if_interrupted` and for the end of the block.

    In a cell that uses `await`, the kernel's handler only asks its loop to cancel the cell, which
    a blocked loop never gets to. Inside, an interrupt raises there as in any cell.
    """

    #: The one whose handler is installed.
    outermost: Interruptible | None = None

    def __init__(self) -> None:
        self._usual: Any = None
        self.noted: KeyboardInterrupt | None = None

    def __enter__(self) -> None:
        if not _is_main_thread() or Interruptible.outermost is not None:
            return
        watch_an_async_cell()
        if callable(usual := signal.getsignal(signal.SIGINT)):
            self._usual = usual
            signal.signal(signal.SIGINT, self._note)
            Interruptible.outermost = self
            if isinstance(usual, _AsyncCellHandler) and usual.is_pending:
                self.noted, usual.is_pending = KeyboardInterrupt(), False

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        if self._usual is None:
            if error is None:
                raise_if_interrupted()
            return
        Interruptible.outermost = None
        if signal.getsignal(signal.SIGINT) == self._note or self.noted:
            signal.signal(signal.SIGINT, self._usual)
        noted, self.noted = self.noted, None
        if noted is None:
            return
        interrupt = error if isinstance(error, KeyboardInterrupt) else noted
        if self._is_in_an_async_cell() and not _is_the_cells_own_task():
            # A KeyboardInterrupt that leaves any other task ends the loop, and so the kernel.
            from asyncio import CancelledError

            self._usual(signal.SIGINT, None)
            cancelled = CancelledError()
            vars(cancelled).update(vars(interrupt))
            raise cancelled from None
        if interrupt is not error:
            raise interrupt

    def _is_in_an_async_cell(self) -> bool:
        return isinstance(self._usual, _AsyncCellHandler)

    def _note(self, number: int, frame: FrameType | None) -> None:
        handler = signal.default_int_handler if self._is_in_an_async_cell() else self._usual
        try:
            handler(number, frame)
        except KeyboardInterrupt as interrupt:
            self.noted = interrupt
            if not _is_changing_handlers(frame):
                raise


def raise_if_interrupted() -> None:
    """Raise an interrupt that was swallowed. One that is being handled was not."""
    block = Interruptible.outermost
    if block is None or block.noted is None or not _is_main_thread():
        return
    handled = sys.exception()
    while handled is not None:
        if handled is block.noted:
            return
        handled = handled.__context__
    raise block.noted


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _is_changing_handlers(frame: FrameType | None) -> bool:
    """Raising there would leave the handler installed for good."""
    changing = Interruptible.__enter__.__code__, Interruptible.__exit__.__code__
    while frame is not None and frame.f_code not in changing:
        frame = frame.f_back
    return frame is not None


def _is_the_cells_own_task() -> bool:
    import asyncio

    task = asyncio.current_task()
    return task is not None and getattr(task.get_coro(), "__name__", "") == "run_cell_async"


class InterruptsHeld:
    """An interrupt inside goes to the usual handler at the end. With a second, both go at once.

    A Stop that landed in a view's closing would leave a paid answer out of the saved notebook.
    """

    def __init__(self) -> None:
        self._usual: Any = None
        self._is_pending = False

    def __enter__(self) -> Self:
        if _is_main_thread() and callable(usual := signal.getsignal(signal.SIGINT)):
            self._usual = usual
            signal.signal(signal.SIGINT, self._put_off)
        return self

    def __exit__(self, *_: object) -> None:
        if self._usual is not None:
            signal.signal(signal.SIGINT, self._usual)
        self._deliver_pending()

    def except_during(self, work: Callable[[], T]) -> T:
        try:
            self.__exit__()
            return work()
        finally:
            self.__enter__()

    def _put_off(self, number: int, frame: FrameType | None) -> None:
        if self._is_pending:
            self._deliver_pending()
            self._usual(number, frame)
        else:
            self._is_pending = True

    def _deliver_pending(self) -> None:
        if self._is_pending:
            self._is_pending = False
            self._usual(signal.SIGINT, None)
