"""Timestamps, durations and the clock."""

import re
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from telo_jupyter.manifest.cel import budget
from telo_jupyter.manifest.cel.functions.signature import Table
from telo_jupyter.manifest.cel.values import Duration, Failure, Int, Timestamp

_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_AMOUNT = re.compile(rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_SECONDS)})")
_DURATION = re.compile(rf"[-+]?(?:0|(?:{_AMOUNT.pattern})+)")
_OFFSET = re.compile(r"([-+]?)([0-9]{1,2}):([0-9]{2})")
# CEL counts months and days from 0, except in `getDate`. Its week starts on Sunday.
_GETTERS: dict[str, Callable[[datetime], int]] = {
    "getFullYear": lambda moment: moment.year,
    "getMonth": lambda moment: moment.month - 1,
    "getDate": lambda moment: moment.day,
    "getDayOfMonth": lambda moment: moment.day - 1,
    "getDayOfWeek": lambda moment: moment.isoweekday() % 7,
    "getDayOfYear": lambda moment: moment.timetuple().tm_yday - 1,
    "getHours": lambda moment: moment.hour,
    "getMinutes": lambda moment: moment.minute,
    "getSeconds": lambda moment: moment.second,
    "getMilliseconds": lambda moment: moment.microsecond // 1000,
}
#: The getters that a duration has too, with their units.
_CLOCK = {"getHours": "h", "getMinutes": "m", "getSeconds": "s", "getMilliseconds": "ms"}
_CALENDAR = [name for name in _GETTERS if name not in _CLOCK]


def _timestamp(value: Any) -> Timestamp:
    if isinstance(value, Timestamp):
        return value
    if not isinstance(value, str):
        return Timestamp(datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=value))
    try:
        moment = datetime.fromisoformat(value.strip().upper())
    except ValueError:
        raise Failure("A timestamp is written as in '2026-01-31T09:30:00Z'.") from None
    return Timestamp(moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC))


def _duration(value: Any) -> Duration:
    if isinstance(value, Duration):
        return value
    budget.spend(items=len(value))
    if not _DURATION.fullmatch(value):
        raise Failure(f"A duration is written as in '1h30m', with {', '.join(_SECONDS)}.")
    amounts = _AMOUNT.findall(value)
    span = sum((timedelta(seconds=float(n) * _SECONDS[unit]) for n, unit in amounts), timedelta())
    return Duration(-span if value.startswith("-") else span)


def _zone(name: str) -> tzinfo:
    if offset := _OFFSET.fullmatch(name):
        span = timedelta(hours=int(offset[2]), minutes=int(offset[3]))
        return timezone(-span if offset[1] == "-" else span)
    return UTC if name.upper() in ("UTC", "") else ZoneInfo(name)


def _in_zone(moment: datetime, name: str) -> datetime:
    try:
        zone = _zone(name)
    except (ValueError, OSError, ZoneInfoNotFoundError):
        raise Failure("A time zone is written as in 'Europe/Paris', 'UTC' or '+05:30'.") from None
    return moment.astimezone(zone)


def _part(getter: str, value: Timestamp | Duration, zone: str = "UTC") -> Int:
    if isinstance(value, Duration):
        return Int(value.span / timedelta(seconds=_SECONDS[_CLOCK[getter]]))
    return Int(_GETTERS[getter](_in_zone(value.moment, zone)))


def _now_iso(zone: str = "UTC") -> str:
    text = _in_zone(datetime.now(UTC), zone).isoformat(timespec="milliseconds")
    return text.replace("+00:00", "Z")


TABLE: Table = {
    "timestamp(string|number|timestamp)": _timestamp,
    "duration(string|duration)": _duration,
    **{f"{name}(timestamp, string?)": partial(_part, name) for name in _CALENDAR},
    **{f"{name}(timestamp|duration, string?)": partial(_part, name) for name in _CLOCK},
    "nowIso(string?)": _now_iso,
    "today(string?)": lambda zone="UTC": _now_iso(zone)[:10],
    "nowMillis()": lambda: Int(time.time_ns() // 10**6),
    "nowSeconds()": lambda: Int(time.time_ns() // 10**9),
}
