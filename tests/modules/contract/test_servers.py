"""What self-hosted servers and hosted services do beyond their protocol."""

import pytest

from telo_jupyter.errors import InvokeError
from tests.support.protocols import SERVERS, CompletionsServer, MessagesServer

SCHEMA = {
    "type": "object",
    "properties": {"n": {"type": "integer", "description": "Legs in all"}},
    "required": ["n"],
}
TOOLS = [{"name": "peek", "parameters": {"type": "object"}}]
PROSE = "The cat sat on the mat, and slept. " * 1500


@pytest.fixture(params=SERVERS.values(), ids=SERVERS)
def server(request):
    with request.param() as started:
        yield started


@pytest.fixture
def chat():
    with CompletionsServer() as started:
        yield started


@pytest.fixture
def claude():
    with MessagesServer() as started:
        yield started


@pytest.fixture
def declare(telo):
    def declare(server, **fields):
        telo.declare(server.declaration("M", **fields))
        return telo["M"]

    return declare


def failure(model, **inputs):
    with pytest.raises(InvokeError) as caught:
        model.invoke(**{"prompt": "Hi", **inputs})
    return caught.value


def enforces(request):
    return bool(request.body.keys() & {"response_format", "text", "output_config"})


def completion(usage, **members):
    choice = {"message": {"content": "Hi"}, "finish_reason": "stop"}
    return {"choices": [choice], "usage": {"completion_tokens": 1, **usage}, **members}


def test_the_model_reads_the_schema(declare, chat):
    chat.reply('{"n": 4}')
    declare(chat).invoke(prompt="Hi", system="Be brief.", schema=SCHEMA)
    system, _ = chat.sent["messages"]
    assert system["content"].startswith("Be brief.") and "Legs in all" in system["content"]
    assert enforces(chat.requests[0])


def test_a_schema_is_enforced_only_after_a_free_answer_that_does_not_fit(declare, server):
    model, inputs = declare(server), {"prompt": "Hi", "tools": TOOLS, "schema": SCHEMA}
    server.reply(tool_calls=[("peek", {})])
    server.reply('{"n": 4}')
    server.reply("Four.")
    server.reply('{"n": 5}')
    assert model.invoke(**inputs).finish_reason == "tool-calls"
    assert model.invoke(**inputs).text == '{"n": 4}'
    result = model.invoke(**inputs)
    assert (result.text, result.usage.total_tokens) == ('{"n": 5}', 18)
    assert [enforces(each) for each in server.requests] == [False, False, False, True]
    assert ["tools" in each.body for each in server.requests] == [True, True, True, False]
    assert all("Legs in all" in str(each.body) for each in server.requests)


def test_the_free_answer_is_counted_when_the_second_request_fails(declare, telo, chat):
    chat.reply("Four.")
    chat.raw(503, {"error": "busy"}, {"Retry-After": "0"})
    chat.reply('{"n": 4}')
    model = declare(chat, maxRetries=1)
    model.invoke(prompt="Hi", tools=TOOLS, schema=SCHEMA)
    assert telo.usage()[0].usage.total_tokens == 18


@pytest.mark.parametrize(
    ("prompt", "read", "fingerprint"),
    [
        (PROSE, 4096, None),
        (PROSE, 2050, None),
        (PROSE, 2502, "fp_ollama"),
        ("猫坐在垫子上睡觉" * 3000, 4096, "fp_ollama"),
    ],
    ids=["whole", "half", "odd context", "Chinese"],
)
def test_a_cut_prompt_fails(declare, chat, prompt, read, fingerprint):
    chat.raw(200, completion({"prompt_tokens": read}, system_fingerprint=fingerprint))
    error = failure(declare(chat), prompt=prompt)
    assert error.code == "ERR_CONTEXT_LENGTH"
    assert f"read {read:,} tokens" in error.message and "OLLAMA_CONTEXT_LENGTH" in error.message


def test_dropped_early_messages_fail(declare, chat):
    chat.raw(200, completion({"prompt_tokens": 30}, system_fingerprint="fp_ollama"))
    turns = [("user", PROSE), ("assistant", "Read."), ("user", "Who sat?")]
    with pytest.raises(InvokeError, match="cut the prompt"):
        declare(chat).invoke(messages=[{"role": role, "content": text} for role, text in turns])


@pytest.mark.parametrize(
    ("prompt", "usage"),
    [
        (PROSE, {"prompt_tokens": 15_000}),
        (PROSE, {"prompt_tokens": 12}),
        (PROSE, {"prompt_tokens": 2048, "prompt_tokens_details": {"cached_tokens": 13_000}}),
        (("a" + " " * 200) * 900, {"prompt_tokens": 2048}),
        (("=" * 80 + "\n") * 1000, {"prompt_tokens": 2048}),
        ("猫坐在垫子上睡觉" * 500, {"prompt_tokens": 2048}),
        ("नमस्ते दुनिया " * 900, {"prompt_tokens": 2048}),
        (
            [{"type": "image", "data": b"ab " * 99_999, "mediaType": "image/png"}],
            {"prompt_tokens": 2048},
        ),
    ],
    ids=["whole", "cached", "cached apart", "spaces", "rules", "Chinese", "Hindi", "image"],
)
def test_a_prompt_of_few_tokens_is_not_taken_for_cut(declare, chat, prompt, usage):
    chat.raw(200, completion(usage, system_fingerprint="fp_ollama"))
    assert declare(chat).invoke(prompt=prompt).text == "Hi"


