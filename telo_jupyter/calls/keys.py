"""What makes two requests the same. Recordings store these keys, so they must never change."""

import hashlib
from typing import Any

from telo_jupyter.errors import InvokeError
from telo_jupyter.plugin import Json, compact_json
from telo_jupyter.plugin.calls import Call, identifying


def described(call: Call) -> Json:
    """`{model, request}`, with none of the model's credentials.

    A secret in a request is masked only on storing: which are known differs from run to run.
    """
    return {"model": identifying(call.settings), "request": call.identity()}


def key_of(value: Any) -> str:
    try:
        return hashlib.sha256(compact_json(_sorted(value)).encode()).hexdigest()[:32]
    except TypeError as error:
        raise InvokeError("ERR_INVALID_INPUT", f"The request must be JSON, but {error}.") from None


def _sorted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _sorted(value[key]) for key in sorted(value, key=str)}
    return [_sorted(item) for item in value] if isinstance(value, list | tuple) else value
