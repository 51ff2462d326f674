import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.modules.mcp.servers.support import PLAIN, eventually, failure, is_alive, stdio


def about(telo, **arguments):
    return telo["Tools"].call_tool("about", arguments)


def family(telo):
    """The guard, the server, and a child of the server that is hard to end."""
    child = telo["Tools"].call_tool("spawn")["pid"]
    server = about(telo)["pid"]
    return [psutil.Process(server).ppid(), server, child]


def test_the_greeting_and_the_snapshot(telo):
    info = {"name": "lab", "version": "2"}
    telo.declare(stdio(PLAIN, clientInfo=info, protocolVersion="2024-11-05"))
    seen = about(telo, nothing=None)
    greeting = {"protocolVersion": "2024-11-05", "capabilities": {}, "clientInfo": info}
    assert seen["greeting"] == greeting
    assert seen["given"] == {"nothing": None}
    assert seen["python"] == sys.executable
    assert telo["C"].snapshot() == {"command": "python", "argv": [PLAIN], "pid": seen["pid"]}


@pytest.mark.parametrize("habit", ["chatty", "modern"])
def test_pages_are_followed(telo, habit, caplog):
    telo.declare(stdio(PLAIN, habit))
    assert [tool["name"] for tool in telo["Tools"].list_tools()] == ["tool0", "tool1", "tool2"]
    assert not caplog.records


def test_callers_share_one_server(telo):
    telo.declare(stdio(PLAIN))
    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(lambda _: about(telo)["pid"], range(6)))) == 1


def test_relative_paths_start_beside_the_manifest(telo, tmp_path):
    folder = tmp_path / "my project"
    folder.mkdir()
    shutil.copy(PLAIN, folder)
    (folder / "run").write_text('#!/bin/sh\npython "$@"\n')
    (folder / "run").chmod(0o755)
    (folder / "telo.yaml").write_text(stdio("./plain.py", "../data/", command="./run"))
    telo.load(folder)
    seen = about(telo)
    assert (seen["cwd"], seen["argv"]) == (str(folder), [f"{folder}/../data/"])


def test_a_server_inherits_no_key(telo, monkeypatch):
    ambient = {"OPENAI_API_KEY": "sk-ambient", "DB": "sk-ambient", "no_proxy": "example.test"}
    for name, value in ambient.items():
        monkeypatch.setenv(name, value)
    telo.declare(stdio(PLAIN, env={"MODE": "quiet"}))
    seen = about(telo)
    assert (seen["env"]["MODE"], seen["env"]["no_proxy"]) == ("quiet", "example.test")
    guard = psutil.Process(seen["pid"]).parent()
    assert "sk-ambient" not in json.dumps([seen["env"], guard.environ()])


def test_a_death_is_explained_and_the_next_call_starts_afresh(telo):
    telo.declare(stdio(PLAIN, env={"SHOP_PAT": "opensesame", "GIT_AUTHOR_NAME": "someone"}))
    first = about(telo)["pid"]
    error = failure(telo["Tools"].call_tool, "die", {"saying": "opensesame of someone is wrong"})
    assert error.code == "ERR_MCP_TRANSPORT"
    assert error.message == (
        "C (Mcp.StdioClient): the server exited with status 3 during tools/call. The tool may have "
        "run, so the call was not repeated. The next call starts it again.\nIts last output:\n"
        + "noise\n" * 14
        + " [secret] of someone is wrong"
    )
    with pytest.warns(RuntimeWarning, match="C: the server stopped, and was started again"):
        assert about(telo)["pid"] != first


def test_a_server_that_died_between_calls_is_started_again(telo):
    telo.declare(stdio(PLAIN))
    first = about(telo)["pid"]
    os.kill(first, signal.SIGKILL)
    eventually(lambda: not is_alive(first))
    with pytest.warns(RuntimeWarning, match="from earlier calls is gone"):
        assert about(telo)["pid"] != first


