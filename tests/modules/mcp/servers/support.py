"""Declaring clients of the test servers, and running those that speak HTTP."""

import json
import subprocess
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
import pytest

from telo_jupyter import TeloError

PLAIN = str(Path(__file__).with_name("plain.py"))
WORKSHOP = str(Path(__file__).with_name("workshop.py"))


def manifest(kind, **fields):
    """The client `C`, and `Tools`, `Call` and `List` over it."""
    documents = [json.dumps({"kind": kind, "metadata": {"name": "C"}, **fields})]
    users = {"Tools": "AiMcp.ToolProvider", "Call": "Mcp.ToolsCall", "List": "Mcp.ToolsList"}
    for name, user in users.items():
        documents.append(f"kind: {user}\nmetadata: {{name: {name}}}\nclient: !ref C")
    return "\n---\n".join(documents)


def stdio(*args, command="python", **fields):
    return manifest("Mcp.StdioClient", command=command, args=args, **fields)


def http(url, **fields):
    return manifest("Mcp.HttpClient", url=url, **fields)


def failure(work, *arguments, **named):
    with pytest.raises(TeloError) as raised:
        work(*arguments, **named)
    return raised.value


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


class HttpWorkshop:
    port = 0

    def __enter__(self):
        command = [sys.executable, WORKSHOP, str(self.port)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE)
        self.port = int(self.process.stdout.readline())
        self.url = f"http://127.0.0.1:{self.port}/mcp"
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()


class ScriptedHttp(ThreadingHTTPServer):
    """Answers well, but for the `(status, headers, body)` queued in `script` under a method."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/mcp"
        self.script, self.seen, self.params = {}, [], {}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def headers_of(self, method):
        return [headers for seen, headers in self.seen if seen == method]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        method = request["method"]
        self.server.seen.append((method, self.headers))
        self.server.params[method] = request.get("params")
        status, headers, body = 200, {}, {"result": {"content": [], "tools": []}}
        if self.server.script.get(method):
            status, headers, body = self.server.script[method].pop(0)
        elif "id" not in request:
            status, body = 202, ""
        elif method == "initialize":
            headers = {"Mcp-Session-Id": f"s{len(self.server.headers_of(method))}"}
            about = {"capabilities": {}, "serverInfo": {"name": "scripted", "version": "1"}}
            body = {"result": {"protocolVersion": request["params"]["protocolVersion"], **about}}
        if isinstance(body, dict):
            body = json.dumps({"jsonrpc": "2.0", "id": request["id"], **body})
        self._send(status, {"Content-Type": "application/json", **headers}, body)

    def do_GET(self):
        self._send(405, {}, "")

    def do_DELETE(self):
        self.server.seen.append(("DELETE", self.headers))
        self._send(200, {}, "")

    def _send(self, status, headers, body):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass
