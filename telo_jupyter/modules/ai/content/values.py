"""Python values as a model reads them: text, or parts."""

import base64
from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any

from telo_jupyter.errors import InvokeError, TeloError
from telo_jupyter.modules.ai import shapes
from telo_jupyter.modules.ai.content import figures, files, frames
from telo_jupyter.modules.ai.content.json_text import JsonWriter
from telo_jupyter.modules.ai.content.pictures import Pictures
from telo_jupyter.modules.ai.result import Table
from telo_jupyter.plugin import Context, Json

Content = str | list[Json]

#: Up to this length a result is converted whole, so that the model can be told how long it is.
_COUNTED_CHARACTERS = 250_000


@dataclass(frozen=True)
class ToolResult:
    content: Content
    #: To show, if the value is a DataFrame.
    table: Table | None = None
    #: False if the value was too large to convert, and `content` is only its start.
    is_whole: bool = True


def converted_length(limit: int) -> int:
    """How much to convert of a result that is cut at `limit`. Masking may yet shorten it."""
    return max(2 * limit, _COUNTED_CHARACTERS)


def _read_length(limit: int) -> int:
    """Each item of a generator or a cursor may take time, so those are not read just to count."""
    return 2 * limit


async def first_items(source: AsyncGenerator[Any, Any], limit: int) -> Iterable[Any]:
    """All the items, or else an iterator over more of them than `of_tool_result` will read."""
    items, least_length = [], 0
    async with aclosing(source):
        async for item in source:
            items.append(item)
            if least_length > _read_length(limit):
                return iter(items)
            least_length += 1 + (len(item) if isinstance(item, str | dict | list) else 1)
    return items


async def of_tool_result(value: Any, limit: int, context: Context) -> ToolResult:
    if isinstance(value, ToolResult):
        return value
    if isinstance(value, str):
        return ToolResult(value)

    def convert() -> ToolResult:
        writer = JsonWriter(converted_length(limit), _read_length(limit))
        try:
            if frames.is_frame(value):
                text, table, _ = frames.describe(value)
                return ToolResult(text, table)
            if files.is_file(value):
                return ToolResult(files.content_of(value))
            content = _as_parts(value) or with_images(value, writer)
            return ToolResult(content, is_whole=writer.is_whole)
        except TeloError:
            raise
        except Exception as error:
            message = f"its result, a {type(value).__name__}, cannot be given to a model: {error}"
            raise InvokeError("ERR_AGENT_TOOL_ERROR", message) from None
        finally:
            figures.close_own(writer.figures)

    # A figure or a cursor belongs to the thread that made it.
    return convert() if isinstance(value, int | float | None) else await context.on_caller(convert)


def joined(pieces: list[Content]) -> Content:
    """One text if there is no image or file; else parts, with neighbouring texts as one."""
    if all(isinstance(piece, str) for piece in pieces):
        return "".join(map(str, pieces))
    parts: list[Json] = []
    for piece in pieces:
        for part in [text_part(piece)] if isinstance(piece, str) else piece:
            if part["type"] == "text" and parts and parts[-1]["type"] == "text":
                parts[-1] = text_part(parts[-1]["text"] + part["text"])
            else:
                parts.append(part)
    return [part for part in parts if part["type"] != "text" or part["text"].strip()]


def text_part(text: str) -> Json:
    return {"type": "text", "text": text}


def _as_parts(value: Any) -> list[Json] | None:
    """A value that is already one of Telo's content parts, or a list of them."""
    parts = value if isinstance(value, list) else [value]
    if not all(isinstance(part, dict) and "type" in part for part in parts[:1]):
        return None
    # The first alone, before a million records that merely have a `type` are checked.
    if shapes.fault_in(shapes.Parts, parts[:1]) or shapes.fault_in(shapes.Parts, parts):
        return None
    return [
        {**part, "data": base64.b64encode(part["data"]).decode()}
        if isinstance(part.get("data"), bytes)
        else part
        for part in parts
    ]


def with_images(value: Any, writer: JsonWriter) -> Content:
    """Compact JSON. An image inside the value follows it as a part of its own."""
    if isinstance(value, Pictures):
        return [part for each in value.require_images() if (part := writer.image_of(each))]
    if image := writer.image_of(value):
        return [image]
    text = writer.text_of(value)
    return [text_part(text), *writer.images] if writer.images else text
