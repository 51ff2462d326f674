"""What a source gives: documents, each of which is read as sections."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field

from telo_jupyter.errors import InvokeError
from telo_jupyter.plugin import Json, compact_json


@dataclass(frozen=True)
class Section:
    """A text that no heading or page break cuts. A passage is a section that is short enough."""

    text: str
    #: Those that it stands under, the nearest last.
    headings: tuple[str, ...] = ()
    page: int | None = None
    metadata: Json = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Document:
    #: Its name as the user would write it.
    source: str
    #: A digest of its name and content, the same on every machine.
    key: str
    #: Raises what `unreadable` gives.
    read: Callable[[], list[Section]]


def digest_of(*values: object) -> str:
    return hashlib.sha256(compact_json(values).encode()).hexdigest()[:32]


def unreadable(source: str, why: str) -> InvokeError:
    return InvokeError("ERR_INVALID_INPUT", f"{source} {why}.")
