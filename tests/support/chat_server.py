"""A scripted OpenAI-compatible server on loopback.

with ChatServer() as server:
    server.reply("Nine", " rows.", reasoning="Count them.", usage=(6, 3))
    server.reply(tool_calls=[("peek", {"row": 1})])
    server.reply("Nine", gate, " rows.")  # waits for a threading.Event
    server.reply("Nine", SEVER)  # drops the connection
    server.raw(429, {"error": {"message": "Slow down"}}, {"Retry-After": "1"})

Each request takes the next scripted reply. With none left, the last user message is echoed.
"""

import json
import re
import select
import socket
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

#: A step that drops the connection in the middle of the body.
SEVER = object()


@dataclass
class Request:
    path: str
    #: Case-insensitive; a missing header reads as `None`.
    headers: Message
    body: dict


def chunk(delta=None, finish=None, **members):
    """One server-sent event of a streamed completion."""
    choice = {"index": 0, "delta": delta or {}, "finish_reason": finish}
    return f"data: {json.dumps({'choices': [choice], **members})}\n\n"


class ChatServer:
    def __init__(self):
        self.requests = []
        #: Set when a reply has reached a gate and waits there.
        self.waiting = threading.Event()
        #: Set when a client closed its connection before the reply was complete.
        self.hung_up = threading.Event()
        #: Every connection accepted so far.
        self.connections = []
        self._script = deque()
        self._http = _Listener(("127.0.0.1", 0), _Handler)
        self._http.chat = self
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()
        for connection in self.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def reply(self, *steps, reasoning=(), tool_calls=(), finish=None, usage=(6, 3)):
        """Queue a completion, buffered or streamed as the request asks.

        A step is a text delta, a `threading.Event` to wait for, or `SEVER`. `reasoning` is a text
        or its deltas. A tool call is `(name, arguments)`, the arguments a dict or raw text.
        `usage` is `(prompt, completion)`, a dict in OpenAI's shape, or `None`.
        """
        self._script.append(_Completion(steps, reasoning, tool_calls, finish, usage).respond)

    def raw(self, status=200, body="", headers=None):
        """Queue a response as it is.

        `body` is text, bytes, a dict to send as JSON, or any other iterable (an endless one too)
        of steps, each text or bytes going out as one HTTP chunk.
        """
        body = json.dumps(body) if isinstance(body, dict) else body
        is_json = isinstance(body, str) and body.startswith(("{", "["))
        kind = {"Content-Type": "application/json" if is_json else "text/event-stream"}
        self._script.append(lambda request: (status, kind | (headers or {}), body))

    def _respond(self, request):
        self.requests.append(request)
        try:
            respond = self._script.popleft()
        except IndexError:
            respond = _echo
        return respond(request)


class NumberingServer(ChatServer):
    """Never gives the same answer twice: it is `PROMPT #N`."""

    def __init__(self):
        super().__init__()
        self._numbers = count()

    def _respond(self, request):
        self.requests.append(request)
        prompt = request.body["messages"][-1]["content"]
        return _Completion([f"{prompt} #{next(self._numbers)}"]).respond(request)


class _Completion:
    def __init__(self, steps, reasoning=(), tool_calls=(), finish=None, usage=(6, 3)):
        self.steps = steps
        self.reasoning = [reasoning] if isinstance(reasoning, str) else reasoning
        self.calls = [_tool_call(index, *call) for index, call in enumerate(tool_calls)]
        self.finish = finish or ("tool_calls" if tool_calls else "stop")
        if isinstance(usage, tuple):
            names = ("prompt_tokens", "completion_tokens", "total_tokens")
            usage = dict(zip(names, (*usage, sum(usage)), strict=True))
        self.usage = {"usage": usage} if usage else {}

    def respond(self, request):
        if request.body.get("stream"):
            return 200, {"Content-Type": "text/event-stream"}, self._streamed()
        pauses = [step for step in self.steps if not isinstance(step, str)]
        body = [*pauses, self._buffered()] if pauses else self._buffered()
        return 200, {"Content-Type": "application/json"}, body

    def _streamed(self):
        for delta in self.reasoning:
            yield chunk({"reasoning_content": delta})
        for step in self.steps:
            yield chunk({"content": step}) if isinstance(step, str) else step
        for index, call in enumerate(self.calls):
            yield chunk({"tool_calls": [{"index": index, **call}]})
        yield chunk(finish=self.finish)
        if self.usage:
            yield chunk(choices=[], **self.usage)
        yield "data: [DONE]\n\n"

    def _buffered(self):
        text = "".join(step for step in self.steps if isinstance(step, str))
        message = {"role": "assistant", "content": text}
        if self.reasoning:
            message["reasoning_content"] = "".join(self.reasoning)
        if self.calls:
            message["tool_calls"] = self.calls
        choice = {"index": 0, "message": message, "finish_reason": self.finish}
        return json.dumps({"object": "chat.completion", "choices": [choice], **self.usage})


def _tool_call(index, name, arguments):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    function = {"name": name, "arguments": text}
    return {"id": f"call_{index}", "type": "function", "function": function}


def _echo(request):
    said = [m["content"] for m in request.body.get("messages", []) if m["role"] == "user"]
    text = said[-1] if said else ""
    if not isinstance(text, str):
        text = "".join(part.get("text", "") for part in text)
    return _Completion(re.findall(r"\s*\S+|\s+", text)).respond(request)


class _Listener(ThreadingHTTPServer):
    request_queue_size = 1024


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.chat.connections.append(self.connection)
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        sent = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, headers, body = self.server.chat._respond(Request(self.path, self.headers, sent))
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        try:
            if isinstance(body, str | bytes):
                self._send_whole(_encoded(body))
            else:
                self._send_steps(body)
        except OSError:
            self.close_connection = True
            self.server.chat.hung_up.set()

    def _send_whole(self, data):
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def _send_steps(self, steps):
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for step in steps:
            if step is SEVER:
                self.close_connection = True
                return
            if isinstance(step, threading.Event):
                self._wait_for(step)
            elif data := _encoded(step):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.wfile.write(b"0\r\n\r\n")

    def _wait_for(self, gate):
        self.server.chat.waiting.set()
        while not gate.wait(0.005):
            # The request has been read in full, so a readable socket is a closed one.
            if select.select([self.connection], [], [], 0)[0]:
                raise ConnectionResetError

    def log_message(self, *_):
        pass


def _encoded(data):
    return data.encode() if isinstance(data, str) else data
