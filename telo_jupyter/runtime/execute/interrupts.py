"""Putting an interrupt off for a moment, while a view opens, draws or closes.

A Stop that landed in the closing would leave a paid answer out of the saved notebook. Only a
signal handler can delay one: a signal mask would just send it to another thread.
"""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any, Self, TypeVar

T = TypeVar("T")


class InterruptsHeld:
    """An interrupt inside goes to the usual handler at the end. With a second, both go at once."""

    def __init__(self) -> None:
        self._usual: Any = None
        self._is_pending = False

    def __enter__(self) -> Self:
        is_main = threading.current_thread() is threading.main_thread()
        if is_main and callable(usual := signal.getsignal(signal.SIGINT)):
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