@pytest.mark.parametrize(
    ("declared", "said"),
    [
        (stdio(command="no-such-server"), "found no program 'no-such-server'"),
        (stdio(command="python -m server"), "Put its arguments in 'args'."),
        (stdio("-m", "no_such_server"), "No module named no_such_server"),
        (stdio("-c", ""), "exited with status 0 before it was ready."),
        (stdio(PLAIN, "mute", timeout=0.2), "no reply to initialize came within 0.2 s (timeout)."),
    ],
    ids=["missing", "unsplit", "module", "silent", "mute"],
)
def test_a_failure_to_start_names_its_cause(telo, declared, said):
    telo.declare(declared)
    error = failure(telo["Tools"].list_tools)
    assert (error.code, said in error.message) == ("ERR_MCP_TRANSPORT", True), error


def test_a_call_that_times_out_leaves_the_server_running(telo):
    telo.declare(stdio(PLAIN, timeout=3))
    first = about(telo)["pid"]
    assert "within 3 s (timeout). The tool may" in failure(telo["Tools"].call_tool, "hang").message
    assert about(telo)["pid"] == first


def test_bad_replies_and_inputs_have_codes_and_spoil_nothing(telo):
    telo.declare(stdio(PLAIN))
    first, call = about(telo)["pid"], telo["Tools"].call_tool
    refusal = {"code": -32602, "message": "No such shelf", "data": {"shelf": 9}}
    error = failure(call, "reply", {"error": refusal})
    assert (error.code, error.data) == ("ERR_MCP_JSON_RPC_ERROR", refusal)
    assert error.message.endswith("No such shelf")
    for reply in ({}, {"jsonrpc": "1.0", "result": {"content": []}}, {"result": {}}):
        assert failure(call, "reply", reply).code == "ERR_MCP_PROTOCOL"
    for value in (object(), float("nan"), "\ud83d"):
        assert failure(call, "about", {"value": value}).code == "ERR_INVALID_INPUT"
    for inputs in ({"method": "ping"}, {"method": "tools/call"}, {}):
        assert failure(telo["C"].invoke, **inputs).code == "ERR_INPUT_INVALID"
    assert about(telo)["pid"] == first


@pytest.mark.filterwarnings("ignore:.*holds a key")
def test_a_snapshot_shows_no_credential_among_the_arguments(telo):
    arguments = ["--api-key", "sesame1", "--token=sesame2", "db://me:sesame3@db/shop"]
    telo.declare(stdio(*arguments, "--header", "Authorization: Bearer sesame4", "--root", "/data"))
    assert telo["C"].snapshot()["argv"] == [
        *("--api-key", "[secret]", "--token=[secret]", "db://me:[secret]@db/shop"),
        *("--header", "Authorization: Bearer [secret]", "--root", "/data"),
    ]


@pytest.mark.parametrize("how", ["close", "replace", "crash"])
def test_no_process_outlives_its_resource(telo, how):
    telo.declare(stdio(PLAIN, "stubborn", shutdownGraceMs=100))
    processes = family(telo)
    if how == "close":
        telo.close()
    elif how == "replace":
        telo.declare(stdio(PLAIN))
    else:
        failure(telo["Tools"].call_tool, "die")
    assert not list(filter(is_alive, processes))


def test_a_server_is_asked_to_terminate_before_it_is_killed(telo, tmp_path):
    telo.declare(stdio(PLAIN, "tidy"))
    about(telo)
    telo.close()
    assert (tmp_path / "tidied").exists()


def test_closing_during_a_call_ends_the_call(telo, tmp_path):
    telo.declare(stdio(PLAIN))
    with ThreadPoolExecutor() as pool:
        call = pool.submit(failure, telo["Tools"].call_tool, "hang")
        eventually((tmp_path / "hanging").exists)
        telo.close()
        assert call.result().code == "ERR_INVOKE_CANCELLED"


def test_a_script_that_never_closes_leaves_nothing_and_says_nothing():
    program = f"""
from telo_jupyter import Telo
telo = Telo()
telo.declare({stdio(PLAIN, "stubborn", shutdownGraceMs=100)!r})
print(telo["Tools"].call_tool("about")["pid"])
"""
    command = [sys.executable, "-W", "error::ResourceWarning", "-c", program]
    ended = subprocess.run(command, capture_output=True, text=True, check=True)
    assert ended.stderr == ""
    assert not is_alive(int(ended.stdout))
