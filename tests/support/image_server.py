"""OpenAI's `/images` routes on loopback, and a place to fetch files from."""

import base64
import io
import json
import threading
from collections import deque
from contextlib import suppress
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from PIL import Image

from tests.support.chat_server import Request


def png(colour="red", size=(8, 8)):
    file = io.BytesIO()
    Image.new("RGBA", size, colour).save(file, "PNG")
    return file.getvalue()


def item(data, **more):
    return {"b64_json": base64.b64encode(data).decode(), **more}


class ImageServer(ThreadingHTTPServer):
    """With no reply queued, it gives a red picture. A form's fields are lists in `Request.body`.

    `files` has, by path, a file's bytes or the address that it redirects to.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/v1"
        self.requests, self.fetches, self.files = [], [], {}
        self.replies = deque()

    def reply(self, *items, status=200, **members):
        self.replies.append((status, {"data": list(items), **members}))

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        sent = self.rfile.read(int(self.headers["Content-Length"]))
        kind = self.headers["Content-Type"]
        body = json.loads(sent) if kind == "application/json" else _fields(kind, sent)
        self.server.requests.append(Request(self.path, self.headers, body))
        replies = self.server.replies
        status, reply = replies.popleft() if replies else (200, {"data": [item(png())]})
        self._send(status, json.dumps(reply).encode())

    def do_GET(self):
        self.server.fetches.append(Request(self.path, self.headers, {}))
        file = self.server.files.get(self.path)
        if isinstance(file, str):
            self._send(302, b"", location=file)
        else:
            self._send(404 if file is None else 200, file or b"")

    def _send(self, status, body, location=None):
        self.send_response(status)
        if location:
            self.send_header("Location", location)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Set-Cookie", "session=ours")
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(body)

    def log_message(self, *_):
        pass


def _fields(kind, sent):
    form = message_from_bytes(f"Content-Type: {kind}\r\n\r\n".encode() + sent, policy=policy.HTTP)
    fields = {}
    for part in form.iter_parts():
        name = part.get_param("name", header="content-disposition")
        data = part.get_payload(decode=True)
        value = (part.get_content_type(), data) if part.get_filename() else data.decode()
        fields.setdefault(name, []).append(value)
    return fields
