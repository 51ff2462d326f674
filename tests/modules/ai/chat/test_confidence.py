import json
from typing import Literal

import pytest
from pydantic import BaseModel, Field

from telo_jupyter.errors import InvokeError
from telo_jupyter.notebook.views import answer
from tests.support.sure_server import MOOD, SureServer, declare, token


@pytest.fixture
def server():
    with SureServer() as started:
        yield started


class Verdict(BaseModel):
    why: str
    mood: Literal["good", "bad"] = Field(alias="overallMood")
    is_spam: bool


def verdict_tokens():
    return [
        token('{"why": "Not bad.", "overallMood": "'),
        token("good", 0.6, bad=0.2, The=0.2),
        token('", "is_spam":'),
        token(" false", 0.9, **{" true": 0.1}),
        token("}"),
    ]


def test_a_bare_choice_has_one_number_which_the_views_show(telo, server):
    result = declare(telo, server).invoke(prompt="bad 0.999", schema=MOOD, confidence=True)
    assert (result.value, result.confidence) == ("bad", pytest.approx(0.999))
    assert result["confidence"] == result.confidence
    assert "confidence 0.99 " in answer.plain(result) and "confidence 0.99 " in answer.html(result)


def test_a_record_has_one_for_each_choice_by_its_python_name(telo, server):
    server.tokens(*verdict_tokens())
    stream = declare(telo, server).stream(prompt="?", schema=Verdict, confidence=True)
    *_, finish = stream
    assert finish["confidence"] == pytest.approx({"mood": 0.75, "is_spam": 0.9})
    assert "confidence: mood 0.75, is_spam 0.90" in answer.plain(stream.result)


def test_log_probabilities_are_asked_for_only_with_it(telo, server):
    model = declare(telo, server)
    assert model.invoke(prompt="good 0.7", schema=MOOD).confidence is None
    model.invoke(prompt="good 0.7", schema=MOOD, confidence=True)
    model.invoke(prompt="good 0.7", schema=MOOD, confidence=True, options={"topLogprobs": 3})
    assert [each.body.get("top_logprobs") for each in server.requests] == [None, 20, 3]


def test_a_server_that_lists_fewer_tokens_is_asked_for_fewer_from_then_on(telo, server):
    model = declare(telo, server)
    server.raw(400, {"error": {"message": "top_logprobs must be between 0 and 5."}})
    for _ in range(2):
        result = model.invoke(prompt="good 0.7", schema=MOOD, confidence=True)
        assert result.confidence == pytest.approx(0.7)
    assert [each.body["top_logprobs"] for each in server.requests] == [20, 5, 5]


@pytest.mark.parametrize("options", [{}, {"logprobs": True}])
def test_the_tokens_are_kept_only_if_they_were_asked_for(telo, server, options):
    model = declare(telo, server, options=options)
    result = model.invoke(prompt="good 0.7", schema=MOOD, confidence=True)
    assert result.probabilities == [{"value": "good", "probability": pytest.approx(0.7)}]
    assert bool(result.logprobs) == bool(options)


def test_a_draft_in_the_reasoning_does_not_count(telo, server):
    draft = [token('Say "'), token("bad", 0.5, good=0.5), token('"?</think>"')]
    server.tokens(*draft, token("good", 0.6, bad=0.4), token('"'))
    stream = declare(telo, server).stream(prompt="?", schema=MOOD, confidence=True)
    assert list(stream)[-1]["confidence"] == pytest.approx(0.6)


def test_the_responses_api(telo, server):
    tokens = [token('{"value":"'), token("bad", 0.6, good=0.4), token('"}')]
    text = {"type": "output_text", "text": '{"value":"bad"}', "logprobs": tokens}
    server.raw(200, {"status": "completed", "output": [{"type": "message", "content": [text]}]})
    result = declare(telo, server, api="responses").invoke(prompt="?", schema=MOOD, confidence=True)
    assert (result.value, result.confidence) == ("bad", pytest.approx(0.6))
    body = server.requests[0].body
    assert (body["include"], body["top_logprobs"]) == (["message.output_text.logprobs"], 20)


def test_a_corrected_answer_has_the_confidence_of_the_correction(telo, server):
    server.tokens(token('"'), token("fine", 0.99), token('"'))
    server.tokens(token('"'), token("good", 0.6, bad=0.4), token('"'))
    result = declare(telo, server).invoke(prompt="?", schema=MOOD, confidence=True)
    assert result.confidence == pytest.approx(0.6)


@pytest.mark.parametrize("schema", [None, str, {"type": "object"}, list[bool], Literal["only"]])
def test_with_no_choice_it_is_refused_before_any_call(telo, server, schema):
    with pytest.raises(InvokeError, match="A confidence is that of a choice"):
        declare(telo, server).invoke(prompt="good 0.7", schema=schema, confidence=True)
    assert not server.requests


@pytest.mark.parametrize("refuses", [False, True])
def test_a_server_that_gives_none_is_named(telo, server, refuses):
    for _ in range(2 * refuses):
        server.raw(400, {"error": {"message": "logprobs are not supported with this model."}})
    server.reply('"good"')
    with pytest.raises(InvokeError, match=r"M .* gives no log-probabilities") as caught:
        declare(telo, server).invoke(prompt="?", schema=MOOD, confidence=True)
    assert (caught.value.code, caught.value.partial.value) == ("ERR_NO_CONFIDENCE", "good")


def test_tokens_that_do_not_spell_the_choice_are_noticed(telo, server):
    choice = {"message": {"content": '"good"'}, "logprobs": {"content": [token("\ufffd")]}}
    server.raw(200, {"choices": [choice | {"finish_reason": "stop"}]})
    result = declare(telo, server).invoke(prompt="?", schema=MOOD, confidence=True)
    assert result.confidence is None and "do not spell" in result.notices[0]


def test_an_agents_answer_is_asked_for_again_without_its_tools(telo, server, names):
    names["look"] = lambda: "Fine."
    declare(telo, server)
    tools = {"kind": "Python.Tools", "functions": ["look"]}
    agent = {"model": {"kind": "AiOpenai.OpenaiModel", "model": "m", "baseUrl": server.url}}
    agent |= {"kind": "Ai.Agent", "metadata": {"name": "A"}}
    telo.declare(json.dumps(agent | {"toolProviders": [{"provider": tools}]}))
    server.reply(tool_calls=[("look", {})])
    server.reply('"good"')
    server.tokens(token('"'), token("good", 0.6, bad=0.4), token('"'))
    result = telo["A"].invoke(prompt="?", schema=MOOD, confidence=True)
    assert (len(result.steps), result.confidence) == (1, pytest.approx(0.6))
    asked = [("tools" in each.body, "logprobs" in each.body) for each in server.requests]
    assert asked == [(True, False), (True, False), (False, True)]
