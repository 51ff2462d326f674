"""A scripted chat completions server on loopback. It prints its address, and ends with its input.

The last user message is the script:

    stream N over S   N deltas of Markdown, spread over S seconds
    count to N        N turns that each call the tool `add_one`, then the last result
    wait S ...        the echo, after S seconds
    limit N for JOB ...   the echo, or a bare 429 if JOB has had N answers in the last second
    refusals of JOB   how many 429s JOB has had
    anything else     an echo
"""

from __future__ import annotations

import asyncio
import json
import re
import sys
import time
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import cycle, islice

_SECTION = """## Reading the residuals

A model that fits its training data too well has learnt the **noise** along with the signal, and \
it will do worse on rows that it has not seen. The usual check is to hold some of the data back, \
fit on the rest, and compare the two errors as the model grows.

- Plot both errors against the size of the model.
- Stop where the *held-out* error turns up again.
- Keep `random_state` fixed, so that the runs compare.

```python
scores = cross_val_score(model, features, target, cv=5)
print(scores.mean())
```

"""
_USAGE = {"prompt_tokens": 12, "completion_tokens": 5, "total_tokens": 17}
_admitted: defaultdict[str, list[float]] = defaultdict(list)
_refusals: Counter[str] = Counter()


def deltas(count: int) -> list[str]:
    return list(islice(cycle(re.findall(r"\S+\s*", _SECTION)), count))


def echo(prompt: str) -> str:
    return f"You said {prompt}"


def _text_of(message: dict) -> str:
    content = message["content"]
    return (content if isinstance(content, str) else content[0]["text"]).strip()


def _counting(messages: list[dict], steps: int) -> dict:
    """Each call takes the last one's result, so the answer is right only if every tool ran."""
    reached = int(_text_of(messages[-1])) if messages[-1]["role"] == "tool" else 0
    if reached == steps:
        return {"content": f"Counted to {reached}"}
    function = {"name": "add_one", "arguments": json.dumps({"number": reached})}
    call = {"index": 0, "id": f"call_{reached}", "type": "function", "function": function}
    return {"content": None, "tool_calls": [call]}


def _admits(job: str, limit: int) -> bool:
    now = time.monotonic()
    _admitted[job] = [at for at in _admitted[job] if at > now - 1]
    if len(_admitted[job]) >= limit:
        _refusals[job] += 1
        return False
    _admitted[job].append(now)
    return True


def _response(status: bytes, body: bytes) -> bytes:
    head = b"HTTP/1.1 %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
    return head % (status, len(body)) + body


def _document(request: dict, choices: list[dict], **more: object) -> bytes:
    kind = "chat.completion.chunk" if request.get("stream") else "chat.completion"
    about = {"id": "chatcmpl-1", "object": kind, "created": 1, "model": request["model"]}
    return json.dumps({**about, "choices": choices, **more}).encode()


def _event(data: bytes) -> bytes:
    return b"%x\r\ndata: %s\n\n\r\n" % (len(data) + 8, data)


async def _answer(request: dict, writer: asyncio.StreamWriter) -> None:
    messages = request["messages"]
    prompt = _text_of(next(m for m in reversed(messages) if m["role"] == "user"))
    pieces, seconds = [{"content": echo(prompt)}], 0.0
    match prompt.split():
        case ["stream", count, "over", spread]:
            pieces, seconds = [{"content": delta} for delta in deltas(int(count))], float(spread)
        case ["count", "to", steps]:
            pieces = [_counting(messages, int(steps))]
        case ["wait", delay, *_]:
            await asyncio.sleep(float(delay))
        case ["limit", limit, "for", job, *_] if not _admits(job, int(limit)):
            writer.write(_response(b"429 Too Many Requests", b'{"error": {"message": "Wait."}}'))
            return
        case ["refusals", "of", job]:
            pieces = [{"content": str(_refusals[job])}]
    pieces[0]["role"] = "assistant"
    ending = {"index": 0, "finish_reason": "tool_calls" if "tool_calls" in pieces[0] else "stop"}
    if request.get("stream"):
        await _stream(request, pieces, ending, seconds, writer)
        return
    body = _document(request, [{**ending, "message": pieces[0]}], usage=_USAGE)
    writer.write(_response(b"200 OK", body))


async def _stream(
    request: dict, pieces: list[dict], ending: dict, seconds: float, writer: asyncio.StreamWriter
) -> None:
    writer.write(
        b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
    )
    now = asyncio.get_running_loop().time
    started = now()
    for number, piece in enumerate(pieces):
        if (early := started + seconds * number / len(pieces) - now()) > 0:
            await asyncio.sleep(early)
        choice = {"index": 0, "delta": piece, "finish_reason": None}
        writer.write(_event(_document(request, [choice])))
    last = [_document(request, [{**ending, "delta": {}}]), _document(request, [], usage=_USAGE)]
    writer.write(b"".join(map(_event, [*last, b"[DONE]"])) + b"0\r\n\r\n")


async def _serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(asyncio.IncompleteReadError, asyncio.CancelledError, ConnectionError):
        while True:
            head = await reader.readuntil(b"\r\n\r\n")
            length = int(re.search(rb"(?i)content-length: *(\d+)", head)[1])
            await _answer(json.loads(await reader.readexactly(length)), writer)
    writer.close()


async def main() -> None:
    server = await asyncio.start_server(_serve, "127.0.0.1", 0, backlog=1024)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1", flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(main())
