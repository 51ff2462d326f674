"""Reading JSON from a server, in which any member may be missing, null or of another type."""

from typing import Any

from telo_jupyter.plugin import Json


def as_map(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def as_maps(value: Any) -> list[Json]:
    """The maps in a list. A map on its own is a list of one."""
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, dict)]


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def as_count(value: Any) -> int | None:
    is_count = type(value) in (int, float) and 0 <= value < 2**53 and value == int(value)
    return int(value) if is_count else None


def fix_surrogates(text: str) -> str:
    """`text` with its surrogate pairs joined, and any lone one replaced."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
