"""What is particular to the Responses API."""

import pytest

from telo_jupyter.errors import InvokeError
from tests.support.chat_server import SEVER
from tests.support.protocols import ResponsesServer, event

TOOLS = [{"name": "peek", "parameters": {"type": "object", "properties": {}}}]
CALL = {"type": "function_call", "call_id": "a", "name": "peek", "arguments": "{}"}
REASONING = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "opaque"}


@pytest.fixture
def server():
    with ResponsesServer() as started:
        yield started


@pytest.fixture
def model(telo, server):
    telo.declare(server.declaration("M"))
    return telo["M"]


def message(text, **members):
    content = [{"type": "output_text", "text": text}]
    return {"type": "message", "role": "assistant", "content": content, **members}


def replayed(model, server, *items):
    server.raw(body={"status": "completed", "output": items})
    model.invoke(after=model.invoke(prompt="Look", tools=TOOLS), prompt="Go on", tools=TOOLS)
    return server.sent["input"][1:-1]


def test_nothing_is_stored_and_optional_arguments_stay_optional(model, server):
    model.invoke(prompt="Look", tools=TOOLS)
    assert server.sent == {
        "model": "m",
        "input": [{"type": "message", "role": "user", "content": "Look"}],
        "store": False,
        "tools": [{"type": "function", **TOOLS[0], "strict": False}],
        "stream": False,
    }


def test_every_item_is_replayed_in_order(model, server):
    items = [REASONING, message("Looking.", id="m_1", phase="commentary"), CALL | {"id": "fc_1"}]
    assert replayed(model, server, *items) == items


def test_reasoning_that_the_server_would_have_to_look_up_is_not_replayed(model, server):
    unstored = REASONING | {"encrypted_content": None}
    assert replayed(model, server, unstored, CALL | {"id": "fc_1"}) == [CALL]


def test_reasoning_that_led_to_nothing_is_not_replayed(model, server):
    assert replayed(model, server, REASONING) == []


def test_two_messages_are_two_paragraphs_buffered_or_streamed(model, server):
    whole = {"status": "completed", "output": [message("One."), message("Two.")]}
    server.raw(body=whole)
    server.raw(
        body=event("response.output_text.delta", delta="One.", output_index=0)
        + event("response.output_text.delta", delta="Two.", output_index=1)
        + event("response.completed", response=whole)
    )
    assert [model.invoke(prompt="Hi").text for _ in range(2)] == ["One.\n\nTwo."] * 2


def test_a_refusal_is_text_that_was_filtered(model, server):
    refusal = {"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}
    server.raw(body={"status": "completed", "output": [refusal]})
    result = model.invoke(prompt="Hi")
    assert (result.text, result.finish_reason) == ("No.", "content-filter")


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [("max_output_tokens", "length"), ("content_filter", "content-filter"), ("steered", "other")],
)
def test_why_an_answer_is_incomplete(model, server, theirs, ours):
    server.reply("Ni", finish=theirs)
    assert model.invoke(prompt="Hi").finish_reason == ours


def test_an_answer_that_is_only_queued_is_an_error(model, server):
    server.raw(body={"status": "queued", "output": []})
    with pytest.raises(InvokeError, match="Status: queued"):
        model.invoke(prompt="Hi")


def test_a_wrapped_answer_that_is_cut_keeps_its_text(model, server):
    server.reply('{"value": [1', SEVER)
    with pytest.raises(InvokeError, match="broke off") as caught:
        list(model.stream(prompt="Hi", schema={"type": "array"}))
    assert caught.value.partial.text == '{"value": [1'


@pytest.mark.parametrize("streamed", [False, True])
def test_commentary_is_reasoning_and_the_extras_are_kept(model, server, streamed):
    token = {"token": "7", "logprob": -0.5}
    answer = message("7", phase="final_answer")
    answer["content"][0] |= {
        "logprobs": [{**token, "top_logprobs": [token]}],
        "annotations": [{"type": "file_citation", "filename": "a.pdf", "file_id": "f"}],
    }
    picture = {"type": "image_generation_call", "result": "AAAA", "output_format": "webp"}
    items = [message("Or 8?", phase="commentary"), answer, picture]
    response = {"status": "completed", "output": items}
    events = [
        event("response.output_item.added", output_index=0, item=items[0]),
        event("response.output_text.delta", output_index=0, delta="Or 8?"),
        event("response.output_text.delta", output_index=1, delta="7"),
        event("response.completed", response=response),
    ]
    server.raw(body="".join(events) if streamed else response)
    result = model.invoke(prompt="x")
    assert (result.text, result.reasoning) == ("7", "Or 8?")
    assert result.logprobs == [{**token, "top": [token]}]
    assert result.citations == [{"title": "a.pdf"}]
    assert result.images == [{"type": "image", "data": "AAAA", "mediaType": "image/webp"}]


def test_logprobs_are_asked_for_beside_what_else_is_included(model, server):
    own = ["reasoning.encrypted_content"]
    model.invoke(prompt="x", options={"logprobs": True, "topLogprobs": 2, "include": own})
    assert server.sent["include"] == [*own, "message.output_text.logprobs"]
    assert server.sent["top_logprobs"] == 2
    assert "logprobs" not in server.sent
    model.invoke(prompt="x", options={"logprobs": False})
    assert not server.sent.keys() & {"logprobs", "include"}
