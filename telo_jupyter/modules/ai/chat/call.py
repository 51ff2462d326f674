"""One request to a chat model, as a paid call."""

import base64
import binascii
import hashlib
from collections.abc import Iterator
from copy import copy
from itertools import accumulate, pairwise

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.ai import shapes
from telo_jupyter.modules.ai.chat.provider import provider_parts
from telo_jupyter.modules.ai.parts import DELTA_MEMBERS, parts_of, reply_of
from telo_jupyter.modules.ai.reading.thinking import split_unopened
from telo_jupyter.modules.ai.spans import describe_chat
from telo_jupyter.plugin import Instance, Json
from telo_jupyter.plugin.calls import Call, Parts
from telo_jupyter.plugin.calls.spans import Span

_LETTERS = {"text-delta": "t", "reasoning-delta": "r", "tool-call": "c"}


class ChatCall(Call):
    operation = "chat"

    def __init__(self, model: Instance, settings: Json, request: Json, streaming: bool) -> None:
        super().__init__(model, settings, request)
        self.streaming = streaming
        #: Whether the text may be other than it seems, such as nearly JSON. A stored answer is
        #: read as it was at first, so that it leads to the requests that were recorded after it.
        self.is_lenient = True

    def send(self) -> Parts:
        return provider_parts(self.instance, self.request, self.streaming)

    def identity(self) -> Json:
        """Recordings store a digest of this, so it must never change."""
        sent = {key: value for key, value in self.request.items() if value or key == "schema"}
        return sent | {"messages": [_with_digests(each) for each in self.request["messages"]]}

    def plainer(self) -> Call | None:
        if not self.request.get("confidence"):
            return None
        call = copy(self)
        call.request = {name: each for name, each in self.request.items() if name != "confidence"}
        return call

    def is_last(self, part: Json) -> bool:
        return part["type"] in ("finish", "error")

    def is_failure(self, part: Json) -> bool:
        return "error" in (part["type"], part.get("finishReason"))

    def describe(self, span: Span, parts: list[Json]) -> None:
        reply = reply_of(part for part in parts if part["type"] != "error")
        describe_chat(span, self.settings, self.request, reply)

    def to_entry(self, parts: list[Json]) -> Json:
        """The reply, and how it was split, so that a replay encodes to the same bytes."""
        split = [
            f"{_LETTERS[p['type']]}{len(p['delta']) if 'delta' in p else ''}" for p in parts[:-1]
        ]
        reply = reply_of(parts)
        matters = "schema" in self.request or split_unopened(reply["text"])
        reading = {"lenient": True} if self.is_lenient and matters else {}
        return {"reply": reply, "parts": " ".join(split), **reading}

    def from_entry(self, entry: Json) -> list[Json]:
        if fault := shapes.fault_in(shapes.Reply, entry.get("reply")):
            raise ValueError(fault)
        self.is_lenient = "lenient" in entry
        self.answered_by = entry["reply"].get("answeredBy", "")
        return list(_split_as_recorded(entry))

    async def tariff(self) -> Json:
        tariff = await super().tariff()
        shapes.check_output(shapes.Pricing, tariff, self.instance.label, "its tariff")
        return tariff


def _with_digests(message: Json) -> Json:
    if isinstance(message["content"], str):
        return message
    parts = [{**p, "data": _digest(p["data"])} if "data" in p else p for p in message["content"]]
    return {**message, "content": parts}


def _digest(data: str | bytes) -> str:
    try:
        raw = data if isinstance(data, bytes) else base64.b64decode(data)
    except (binascii.Error, ValueError):
        message = "The data of an image or a file must be bytes or base64."
        raise InvokeError("ERR_INVALID_INPUT", message) from None
    return f"sha256:{hashlib.sha256(raw).hexdigest()}"


def _split_as_recorded(entry: Json) -> Iterator[Json]:
    reply, steps = entry["reply"], str(entry.get("parts", "")).split()
    whole = list(parts_of(reply))
    pieces = {"c": [part for part in whole if part["type"] == "tool-call"]}
    fits = steps.count("c") == len(pieces["c"])
    for kind, member in DELTA_MEMBERS.items():
        text = reply.get(member, "")
        lengths = [int(step[1:]) for step in steps if step[0] == kind[0] and step[1:].isdecimal()]
        bounds = pairwise(accumulate(lengths, initial=0))
        pieces[kind[0]] = [{"type": kind, "delta": text[start:end]} for start, end in bounds]
        fits = fits and sum(lengths) == len(text)
    if not fits or sum(map(len, pieces.values())) != len(steps):
        yield from whole  # Someone has edited the reply.
        return
    remaining = {letter: iter(parts) for letter, parts in pieces.items()}
    yield from (next(remaining[step[0]]) for step in steps)
    yield whole[-1]
