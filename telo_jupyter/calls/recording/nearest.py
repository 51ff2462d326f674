"""Comparing a request with the recorded ones that it nearly matches."""

import re
from collections.abc import Iterable
from os.path import commonprefix
from typing import Any

from telo_jupyter.errors import counted
from telo_jupyter.manifest.json_text import compact_json
from telo_jupyter.manifest.nodes import dotted, walk
from telo_jupyter.plugin import Json

_MAX_DIFFERENCES = 3
_CONTEXT = 20
_WIDTH = 70
_ABSENT = object()


def how_it_differs(wanted: Json, entries: Iterable[Json]) -> str:
    ours = _leaves(wanted)
    best: tuple[float, dict[str, Any]] | None = None
    same = 0
    for entry in entries:
        theirs = _leaves({"model": entry.get("model"), "request": entry.get("request")})
        same += theirs == ours
        distance = sum(_distance(ours.get(path), theirs.get(path)) for path in ours | theirs)
        if best is None or distance < best[0]:
            best = distance, theirs
    if best is None:
        return "It holds no answers."
    if same:
        return f"This very request was recorded {counted(same, 'time')}; this is one more."
    theirs = best[1]
    paths = [p for p in ours | theirs if ours.get(p, _ABSENT) != theirs.get(p, _ABSENT)]
    lines = ["The nearest recorded request differs in:"]
    for path in paths[:_MAX_DIFFERENCES]:
        then, now = _excerpts(theirs.get(path, _ABSENT), ours.get(path, _ABSENT))
        lines.append(f"  {path.removeprefix('request.')}: was {then}, is now {now}")
    if len(paths) > _MAX_DIFFERENCES:
        lines.append(f"  and {len(paths) - _MAX_DIFFERENCES} more")
    return "\n".join(lines)


def has_gaps(settings: Json) -> bool:
    return any(map(_is_gap, _leaves(settings).values()))


def fills_the_gaps(recorded: Json, settings: Json) -> bool:
    """Whether `recorded` differs from `settings` only where those read a variable that is unset."""
    theirs, ours = _leaves(recorded), _leaves(settings)
    return theirs.keys() == ours.keys() and all(
        theirs[path] == value or _is_gap(value) for path, value in ours.items()
    )


def _is_gap(value: Any) -> bool:
    return isinstance(value, str) and re.search(r"\$\{\{.*\bvariables\b", value) is not None


def _leaves(value: Json) -> dict[str, Any]:
    return {dotted(path): node for path, node in walk(value) if not isinstance(node, dict | list)}


def _distance(one: Any, other: Any) -> float:
    """From 0 to 1. An edited text is near, by how much of its start and end it keeps."""
    if one == other:
        return 0
    if not (isinstance(one, str) and isinstance(other, str)):
        return 1
    kept = _shared_start(one, other) + _shared_start(one[::-1], other[::-1])
    return max(0.01, 1 - kept / max(len(one), len(other)))


def _shared_start(one: str, other: str) -> int:
    return len(commonprefix([one, other]))  # noqa: RUF071


def _excerpts(one: Any, other: Any) -> tuple[str, str]:
    both_texts = isinstance(one, str) and isinstance(other, str)
    start = max(0, _shared_start(one, other) - _CONTEXT) if both_texts else 0

    def excerpt(value: Any) -> str:
        if value is _ABSENT:
            return "absent"
        if isinstance(value, str):
            before = "…" if start else ""
            after = "…" if len(value) > start + _WIDTH else ""
            value = before + value[start:][:_WIDTH] + after
        return compact_json(value)

    return excerpt(one), excerpt(other)
