"""A server that starts afresh, as the model and the trace see it."""

import os
import signal

import pytest

from telo_jupyter.notebook.views.result import tool_calls, transcript
from telo_jupyter.notebook.views.result.trace import Trace
from tests.modules.mcp.servers.support import (
    PLAIN,
    ScriptedHttp,
    eventually,
    http,
    is_alive,
    stdio,
)
from tests.support.scripted import calls, scripted

GONE = "before this call. What it held in memory from earlier calls is gone.]"
RESTARTED = f"[C: the server stopped, and was started again {GONE}"
RENEWED = f"[C: the server's session was lost, and a new one was opened {GONE}"
AGENT = (
    "kind: Ai.Agent\nmetadata: {name: A}\nmodel: !ref M\ntoolProviders: [{provider: !ref Tools}]"
)
# The plain server answers with the arguments that it is given.
CALL = calls(("tool0", {"result": {"content": [{"type": "text", "text": "empty"}]}}))


def kill(telo):
    pid = telo["C"].snapshot()["pid"]
    os.kill(pid, signal.SIGKILL)
    eventually(lambda: not is_alive(pid))


def notices(run):
    return [call.notice for step in run.steps for call in step.calls]


def test_a_restart_between_runs_is_told_once_to_the_model_and_the_trace(telo):
    model = scripted(telo, CALL, "ok", CALL, CALL, "ok")
    telo.declare(f"{stdio(PLAIN)}\n---\n{AGENT}")
    assert notices(telo["A"].invoke(prompt="x")) == [""]
    kill(telo)
    run = telo["A"].invoke(prompt="x")
    assert notices(run) == [RESTARTED, ""]
    assert model.requests[3]["messages"][-1]["content"] == [
        {"type": "text", "text": f"{RESTARTED}\nempty"}
    ]
    assert RESTARTED in transcript.text(run)
    html = Trace(timed=False).whole(run)
    # Once in the card's summary, and once above its result.
    assert (html.count("telo-card-held"), html.count("was started again")) == (1, 2)
    assert tool_calls.state_word("warned") in html


def test_a_server_that_had_run_no_tool_has_lost_nothing(telo):
    scripted(telo, CALL, "ok")
    telo.declare(f"{stdio(PLAIN)}\n---\n{AGENT}")
    telo["Tools"].list_tools()
    kill(telo)
    assert notices(telo["A"].invoke(prompt="x")) == [""]


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        ({"result": {"content": [{"type": "text", "text": "empty"}]}}, "empty"),
        ({"error": {"code": -32602, "message": "no such cart"}}, "no such cart"),
    ],
)
def test_a_session_that_expires_during_a_run_is_told(telo, reply, told):
    listing = {"result": {"tools": [{"name": "tool0", "inputSchema": {"type": "object"}}]}}
    scripted(telo, CALL, CALL, "ok")
    with ScriptedHttp() as remote:
        remote.script["tools/list"] = [(200, {}, listing)]
        first = {"result": {"content": []}}
        remote.script["tools/call"] = [(200, {}, first), (404, {}, ""), (200, {}, reply)]
        telo.declare(f"{http(remote.url)}\n---\n{AGENT}")
        run = telo["A"].invoke(prompt="x")
        telo.close()
    assert notices(run) == ["", RENEWED]
    content, _ = tool_calls.split_content(run.steps[1].calls[0])
    assert content.startswith(RENEWED)
    assert content.endswith(told)
