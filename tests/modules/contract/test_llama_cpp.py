"""Each protocol against a server that we did not write, with SmolLM2-135M behind it."""

import pytest

from telo_jupyter.errors import InvokeError
from telo_jupyter.testing import check_model
from tests.support.llama_server import llama_server
from tests.support.protocols import declaration

pytestmark = pytest.mark.real_model

KEY = "llama-0123456789"
QUESTION = "Population of Porto?"
LARGE = {
    "type": "object",
    "properties": {"large": {"type": "boolean"}},
    "required": ["large"],
    "additionalProperties": False,
}
FORCED = {"toolChoice": "required", "parallelToolCalls": False, "maxTokens": 60}


@pytest.fixture(scope="module")
def address():
    with llama_server(KEY) as started:
        yield f"{started}/v1"


@pytest.fixture
def model(telo, address, api, monkeypatch):
    monkeypatch.setenv("LLAMA_KEY", KEY)
    telo.declare("""
        kind: Telo.Application
        metadata: {name: app}
        secrets: {key: {env: LLAMA_KEY, type: string}}
    """)
    fields = {"apiKey": "${{ secrets.key }}", "options": {"temperature": 0, "maxTokens": 4}}
    # The server closes a connection after a stream, and the next request may be on its way by then.
    telo.declare(declaration(api, "M", address, maxRetries=2, **fields))
    return telo["M"]


def test_the_checks_for_provider_authors(model):
    assert "tool history" in check_model(model)


def test_buffered_and_streamed_answers_end_at_the_limit(model):
    result = model.invoke(prompt=QUESTION)
    *deltas, finish = model.stream(prompt=QUESTION)
    assert len(deltas) > 1
    assert "".join(part["delta"] for part in deltas) == result.text
    assert (result.finish_reason, finish["finishReason"]) == ("length", "length")
    assert finish["usage"]["completionTokens"] == result.usage.completion_tokens == 4
    assert 0 < finish["usage"]["cachedTokens"] <= finish["usage"]["promptTokens"]
    assert finish["usage"]["promptTokens"] == result.usage.prompt_tokens


def test_a_real_tool_call_runs_and_its_result_goes_back(model, agent, names):
    once = agent(maxSteps=1, onMaxSteps="return")
    result = once.invoke(prompt=QUESTION, options=FORCED)
    list(once.stream(prompt=QUESTION, options=FORCED))
    assert names["asked"] == ["Porto", "Porto"]
    assert [message["role"] for message in result.messages] == ["user", "assistant", "tool"]
    told = model.invoke(after=result).usage.prompt_tokens
    longer = [*result.messages[:-1], {**result.messages[-1], "content": "231800123"}]
    # Each digit is a token, so the model was shown the result.
    assert model.invoke(after=longer).usage.prompt_tokens == told + 3


def test_a_real_call_that_is_cut_does_not_run(model, agent, names):
    once = agent(maxSteps=1, onMaxSteps="return")
    result = once.invoke(prompt=QUESTION, options=FORCED | {"maxTokens": 23})
    assert "invalidArguments" in result.messages[1]["toolCalls"][0]
    assert names["asked"] == []


def test_a_typed_answer_fits_or_is_an_error(model, api):
    """llama.cpp enforces a schema on chat completions only, and this model is too small to obey."""
    schema = {"type": "object", "properties": {"city": {"enum": ["Porto"]}}, "required": ["city"]}
    inputs = {"prompt": QUESTION, "schema": schema | {"additionalProperties": False}}
    if api == "chat":
        assert model.invoke(**inputs, options={"maxTokens": 30}).value == {"city": "Porto"}
    else:
        with pytest.raises(InvokeError, match="does not fit the schema"):
            model.invoke(**inputs)


@pytest.mark.parametrize("api", ["chat"])
def test_the_confidences_of_opposite_answers_add_up_to_one(model):
    """A bias forces each answer, and the server reports the chances as they were without it."""
    inputs = {"prompt": "Is Porto large?", "schema": LARGE, "confidence": True}
    no = model.invoke(**inputs, options={"logitBias": [[" true", -100]], "maxTokens": 30})
    *_, yes = model.stream(**inputs, options={"logitBias": [[" false", -100]], "maxTokens": 30})
    assert no.value == {"large": False} and 0.05 < no.confidence["large"] < 0.45
    assert no.confidence["large"] + yes["confidence"]["large"] == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("api", ["responses"])
def test_a_protocol_in_which_it_gives_no_log_probabilities_says_so(model):
    options = {"grammar": r'root ::= "{\"large\": true}"', "maxTokens": 30}
    with pytest.raises(InvokeError, match="gives no log-probabilities"):
        model.invoke(prompt="Is Porto large?", schema=LARGE, options=options, confidence=True)


def test_a_model_that_cannot_see_says_so(model):
    with pytest.raises(InvokeError, match="did not take an image"):
        model.invoke(prompt=[{"type": "image", "data": b"\x89PNG", "mediaType": "image/png"}])


def test_a_prompt_that_is_too_long(model):
    with pytest.raises(InvokeError, match="the prompt is too long"):
        model.invoke(prompt="word " * 3000)


def test_a_wrong_key(model, monkeypatch):
    monkeypatch.setenv("LLAMA_KEY", "another-0123456789")
    with pytest.raises(InvokeError, match="did not accept the credentials"):
        model.invoke(prompt=QUESTION)
