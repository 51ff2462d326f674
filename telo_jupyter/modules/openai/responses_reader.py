"""The events of the Responses API, buffered or streamed, as Telo's stream parts."""

from collections.abc import Iterator
from typing import Any

from telo_jupyter.modules.hosted.response.reader import (
    Reader,
    finish_part,
    typed_document,
    usage_of,
)
from telo_jupyter.modules.hosted.tolerant import as_count, as_map, as_maps, as_text
from telo_jupyter.modules.hosted.tools.calls import ToolNames, tool_call
from telo_jupyter.modules.hosted.transport.events import WHOLE, Event
from telo_jupyter.modules.hosted.transport.failures import ERR_PROVIDER, Failure
from telo_jupyter.plugin import Json

_DELTAS = {
    "response.output_text.delta": "text-delta",
    "response.refusal.delta": "text-delta",
    "response.reasoning_text.delta": "reasoning-delta",
    "response.reasoning_summary_text.delta": "reasoning-delta",
}
_ENDINGS = ("response.completed", "response.incomplete", "response.failed", "response.cancelled")
_CUT = {
    "max_output_tokens": "length",
    "max_messages": "length",
    "reasoning_deadline_exceeded": "length",
    "content_filter": "content-filter",
}


class ResponsesReader(Reader):
    def __init__(self, names: ToolNames, token_limit: int | None) -> None:
        super().__init__(names)
        self._token_limit = token_limit
        self._items: list[Json] = []
        self._response: Json = {}
        #: By kind of delta, the paragraph that the latest one belonged to.
        self._paragraphs: dict[str, Any] = {}
        #: The indexes of the messages that are remarks on the way to the answer.
        self._commentary: list[Any] = []

    def read(self, event: Event) -> Iterator[Json]:
        kind, data = typed_document(event)
        if event.name == WHOLE:
            if "output" not in data:
                raise Failure.unreadable(event.data)
            yield from self._end(data)
        elif kind in _ENDINGS:
            status = kind.removeprefix("response.")
            yield from self._end({**as_map(data.get("response")), "status": status})
        elif kind in _DELTAS:
            place = (data.get("output_index"), data.get("summary_index"))
            ours = "reasoning-delta" if place[0] in self._commentary else _DELTAS[kind]
            if ours == "text-delta":
                self.extras.add_logprobs(data.get("logprobs"))
            yield from self._delta(ours, as_text(data.get("delta")), place)
        elif kind == "response.output_item.added" and _is_commentary(as_map(data.get("item"))):
            self._commentary.append(data.get("output_index"))
        elif kind == "response.output_text.annotation.added":
            self.extras.add_citations(data.get("annotation"))
        elif kind == "response.output_item.done":
            self._items.append(as_map(data.get("item")))
            self.size += 1
        elif kind.endswith(".delta"):
            self.size += len(as_text(data.get("delta")))

    def finish(self) -> Iterator[Json]:
        usage = _usage(as_map(self._response.get("usage")))
        cut = self._why_cut(usage)
        calls = [item for item in self._items if item.get("type") == "function_call"]
        for item in calls:
            is_cut = item.get("status") in ("incomplete", "in_progress") or (
                cut is not None and item is calls[-1]
            )
            given = (item.get("call_id"), item.get("name"), item.get("arguments"))
            yield {"type": "tool-call", "toolCall": tool_call(*given, self.names, is_cut)}
        reason = cut or ("tool-calls" if calls else "stop")
        kept = _replayable(self._items)
        yield finish_part(reason, usage, {"items": kept} if kept else None) | self.extras.members()

    def _why_cut(self, usage: Json | None) -> str | None:
        parts = (part for item in self._items for part in as_maps(item.get("content")))
        if any(part.get("type") == "refusal" for part in parts):
            return "content-filter"
        if self._response.get("status") == "incomplete":
            reason = as_map(self._response.get("incomplete_details")).get("reason")
            return _CUT.get(as_text(reason), "other")
        # llama.cpp calls an answer completed even when the limit ended it.
        if usage and self._token_limit and usage["completionTokens"] >= self._token_limit:
            return "length"
        return None

    def _end(self, response: Json) -> Iterator[Json]:
        if response.get("error"):
            raise Failure.reported(response["error"])
        if (status := response.get("status")) not in ("completed", "incomplete", None):
            raise Failure(ERR_PROVIDER, "{server} failed to finish its answer", f"Status: {status}")
        self._response = response
        if len(output := as_maps(response.get("output"))) > len(self._items):
            self._items = output
        streamed = set(self._paragraphs)
        for index, item in enumerate(self._items):
            for kind, text, paragraph in _texts(item):
                if kind not in streamed:
                    yield from self._delta(kind, text, (index, paragraph))
        self._read_extras()
        self.is_complete = self.is_done = True

    def _read_extras(self) -> None:
        has_logprobs = bool(self.extras.logprobs)
        for item in self._items:
            if item.get("type") == "image_generation_call" and as_text(item.get("result")):
                form = as_text(item.get("output_format")) or "png"
                self.extras.add_image(f"data:image/{form};base64,{item['result']}")
            for part in as_maps(item.get("content")):
                self.extras.add_citations(part.get("annotations"))
                if not (has_logprobs or _is_commentary(item)):
                    self.extras.add_logprobs(part.get("logprobs"))

    def _delta(self, kind: str, piece: str, place: Any) -> Iterator[Json]:
        if piece:
            gap = "\n\n" if self._paragraphs.get(kind, place) != place else ""
            self._paragraphs[kind] = place
            yield from self.delta(kind, gap + piece)


def _is_commentary(item: Json) -> bool:
    return item.get("phase") == "commentary"


def _texts(item: Json) -> Iterator[tuple[str, str, int]]:
    if item.get("type") == "message":
        kind = "reasoning-delta" if _is_commentary(item) else "text-delta"
        for part in as_maps(item.get("content")):
            yield kind, as_text(part.get("text") or part.get("refusal")), 0
    elif item.get("type") == "reasoning":
        for index, part in enumerate(as_maps(item.get("summary")) or as_maps(item.get("content"))):
            yield "reasoning-delta", as_text(part.get("text")), index


def _replayable(items: list[Json]) -> list[Json]:
    """The items to send back, or none if the message's text and calls say it all."""
    kept = list(items)
    # Reasoning is refused without the item that it led to.
    while kept and kept[-1].get("type") == "reasoning":
        kept.pop()
    if any(map(_is_only_a_reference, kept)):
        # Nothing is stored, so these ids lead nowhere, and the other ids demand their reasoning.
        whole = (item for item in kept if not _is_only_a_reference(item))
        kept = [{name: value for name, value in item.items() if name != "id"} for item in whole]
    is_plain = all(
        i.get("type") in ("message", "function_call") and not i.get("phase") for i in kept
    )
    return [] if is_plain else kept


def _is_only_a_reference(item: Json) -> bool:
    has_substance = item.get("encrypted_content") or item.get("content")
    return item.get("type") == "reasoning" and not has_substance


def _usage(usage: Json) -> Json | None:
    inputs = as_map(usage.get("input_tokens_details"))
    return usage_of(
        as_count(usage.get("input_tokens")),
        as_count(usage.get("output_tokens")),
        as_count(usage.get("total_tokens")),
        cached=inputs.get("cached_tokens"),
        cache_writes=inputs.get("cache_write_tokens"),
        reasoning=as_map(usage.get("output_tokens_details")).get("reasoning_tokens"),
    )
