"""What is particular to the Messages API."""

import json
import subprocess
import sys

import pytest

from telo_jupyter.errors import InvokeError
from tests.support.network import Network
from tests.support.protocols import SIGNATURE, MessagesServer, declaration, event

TOOLS = [{"name": "peek", "parameters": {"type": "object"}}]


@pytest.fixture
def server():
    with MessagesServer() as started:
        yield started


@pytest.fixture
def model(telo, server):
    telo.declare(server.declaration("M"))
    return telo["M"]


def text(words):
    return {"type": "text", "text": words}


def test_a_history_in_the_shape_that_the_api_demands(model, server):
    calls = [
        {"id": "a", "name": "peek", "arguments": {"row": 1}},
        {"id": "b", "name": "peek", "invalidArguments": "{"},
    ]
    model.invoke(
        messages=[
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": [text("Look"), text(" "), text("twice")]},
            {"role": "assistant", "content": "\n", "toolCalls": calls},
            {"role": "tool", "toolCallId": "a", "content": ""},
            {"role": "user", "content": "Go on"},
            {"role": "tool", "toolCallId": "b", "content": "Error: no"},
        ]
    )
    uses = [
        {"type": "tool_use", "id": "a", "name": "peek", "input": {"row": 1}},
        {"type": "tool_use", "id": "b", "name": "peek", "input": {}},
    ]
    failed = {"tool_use_id": "b", "content": [text("Error: no")], "is_error": True}
    results = [{"type": "tool_result", "tool_use_id": "a"}, {"type": "tool_result", **failed}]
    assert server.requests[0].path == "/v1/messages"
    assert server.sent == {
        "model": "m",
        "max_tokens": 16384,
        "system": "Be brief.",
        "messages": [
            {"role": "user", "content": [text("Look twice")]},
            {"role": "assistant", "content": uses},
            {"role": "user", "content": [*results, text("Go on")]},
        ],
        "stream": False,
    }


def test_thinking_goes_back_unchanged_and_in_its_place(model, server):
    blocks = [
        {"type": "thinking", "thinking": "", "signature": "s1"},
        {"type": "tool_use", "id": "a", "name": "peek", "input": {"row": 1}},
        {"type": "redacted_thinking", "data": "opaque"},
        text("And"),
        {"type": "tool_use", "id": "b", "name": "peek", "input": {}},
    ]
    server.raw(body={"content": blocks, "stop_reason": "tool_use"})
    model.invoke(after=model.invoke(prompt="Look", tools=TOOLS), prompt="Go on", tools=TOOLS)
    assert server.sent["messages"][1]["content"] == blocks


def test_a_new_system_text_drops_only_the_thinking_signed_before_it(model, server):
    server.reply("One.", reasoning="Old thought.")
    server.reply("Two.", reasoning="New thought.")
    first = model.invoke(prompt="1", system="Be brief.")
    model.invoke(after=model.invoke(after=first, prompt="2", system="Be kind."), prompt="3")
    assert SIGNATURE not in json.dumps(server.requests[1].body)
    assert [[block["type"] for block in m["content"]] for m in server.sent["messages"][1::2]] == [
        ["text"],
        ["thinking", "text"],
    ]


def test_thinking_that_was_cut_before_its_signature_stays_behind(model, server):
    server.raw(
        body=event("content_block_start", index=0, content_block={"type": "thinking"})
        + event("content_block_delta", index=0, delta={"thinking": "Hm"})
        + event("message_delta", delta={"stop_reason": "max_tokens"})
    )
    model.invoke(after=model.invoke(prompt="1"), prompt="2")
    assert "Hm" not in json.dumps(server.sent)


@pytest.mark.parametrize(
    ("theirs", "ours", "runs"),
    [
        ("tool_use", "tool-calls", True),
        ("stop_sequence", "stop", False),
        ("max_tokens", "length", False),
        ("model_context_window_exceeded", "length", False),
        ("refusal", "content-filter", False),
        ("a_new_reason", "other", False),
    ],
)
def test_stop_reasons(model, server, theirs, ours, runs):
    server.reply(tool_calls=[("peek", {"row": 1})], finish=theirs)
    call, finish = model.stream(prompt="Look", tools=TOOLS)
    assert (finish["finishReason"], "arguments" in call["toolCall"]) == (ours, runs)


def test_an_answer_that_broke_its_schema_is_an_error(model, server):
    server.reply(tool_calls=[("peek", {})], finish="schema_enforcement_failed")
    with pytest.raises(InvokeError, match="could not keep its answer to the schema"):
        model.invoke(prompt="Look", tools=TOOLS)


def test_a_paused_turn_goes_on(model, server):
    server.reply("Searching.", finish="pause_turn")
    server.reply(" Found.")
    result = model.invoke(prompt="Look")
    assert (result.text, result.usage.total_tokens) == ("Searching. Found.", 18)
    assert server.sent["messages"][1:] == [{"role": "assistant", "content": [text("Searching.")]}]


def test_pausing_does_not_go_on_for_ever(model, server):
    for _ in range(12):
        server.reply(".", finish="pause_turn")
    with pytest.raises(InvokeError, match="paused its answer 11 times"):
        model.invoke(prompt="Look")


def test_a_thinking_budget_has_room_and_a_long_answer_is_streamed(model, server):
    model.invoke(prompt="Hi", options={"thinking": {"type": "enabled", "budget_tokens": 20_000}})
    assert (server.sent["max_tokens"], server.sent["stream"]) == (36_384, True)


def test_an_empty_prompt_is_not_taken_for_a_prefill(model):
    with pytest.raises(InvokeError, match="takes no empty message"):
        model.invoke(after=model.invoke(prompt="Hi"), prompt=" ")


@pytest.mark.parametrize("url", [None, "https://api.anthropic.com/v1/"])
def test_a_token_serves_as_the_key_at_the_default_address(telo, monkeypatch, url):
    network = Network(monkeypatch)
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "ambient-token")
    telo.declare(declaration("messages", "M", url))
    telo["M"].invoke(prompt="Hi")
    (request,) = network.requests
    assert request.url == "https://api.anthropic.com/v1/messages"
    assert request.headers["Authorization"] == "Bearer ambient-token"
    assert "anthropic-version" in request.headers


def test_declaring_imports_no_sdk():
    code = (
        f"import sys, telo_jupyter as t; t.Telo().declare({declaration('messages', 'M', None)!r});"
        "print({'anthropic', 'openai', 'aiohttp'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("streamed", [False, True])
def test_citations_are_kept(model, server, streamed):
    cited = {"cited_text": "Ten days.", "document_title": "Leave", "start_page_number": 2}
    events = [
        event("content_block_start", index=0, content_block=text("Ten.")),
        event("content_block_delta", index=0, delta={"type": "citations_delta", "citation": cited}),
        event("message_delta", delta={"stop_reason": "end_turn"}),
        event("message_stop"),
    ]
    whole = {"content": [text("Ten.") | {"citations": [cited]}], "stop_reason": "end_turn"}
    server.raw(body="".join(events) if streamed else whole)
    assert model.invoke(prompt="x").citations == [
        {"title": "Leave", "quote": "Ten days.", "page": 2}
    ]