def test_reasoning_goes_back_on_a_follow_up_with_tools(declare, chat):
    model = declare(chat)
    chat.reply("Four.", reasoning="Count.")
    first = model.invoke(prompt="Legs?", tools=TOOLS)
    foreign = [{"role": "user", "content": "Eyes?"}, {"role": "assistant", "content": "Two."}]
    messages = [*first.messages, *foreign, {"role": "user", "content": "Tails?"}]
    chat.raw(400, {"error": {"message": "`reasoning_content` must be passed back"}})
    model.invoke(messages=messages, tools=TOOLS)
    sent = [each.get("reasoning_content") for each in chat.sent["messages"]]
    assert sent == [None, "Count.", None, "", None]
    model.invoke(messages=messages)
    assert "reasoning_content" not in str(chat.sent)


def test_a_refused_temperature_is_left_out_with_one_warning(declare, server):
    model = declare(server, options={"temperature": 0})
    server.raw(400, {"error": {"message": "`temperature` is deprecated for this model."}})
    server.reply("Hi")
    server.reply("Hi")
    with pytest.warns(RuntimeWarning, match="refuses 'temperature'") as seen:
        model.invoke(prompt="Hi")
        model.invoke(prompt="Ho")
    assert len(seen.list) == 1
    assert ["temperature" in each.body for each in server.requests] == [True, False, False]


def test_a_model_that_always_thinks_is_asked_to_think_little(declare, claude):
    claude.raw(400, {"error": {"message": '"thinking.type.disabled" is not supported'}})
    claude.reply("Hi")
    declare(claude, options={"reasoningEffort": "none"}).invoke(prompt="Hi")
    assert (claude.sent.get("thinking"), claude.sent["output_config"]) == (None, {"effort": "low"})


@pytest.mark.parametrize(
    "words",
    [
        "The compiled grammar is too large",
        "Schema is too complex for compilation.",
        "Schemas contains too many optional parameters (30)",
    ],
)
def test_a_schema_that_is_too_wide_is_only_stated(declare, claude, words):
    claude.raw(400, {"error": {"message": words}})
    claude.reply('{"n": 4}')
    assert declare(claude).invoke(prompt="Hi", schema=SCHEMA).text == '{"n": 4}'
    assert [enforces(each) for each in claude.requests] == [True, False]


@pytest.mark.parametrize(
    ("status", "word", "requests"), [(429, "false", 1), (500, "false", 1), (400, "true", 2)]
)
def test_the_servers_word_on_retrying(declare, chat, status, word, requests):
    for _ in range(2):
        chat.raw(status, {"error": "no"}, {"x-should-retry": word, "Retry-After": "0"})
    failure(declare(chat, maxRetries=1))
    assert len(chat.requests) == requests


@pytest.mark.parametrize(
    ("status", "error"),
    [
        (429, {"message": "No.", "details": {"error_code": "enforced_spend_limit_reached"}}),
        (400, {"message": "You have reached your specified API usage limits."}),
        (429, {"message": "Rate limit exceeded: free-models-per-day"}),
    ],
)
def test_a_spend_limit_is_not_waited_for(declare, chat, status, error):
    chat.raw(status, {"error": error})
    assert failure(declare(chat, maxRetries=2)).code == "ERR_QUOTA_EXCEEDED"
    assert len(chat.requests) == 1


@pytest.mark.parametrize(
    ("options", "tier", "is_known"),
    [
        ({}, "default", True),
        ({}, "priority", False),
        ({"serviceTier": "flex"}, None, False),
        ({"serviceTier": "priority"}, "default", True),
        ({"webSearchOptions": {}}, None, False),
    ],
)
def test_another_tier_has_no_known_price(declare, chat, options, tier, is_known):
    chat.raw(200, completion({"prompt_tokens": 1000}, service_tier=tier))
    result = declare(chat, model="gpt-4o").invoke(prompt="Hi", options=options)
    assert (result.cost is not None) == is_known


@pytest.mark.parametrize(("lifetime", "is_known"), [("5m", True), ("1h", False)])
def test_one_hour_cache_writes_have_no_known_price(declare, claude, lifetime, is_known):
    usage = {"input_tokens": 5, "output_tokens": 1, "cache_creation_input_tokens": 900}
    claude.reply(
        "Hi", usage=usage | {"cache_creation": {f"ephemeral_{lifetime}_input_tokens": 900}}
    )
    result = declare(claude, model="claude-haiku-4-5").invoke(prompt="Hi")
    assert (result.cost is not None) == is_known


@pytest.mark.parametrize(
    ("slip", "meant"),
    [("temprature", "temperature"), ("maxToken", "maxTokens"), ("topp", "topP"), ("stpo", "stop")],
)
def test_a_misspelt_option(declare, telo, chat, slip, meant):
    telo.declare("kind: Local.Model\nmetadata: {name: Mine}\nmodel: ./absent.gguf")
    for model in (declare(chat), telo["Mine"]):
        assert f"Did you mean '{meant}'?" in failure(model, options={slip: 1}).message
    assert not chat.requests


def test_a_servers_own_options_pass(declare, chat):
    options = {"min_tokens": 1, "top_n_sigma": 1, "reasoning_format": "raw", "best_of": 2}
    declare(chat).invoke(prompt="Hi", options=options)
    assert options.items() <= chat.sent.items()
