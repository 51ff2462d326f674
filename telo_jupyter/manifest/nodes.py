"""The tree of a manifest: plain values, in mappings and lists that remember their positions."""

from __future__ import annotations

import base64
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from telo_jupyter.manifest.source import Position

FieldPath = tuple[str | int, ...]


class Map(dict[str, Any]):
    def __init__(self, position: Position) -> None:
        super().__init__()
        self.position = position
        self.key_at: dict[str, Position] = {}
        self.value_at: dict[str, Position] = {}

    def put(self, key: str, value: Any, key_at: Position, value_at: Position) -> None:
        self[key], self.key_at[key], self.value_at[key] = value, key_at, value_at

    def without(self, *keys: str) -> Map:
        """A deep copy that lacks `keys`."""
        rest = Map(self.position)
        for key, value in self.items():
            if key not in keys:
                rest.put(key, copy_of(value), self.key_at[key], self.value_at[key])
        return rest


class Seq(list[Any]):
    def __init__(self, position: Position) -> None:
        super().__init__()
        self.position = position
        self.value_at: list[Position] = []

    def put(self, value: Any, value_at: Position) -> None:
        self.append(value)
        self.value_at.append(value_at)


@dataclass(frozen=True)
class Ref:
    """`!ref name`."""

    name: str
    position: Position = field(repr=False, compare=False)


@dataclass(frozen=True)
class Include:
    """`!include-text path` or `!include-bytes path`."""

    path: str
    binary: bool
    position: Position = field(repr=False, compare=False)


@dataclass(frozen=True, eq=False)
class Document:
    fields: Map
    #: As it was typed, comments included.
    text: str = field(repr=False)


def copy_of(node: Any) -> Any:
    if isinstance(node, Map):
        return node.without()
    if isinstance(node, Seq):
        copy = Seq(node.position)
        for item, position in zip(node, node.value_at, strict=True):
            copy.put(copy_of(item), position)
        return copy
    return node


def walk(node: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    """Every value under `node`, itself first."""
    yield path, node
    if isinstance(node, dict):
        for key, value in node.items():
            yield from walk(value, (*path, key))
    elif isinstance(node, list):
        for index, value in enumerate(node):
            yield from walk(value, (*path, index))


def texts_in(node: Any) -> list[str]:
    if isinstance(node, str):
        return [node]
    texts: list[str] = []
    if isinstance(node, dict | list):
        for value in node.values() if isinstance(node, dict) else node:
            texts += texts_in(value)
    return texts


def leaves(root: Any) -> Iterator[tuple[FieldPath, Any, Position]]:
    """Each scalar's path, the mapping or list that holds it, and its position."""
    for path, node in list(walk(root)):
        if isinstance(node, Map | Seq):
            keys: Any = list(node) if isinstance(node, Map) else range(len(node))
            for key in keys:
                if not isinstance(node[key], dict | list):
                    yield (*path, key), node, node.value_at[key]


def map_leaves(node: Any, change: Callable[[Any], Any]) -> Any:
    """Plain dicts and lists in the shape of `node`, with `change` applied to all else."""
    if isinstance(node, dict):
        return {key: map_leaves(value, change) for key, value in node.items()}
    if isinstance(node, list):
        return [map_leaves(value, change) for value in node]
    return change(node)


def map_texts(node: Any, change: Callable[[str], str]) -> Any:
    return map_leaves(node, lambda leaf: change(leaf) if isinstance(leaf, str) else leaf)


def with_base64(node: Any) -> Any:
    """Bytes as text. pydantic would use the alphabet for URLs, which usual decoders misread."""
    return map_leaves(
        node, lambda leaf: base64.b64encode(leaf).decode() if isinstance(leaf, bytes) else leaf
    )


def plain_copy(node: Any) -> Any:
    return map_leaves(node, lambda leaf: leaf)


def locate(
    root: Map, path: Sequence[str | int], *, key: bool = False
) -> tuple[FieldPath, Position]:
    """The steps of `path` that exist under `root`, and the position of the last one."""
    node: Any = root
    found: list[str | int] = []
    position = root.position
    for step in path:
        if isinstance(node, Map) and isinstance(step, str) and step in node:
            position = (node.key_at if key else node.value_at)[step]
        elif isinstance(node, Seq) and isinstance(step, int) and step < len(node):
            position = node.value_at[step]
        else:
            continue
        node = node[step]
        found.append(step)
    return tuple(found), position


def dotted(path: Sequence[str | int]) -> str:
    """`tools[0].name`."""
    return "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in path).removeprefix(".")
