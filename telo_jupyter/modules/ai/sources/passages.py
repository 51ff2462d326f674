"""Passages: their shape, how many fit, and how a model reads them."""

from typing import NotRequired

from typing_extensions import TypedDict

from telo_jupyter.modules.ai.sources.citations import with_references_spaced
from telo_jupyter.plugin import Json

NONE_FOUND = "No passage was found."

#: Less of a passage than this is of no use.
_FEWEST_BYTES = 120


class Passage(TypedDict):
    text: str
    source: str
    page: NotRequired[int | None]
    score: NotRequired[float]
    metadata: NotRequired[Json | None]


class SearchOutput(TypedDict):
    passages: list[Passage]


class Found(dict[str, list[Json]]):
    """`{passages}` as a search tool's result. An agent numbers them, and lists them as sources."""


def place(passage: Json) -> str:
    """`handbook.pdf, page 3`"""
    page = passage.get("page")
    return one_line(passage["source"]) + ("" if page is None else f", page {page}")


def heading(passage: Json) -> str:
    return one_line((passage.get("metadata") or {}).get("heading") or "")


def one_line(value: object) -> str:
    return " ".join(str(value).split())


def listed(passages: list[Json], first_number: int | None = 1) -> str:
    """As a model reads them. With `None` they have no numbers.

    The best comes last, since a small model answers from what it has just read.
    """
    blocks = []
    for index, passage in enumerate(passages):
        number = "" if first_number is None else f"[{first_number + index}] "
        title = ": ".join(filter(None, [place(passage), heading(passage)]))
        block = f"{passage['text'].strip()}\n(Source: {title})"
        blocks.append(number + with_references_spaced(block))
    return "\n\n".join(reversed(blocks)) or NONE_FOUND


def fitting(passages: list[Json], room: int) -> list[Json]:
    """Those at the start that take at most `room` bytes. Only the best one is ever cut."""
    kept = []
    for passage in passages:
        room -= len(f"{listed([passage])}\n\n".encode())
        if room >= 0:
            kept.append(passage)
        elif not kept:
            start = passage["text"].strip().encode()[: room - len("…".encode())]
            text = f"{start.decode(errors='ignore')}…"
            return [{**passage, "text": text}] if len(start) >= _FEWEST_BYTES else []
    return kept
