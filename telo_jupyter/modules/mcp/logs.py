"""httpx2 logs the address and the headers of a response, which may echo a key."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar

from telo_jupyter.plugin.system.context_variables import set_within

_LOGGERS = [logging.getLogger("httpx2"), logging.getLogger("httpcore2.http11")]
_redact: ContextVar[Callable[[str], str] | None] = ContextVar("telo_redact", default=None)


def redacting_logs(redact: Callable[[str], str]) -> AbstractContextManager[None]:
    """What is logged of the requests made inside passes through `redact`."""
    for logger in _LOGGERS:
        logger.addFilter(_redact_record)  # It is added only once.
    return set_within(_redact, redact)


def _redact_record(record: logging.LogRecord) -> bool:
    if redact := _redact.get():
        record.msg, record.args = redact(record.getMessage()), ()
    return True
