"""What is sent."""

import pytest

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.openai.strict import is_strict
from tests.support.chat_client import HELLO, drain, invoke, stream, with_client
from tests.support.chat_server import ChatServer, chunk

PIXEL = {"type": "image", "data": b"\x89PNG", "mediaType": "image/png"}
SENT_PIXEL = {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw=="}}
CLOSED = {
    "type": "object",
    "properties": {"n": {"type": "integer"}},
    "required": ["n"],
    "additionalProperties": False,
}


@pytest.fixture
def server():
    with ChatServer() as server:
        yield server


def sent(server, request=HELLO, **fields):
    invoke(server.url, request, **fields)
    return server.requests[-1].body


def after_call(call, **message):
    turn = {"role": "assistant", "content": "", "toolCalls": [call], **message}
    result = {"role": "tool", "toolCallId": call["id"], "content": "9"}
    return {"messages": [*HELLO["messages"], turn, result]}


def test_only_what_was_set_is_sent(server):
    assert sent(server, {**HELLO, "tools": [], "options": {}}) == {
        "model": "m",
        **HELLO,
        "stream": False,
    }
    stream(server.url)
    usage = {"stream_options": {"include_usage": True}}
    assert server.requests[-1].body == {"model": "m", **HELLO, "stream": True, **usage}
    assert server.requests[-1].path == "/v1/chat/completions"


def test_options_merge_whatever_their_spelling(server):
    defaults = {"top_p": 1, "seed": 3, "maxCompletionTokens": 9, "logitBias": {"keepCase": 1}}
    options = {"topP": 0.5, "seed": None, "maxTokens": 5, "stream": True}
    assert sent(server, {**HELLO, "options": options}, options=defaults) == {
        "model": "m",
        **HELLO,
        "top_p": 0.5,
        "logit_bias": {"keepCase": 1},
        "max_tokens": 5,
        "stream": False,
    }


def test_images_as_bytes_or_wrapped_base64(server):
    content = [{"type": "text", "text": "See"}, PIXEL, {**PIXEL, "data": "iVBO\nRw==\n"}]
    body = sent(server, {"messages": [{"role": "user", "content": content}]})
    assert body["messages"][0]["content"] == [content[0], SENT_PIXEL, SENT_PIXEL]


def test_images_of_tools_follow_the_whole_run_of_results(server):
    messages = [
        {"role": "tool", "toolCallId": "a", "content": [PIXEL]},
        {"role": "tool", "toolCallId": "b", "content": "9"},
    ]
    note = "(tool returned image content — see the following message)"
    assert sent(server, {"messages": messages})["messages"] == [
        {"role": "tool", "tool_call_id": "a", "content": note},
        {"role": "tool", "tool_call_id": "b", "content": "9"},
        {"role": "user", "content": [SENT_PIXEL]},
    ]


@pytest.mark.parametrize(
    ("inputs", "problem"),
    [
        ({"messages": [{"role": "system", "content": [PIXEL]}]}, "cannot hold an image"),
        ({**HELLO, "options": {"temperature": float("nan")}}, "must be JSON"),
        ({**HELLO, "options": {"stop": {"a"}}}, "must be JSON"),
    ],
)
def test_what_cannot_be_sent_is_refused(server, inputs, problem):
    with pytest.raises(InvokeError, match=problem):
        invoke(server.url, inputs)
    assert not server.requests


def test_a_lone_surrogate_in_a_prompt_is_sent_as_valid_text(server):
    body = sent(server, {"messages": [{"role": "user", "content": "a\udce9"}]})
    assert body["messages"][0]["content"] == "a\ufffd"


def test_tool_names_are_mapped_there_and_back(server):
    ours = ["files.read", "files_read", "x" * 80, "x" * 81, "größe"]
    request = {**HELLO, "tools": [{"name": name, "parameters": CLOSED} for name in ours]}
    theirs = [tool["function"]["name"] for tool in sent(server, request)["tools"]]
    assert theirs[1] == "files_read"
    assert len(set(theirs)) == len(ours)
    assert all(name.isascii() and name.isidentifier() and len(name) <= 64 for name in theirs)
    server.reply(tool_calls=[(name, {}) for name in theirs])
    assert [call["name"] for call in invoke(server.url, request)["toolCalls"]] == ours


def test_a_history_holds_valid_names_ids_and_arguments(server):
    call = {"id": "foreign|" * 9, "name": "files.read", "invalidArguments": '{"pa'}
    _, turn, result = sent(server, after_call(call))["messages"]
    assert turn["content"] is None
    assert turn["tool_calls"][0]["function"] == {"name": "files_read", "arguments": "{}"}
    assert turn["tool_calls"][0]["id"] == result["tool_call_id"]
    assert len(result["tool_call_id"]) == 9


def test_state_goes_back_only_to_the_server_that_made_it(server):
    signature = {"google": {"thought_signature": "c2ln"}}
    call = {"id": "functions.peek:0", "function": {"name": "peek"}, "extra_content": signature}
    block = {"type": "reasoning.text", "index": 0}
    server.raw(
        body=chunk({"reasoning": "Lo", "reasoning_details": [{**block, "text": "Lo"}]})
        + chunk({"reasoning": "ok", "reasoning_details": [{**block, "text": "ok"}]})
        + chunk({"reasoning_details": [{**block, "signature": "s"}]})
        + chunk({"tool_calls": [call]}, "tool_calls")
    )
    reply = invoke(f"{server.url}?api-version=1", key="sk-secret")
    assert reply["providerData"]["origin"] == server.url
    history = after_call(reply["toolCalls"][0], providerData=reply["providerData"])

    turn = sent(server, history)["messages"][1]
    assert turn["reasoning"] == "Look"
    assert turn["reasoning_details"] == [{**block, "text": "Look", "signature": "s"}]
    assert turn["tool_calls"][0]["extra_content"] == signature
    assert turn["tool_calls"][0]["id"] == "functions.peek:0"

    with ChatServer() as other:
        turn = sent(other, history)["messages"][1]
    assert turn.keys() == {"role", "content", "tool_calls"}
    assert turn["tool_calls"][0].keys() == {"id", "type", "function"}


def test_a_schema_is_strict_only_if_it_qualifies(server):
    answer = {"name": "answer", "schema": CLOSED, "strict": True}
    assert sent(server, {**HELLO, "schema": CLOSED})["response_format"] == {
        "type": "json_schema",
        "json_schema": answer,
    }
    loose = sent(server, {**HELLO, "schema": {"type": "object"}})["response_format"]
    assert loose["json_schema"] == {"name": "answer", "schema": {"type": "object"}}


@pytest.mark.parametrize(
    ("member", "expected"),
    [
        ({"type": "array", "items": CLOSED}, True),
        ({"anyOf": [{"$ref": "#/$defs/Row"}, {"type": "null"}]}, True),
        ({"type": "array"}, False),
        ({"type": "array", "items": {**CLOSED, "required": []}}, False),
        ({"type": ["object", "null"]}, False),
        ({"type": "string", "format": "uri"}, False),
        ({"type": "integer", "default": 1}, False),
        ({"oneOf": [CLOSED]}, False),
        ({}, False),
        (True, False),
    ],
)
def test_strictness_looks_at_every_level(member, expected):
    assert is_strict({**CLOSED, "properties": {"n": member}, "$defs": {"Row": CLOSED}}) is expected


def twice(server, request):
    async def work(client):
        return [await drain(client.stream(request)) for _ in range(2)]

    assert [error for _, error in with_client(server.url, work)] == [None, None]
    return [request.body for request in server.requests]


def test_a_server_that_refuses_stream_options_is_not_sent_them_again(server):
    server.raw(422, {"detail": "Extra inputs are not permitted"})
    assert ["stream_options" in body for body in twice(server, HELLO)] == [True, False, False]


def test_a_refusal_for_another_reason_does_not_cost_later_calls_their_usage(server):
    async def work(client):
        return [await drain(client.stream(HELLO)) for _ in range(2)]

    server.raw(400, {"message": "Bad temperature"})
    server.raw(400, {"message": "Bad temperature"})
    (_, error), _ = with_client(server.url, work)
    assert "Bad temperature" in error.message
    assert ["stream_options" in r.body for r in server.requests] == [True, False, True]


def test_the_token_limit_takes_the_name_that_the_server_asks_for(server):
    server.raw(400, {"error": {"message": "Use 'max_completion_tokens', not 'max_tokens'."}})
    bodies = twice(server, {**HELLO, "options": {"maxTokens": 5}})
    assert [body.get("max_tokens") for body in bodies] == [5, None, None]
    assert [body.get("max_completion_tokens") for body in bodies] == [None, 5, 5]


def test_ids_are_shortened_for_a_server_that_asks(server):
    server.raw(400, {"message": "Tool call id was call_1 but must have a length of 9."})
    bodies = twice(server, after_call({"id": "call_1", "name": "peek", "arguments": {}}))
    assert [len(body["messages"][2]["tool_call_id"]) for body in bodies] == [6, 9, 9]
