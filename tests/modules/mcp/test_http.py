import logging

import pytest

from tests.modules.mcp.servers.support import ScriptedHttp, failure, http

pytestmark = pytest.mark.filterwarnings("ignore:.*holds a key")


@pytest.fixture
def remote():
    with ScriptedHttp() as server:
        yield server


def error_reply(code, message):
    return {"error": {"code": code, "message": message}}


def sessions(remote, method):
    return [headers["Mcp-Session-Id"] for headers in remote.headers_of(method)]


def test_one_session_serves_every_call_and_is_ended(remote, telo):
    telo.declare(http(remote.url, headers={"X-Team": "blue"}, protocolVersion="2025-03-26"))
    telo["Tools"].list_tools()
    telo["Tools"].list_tools()
    snapshot = {"url": remote.url, "sessionProviderName": None, "protocolVersion": "2025-03-26"}
    assert telo["C"].snapshot() == snapshot
    telo.close()
    assert sessions(remote, "tools/list") + sessions(remote, "DELETE") == ["s1"] * 3
    sent = remote.headers_of("tools/list")[0]
    assert (sent["X-Team"], sent["MCP-Protocol-Version"]) == ("blue", "2025-03-26")


def test_bytes_go_in_the_usual_base64(remote, telo):
    telo.declare(http(remote.url))
    telo["Call"].invoke(name="upload", arguments={"data": b"\xfb\xff\xfe"})
    assert remote.params["tools/call"]["arguments"] == {"data": "+//+"}


@pytest.mark.parametrize("method", ["initialize", "tools/list"])
@pytest.mark.parametrize(("status", "name"), [(401, "Unauthorized"), (403, "Forbidden")])
def test_a_refusal_is_said_plainly_without_the_key(remote, telo, method, status, name):
    remote.script[method] = [(status, {}, error_reply(-32001, "sesame is stale"))]
    telo.declare(http(remote.url, headers={"Authorization": "Bearer sesame"}))
    error = failure(telo["Tools"].list_tools)
    assert (error.code, error.data) == ("ERR_MCP_TRANSPORT", {"status": status})
    assert error.message == (
        f"C (Mcp.HttpClient): {remote.url} refused access (HTTP {status} {name}: [secret] is "
        "stale). Check the credentials in 'headers'."
    )
    assert telo["Tools"].list_tools() == []


@pytest.mark.parametrize(
    ("reply", "code", "said"),
    [
        ((500, {}, "oops"), "TRANSPORT", "answered HTTP 500 Internal Server Error."),
        ((200, {"Content-Type": "text/html"}, "<p>"), "TRANSPORT", "answered with text/html"),
        ((200, {}, "{"), "PROTOCOL", "is not valid JSON-RPC"),
        ((200, {}, {}), "PROTOCOL", "is not valid JSON-RPC"),
        ((200, {}, {"result": {}}), "PROTOCOL", "content: Field required"),
        ((200, {"Content-Type": "text/event-stream"}, ""), "PROTOCOL", "with no result"),
        ((200, {}, error_reply(-32602, "No such tool")), "JSON_RPC_ERROR", "No such tool"),
        ((200, {}, error_reply(-32001, "Timed out")), "SESSION_INVALID", "may have run"),
    ],
)
def test_a_bad_reply_has_a_code_and_the_call_is_not_repeated(
    remote, telo, caplog, reply, code, said
):
    remote.script["tools/call"] = [reply]
    telo.declare(http(remote.url))
    error = failure(telo["Tools"].call_tool, "pay")
    assert (error.code, said in error.message) == (f"ERR_MCP_{code}", True), error
    assert len(remote.headers_of("tools/call")) == 1
    assert telo["Tools"].call_tool("pay") == []
    assert not caplog.records


