"""Python values as a model reads them: text, or text and image parts."""

from __future__ import annotations

import base64
from collections.abc import Iterator
from typing import Any

from pydantic_core import to_jsonable_python

from telo_jupyter.errors import InvokeError, TeloError
from telo_jupyter.modules.ai import shapes
from telo_jupyter.modules.ai.content import frames, images
from telo_jupyter.modules.ai.result import Result, Table
from telo_jupyter.plugin import Context, Json, Stream, compact_json, well_formed

Content = str | list[Json]

MAX_RESULT_IMAGES = 16


async def of_tool_result(value: Any, context: Context) -> tuple[Content, Table | None]:
    """What the model is told, and a table to show if the value is a DataFrame."""
    if isinstance(value, str):
        return well_formed(value), None

    def convert() -> tuple[Content, Table | None]:
        try:
            if frames.is_frame(value):
                return frames.describe(value)
            return _as_parts(value) or _with_images(value), None
        except TeloError:
            raise
        except Exception as error:
            message = f"its result, a {type(value).__name__}, cannot be given to a model: {error}"
            raise InvokeError("ERR_AGENT_TOOL_ERROR", message) from None

    # A figure or a cursor belongs to the thread that made it.
    return convert() if isinstance(value, int | float | None) else await context.on_caller(convert)


def of_prompt_value(value: Any) -> Content:
    """A value inside `${{ }}`."""
    if frames.is_frame(value):
        return frames.describe(value)[0]
    if image := images.as_part(value):
        return [image]
    is_collection = isinstance(value, dict | list | tuple | set | frozenset | Iterator)
    is_record = hasattr(value, "__pydantic_serializer__") or hasattr(value, "_asdict")
    if is_collection or getattr(value, "ndim", None) or is_record:
        return _with_images(value)
    return str(value)


def with_pictures(prompt: Any) -> Any:
    """From Python, a prompt may also be a list of texts, pictures and content parts."""
    if not isinstance(prompt, list):
        return prompt
    return [
        _text(each) if isinstance(each, str) else images.as_part(each) or each for each in prompt
    ]


def joined(pieces: list[Content]) -> Content:
    """One text if there is no image; else parts, with neighbouring texts as one."""
    if all(isinstance(piece, str) for piece in pieces):
        return "".join(map(str, pieces))
    parts: list[Json] = []
    for piece in pieces:
        for part in [_text(piece)] if isinstance(piece, str) else piece:
            if part["type"] == "text" and parts and parts[-1]["type"] == "text":
                parts[-1] = _text(parts[-1]["text"] + part["text"])
            else:
                parts.append(part)
    return [part for part in parts if part["type"] == "image" or part["text"].strip()]


def capped(content: Content, limit: int) -> Content:
    parts = [_text(content)] if isinstance(content, str) else content
    characters = sum(len(part.get("text", "")) for part in parts)
    pictures = sum(part["type"] == "image" for part in parts)
    if characters <= limit and pictures <= MAX_RESULT_IMAGES:
        return content
    kept: list[Content] = []
    room, room_for_images = limit, MAX_RESULT_IMAGES
    for part in parts:
        if part["type"] == "text":
            kept.append(part["text"][: max(room, 0)])
            room -= len(part["text"])
        elif (room_for_images := room_for_images - 1) >= 0:
            kept.append([part])
    if characters > limit:
        kept.append(f"\n[Cut: these are the first {limit:,} of {characters:,} characters.]")
    if pictures > MAX_RESULT_IMAGES:
        kept.append(f"\n[Cut: these are the first {MAX_RESULT_IMAGES} of {pictures} images.]")
    return joined(kept)


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _as_parts(value: Any) -> list[Json] | None:
    """A value that is already one of Telo's content parts, or a list of them."""
    parts = value if isinstance(value, list) else [value]
    if not all(isinstance(part, dict) and "type" in part for part in parts[:1]):
        return None
    if shapes.fault_in(shapes.Parts, parts):
        return None
    return [
        {**part, "data": base64.b64encode(part["data"]).decode()}
        if isinstance(part.get("data"), bytes)
        else part
        for part in parts
    ]


def _with_images(value: Any) -> Content:
    """Compact JSON. An image inside the value follows it as a part of its own."""
    if image := images.as_part(value):
        return [image]
    found: list[Json] = []

    def plain(node: Any) -> Any:
        if isinstance(node, str | int | float | bytes | None) and not hasattr(node, "_value_"):
            return node
        if isinstance(node, dict):
            return {_key(plain(key)): plain(member) for key, member in node.items()}
        if isinstance(node, Stream):
            raise TypeError("it holds a stream. Decode the stream first")
        if frames.is_frame(node):
            return frames.describe(node)[0]
        if part := images.as_part(node):
            # Each of a figure's axes, as `df.hist()` returns them, gives the whole figure.
            if part not in found:
                found.append(part)
            return f"[image {found.index(part) + 1}]"
        if isinstance(node, set | frozenset):
            # Their order differs between runs, and the request would then differ too.
            return sorted(map(plain, node), key=compact_json)
        if hasattr(node, "_asdict") or (type(node).__name__ == "Row" and hasattr(node, "keys")):
            return plain(node._asdict() if hasattr(node, "_asdict") else dict(node))
        if isinstance(node, list | tuple | Iterator):
            return [plain(item) for item in _bounded(node)]
        if hasattr(node, "tolist"):
            is_time = getattr(getattr(node, "dtype", None), "kind", "") in ("M", "m")
            return plain(node.astype(str).tolist() if is_time else node.tolist())
        if isinstance(node, Result):
            return node.text
        if type(node).__name__ in ("NAType", "NaTType"):
            return None
        fallback = lambda inner: str(inner) if inner is node else plain(inner)  # noqa: E731
        return to_jsonable_python(node, bytes_mode="base64", fallback=fallback)

    data = plain(value)
    text = well_formed(data) if isinstance(data, str) else compact_json(data)
    return [_text(text), *found] if found else text


_MOST_ITEMS = 1_000_000


def _bounded(items: Any) -> Iterator[Any]:
    for count, item in enumerate(items):
        if count == _MOST_ITEMS:
            raise ValueError(f"it has more than {_MOST_ITEMS:,} items")
        yield item


def _key(key: Any) -> str:
    return key if isinstance(key, str) else compact_json(key)
