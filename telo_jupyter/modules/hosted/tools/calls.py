"""Tool names, call ids and arguments, as servers accept and send them."""

import hashlib
import json
import math
import re
import secrets
from collections.abc import Iterable
from itertools import chain
from typing import Any

from telo_jupyter.errors import printable
from telo_jupyter.modules.hosted.tolerant import as_text, fix_surrogates
from telo_jupyter.modules.hosted.transport.failures import ERR_PROVIDER, Failure
from telo_jupyter.plugin import Json

MAX_ARGUMENT_DEPTH = 64
_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
#: What nearly all servers accept as the id of a call.
USUAL_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
#: What the strictest accept.
SHORT_ID = re.compile(r"[A-Za-z0-9]{9}")


class ToolNames:
    """Maps the tool names of one request onto letters, digits, `_` and `-`, and back."""

    def __init__(self, names: Iterable[str]) -> None:
        distinct = dict.fromkeys(names)
        self._ours = {name: name for name in distinct if _NAME.fullmatch(name)}
        for name in distinct:
            if not _NAME.fullmatch(name):
                plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)
                if plain in self._ours or not _NAME.fullmatch(plain):
                    plain = f"{plain[:54]}_{short_id(name)}"
                self._ours[plain] = name
        self._theirs = {ours: theirs for theirs, ours in self._ours.items()}

    def to_server(self, name: str) -> str:
        return self._theirs.get(name, name)

    def from_server(self, name: str) -> str:
        return self._ours.get(name, name)


def short_id(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:9]


def new_id() -> str:
    return secrets.token_hex(5)[:9]


def tool_call(call_id: Any, name: Any, arguments: Any, names: ToolNames, is_cut: bool) -> Json:
    """A call as a server sent it, in Telo's shape. One that was cut gets no `arguments`."""
    text = fix_surrogates(arguments_text(arguments))
    if not as_text(name):
        raise Failure(ERR_PROVIDER, "{server} sent a tool call with no name", text)
    call = {
        "id": printable(as_text(call_id)) or new_id(),
        "name": names.from_server(fix_surrogates(name)),
    }
    parsed = {} if text.strip() in ("", "null") else parse_arguments(text)
    # Servers repair the JSON of a call that was cut, so parsing it proves nothing.
    if is_cut or parsed is None:
        return {**call, "invalidArguments": text}
    return {**call, "arguments": parsed}


def arguments_text(arguments: Any) -> str:
    if arguments is None or isinstance(arguments, str):
        return arguments or ""
    try:
        return json.dumps(arguments, ensure_ascii=False)
    except RecursionError:
        raise Failure.unreadable("") from None


def parse_arguments(text: str) -> Json | None:
    """The JSON object in `text`, if that is what it holds."""
    try:
        value = json.loads(text, strict=False, parse_float=_finite, parse_constant=_finite)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) and _is_shallow(value) else None


def _is_shallow(value: Json) -> bool:
    level: list[Any] = [value]
    for _ in range(MAX_ARGUMENT_DEPTH):
        members = (each.values() if isinstance(each, dict) else each for each in level)
        level = [item for item in chain.from_iterable(members) if isinstance(item, dict | list)]
        if not level:
            return True
    return False


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number
