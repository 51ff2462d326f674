"""Finding the keys that were typed into a manifest in place of a secret."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from telo_jupyter.manifest.credentials import is_placeholder, names_a_credential
from telo_jupyter.manifest.nodes import FieldPath, Map, locate, walk
from telo_jupyter.manifest.source import Position

_INSIDE_A_VALUE = re.compile(
    r"""://[^/\s:@]*:([^/\s@]+)@
    | (?:[?&]|^--?)(?:api[-_]?key|key|(?:access[-_])?token|password|secret)=([^&\s]+)
    | (?<![\w-])((?:sk-|gsk_|hf_|xai-|AIza|ghp_|github_pat_)(?=[\w-]*\d)[\w-]{16,})""",
    re.VERBOSE | re.IGNORECASE,
)
# What these hold is data for a call, or describes data: a `token` there is a word like any other.
_DATA_FIELDS = {"inputs", "outputs", "value", "bindings", "result", "data", "parameters", "schema"}


@dataclass(frozen=True)
class TypedKey:
    path: FieldPath
    position: Position
    value: str = field(repr=False)


def typed_keys(fields: Map) -> Iterator[TypedKey]:
    """In a resource's document, or in a header."""
    previous = ""
    for path, value in walk(fields):
        if not isinstance(value, str):
            continue
        named = str(path[-1]) if isinstance(path[-1], str) else previous * previous.startswith("-")
        previous = value
        is_key = names_a_credential(named) or re.fullmatch("[A-Z_]+_KEY", named)
        is_secret = "secrets" in (path[0], *path[2:3]) and (
            path[0] != "secrets" or "default" in path
        )
        if (is_key and not _DATA_FIELDS.intersection(path) and path[0] != "secrets") or is_secret:
            found = [re.sub(r"(?i)^(bearer|basic|token)\s+", "", value).strip()]
        else:
            found = [match[match.lastindex or 0] for match in _INSIDE_A_VALUE.finditer(value)]
        for key in filter(None, found):
            if not is_placeholder(key):
                yield TypedKey(path, locate(fields, path)[1], key)
