"""Oddities reported of real servers, served over HTTP."""

import json
from pathlib import Path

import pytest

from telo_jupyter.errors import InvokeError
from tests.support.chat_client import invoke, stream, text_of
from tests.support.chat_server import ChatServer

CASES = json.loads(Path(__file__).with_name("wire-cases.json").read_text(encoding="utf-8"))
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])


@pytest.fixture
def server(case):
    with ChatServer() as server:
        # Twice, since a refused stream is asked for again without stream_options.
        server.raw(case["status"], case["body"])
        server.raw(case["status"], case["body"])
        yield server


def without_ids(calls):
    assert len({call["id"] for call in calls} - {""}) == len(calls)
    return [{"name": call["name"], "arguments": call["arguments"]} for call in calls]


@each_case
def test_invoke(server, case):
    expect = case["expect"]
    if expect.get("error"):
        with pytest.raises(InvokeError) as caught:
            invoke(server.url)
        assert expect.get("messageContains", "Gpt (") in caught.value.message
        return
    reply = invoke(server.url)
    if "toolCalls" in reply:
        reply["toolCalls"] = without_ids(reply["toolCalls"])
    assert reply == expect


@each_case
def test_stream(server, case):
    expect = case["expect"]
    parts, error = stream(server.url)
    assert text_of(parts) == expect["text"]
    assert text_of(parts, "reasoning-delta") == expect.get("reasoning", "")
    calls = [part["toolCall"] for part in parts if part["type"] == "tool-call"]
    assert without_ids(calls) == expect.get("toolCalls", [])
    if expect.get("error"):
        assert expect.get("messageContains", "Gpt (") in error.message
        assert all(part["type"] != "finish" for part in parts)
    else:
        assert error is None
        closing = {k: v for k, v in expect.items() if k not in ("text", "reasoning", "toolCalls")}
        assert parts[-1] == {"type": "finish", **closing}