@pytest.mark.parametrize(
    "reply", [(404, {}, ""), (410, {}, ""), (400, {}, error_reply(-32000, "No valid session ID"))]
)
def test_a_rejected_session_is_renewed_once(remote, telo, reply):
    remote.script["tools/call"] = [reply]
    telo.declare(http(remote.url))
    assert telo["Tools"].call_tool("pay") == []
    remote.script["tools/call"] = [reply] * 3
    assert failure(telo["Tools"].call_tool, "pay").code == "ERR_MCP_SESSION_INVALID"
    assert sessions(remote, "tools/call") == ["s1", "s2", "s2", "s3"]


def test_a_wrong_path_is_not_taken_for_a_lost_session(remote, telo):
    remote.script["initialize"] = [(404, {}, "")]
    telo.declare(http(remote.url))
    assert "HTTP 404 Not Found. Check the path" in failure(telo["Tools"].list_tools).message


def test_a_redirect_is_followed_only_within_the_server(remote, telo):
    with ScriptedHttp() as elsewhere:
        remote.script["tools/list"] = [(307, {"Location": to}, "") for to in ("/b", elsewhere.url)]
        telo.declare(http(remote.url, headers={"X-Api-Key": "sesame"}))
        assert f"redirects to {elsewhere.url}" in failure(telo["Tools"].list_tools).message
        assert (len(remote.headers_of("tools/list")), elsewhere.seen) == (2, [])


def test_a_proxy_does_not_apply_to_loopback(remote, telo, monkeypatch):
    with ScriptedHttp() as proxy:
        for spelt in (str.upper, str.lower):
            monkeypatch.setenv(spelt("http_proxy"), proxy.url.removesuffix("/mcp"))
            monkeypatch.delenv(spelt("no_proxy"), raising=False)
        telo.declare(http(remote.url))
        assert (telo["Tools"].list_tools(), proxy.seen) == ([], [])


def test_credentials_in_the_address_are_sent_and_never_shown(remote, telo, caplog):
    caplog.set_level(logging.DEBUG)
    telo.declare(http(remote.url.replace("//", "//me:sesame1@") + "?apiKey=sesame2"))
    telo["Tools"].list_tools()
    assert remote.headers_of("tools/list")[0]["Authorization"] == "Basic bWU6c2VzYW1lMQ=="
    assert telo["C"].snapshot()["url"] == f"{remote.url}?apiKey=[secret]"
    telo.close()
    assert "apiKey=[secret]" in caplog.text
    assert "sesame" not in caplog.text


@pytest.mark.parametrize("url", ["localhost:8000/mcp", "ftp://localhost", "http://", "http://[::1"])
def test_a_bad_address_is_refused(telo, url):
    telo.declare(http(url))
    error = failure(telo["Tools"].list_tools)
    assert (error.code, "'url' must be" in error.message) == ("ERR_MCP_TRANSPORT", True)


def test_a_session_provider_replaces_the_handshake(remote, telo, names):
    ids = iter(["a", "b", "c"])

    class Sessions:
        def __init__(self, config):
            pass

        def provide(self):
            return {"sessionId": next(ids)}

    names["Sessions"] = Sessions
    telo.declare(f"""
        kind: Telo.Definition
        metadata: {{name: Sessions}}
        extends: Mcp.SessionProvider
        controllers: ["python:Sessions"]
        ---
        kind: Self.Sessions
        metadata: {{name: S}}
        ---
        kind: Mcp.HttpClient
        metadata: {{name: C}}
        url: {remote.url}
        sessionProvider: !ref S
    """)
    telo["C"].invoke(method="tools/list")
    telo["C"].invoke(method="tools/list")
    remote.script["tools/list"] = [(404, {}, "")]
    assert failure(telo["C"].invoke, method="tools/list").code == "ERR_MCP_SESSION_INVALID"
    assert telo["C"].snapshot()["sessionProviderName"] == "S"
    telo.close()
    assert sessions(remote, "tools/list") == ["a", "b", "c"]
    assert len(remote.seen) == 3
