"""What the protocols share in turning a response's events into Telo's stream parts."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from telo_jupyter.modules.hosted.response.extras import Extras
from telo_jupyter.modules.hosted.tolerant import as_count, as_map, as_text, fix_surrogates
from telo_jupyter.modules.hosted.tools.calls import ToolNames
from telo_jupyter.modules.hosted.transport.events import Event
from telo_jupyter.modules.hosted.transport.failures import Failure
from telo_jupyter.plugin import Json


class Reader(ABC):
    """Reads one response. It raises `Failure`."""

    def __init__(self, names: ToolNames) -> None:
        self.names = names
        #: Characters of the answer so far. Whatever does not add to them is a keep-alive.
        self.size = 0
        #: The answer is whole, though its token counts may be still to come.
        self.is_complete = False
        #: The last event has been read.
        self.is_done = False
        #: The token counts, under the protocol's own names.
        self.counts: Json = {}
        #: What the response says of how it was served, such as its tier, and its raw usage.
        self.served: Json = {}
        self.extras = Extras()
        self._half_characters: dict[str, str] = {}

    @abstractmethod
    def read(self, event: Event) -> Iterator[Json]: ...

    @abstractmethod
    def finish(self) -> Iterator[Json]:
        """The closing parts of an answer that is complete."""

    def delta(self, kind: str, piece: str) -> Iterator[Json]:
        """The part for a piece of text. A server may split an emoji's two escapes between two."""
        self.size += len(piece)
        piece = self._half_characters.pop(kind, "") + piece
        if "\ud800" <= piece[-1:] <= "\udbff":
            piece, self._half_characters[kind] = piece[:-1], piece[-1]
        if piece:
            yield {"type": kind, "delta": fix_surrogates(piece)}

    def note_service(self, data: Any) -> None:
        event = as_map(data)
        document = as_map(event.get("response") or event.get("message")) or event
        for name in ("service_tier", "system_fingerprint"):
            if value := document.get(name):
                self.served[name] = value
        if usage := document.get("usage"):
            self.served |= {name: value for name, value in as_map(usage).items() if value}

    def update_counts(self, usage: Any) -> None:
        """Later counts are totals so far, and replace the earlier ones."""
        for name, count in as_map(usage).items():
            if count or name not in self.counts:
                self.counts[name] = count


def typed_document(event: Event) -> tuple[str, Json]:
    """For a protocol whose events each have a `type`. It raises the error that one reports."""
    data = as_map(event.data)
    kind = as_text(data.get("type")) or event.name
    if "error" in (kind, event.name) or data.get("error"):
        raise Failure.reported(event.data)
    return kind, data


def finish_part(reason: str, usage: Json | None, provider_data: Json | None) -> Json:
    part = {"type": "finish", "usage": usage, "finishReason": reason, "providerData": provider_data}
    return {name: value for name, value in part.items() if value}


def usage_of(
    prompt: int | None,
    completion: int | None,
    total: int | None = None,
    *,
    cached: Any,
    cache_writes: Any,
    reasoning: Any,
) -> Json | None:
    """`prompt` includes the cache's reads and writes, and `completion` the reasoning."""
    # Servers send zeros in place of counts that they do not have.
    if prompt is None or completion is None or prompt + completion == 0:
        return None
    # Gemini and others count thinking in the total only, and bill it as output.
    if (unlisted := (total or 0) - prompt - completion) > 0:
        completion += unlisted
        reasoning = reasoning or unlisted
    shares = {
        "cachedTokens": cached,
        "cacheWriteTokens": cache_writes,
        "reasoningTokens": reasoning,
    }
    return {
        "promptTokens": prompt,
        "completionTokens": completion,
        "totalTokens": total or prompt + completion,
        **{name: count for name, share in shares.items() if (count := as_count(share))},
    }
