"""Passages: their shape, how many fit, and how a model reads them."""

from collections.abc import Iterable
from typing import NotRequired

from typing_extensions import TypedDict

from telo_jupyter.modules.ai.sources.citations import with_references_spaced
from telo_jupyter.plugin import Json

#: It shows no "[1]", or a small model starts with one, and copies that passage's first line.
HOW_TO_CITE = "End each sentence with its passage's number in square brackets."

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


def title(passage: Json) -> str:
    """On one line, as in `handbook.pdf, page 3: Leave`."""
    page, heading = passage.get("page"), (passage.get("metadata") or {}).get("heading")
    place = passage["source"] + ("" if page is None else f", page {page}")
    return " ".join((f"{place}: {heading}" if heading else place).split())


def listed(passages: list[Json], first_number: int | None = 1) -> str:
    """As a model reads them. With `None` they have no numbers.

    The best comes last, since a small model answers from what it has just read.
    """
    blocks = []
    for index, passage in enumerate(passages):
        number = "" if first_number is None else f"[{first_number + index}] "
        block = f"{title(passage)}\n{passage['text'].strip()}"
        blocks.append(number + with_references_spaced(block))
    return "\n\n".join(reversed(blocks)) or "No passage was found."


def as_search_result(passages: list[Json], first_number: int) -> str:
    if not passages:
        return "The search found nothing new. Answer from the passages that you have."
    return f"{HOW_TO_CITE}\n\n{listed(passages, first_number)}"


def without_how_to_cite(messages: list[Json]) -> list[Json]:
    def without(message: Json) -> Json:
        content = message["content"]
        if message["role"] in ("system", "tool") and HOW_TO_CITE in content:
            return {**message, "content": content.replace(HOW_TO_CITE, "").strip()}
        return message

    return [without(message) for message in messages]


def new_among(passages: Iterable[Json], known: Iterable[Json] = ()) -> list[Json]:
    """Each once. Two searches give the same passage different scores."""

    def identity(passage: Json) -> object:
        return passage["source"], passage.get("page"), passage["text"]

    seen, new = set(map(identity, known)), []
    for passage in passages:
        if identity(passage) not in seen:
            seen.add(identity(passage))
            new.append(passage)
    return new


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
