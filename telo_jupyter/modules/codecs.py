"""Telo's codec modules: from a stream of items to a stream of bytes, and back."""

import math
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing
from typing import Any

from telo_jupyter.errors import InvokeError, TeloError, UncodedError
from telo_jupyter.plugin import Config, Context, Json, Kind, Module, Stream, as_text, compact_json

#: Stream parts that hold none of the answer's text.
_SILENT_PARTS = ("finish", "reasoning-delta", "tool-call", "tool-result")


class _Codec:
    def __init__(self, config: Config, context: Context) -> None:
        self.context = context

    def source(self, inputs: Any) -> AsyncGenerator[Any, None]:
        label = self.context.label
        if not isinstance(inputs, dict) or "input" not in inputs:
            raise InvokeError("ERR_INPUT_INVALID", f"{label} needs 'input': a stream.")
        if unknown := [key for key in inputs if key != "input"]:
            raise InvokeError("ERR_INPUT_INVALID", f"{label} takes no input '{unknown[0]}'.")
        if not isinstance(inputs["input"], Stream):
            raise InvokeError(
                "ERR_INVALID_INPUT",
                f"The input of {label} is {_described(inputs['input'])}, not a stream. Pass a "
                "step's `result.output`, or from Python `handle.stream(...)` or `iter(items)`.",
            )
        return aiter(inputs["input"])

    def wrong_item(self, item: Any, wanted: str) -> InvokeError:
        message = f"{self.context.label} takes {wanted}, and got {_described(item)}."
        return InvokeError("ERR_INVALID_INPUT", message)

    def bytes_only(self, item: Any) -> bytes:
        if not isinstance(item, bytes | bytearray | memoryview):
            raise self.wrong_item(item, "bytes")
        return bytes(item)


class _Encoder(_Codec):
    #: Where the format has a frame for a failure, it is written and the stream ends normally.
    error_frame: Callable[[str], bytes] | None = None

    def chunk(self, item: Any) -> bytes | None:
        raise NotImplementedError

    async def invoke(self, inputs: Json) -> Json:
        return {"output": self._chunks(self.source(inputs))}

    async def _chunks(self, source: AsyncGenerator[Any, None]) -> AsyncGenerator[bytes, None]:
        try:
            async with aclosing(source):
                async for item in source:
                    if (chunk := self.chunk(item)) is not None:
                        yield chunk
        except Exception as error:
            if self.error_frame is None:
                raise
            message = error.message if isinstance(error, TeloError) else str(error)
            yield self.error_frame(self.context.redact(message))


class NdjsonEncoder(_Encoder):
    def chunk(self, item: Any) -> bytes:
        return f"{compact_json(item)}\n".encode()

    def error_frame(self, message: str) -> bytes:
        return self.chunk({"type": "error", "error": {"message": message}})


class SseEncoder(_Encoder):
    def chunk(self, item: Any) -> bytes:
        if isinstance(item, str | list):
            return _utf8(f"event: message\ndata: {compact_json(item)}\n\n")
        if not isinstance(item, Mapping):
            raise self.wrong_item(item, "maps and texts")
        event = "message" if item.get("type") is None else item["type"]
        if not isinstance(event, str):
            raise self.wrong_item(event, "a text as an item's 'type'")
        head = [*self._id_line(item.get("id")), f"event: {event}"]
        if any("\n" in line or "\r" in line for line in head):
            message = f"{self.context.label} cannot write a line break in a 'type' or an 'id'."
            raise InvokeError("ERR_INVALID_INPUT", message)
        data = {key: value for key, value in item.items() if key not in ("type", "id")}
        return _utf8("\n".join([*head, f"data: {compact_json(data)}\n\n"]))

    def error_frame(self, message: str) -> bytes:
        return self.chunk({"type": "error", "message": message})

    def _id_line(self, value: Any) -> list[str]:
        if isinstance(value, float) and not math.isfinite(value):
            raise InvokeError("ERR_INVALID_INPUT", f"{self.context.label} needs a finite 'id'.")
        is_written = isinstance(value, str | int | float) and not isinstance(value, bool)
        return [f"id: {as_text(value)}"] if is_written else []


class PlainTextEncoder(_Encoder):
    def chunk(self, item: Any) -> bytes | None:
        if isinstance(item, Mapping):
            if item.get("type") in _SILENT_PARTS:
                return None
            if item.get("type") == "error":
                error = item.get("error")
                message = error.get("message") if isinstance(error, Mapping) else error
                raise UncodedError.of(str(message or "The stream ended with an error."))
            if isinstance(item.get("delta"), str):
                return _utf8(item["delta"])
        if isinstance(item, str):
            return _utf8(item)
        if isinstance(item, bytes | bytearray | memoryview):
            return bytes(item)
        raise self.wrong_item(item, "bytes, texts and a model's stream parts")


class OctetEncoder(_Encoder):
    def chunk(self, item: Any) -> bytes:
        return self.bytes_only(item)


class PlainTextDecoder(_Codec):
    async def invoke(self, inputs: Json) -> Json:
        async with aclosing(self.source(inputs)) as source:
            data = b"".join([self._bytes(item) async for item in source])
        return {"text": data.decode(errors="replace")}

    def _bytes(self, item: Any) -> bytes:
        if not isinstance(item, str | bytes | bytearray | memoryview):
            raise self.wrong_item(item, "bytes and texts, such as a PlainText.Encoder writes")
        return _utf8(item) if isinstance(item, str) else bytes(item)


class OctetDecoder(_Codec):
    async def invoke(self, inputs: Json) -> Json:
        async with aclosing(self.source(inputs)) as source:
            return {"bytes": b"".join([self.bytes_only(item) async for item in source])}


def _utf8(text: str) -> bytes:
    """As in JavaScript, half of a surrogate pair becomes U+FFFD."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace").encode()


def _described(item: Any) -> str:
    if isinstance(item, Mapping) and isinstance(item.get("type"), str):
        return f"a '{item['type']}' part"
    return "null" if item is None else f"a value of type {type(item).__name__}"


ENCODER = Kind(
    "Encoder",
    "Turns the stream `input` into a lazy stream of bytes, `output`. Encoders extend it.",
    capability="Telo.Invocable",
)
DECODER = Kind(
    "Decoder",
    "Reads the stream `input` into a value. Decoders extend it.",
    capability="Telo.Invocable",
)
_NO_DECODER = {"Decoder": "Telo has none. Read the text with PlainText.Decoder."}

codec = Module("codec", [ENCODER, DECODER])
ndjson = Module(
    "ndjson-codec",
    [Kind("Encoder", "Writes each item as one line of JSON.", NdjsonEncoder, extends=ENCODER)],
    unsupported=_NO_DECODER,
)
sse = Module(
    "sse-codec",
    [Kind("Encoder", "Writes each item as a server-sent event.", SseEncoder, extends=ENCODER)],
    unsupported=_NO_DECODER,
)
plain_text = Module(
    "plain-text-codec",
    [
        Kind("Encoder", "Writes a stream's text as UTF-8.", PlainTextEncoder, extends=ENCODER),
        Kind("Decoder", "Gathers bytes and texts into `text`.", PlainTextDecoder, extends=DECODER),
    ],
)
octet = Module(
    "octet-codec",
    [
        Kind("Encoder", "Passes bytes through.", OctetEncoder, extends=ENCODER),
        Kind("Decoder", "Gathers bytes into `bytes`.", OctetDecoder, extends=DECODER),
    ],
)
