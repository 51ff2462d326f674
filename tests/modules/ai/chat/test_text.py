import pytest
from hypothesis import given
from hypothesis import strategies as st

from telo_jupyter import InvokeError, TeloError
from telo_jupyter.secrets.masking import DeltaMask, mask
from tests.support.scripted import USAGE, calls, scripted

FINISH = {"type": "finish", "usage": USAGE, "finishReason": "stop"}
DELTA = {"type": "text-delta", "delta": "So far"}


def text_kind(telo, *replies, kind="Ai.Text", fields=""):
    model = scripted(telo, *replies)
    telo.declare(f"kind: {kind}\nmetadata: {{name: T}}\nmodel: !ref M\n{fields}")
    return telo["T"], model


def user(content):
    return {"role": "user", "content": content}


def system(content):
    return {"role": "system", "content": content}


def test_a_result_has_the_answer_the_conversation_and_telos_shape(telo):
    bot, _ = text_kind(telo, "Nine rows.", fields="system: Count.")
    result = bot.invoke(prompt="How many?")
    assert (str(result), result.finish_reason, result.steps) == ("Nine rows.", "stop", [])
    assert result.messages == [
        system("Count."),
        user("How many?"),
        {"role": "assistant", "content": "Nine rows."},
    ]
    assert result.to_dict() == {
        "text": "Nine rows.",
        "usage": {**USAGE, "unit": "tokens", "total": 6},
        "finishReason": "stop",
    }


@pytest.mark.parametrize(
    ("inputs", "sent"),
    [
        ({"prompt": ""}, [system("Own"), user("")]),
        ({"prompt": "a", "system": ""}, [system(""), user("a")]),
        (
            {"messages": [system("x"), user("a"), system("y")]},
            [system("Own"), user("a"), system("y")],
        ),
    ],
)
def test_the_system_text_goes_first(telo, inputs, sent):
    bot, model = text_kind(telo, "ok", fields="system: Own")
    bot.invoke(**inputs)
    assert model.requests[0]["messages"] == sent


def test_options_merge_one_level_deep(telo):
    bot, model = text_kind(telo, fields="options: {a: 1, b: {x: 1}}")
    bot.invoke(prompt="x", options={"b": {"y": 2}})
    assert model.requests[0]["options"] == {"a": 1, "b": {"y": 2}}


@pytest.mark.parametrize(
    ("inputs", "code", "words"),
    [
        ({}, "ERR_INVALID_INPUT", "either 'prompt' or 'messages'"),
        ({"prompt": "a", "messages": [user("b")]}, "ERR_INVALID_INPUT", "either"),
        ({"messages": []}, "ERR_INVALID_INPUT", "at least one"),
        ({"prompt": 5}, "ERR_INPUT_INVALID", "'prompt' should be a string or a list"),
        ({"promt": "a"}, "ERR_INPUT_INVALID", "did you mean 'prompt'"),
        (
            {"messages": [{"role": "bot", "content": "a"}]},
            "ERR_INPUT_INVALID",
            "'messages[0].role'",
        ),
        ({"messages": [user([])]}, "ERR_INPUT_INVALID", "'messages[0].content'"),
        (
            {"messages": [user([{"type": "text"}])]},
            "ERR_INPUT_INVALID",
            "content[0].text' is missing",
        ),
        ({"messages": [{"role": "tool", "content": "a"}]}, "ERR_INPUT_INVALID", "toolCallId"),
    ],
)
def test_bad_inputs_never_reach_the_model(telo, inputs, code, words):
    bot, model = text_kind(telo)
    with pytest.raises(InvokeError) as caught:
        bot.invoke(**inputs)
    assert (caught.value.code, model.requests) == (code, [])
    assert words in str(caught.value)


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ([DELTA], "no 'finish' part"),
        ([FINISH, DELTA], "a part came after 'finish'"),
        (["text"], "in a stream part, it should be"),
        ([{"type": "text-delta", "delta": 5}], "'delta' should be a string"),
        ([{**FINISH, "finishReason": "done"}], "'finishReason' should be 'stop'"),
        ([{**FINISH, "usage": {**USAGE, "totalTokens": -1}}], "'usage.totalTokens'"),
        ([{**FINISH, "finish_reason": "stop"}], "'finish_reason' is not expected"),
        (calls(("f", {})), "given no tools"),
    ],
)
def test_a_broken_contract_names_the_provider_and_the_member(telo, parts, words):
    bot, _ = text_kind(telo, parts)
    with pytest.raises(InvokeError, match=r"^M \(Self\.ScriptedM\) broke its contract") as caught:
        bot.invoke(prompt="x")
    assert caught.value.code == "ERR_CONTRACT_VIOLATION"
    assert words in str(caught.value)


