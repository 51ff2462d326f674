"""What a response's headers say of rate limits."""

import math
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Literal

from telo_jupyter.plugin.calls import Quota

#: The unit, and the names of the headers with `remaining` or `reset` in place of `{}`.
_QUOTA_HEADERS: list[tuple[Literal["requests", "tokens"], str]] = [
    ("requests", "x-ratelimit-{}-requests"),
    ("tokens", "x-ratelimit-{}-tokens"),
    ("requests", "anthropic-ratelimit-requests-{}"),
    ("tokens", "anthropic-ratelimit-tokens-{}"),
    ("requests", "x-ratelimit-{}"),
    ("requests", "ratelimit-{}"),
]
_DURATION_PART = r"(\d+(?:\.\d+)?)(ms|s|m|h)"
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a response asks us to wait, if it says."""
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if 0 <= (seconds := float(headers[name]) / per_second) < math.inf:
                return seconds
    with suppress(KeyError, ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None


def quotas(headers: Mapping[str, str]) -> Iterator[Quota]:
    said = {name.lower(): value for name, value in headers.items() if "ratelimit" in name.lower()}
    for unit, name in _QUOTA_HEADERS if said else ():
        with suppress(KeyError, ValueError, OverflowError):
            remaining = float(said[name.format("remaining")])
            seconds = _seconds_until(said[name.format("reset")].strip())
            if 0 <= remaining < math.inf and 0 < seconds < math.inf:
                yield Quota(unit, remaining, seconds)


def _seconds_until(reset: str) -> float:
    """From `6m0s`, a date, a number of seconds, or a Unix time in seconds or milliseconds."""
    if re.fullmatch(f"(?:{_DURATION_PART})+", reset):
        return sum(float(n) * _SECONDS[unit] for n, unit in re.findall(_DURATION_PART, reset))
    if "T" in reset:
        return datetime.fromisoformat(reset).timestamp() - time.time()
    number = float(reset)
    if number > 1e12:
        return number / 1000 - time.time()
    return number - time.time() if number > 1e9 else number
