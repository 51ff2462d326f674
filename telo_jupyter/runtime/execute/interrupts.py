"""Putting an interrupt off for a moment, so that it leaves nothing half made or half closed."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any, Self, TypeVar

T = TypeVar("T")


class InterruptsHeld:
    """An interrupt inside is raised at the end. A second one is raised at once."""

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
        if self._is_pending:
            self._is_pending = False
            self._usual(signal.SIGINT, None)

    def except_during(self, work: Callable[[], T]) -> T:
        try:
            self.__exit__()
            return work()
        finally:
            self.__enter__()

    def _put_off(self, number: int, frame: FrameType | None) -> None:
        self._is_pending = not self._is_pending
        if not self._is_pending:
            self._usual(number, frame)
