"""One request to an image model, as a paid call."""

import base64
import hashlib
from typing import Annotated, Any, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from telo_jupyter.modules.ai import shapes
from telo_jupyter.plugin import Controller, Json, map_leaves
from telo_jupyter.plugin.calls import Call, Parts
from telo_jupyter.plugin.calls.spans import Span
from telo_jupyter.plugin.calls.usage import Usage


class _Image(TypedDict):
    data: Annotated[bytes, Field(min_length=1)]
    mediaType: str
    width: NotRequired[shapes.Count]
    height: NotRequired[shapes.Count]
    details: NotRequired[Json]


class _Usage(TypedDict):
    unit: str
    total: float
    details: NotRequired[Json]


class _Reply(TypedDict):
    images: list[_Image]
    finishReason: Literal["stop", "content-filter", "error", "other"]
    usage: NotRequired[_Usage]
    text: NotRequired[str]


class ImageCall(Call):
    operation = "generate_content"

    def describe(self, span: Span, parts: list[Json]) -> None:
        reasons = [reply["finishReason"].replace("-", "_") for reply in parts]
        span.set({"gen_ai.output.type": "image", "gen_ai.response.finish_reasons": reasons or None})
        if prompt := self.request.get("prompt"):
            asked = {"role": "user", "parts": [{"type": "text", "content": prompt}]}
            span.set_content({"gen_ai.input.messages": [asked]})

    async def send(self) -> Parts:
        reply = await self.instance.call(Controller.invoke, self.request)
        shapes.check_output(_Reply, reply, self.instance.label, "its reply")
        yield reply

    def identity(self) -> Json:
        """Recordings store a digest of this, so it must never change."""
        return dict(map_leaves(self.request, _digest_of_bytes))

    def usage(self, last: Json) -> Usage:
        usage = last.get("usage", {})
        if usage.get("unit") != "tokens":
            return Usage()
        details = usage.get("details", {})
        return Usage(details.get("inputTokens"), details.get("outputTokens"), int(usage["total"]))

    def to_entry(self, parts: list[Json]) -> Json:
        [reply] = parts
        images = [i | {"data": base64.b64encode(i["data"]).decode()} for i in reply["images"]]
        return {"reply": reply | {"images": images}}

    def from_entry(self, entry: Json) -> list[Json]:
        [reply] = super().from_entry(entry)
        try:
            images = [
                image | {"data": base64.b64decode(image["data"], validate=True)}
                for image in reply["images"]
            ]
        except (LookupError, TypeError, ValueError):
            raise ValueError("a picture is damaged") from None
        if fault := shapes.fault_in(_Reply, reply := reply | {"images": images}):
            raise ValueError(fault)
        return [reply]


def _digest_of_bytes(leaf: Any) -> Any:
    return f"sha256:{hashlib.sha256(leaf).hexdigest()}" if isinstance(leaf, bytes) else leaf
