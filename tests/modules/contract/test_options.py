"""One option means the same on every protocol, or is refused."""

import pytest

from telo_jupyter.errors import InvokeError

SHAPE = {"type": "object", "properties": {"n": {"type": "integer"}}, "additionalProperties": False}
FORMAT = {"type": "json_schema", "json_schema": {"name": "n", "schema": SHAPE}}
FLAT_FORMAT = {"type": "json_schema", "name": "n", "schema": SHAPE, "strict": False}
JSON = {"type": "json_object"}
SERIAL = {"tool_choice": "required", "parallel_tool_calls": False}
LIMITS = ({"max_tokens": 5}, {"max_output_tokens": 5}, {"max_tokens": 5})
#: The options, then what chat, responses and messages send, or the word that their error has.
CASES = [
    ({"maxTokens": 5}, *LIMITS),
    ({"maxOutputTokens": 5}, *LIMITS),
    ({"topP": 0.5, "seed": None}, *[{"top_p": 0.5}] * 3),
    (
        {"reasoningEffort": "high"},
        {"reasoning_effort": "high"},
        {"reasoning": {"effort": "high"}},
        {
            "output_config": {"effort": "high"},
            "thinking": {"type": "adaptive", "display": "summarized"},
        },
    ),
    (
        {"reasoningEffort": "none"},
        {"reasoning_effort": "none"},
        {"reasoning": {"effort": "none"}},
        {"thinking": {"type": "disabled"}},
    ),
    (
        {"reasoningEffort": "minimal"},
        {"reasoning_effort": "minimal"},
        {"reasoning": {"effort": "minimal"}},
        "reasoningEffort",
    ),
    (
        {"responseFormat": FORMAT},
        {"response_format": FORMAT},
        {"text": {"format": FLAT_FORMAT}},
        {"output_config": {"format": {"type": "json_schema", "schema": SHAPE}}},
    ),
    ({"responseFormat": JSON}, {"response_format": JSON}, {"text": {"format": JSON}}, "schema"),
    ({"stop": "END"}, {"stop": "END"}, "'stop'.*\n.*api: chat", {"stop_sequences": ["END"]}),
    ({"presencePenalty": 1}, {"presence_penalty": 1}, "presencePenalty", "presencePenalty"),
    (
        {"toolChoice": "required", "parallelToolCalls": False},
        SERIAL,
        SERIAL,
        {"tool_choice": {"type": "any", "disable_parallel_tool_use": True}},
    ),
]
ALWAYS_SENT = {"model", "messages", "input", "system", "tools", "store", "stream", "max_tokens"}


@pytest.mark.parametrize("case", CASES, ids=lambda case: " ".join(case[0]))
def test_an_option(model, server, api, case):
    options, expected = case[0], case[1 + ["chat", "responses", "messages"].index(api)]
    inputs = {"prompt": "Hi", "options": options, "tools": [{"name": "f", "parameters": {}}]}
    if isinstance(expected, str):
        with pytest.raises(InvokeError, match=expected):
            model.invoke(**inputs)
        assert not server.requests
        return
    model.invoke(**inputs)
    shown = expected.keys() | (server.sent.keys() - ALWAYS_SENT)
    assert {name: server.sent[name] for name in shown} == expected
