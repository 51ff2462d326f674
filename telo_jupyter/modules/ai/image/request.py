"""From what a caller gives to the request that an image model takes."""

import base64
from contextlib import suppress
from typing import Any, NotRequired

from pydantic import ConfigDict
from typing_extensions import TypedDict

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.ai import shapes
from telo_jupyter.modules.ai.content import files, images
from telo_jupyter.modules.ai.content.pictures import Pictures
from telo_jupyter.plugin import Json


class _Inputs(TypedDict):
    __pydantic_config__ = ConfigDict(extra="forbid")  # type: ignore[misc]

    prompt: NotRequired[str]
    intent: NotRequired[str]
    images: NotRequired[Any]
    mask: NotRequired[Any]
    options: NotRequired[Json]


def with_image_bytes(inputs: Json) -> Json:
    """`images` and `mask` as Telo's `{data, mediaType}`."""
    request = dict(inputs)
    if request.get("images") is not None:
        request["images"] = _images(request["images"], "images")
    if request.get("mask") is not None:
        masks = _images(request["mask"], "mask")
        if len(masks) != 1:
            raise InvokeError("ERR_INVALID_INPUT", "'mask' is one picture.")
        request["mask"] = masks[0]
    return request


def checked(inputs: Json, label: str) -> Json:
    """Of inputs that `with_image_bytes` gave, those that are not empty."""
    request = {name: value for name, value in inputs.items() if value not in (None, "", [], {})}
    shapes.check_inputs(_Inputs, request, label)
    if "intent" in request:
        fault = "" if "images" in request else f"needs images for its intent, {request['intent']}"
    elif request.keys() & {"images", "mask"}:
        fault = "takes images or a mask only with an intent, such as 'intent: edit'"
    else:
        fault = "" if request.get("prompt", "").strip() else "needs a prompt"
    if fault:
        raise InvokeError("ERR_INVALID_INPUT", f"{label} {fault}.")
    return request


def _images(value: Any, place: str) -> list[Json]:
    if isinstance(value, Pictures):
        value = value.require_images()
    if isinstance(value, list | tuple):
        return [image for each in value for image in _images(each, place)]
    part = value if isinstance(value, dict) else _as_part(value)
    data, media_type = part.get("data"), part.get("mediaType")
    if isinstance(data, str):
        with suppress(ValueError):
            data = base64.b64decode(data, validate=True)
    if not (data and isinstance(data, bytes) and str(media_type).startswith("image/")):
        # A text is never read as a path, since a model may have written it.
        raise InvokeError(
            "ERR_INVALID_INPUT",
            f"'{place}' holds something that is no picture. Give an earlier result, a "
            'Path("photo.png"), a PIL image, a figure, or {data, mediaType}.',
        )
    return [{"data": data, "mediaType": media_type}]


def _as_part(value: Any) -> Json:
    if files.is_file(value):
        content = files.content_of(value)
        return {} if isinstance(content, str) else content[0]
    return images.as_part(value) or {}
