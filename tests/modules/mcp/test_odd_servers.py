"""Servers of another revision, with instructions, empty cursors or odd tools."""

import pytest

from tests.modules.mcp.servers.support import PLAIN, ScriptedHttp, http, stdio
from tests.support.scripted import scripted

AGENT = """kind: Ai.Agent
metadata: {name: A}
model: !ref M
system: Be brief.
toolProviders: [{provider: !ref Tools}]"""
UNKNOWN = {"error": {"code": -32601, "message": "Method not found"}}


@pytest.fixture
def remote():
    with ScriptedHttp() as server:
        yield server


def page(*names, **more):
    tools = [{"name": name, "inputSchema": {"type": "object"}} for name in names]
    return 200, {}, {"result": {"tools": tools, **more}}


def listed(telo):
    return [tool["name"] for tool in telo["Tools"].list_tools()]


@pytest.mark.parametrize(
    ("habit", "fields"),
    [("no initialize", {}), ("no server/discover", {"protocolVersion": "2026-07-28"})],
)
def test_either_handshake_serves_and_brings_the_instructions(telo, habit, fields):
    model = scripted(telo, "One.", "Two.")
    telo.declare(f"{stdio(PLAIN, habit, 'instructs', **fields)}\n---\n{AGENT}")
    system = "Be brief.\n\nAbout the tools of Tools:\nUse tool0 first."
    assert telo["A"].preview(prompt="Hi")["messages"][0]["content"] == system
    telo["A"].invoke(after=telo["A"].invoke(prompt="Hi"), prompt="More")
    assert [request["messages"][0]["content"] for request in model.requests] == [system] * 2


@pytest.mark.parametrize("status", [200, 404])
def test_an_http_server_without_discover_gets_the_handshake(remote, telo, status):
    remote.script = {"server/discover": [(status, {}, UNKNOWN)], "tools/list": [page("a")]}
    telo.declare(http(remote.url, protocolVersion="2026-07-28"))
    assert listed(telo) == ["a"]


def test_an_older_revision_that_the_server_names_is_used(remote, telo):
    refusal = {"code": -32022, "message": "No", "data": {"supported": ["2025-03-26"]}}
    remote.script["initialize"] = [(200, {}, {"error": refusal})]
    remote.script["server/discover"] = [(200, {}, UNKNOWN)]
    telo.declare(http(remote.url))
    assert listed(telo) == []
    assert telo["C"].snapshot()["protocolVersion"] == "2025-03-26"


@pytest.mark.parametrize(
    ("second", "tools"),
    [
        (page("b"), ["a", "b"]),
        (page("a", nextCursor=""), ["a"]),
        ((200, {}, {"error": {"code": -32602, "message": "Bad cursor"}}), ["a"]),
    ],
)
def test_an_empty_cursor_is_followed_and_may_mean_the_end(remote, telo, second, tools):
    remote.script["tools/list"] = [page("a", nextCursor=""), second]
    telo.declare(http(remote.url))
    assert listed(telo) == tools


def test_one_odd_tool_does_not_spoil_the_list(remote, telo):
    tools = [
        {"name": "untyped", "inputSchema": {"properties": {"q": {"type": "string"}}}},
        {"name": "bare", "outputSchema": {"type": "array"}, "annotations": []},
        {"name": "broken", "inputSchema": "none"},
    ]
    remote.script["tools/list"] = [(200, {}, {"result": {"tools": tools}})]
    model = scripted(telo, "Done.")
    telo.declare(f"{http(remote.url)}\n---\n{AGENT}")
    (notice,) = telo["A"].invoke(prompt="Hi").notices
    assert notice.startswith("The tool 'broken' of Tools was left out")
    assert [tool["name"] for tool in model.requests[0]["tools"]] == ["untyped", "bare"]
    assert model.requests[0]["tools"][0]["parameters"] == tools[0]["inputSchema"]