def test_a_failure_keeps_its_code_and_the_text_so_far(telo):
    bot, _ = text_kind(telo, [DELTA, InvokeError("ERR_MINE", "It broke.")])
    with pytest.raises(InvokeError) as caught:
        bot.invoke(prompt="x")
    error = caught.value
    assert (error.code, str(error)) == ("ERR_MINE", "It broke.")
    assert (error.partial.text, error.partial.state) == ("So far", "failed")


def test_a_bug_in_a_provider_is_shown_with_its_line(telo):
    bot, _ = text_kind(telo, ZeroDivisionError("oops"))
    with pytest.raises(TeloError, match=r"oops\nZeroDivisionError in M \(.*in stream\(\)"):
        bot.invoke(prompt="x")


def test_an_error_part_ends_a_stream_and_fails_a_call(telo):
    failure = {"type": "error", "error": {"message": "No.", "code": "ERR_NO"}}
    bot, _ = text_kind(telo, [DELTA, failure], [DELTA, failure], kind="Ai.TextStream")
    assert list(bot.stream(prompt="x")) == [DELTA, failure]
    with pytest.raises(InvokeError, match="No"):
        bot.invoke(prompt="x")


def test_a_stream_adds_unit_and_total_unless_the_model_gave_them(telo):
    own = {**USAGE, "unit": "credits", "total": 1}
    bot, _ = text_kind(telo, [FINISH], [{**FINISH, "usage": own}], [FINISH], kind="Ai.TextStream")
    assert next(bot.stream(prompt="x"))["usage"] == {**USAGE, "unit": "tokens", "total": 6}
    assert next(bot.stream(prompt="x"))["usage"] == own
    assert list(telo["M"].stream(prompt="x")) == [FINISH]


def test_a_bare_model_takes_tools_and_gives_its_calls(telo):
    model = scripted(telo, calls(("f", {"a": 1})))
    tools = [{"name": "f", "parameters": {"type": "object"}}]
    result = telo["M"].invoke(messages=[user("x")], tools=tools)
    assert model.requests[0]["tools"] == tools
    assert result["toolCalls"] == [{"id": "call_0_0", "name": "f", "arguments": {"a": 1}}]


def test_a_long_answer_arrives_whole(telo):
    deltas = [{"type": "text-delta", "delta": f"{n:09} "} for n in range(20_000)]
    bot, _ = text_kind(telo, [*deltas, FINISH])
    assert bot.invoke(prompt="x").text == "".join(part["delta"] for part in deltas)


def test_after_continues_and_branches_with_no_hidden_history(telo):
    opaque = {"origin": "here"}
    bot, model = text_kind(telo, {"text": "One", "finishReason": "stop", "providerData": opaque})
    first = bot.invoke(prompt="Start")
    bot.invoke(after=first, prompt="Left")
    bot.invoke(after=first, prompt="Right")
    history = [user("Start"), {"role": "assistant", "content": "One", "providerData": opaque}]
    assert [request["messages"] for request in model.requests[1:]] == [
        [*history, user("Left")],
        [*history, user("Right")],
    ]
    with pytest.raises(InvokeError, match="Add a prompt"):
        bot.invoke(after=first)
    with pytest.raises(InvokeError, match="not a str"):
        bot.invoke(after=first.text, prompt="x")


@given(st.lists(st.sampled_from(["s", "sk", "sk-", "sk-ab", "absk-cd", "cd", "sk-absk-cd", " "])))
def test_masking_deltas_equals_masking_their_whole_text(deltas):
    secrets, masker = ["sk-absk-cd"], DeltaMask()
    shown = [piece for delta in deltas for piece in masker.feed(delta, secrets)] + masker.flush()
    assert "".join(shown) == mask("".join(deltas), secrets)
