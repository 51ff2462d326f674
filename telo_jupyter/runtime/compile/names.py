"""What may be a name."""

from __future__ import annotations

from typing import Any

from telo_jupyter.manifest.diagnostics import Mistakes
from telo_jupyter.manifest.identifiers import name_fault
from telo_jupyter.manifest.nodes import Map
from telo_jupyter.manifest.source import Position


def check_name(name: Any, position: Position, mistakes: Mistakes, *, of_type: bool = False) -> bool:
    if fault := name_fault(name):
        mistakes.add("INVALID_NAME", fault, position)
    elif of_type and not name[0].isupper():
        message = "The name of an alias, a kind or a type starts with a capital."
        mistakes.add("INVALID_TYPE_NAME", message, position)
    else:
        return True
    return False


def written_name(fields: Map) -> Any:
    metadata = fields.get("metadata")
    return metadata.get("name") if isinstance(metadata, Map) else None


def name_of(fields: Map, mistakes: Mistakes, *, of_type: bool = False) -> str | None:
    """A document's `metadata.name`, if it has a good one."""
    name = written_name(fields)
    if name is None:
        position = fields.key_at.get("metadata") or fields.key_at.get("name") or fields.position
        message = "This document needs a name: 'metadata: {name: MyName}'."
        mistakes.add("MISSING_KIND_OR_NAME", message, position)
        return None
    good = check_name(name, fields["metadata"].value_at["name"], mistakes, of_type=of_type)
    return str(name) if good else None
