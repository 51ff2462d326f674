"""The kind, declared and called as a user does."""

import subprocess
import sys
import threading

import pytest

from telo_jupyter import Telo
from telo_jupyter.errors import InvokeError, TeloError
from tests.support.chat_client import HELLO, text_of
from tests.support.chat_server import SEVER, ChatServer

KEY = "sk-test-0123456789abcdef"
MODEL = "kind: AiOpenai.OpenaiModel\nmetadata: {name: Gpt}\nmodel: gpt-4o-mini\n"
APPLICATION = """\
kind: Telo.Application
metadata: { name: my-app, version: 1.0.0 }
imports:
  Ai: pkg:npm/@telorun/ai@^1.0.0
  AiOpenai: pkg:npm/@telorun/ai-openai@^1.0.0
secrets:
  openaiApiKey: { env: OPENAI_API_KEY, type: string }
---
kind: AiOpenai.OpenaiModel
metadata: { name: Gpt4o }
model: gpt-4o-mini
apiKey: "${{ secrets.openaiApiKey }}"
---
kind: Ai.Text
metadata: { name: Summarizer }
model: !ref Gpt4o
system: "Summarize concisely."
"""


@pytest.fixture
def server(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with ChatServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        yield server


@pytest.fixture
def telo(server):
    telo = Telo()
    yield telo
    telo.close()


def test_an_application_with_a_secret(telo, server):
    telo.declare(APPLICATION)
    server.reply("Short.", reasoning="Trim it.")
    result = telo["Summarizer"].invoke(prompt="A long text")
    assert (result.text, result.usage.total_tokens, result.finish_reason) == ("Short.", 9, "stop")
    assert server.requests[0].headers["Authorization"] == f"Bearer {KEY}"
    assert server.requests[0].body["messages"] == [
        {"role": "system", "content": "Summarize concisely."},
        {"role": "user", "content": "A long text"},
    ]


def test_a_cut_stream_gives_its_text_and_then_raises(telo, server):
    telo.declare(MODEL)
    server.reply("Nine", " ro", SEVER)
    parts = []
    with pytest.raises(InvokeError) as caught:
        parts.extend(telo["Gpt"].stream(**HELLO))
    assert (text_of(parts), caught.value.code) == ("Nine ro", "ERR_STREAM_CUT")


def test_leaving_a_stream_closes_its_connection(telo, server):
    telo.declare(MODEL)
    server.reply("Nine rows", threading.Event())
    parts = telo["Gpt"].stream(**HELLO)
    next(parts)
    parts.close()
    assert server.hung_up.wait(30)


def test_a_wrong_key_is_hidden_and_a_new_one_is_picked_up(telo, server, monkeypatch):
    telo.declare(MODEL)
    server.raw(401, {"error": {"message": f"Incorrect API key provided: {KEY}"}})
    with pytest.raises(InvokeError, match="Check that OPENAI_API_KEY is a current key") as caught:
        telo["Gpt"].invoke(**HELLO)
    assert KEY not in repr(caught.value)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-another-key")
    assert telo["Gpt"].invoke(**HELLO).text == "Hello"
    assert server.requests[-1].headers["Authorization"] == "Bearer sk-another-key"


def test_a_tool_call_and_its_state_make_the_round_trip(telo, server):
    telo.declare(MODEL)
    tools = [{"name": "rows.peek", "parameters": {"type": "object"}}]
    server.reply(reasoning="Look.", tool_calls=[("rows_peek", {"row": 1})], usage=None)
    result = telo["Gpt"].invoke(**HELLO, tools=tools)
    assert result.messages[-1]["toolCalls"] == [
        {"id": "call_0", "name": "rows.peek", "arguments": {"row": 1}}
    ]
    answer = {"role": "tool", "toolCallId": "call_0", "content": "9"}
    telo["Gpt"].invoke(messages=[*result.messages, answer], tools=tools)
    assert server.requests[-1].body["messages"][1]["reasoning_content"] == "Look."


def test_a_later_request_differs_only_by_its_body_and_the_servers_cookie(telo, server):
    telo.declare(f"{MODEL}baseUrl: {server.url}?api-version=7\nheaders: {{X-Team: blue}}")
    reply = {"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]}
    for route in ("east", "west"):
        server.raw(200, reply, {"Set-Cookie": f"route={route}"})
    prompts = ["A rather long question, for São Paulo", "Short", "The third"]
    for prompt in prompts:
        telo["Gpt"].invoke(prompt=prompt)
    assert [each.body["messages"][0]["content"] for each in server.requests] == prompts
    assert {each.path for each in server.requests} == {"/v1/chat/completions?api-version=7"}
    assert [each.headers["Cookie"] for each in server.requests] == [
        None,
        "route=east",
        "route=west",
    ]
    for each in server.requests:
        del each.headers["Cookie"], each.headers["Content-Length"]
        assert each.headers["X-Team"] == "blue"
        assert each.headers.items() == server.requests[0].headers.items()


def test_a_bad_address_fails_the_declaration(telo):
    with pytest.raises(TeloError, match="must be an http or https address"):
        telo.declare(f"{MODEL}baseUrl: localhost:11434")


def test_declaring_imports_no_sdk():
    code = (
        f"import sys, telo_jupyter; telo_jupyter.Telo().declare({MODEL!r});"
        "print({'openai', 'aiohttp'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
