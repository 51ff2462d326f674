"""The outline of half-typed YAML, and the cursor's place in it. A real parser stops at an error."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

_CURSOR = "\0"
_QUOTED = r""""(?:\\.|[^"\\])*+"?|'[^']*+'?"""
_KEY = re.compile(r"""("[^"]*"|'[^']*'|[^\s"'\[{!#|>][^:#]*?):(?:\s+|$)""")
_DASH = re.compile(r"-(?:\s+|$)")
_VALUE = re.compile(rf"(?:{_QUOTED})?.*?(?=(?<!\S)#|$)")
_FLOW_TOKEN = re.compile(
    rf"""(?<!\S)\#.* | [\[\]{{}},] | :(?=[\s"'\[{{]|$) | (?:![\w-]+\s+)?(?:{_QUOTED})
       | (?!\s) (?:\$\{{\{{.*?\}}\}} | :(?!\s|$) | \s+(?![\s\#]) | [^\s\[\]{{}},:])+""",
    re.VERBOSE,
)


@dataclass(eq=False)
class Node:
    parent: Node | None = None
    #: `None` for a document, and for an item of a list.
    key: str | None = None
    entries: dict[str, Node] = field(default_factory=dict)
    items: list[Node] = field(default_factory=list)
    text: str = ""

    def add(self, key: str | None) -> Node:
        child = Node(self, key and key.strip().strip("\"'"))
        if child.key is None:
            self.items.append(child)
        else:
            self.entries[child.key] = child
        return child

    def at(self, *keys: str) -> Node:
        """An empty node where there is none."""
        return self.entries.get(keys[0], Node()).at(*keys[1:]) if keys else self

    def descendants(self) -> list[Node]:
        children = [*self.entries.values(), *self.items]
        return [each for child in children for each in [child, *child.descendants()]]


@dataclass(frozen=True)
class Cursor:
    """The cursor is at a key of `node`, or at its value. At a line's start it may be either."""

    node: Node
    typed: str
    is_key: bool = False
    is_value: bool = False
    has_colon: bool = False


@dataclass
class Outline:
    #: Each document, with its text.
    documents: dict[Node, str] = field(default_factory=dict)
    #: `None` in a comment.
    cursor: Cursor | None = None
    #: The document that holds the cursor.
    current: Node = field(default_factory=Node)


def read_outline(before: str, after: str) -> Outline:
    outline = Outline()
    text = f"{before.replace(_CURSOR, '')}{_CURSOR}{after.replace(_CURSOR, '')}"
    for part in re.split(r"(?m)^---(?=\s|$)", text):
        reader = _Reader()
        for line in part.split("\n"):
            reader.read(line.rstrip())
        outline.documents[reader.root] = part
        if _CURSOR in part:
            outline.cursor, outline.current = reader.cursor, reader.root
    return outline


class _Reader:
    def __init__(self) -> None:
        self.root = Node()
        self.cursor: Cursor | None = None
        #: The open keys and items, each with its column.
        self._block = [(-1, self.root)]
        #: The open brackets, each with its node.
        self._flow: list[tuple[str, Node]] = []
        #: In brackets, the node whose value comes next.
        self._awaiting: Node | None = None

    def read(self, line: str) -> None:
        rest = line.lstrip()
        column = len(line) - len(rest)
        inside = column > self._block[-1][0]
        if inside and self._block[-1][1].text and not self._flow:
            # A further line of a text.
            return self._note(Node(), rest, is_value=True)
        if not rest or rest.startswith("#"):
            return None
        if self._flow and (inside or rest[0] in "]}"):
            return self._read_flow(rest)
        # Indentation closes a bracket that was left open.
        self._flow.clear()
        while dash := _DASH.match(rest):
            self._open(column, None)
            column, rest = column + dash.end(), rest[dash.end() :]
        if key := _KEY.match(rest):
            self._note(self._parent(column), key[1], is_key=True, has_colon=True)
            return self._read_value(self._open(column, key[1]), rest[key.end() :])
        node = self._parent(column)
        if _CURSOR in rest and rest[0] not in "[{":
            return self._note(node, rest, is_key=True, is_value=not node.entries)
        if rest and not node.entries and (node.parent or rest[0] == "{"):
            self._read_value(node, rest)
        return None

    def _parent(self, column: int, of_item: bool = False) -> Node:
        # A list may stand in the same column as its key.
        while True:
            start, node = self._block[-1]
            if start < column or (start == column and of_item and node.key is not None):
                return node
            self._block.pop()

    def _open(self, column: int, key: str | None) -> Node:
        node = self._parent(column, key is None).add(key)
        self._block.append((column, node))
        return node

    def _read_value(self, node: Node, rest: str) -> None:
        if rest.startswith(("[", "{")):
            self._awaiting = node
            self._read_flow(rest)
        elif value := _VALUE.match(rest):
            self._set(node, value[0])

    def _read_flow(self, rest: str) -> None:
        tokens = [token for token in map(str.strip, _FLOW_TOKEN.findall(rest)) if token]
        for token, following in zip(tokens, [*tokens[1:], ""], strict=True):
            if token in ("[", "{"):
                self._flow.append((token, self._awaiting or self._flow[-1][1].add(None)))
                self._awaiting = None
            elif token.startswith("#"):
                return
            elif token in ("]", "}", ","):
                self._awaiting = None
                if token != ",":
                    self._flow.pop()
                if not self._flow:
                    return
            elif token != ":":
                self._read_flow_scalar(token, following == ":")

    def _read_flow_scalar(self, token: str, has_colon: bool) -> None:
        bracket, node = self._flow[-1]
        if self._awaiting:
            self._set(self._awaiting, token)
            self._awaiting = None
        elif bracket == "[" and not has_colon:
            self._set(node.add(None), token)
        else:
            node = node if bracket == "{" else node.add(None)
            self._note(node, token, is_key=True, has_colon=has_colon)
            self._awaiting = node.add(token) if has_colon else None

    def _set(self, node: Node, written: str) -> None:
        node.text = written.strip().strip("\"'")
        self._note(node, written, is_value=True)

    def _note(self, node: Node, written: str, **how: bool) -> None:
        if _CURSOR in written:
            self.cursor = Cursor(node, written.partition(_CURSOR)[0], **how)
