"""The names that an expression takes from its scope, found without running it."""

from collections.abc import Iterator

from telo_jupyter.manifest.cel.data import Read
from telo_jupyter.manifest.cel.tree import Node, parse
from telo_jupyter.manifest.cel.values import TYPE_NAMES


def reads(code: str) -> list[Read]:
    """Each free name once, with its first member unless that is computed or only tested for."""
    return list(dict.fromkeys(_reads(parse(code), frozenset())))


def tests(code: str) -> list[Read]:
    """The members that `has(name.member)` or `name.?member` tests for."""
    return list(dict.fromkeys(_tests(parse(code))))


def _tests(node: Node) -> Iterator[Read]:
    if node.form in ("optional", "has"):
        target, key = node.parts
        if target.form == "name" and key.form == "literal" and isinstance(key.label, str):
            yield target.label, key.label
    for part in node.parts:
        yield from _tests(part)


def _reads(node: Node, bound: frozenset[str]) -> Iterator[Read]:
    parts = node.parts
    if node.form == "name" and node.label not in bound | TYPE_NAMES:
        yield node.label, None
    elif node.form in ("member", "optional", "has") and parts[0].form == "name":
        target, key = parts
        if target.label not in bound:
            required = node.form == "member" and key.form == "literal"
            yield target.label, key.label if required and isinstance(key.label, str) else None
        parts = (key,)
    elif node.form in ("bind", "loop"):
        yield from _reads(parts[0], bound)
        bound |= {node.label if node.form == "bind" else node.label[1]}
        parts = parts[1:]
    for part in parts:
        yield from _reads(part, bound)
