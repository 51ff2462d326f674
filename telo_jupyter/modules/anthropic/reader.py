"""The events of the Messages API, buffered or streamed, as Telo's stream parts."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from telo_jupyter.modules.hosted.response.extras import Extras
from telo_jupyter.modules.hosted.response.reader import (
    Reader,
    finish_part,
    typed_document,
    usage_of,
)
from telo_jupyter.modules.hosted.tolerant import as_count, as_map, as_maps, as_text, fix_surrogates
from telo_jupyter.modules.hosted.tools.calls import ToolNames, parse_arguments, tool_call
from telo_jupyter.modules.hosted.transport.events import WHOLE, Event
from telo_jupyter.modules.hosted.transport.failures import ERR_PROVIDER, Failure
from telo_jupyter.plugin import Json

MAX_PAUSES = 10
_REASONS = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "content-filter",
}
#: By the member of a block, the part that shows it.
_DELTA_KINDS = {"thinking": "reasoning-delta", "text": "text-delta"}


@dataclass
class Answer:
    """One turn of the model, which a pause spreads over several responses."""

    #: A digest of all that came before it.
    after: str = ""
    blocks: list[Json] = field(default_factory=list)
    usage: Counter[str] = field(default_factory=Counter)
    extras: Extras = field(default_factory=Extras)
    pauses: int = 0
    is_paused: bool = False


class MessagesReader(Reader):
    def __init__(self, names: ToolNames, answer: Answer) -> None:
        super().__init__(names)
        self._answer = answer
        self.extras = answer.extras
        self._blocks: dict[int | None, Json] = {}
        #: By block and member, what its deltas brought.
        self._pieces: dict[tuple[int | None, str], list[str]] = defaultdict(list)
        self._reason = ""

    def read(self, event: Event) -> Iterator[Json]:
        kind, data = typed_document(event)
        if event.name == WHOLE:
            if not isinstance(data.get("content"), list):
                raise Failure.unreadable(event.data)
            for index, block in enumerate(as_maps(data["content"])):
                yield from self._start(index, block)
            self._read_ending(data, data.get("usage"))
            self.is_complete = self.is_done = True
        elif kind == "message_start":
            self.update_counts(as_map(data.get("message")).get("usage"))
        elif kind == "content_block_start":
            yield from self._start(as_count(data.get("index")), as_map(data.get("content_block")))
        elif kind == "content_block_delta":
            yield from self._extend(as_count(data.get("index")), as_map(data.get("delta")))
        elif kind == "message_delta":
            self._read_ending(as_map(data.get("delta")), data.get("usage"))
        elif kind == "message_stop":
            self.is_done = True

    def finish(self) -> Iterator[Json]:
        answer = self._answer
        blocks = [self._whole(index, block) for index, block in self._blocks.items()]
        answer.blocks += filter(_can_go_back, blocks)
        answer.usage.update(_usage(self.counts))
        answer.is_paused = self._reason == "pause_turn"
        if answer.is_paused:
            answer.pauses += 1
            if answer.pauses > MAX_PAUSES:
                raise Failure(ERR_PROVIDER, f"{{server}} paused its answer {answer.pauses} times")
            return
        # Input that was cut still arrives as a plausible object.
        is_cut = self._reason not in ("tool_use", "end_turn")
        reason = _REASONS.get(self._reason, "other")
        for index, block in self._blocks.items():
            if block.get("type") == "tool_use":
                written = "".join(self._pieces[index, "partial_json"]) or block.get("input")
                call = tool_call(block.get("id"), block.get("name"), written, self.names, is_cut)
                yield {"type": "tool-call", "toolCall": call}
                reason = reason if is_cut else "tool-calls"
        state = None
        if any(block.get("type") not in ("text", "tool_use") for block in answer.blocks):
            # A call is in the message already, so only its place is kept.
            place = {"type": "tool_use"}
            kept = [place if block.get("type") == "tool_use" else block for block in answer.blocks]
            state = {"after": answer.after, "blocks": kept}
        yield finish_part(reason, dict(answer.usage), state) | self.extras.members()

    def _start(self, index: int | None, block: Json) -> Iterator[Json]:
        self._blocks[index] = block
        self.size += 1
        return self._deltas(block)

    def _extend(self, index: int | None, delta: Json) -> Iterator[Json]:
        if index not in self._blocks:
            raise Failure.unreadable(delta)
        for member in (*_DELTA_KINDS, "signature", "partial_json"):
            if piece := as_text(delta.get(member)):
                self._pieces[index, member].append(piece)
        self.size += len(as_text(delta.get("partial_json")))
        return self._deltas(delta)

    def _deltas(self, carrier: Json) -> Iterator[Json]:
        self.extras.add_citations(as_maps(carrier.get("citations") or carrier.get("citation")))
        for member, kind in _DELTA_KINDS.items():
            yield from self.delta(kind, as_text(carrier.get(member)))

    def _read_ending(self, ending: Json, usage: Any) -> None:
        self.update_counts(usage)
        if reason := as_text(ending.get("stop_reason")):
            self._reason, self.is_complete = reason, True
        if reason == "schema_enforcement_failed":
            fix = "Run it again, or simplify the schema."
            raise Failure(ERR_PROVIDER, "{server} could not keep its answer to the schema", fix=fix)

    def _whole(self, index: int | None, block: Json) -> Json:
        whole = {name: value for name, value in block.items() if value is not None}
        for member in (*_DELTA_KINDS, "signature"):
            if pieces := self._pieces[index, member]:
                whole[member] = fix_surrogates(as_text(block.get(member)) + "".join(pieces))
        if pieces := self._pieces[index, "partial_json"]:
            whole["input"] = parse_arguments("".join(pieces)) or {}
        return whole


def _can_go_back(block: Json) -> bool:
    """The API refuses blank text, and thinking that was cut before its signature."""
    needed = {"text": "text", "thinking": "signature"}.get(as_text(block.get("type")))
    return needed is None or bool(as_text(block.get(needed)).strip())


def _usage(usage: Json) -> Json | None:
    fresh = as_count(usage.get("input_tokens"))
    read = as_count(usage.get("cache_read_input_tokens")) or 0
    written = as_count(usage.get("cache_creation_input_tokens")) or 0
    return usage_of(
        None if fresh is None else fresh + read + written,
        as_count(usage.get("output_tokens")),
        cached=read,
        cache_writes=written,
        reasoning=as_map(usage.get("output_tokens_details")).get("thinking_tokens"),
    )
