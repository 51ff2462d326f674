"""What makes two requests the same. Recordings store these keys, so they must never change."""

from __future__ import annotations

import base64
import binascii
import hashlib
from typing import Any

from telo_jupyter.errors import InvokeError
from telo_jupyter.manifest.wire import compact_json
from telo_jupyter.plugin import Json

# These say how a model is reached, not what it answers. A header may also be a credential.
_NOT_IDENTITY = ("apiKey", "headers", "timeout", "maxRetries", "threads")


def described(settings: Json, request: Json) -> Json:
    """`{model, request}`, with none of the model's credentials and a digest for each image.

    A secret in a message is masked only on storing: which are known differs from run to run.
    """
    model = {k: v for k, v in settings.items() if k not in _NOT_IDENTITY and v not in (None, {})}
    sent = {key: value for key, value in request.items() if value or key == "schema"}
    sent["messages"] = [_without_images(message) for message in request["messages"]]
    return {"model": model, "request": sent}


def key_of(value: Any) -> str:
    try:
        return hashlib.sha256(compact_json(_sorted(value)).encode()).hexdigest()[:32]
    except TypeError as error:
        raise InvokeError("ERR_INPUT_INVALID", f"The request must be JSON, but {error}.") from None


def _sorted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _sorted(value[key]) for key in sorted(value, key=str)}
    return [_sorted(item) for item in value] if isinstance(value, list | tuple) else value


def _without_images(message: Json) -> Json:
    if isinstance(message["content"], str):
        return message
    parts = [{**p, "data": _digest(p["data"])} if "data" in p else p for p in message["content"]]
    return {**message, "content": parts}


def _digest(data: str | bytes) -> str:
    try:
        raw = data if isinstance(data, bytes) else base64.b64decode(data)
    except (binascii.Error, ValueError):
        raise InvokeError("ERR_INPUT_INVALID", "An image's data must be bytes or base64.") from None
    return f"sha256:{hashlib.sha256(raw).hexdigest()}"
