"""A stdio server with no SDK, which starts quickly. Its arguments name its bad habits."""

import json
import os
import signal
import subprocess
import sys
import time

habits = sys.argv[1:]
greeting = {}
STUBBORN = "import signal, time; signal.signal(15, signal.SIG_IGN); print(); time.sleep(300)"


def call(name, arguments):
    if name == "about":
        about = {"env": dict(os.environ), "cwd": os.getcwd(), "python": sys.executable}  # noqa: PTH109
        about |= {"argv": habits, "pid": os.getpid(), "greeting": greeting, "given": arguments}
        return {"result": {"content": [], "structuredContent": about}}
    if name == "spawn":
        child = subprocess.Popen(
            [sys.executable, "-uc", STUBBORN], stdout=subprocess.PIPE, start_new_session=True
        )
        child.stdout.readline()
        return {"result": {"content": [], "structuredContent": {"pid": child.pid}}}
    if name == "die":
        print("noise\n" * 50_000, arguments.get("saying", ""), file=sys.stderr)
        sys.exit(3)
    if name == "hang":
        open("hanging", "w").close()  # noqa: PTH123
        return None
    return arguments


def answer(method, params):
    complete = {"resultType": "complete", "ttlMs": 0, "cacheScope": "public"}
    if method == "initialize" and "modern" in habits:
        return {"error": {"code": -32022, "message": "Too old"}}
    if f"no {method}" in habits:
        return {"error": {"code": -32601, "message": "Method not found"}}
    if method == "server/discover":
        about = (
            {"capabilities": {}, "instructions": "Use tool0 first."}
            if "instructs" in habits
            else {"capabilities": {}}
        )
        return {"result": {"supportedVersions": ["2026-07-28"], **about, **complete}}
    if method == "initialize":
        greeting.update(params)
        about = {"capabilities": {}, "serverInfo": {"name": "plain", "version": "1"}}
        about |= {"instructions": "Use tool0 first."} if "instructs" in habits else {}
        return {"result": {"protocolVersion": params["protocolVersion"], **about}}
    if method == "tools/list":
        page = int(params.get("cursor", 0))
        more = {"nextCursor": str(page + 1)} if page < 2 else {}
        tools = [{"name": f"tool{page}", "inputSchema": {"type": "object"}}]
        return {"result": {"tools": tools, **more, **(complete if not greeting else {})}}
    return call(params["name"], params["arguments"])


if "stubborn" in habits:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
if "tidy" in habits:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(os.mkdir("tidied")))  # noqa: PTH102
if "chatty" in habits:
    print('Listening...\n{"level": "info", "id": 1}', flush=True)
for line in sys.stdin:
    request = json.loads(line)
    if "id" in request and "mute" not in habits:
        reply = answer(request["method"], request.get("params", {}))
        if reply is not None:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
if "stubborn" in habits or "tidy" in habits:
    time.sleep(300)
