"""What the commands print: messages, each target's result, and streams that nothing has read."""

import json
import sys
from collections.abc import Callable
from contextlib import closing
from typing import Any

from telo_jupyter.api.application import Telo
from telo_jupyter.errors import InvokeError, printable
from telo_jupyter.manifest.nodes import map_texts, walk
from telo_jupyter.plugin import Json, Stream
from telo_jupyter.plugin.system.context_variables import set_within
from telo_jupyter.runtime.compile.application import on_result
from telo_jupyter.runtime.execute import bridge

Redact = Callable[[str], str]

_UNSPOKEN_PARTS = ("reasoning-delta", "tool-call", "tool-result")


def run_and_print(telo: Telo) -> None:
    """A stream waits until the run is over, since a later target may read it. Order is kept."""
    redact = telo.runtime.environment.redact
    waiting: list[Any] = []

    def take(result: Any) -> None:
        if waiting or _unread(result):
            waiting.append(result)
        else:
            _print_result(result, redact)

    with set_within(on_result, take):
        telo.run()
    for result in waiting:
        _print_result(result, redact)


def tell(prefix: str, messages: list[str]) -> None:
    for message in messages:
        print(printable(prefix + message), file=sys.stderr)


def _unread(result: Any) -> list[Stream]:
    streams = (value for _, value in walk(result) if isinstance(value, Stream))
    return [stream for stream in dict.fromkeys(streams) if stream.is_unread]


def _print_result(result: Any, redact: Redact) -> None:
    for stream in _unread(result):
        # Reading an earlier one may have read this one.
        if stream.is_unread:
            _print_stream(stream, redact)
    outcome = _outcome(result)
    if outcome is not None and not any(isinstance(value, Stream) for _, value in walk(outcome)):
        _print_value(outcome, redact)


def _outcome(result: Any) -> Any:
    """Of a sequence's steps, the last that has something to say. A passed assertion has not."""
    if isinstance(result, dict) and all(_is_step(step) for step in result.values()):
        outcomes = (_outcome(step["result"]) for step in reversed(result.values()))
        return next((outcome for outcome in outcomes if outcome is not None), None)
    return None if result is True else result


def _is_step(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() == {"result"}


def _print_value(value: Any, redact: Redact) -> None:
    if isinstance(value, dict) and (value.keys() == {"text"} or "finishReason" in value):
        _warn_if_cut(value)
        value = value.get("text", value)
    if isinstance(value, bytes):
        _write(value)
        return
    value = map_texts(value, redact)
    if not isinstance(value, str):
        value = json.dumps(value, ensure_ascii=False, default=str, skipkeys=True)
    _write(redact(value).removesuffix("\n") + "\n")


def _print_stream(stream: Stream, redact: Redact) -> None:
    last = "\n"
    try:
        with closing(bridge.iterate(aiter(stream))) as items:
            for item in items:
                kind = item.get("type") if isinstance(item, dict) else None
                if kind == "error" and isinstance(error := item.get("error"), dict):
                    code = error.get("code", "ERR_EXECUTION_FAILED")
                    raise InvokeError(code, redact(str(error.get("message"))))
                if kind == "text-delta" or isinstance(item, str):
                    text = redact(item["delta"] if kind else item)
                    last = text[-1:] or last  # First, since Ctrl-C may land during the write.
                    _write(text)
                elif kind == "finish":
                    _warn_if_cut(item)
                elif kind not in _UNSPOKEN_PARTS:
                    _print_value(item, redact)
    finally:
        if last != "\n":
            _write("\n")


def _warn_if_cut(answer: Json) -> None:
    if (reason := answer.get("finishReason")) in ("length", "content-filter", "error"):
        print(f"Warning: the answer is cut short (finishReason: {reason}).", file=sys.stderr)


def _write(data: str | bytes) -> None:
    if isinstance(data, str):
        data = (printable(data) if sys.stdout.isatty() else data).encode(errors="replace")
    # What a tool has printed comes first.
    sys.stdout.flush()
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
