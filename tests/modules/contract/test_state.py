"""Opaque state goes back to where it came from, and a history can move anywhere."""

import json

import pytest

from tests.support.protocols import SERVERS, SIGNATURE

THOUGHT = "A private thought."
PORTO = ("population", {"city": "Porto"})


@pytest.fixture
def earlier(model, server, agent):
    """Two rounds with tools, whose calls have the same id."""
    for _ in range(2):
        server.reply(reasoning=THOUGHT, tool_calls=[PORTO])
    server.reply("231,800.")
    parts = agent().stream(prompt="Porto?")
    list(parts)
    return parts.result


def has_state(server):
    return any(mark in json.dumps(server.sent) for mark in (THOUGHT, SIGNATURE))


def test_state_goes_back_to_its_maker_even_from_a_file(earlier, server, agent, api):
    agent().invoke(after=json.loads(json.dumps(earlier.messages, sort_keys=True)), prompt="Sure?")
    wire = json.dumps(server.sent)
    assert (wire.count(THOUGHT), wire.count(SIGNATURE)) == (2, 0 if api == "chat" else 2)


@pytest.mark.parametrize("other_api", SERVERS)
def test_a_history_moves_to_another_server_without_it(telo, earlier, agent, other_api):
    with SERVERS[other_api]() as other:
        telo.declare(other.declaration("Other"))
        other.reply("Yes.")
        assert agent("Other").invoke(after=earlier, prompt="Sure?").text == "Yes."
    assert not has_state(other)
    wire = json.dumps(other.sent)
    assert wire.count("231800") == 2
    # Only chat completions takes the same id twice.
    assert wire.count('"call_0"') == (4 if other_api == "chat" else 2)


def test_another_model_at_the_same_address_gets_none(telo, earlier, server, agent):
    telo.declare(server.declaration("M", model="another"))
    agent().invoke(after=earlier, prompt="Sure?")
    assert not has_state(server)


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_another_protocol_at_the_same_address_gets_none(telo, earlier, server, agent, api):
    other = SERVERS["responses" if api == "chat" else "chat"]
    telo.declare(json.dumps(json.loads(server.declaration("M")) | {"api": other.api}))
    choice = {"message": {"content": "Yes."}, "finish_reason": "stop"}
    server.raw(body={"choices": [choice], "output": []})
    agent().invoke(after=earlier, prompt="Sure?")
    assert not has_state(server)


def test_an_edited_answer_is_sent_as_edited(model, server):
    server.reply("Nine.", reasoning=THOUGHT)
    asked, answer = model.invoke(prompt="How many?").messages
    model.invoke(after=[asked, {**answer, "content": "Ten."}], prompt="Sure?")
    assert not has_state(server)
    assert "Ten." in json.dumps(server.sent)


def test_state_that_its_maker_refuses_is_left_out(earlier, server, agent):
    server.raw(400, {"error": {"message": "Invalid `signature` in `thinking` block"}})
    server.reply("Yes.")
    assert agent().invoke(after=earlier, prompt="Sure?").text == "Yes."
    assert not has_state(server)


@pytest.mark.parametrize("api", ["chat"])
@pytest.mark.parametrize(
    ("refusal", "stand_in"),
    [
        ("Function call is missing a thought_signature", "skip_thought_signature_validator"),
        ("The `reasoning_content` in the thinking mode must be passed", '"reasoning_content": ""'),
    ],
)
def test_a_server_that_demands_state_of_foreign_calls(model, server, refusal, stand_in):
    call = {"id": "a", "name": "population", "arguments": {}}
    turn = {"role": "assistant", "content": "", "toolCalls": [call]}
    server.raw(400, {"error": {"message": refusal}})
    model.invoke(messages=[turn, {"role": "tool", "toolCallId": "a", "content": "9"}])
    assert [stand_in in json.dumps(request.body) for request in server.requests] == [False, True]
