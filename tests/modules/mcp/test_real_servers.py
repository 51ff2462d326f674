"""What holds on both transports, against the SDK's server and the MCP project's time server."""

import asyncio
import subprocess
import sys

import pytest

from telo_jupyter import Telo
from tests.modules.mcp.servers.support import (
    WORKSHOP,
    HttpWorkshop,
    eventually,
    failure,
    http,
    stdio,
)
from tests.support.scripted import calls, scripted

AGENT = (
    "kind: Ai.Agent\nmetadata: {name: A}\nmodel: !ref M\ntoolProviders: [{provider: !ref Tools}]"
)


@pytest.fixture(scope="module")
def over_http():
    with HttpWorkshop() as server:
        yield server


@pytest.fixture(scope="module", params=["stdio", "http", "http-2026"])
def workshop(request, over_http):
    declared = {
        "stdio": stdio(WORKSHOP),
        "http": http(over_http.url),
        "http-2026": http(over_http.url, protocolVersion="2026-07-28"),
    }
    with Telo({}) as telo:
        telo.declare(declared[request.param])
        yield telo


def told(telo, *wanted):
    """What the model hears of each call in one turn."""
    model = scripted(telo, calls(*wanted), "Done.")
    telo.declare(AGENT)
    assert telo["A"].invoke(prompt="Go").text == "Done."
    return [m["content"] for m in model.requests[1]["messages"] if m["role"] == "tool"]


def test_a_client_speaks_in_wire_names(workshop):
    params = {"name": "add", "arguments": {"a": 1, "b": 2}}
    result = workshop["C"].invoke(method="tools/call", params=params)
    assert result["structuredContent"] == {"result": 3}
    assert result["isError"] is False


def test_tools_call_gives_content_and_the_structured_value(workshop):
    assert workshop["Call"].invoke(name="add", arguments={"a": 1, "b": 2}) == {
        "content": [{"type": "text", "text": "3"}],
        "structuredContent": {"result": 3},
    }


def test_a_tool_lists_with_its_title_annotations_and_output_schema(workshop):
    add = workshop["List"].invoke()["tools"][0]
    assert (add["title"], add["annotations"]) == ("Addition", {"readOnlyHint": True})
    assert add["outputSchema"]["required"] == ["result"]


def test_a_tool_is_destructive_unless_marked_otherwise(workshop):
    hints = {tool["name"]: tool["hints"] for tool in workshop["Tools"].list_tools()}
    assert hints["add"] == {"readOnly": True, "destructive": False}
    assert hints["repeat"] == {"readOnly": False, "destructive": False}
    assert hints["write"] == {"readOnly": False, "destructive": True}


def test_a_tools_error_carries_its_content(workshop):
    error = failure(workshop["Call"].invoke, name="refuse")
    assert error.code == "ERR_MCP_TOOL_ERROR"
    assert "The shelf is empty." in error.data["content"][0]["text"]


def test_a_large_result_arrives_whole(workshop):
    parts = workshop["Tools"].call_tool("repeat", {"text": "é\u2028\n", "times": 500_000})
    assert parts == [{"type": "text", "text": "é\u2028\n" * 500_000}]


def test_the_model_hears_results_errors_and_images(workshop):
    added, refused, picture = told(
        workshop, ("add", {"a": 1, "b": 2}), ("refuse", {}), ("picture", {})
    )
    assert added == '{"result":3}'
    assert refused.startswith('Error: AiMcp.ToolProvider "Tools": MCP tool "refuse" returned an')
    assert refused.endswith("The shelf is empty.")
    assert picture == [{"type": "image", "data": "aGVsbG8=", "mediaType": "image/png"}]


def test_read_only_tools_run_together_and_answer_in_order(workshop):
    heard = told(workshop, ("meet", {"name": "first"}), ("meet", {"name": "second"}))
    assert [parts[0]["text"] for parts in heard] == ["first", "second"]


def test_outside_a_notebook_nothing_asks_by_default(workshop, tmp_path):
    told(workshop, ("write", {"path": str(tmp_path / "note")}))
    assert (tmp_path / "note").read_text() == "x"


def test_a_cancelled_call_leaves_the_client_usable(workshop, tmp_path):
    async def cancel():
        arguments = {"path": str(tmp_path / "begun")}
        call = asyncio.create_task(workshop["Call"].ainvoke(name="hang", arguments=arguments))
        await asyncio.to_thread(eventually, (tmp_path / "begun").exists)
        before = await asyncio.to_thread(workshop["C"].snapshot)
        call.cancel()
        with pytest.raises(asyncio.CancelledError):
            await call
        return before

    before = asyncio.run(cancel())
    assert workshop["Tools"].call_tool("add", {"a": 2, "b": 2}) == {"result": 4}
    assert workshop["C"].snapshot() == before


def test_an_http_server_that_dies_is_reported_and_found_again(telo, tmp_path):
    server = HttpWorkshop()
    with server:
        telo.declare(http(server.url))
        error = failure(telo["Tools"].call_tool, "crash", {"path": str(tmp_path / "runs")})
    assert error.code == "ERR_MCP_TRANSPORT"
    assert "was lost during tools/call. The tool may have run" in error.message
    assert f"cannot reach {server.url}" in failure(telo["Tools"].list_tools).message
    for _ in range(2):  # The second time, the client holds a session that the server never knew.
        with server:
            assert telo["Tools"].call_tool("add", {"a": 1, "b": 1}) == {"result": 2}
    assert (tmp_path / "runs").read_text() == "x"


@pytest.mark.parametrize("command", [["python", "-m", "mcp_server_time"], ["mcp-server-time"]])
def test_the_reference_server_runs_from_an_environment_that_is_not_on_path(
    telo, command, monkeypatch, tmp_path
):
    monkeypatch.setenv("PATH", str(tmp_path))
    telo.declare(stdio(*command[1:], command=command[0]))
    noon = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
    converted, refused = told(
        telo, ("convert_time", noon), ("get_current_time", {"timezone": "Mars/Olympus"})
    )
    assert "T21:00:00+09:00" in converted
    assert "Invalid timezone" in refused


def test_declaring_imports_no_sdk_and_a_call_names_the_missing_extra():
    program = f"""
import sys
from telo_jupyter import Telo, TeloError
telo = Telo()
telo.declare({stdio("x")!r})
print("mcp" in sys.modules, telo["C"].snapshot()["pid"])
sys.modules["mcp"] = None
try:
    telo["Tools"].list_tools()
except TeloError as error:
    print(error.code, "'mcp' extra" in error.message)
"""
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert output == "False None\nERR_MISSING_EXTRA True\n"
