"""Vectors: how they are shown, and how they are stored."""

import base64
import struct
from collections.abc import Sequence

_SHOWN = 3
_FLOAT_BYTES = 4


class Vector(list[float]):
    """A list of numbers that shows only its first few, so that it cannot flood a cell."""

    def __repr__(self) -> str:
        if len(self) <= 2 * _SHOWN:
            return super().__repr__()
        first = ", ".join(f"{number:.4g}" for number in self[:_SHOWN])
        return f"[{first}, … {len(self):,} numbers]"


class Vectors(list[Vector]):
    def __repr__(self) -> str:
        if len(self) <= _SHOWN:
            return super().__repr__()
        return f"[{self[0]!r}, … {len(self):,} vectors]"


def pack(numbers: Sequence[float]) -> str:
    """As OpenAI's API does: 32-bit floats, little-endian, in base64."""
    return base64.b64encode(struct.pack(f"<{len(numbers)}f", *numbers)).decode()


def unpack(packed: str) -> Vector:
    """Raises `ValueError` if `pack` cannot have made it."""
    data = base64.b64decode(packed, validate=True)
    count, rest = divmod(len(data), _FLOAT_BYTES)
    if rest or not count:
        raise ValueError("a vector is cut short")
    return Vector(struct.unpack(f"<{count}f", data))
