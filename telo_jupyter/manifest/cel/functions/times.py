"""Timestamps, durations and the clock."""

import re
import time
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from celpy.celtypes import TimestampType

from telo_jupyter.manifest.cel import budget
from telo_jupyter.manifest.cel.functions.signature import Table
from telo_jupyter.manifest.cel.values import Duration, Failure, Int, Timestamp

_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_AMOUNT = re.compile(rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_SECONDS)})")
_DURATION = re.compile(rf"[-+]?(?:0|(?:{_AMOUNT.pattern})+)")
_CALENDAR = ("getFullYear", "getMonth", "getDate", "getDayOfMonth", "getDayOfWeek", "getDayOfYear")
_CLOCK = {"getHours": "h", "getMinutes": "m", "getSeconds": "s", "getMilliseconds": "ms"}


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


def _in_zone(moment: datetime, name: str) -> datetime:
    try:
        zone = TimestampType.tz_parse(name)
    except (ValueError, OSError):
        raise Failure("A time zone is written as in 'Europe/Paris', 'UTC' or '+05:30'.") from None
    return moment.astimezone(zone)


def _part(getter: str, value: Timestamp | Duration, zone: str = "UTC") -> Int:
    if isinstance(value, Duration):
        return Int(value.span / timedelta(seconds=_SECONDS[_CLOCK[getter]]))
    wall_clock = _in_zone(value.moment, zone).replace(tzinfo=UTC)
    return Int(getattr(TimestampType(wall_clock), getter)())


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
