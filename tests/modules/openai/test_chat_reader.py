"""Reading bodies, with no network in between."""

import asyncio
import json
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.hosted.client import collect
from telo_jupyter.modules.hosted.response.reading import read_parts
from telo_jupyter.modules.hosted.tools.calls import ToolNames
from telo_jupyter.modules.hosted.transport.endpoint import Endpoint
from telo_jupyter.modules.hosted.transport.failures import Failure
from telo_jupyter.modules.openai.chat_reader import ChatReader
from tests.support.chat_server import chunk
from tests.support.context import FakeContext

CASES = json.loads(Path(__file__).with_name("wire-cases.json").read_text(encoding="utf-8"))
DONE = "data: [DONE]\n\n"
seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)


def read(body, cuts=()):
    data = body.encode() if isinstance(body, str) else body

    async def chunks():
        for start, end in pairwise([0, *sorted(cut % (len(data) + 1) for cut in cuts), None]):
            yield data[start:end]

    try:
        return asyncio.run(collect(read_parts(chunks(), ChatReader(ToolNames([])), 60)))
    except Failure as failure:
        raise failure.to_error(Endpoint("http://localhost", "m"), FakeContext()) from None


def outcome(body, cuts=()):
    try:
        reply = read(body, cuts)
    except InvokeError as error:
        return error.message
    return {**reply, "toolCalls": [call | {"id": ""} for call in reply.get("toolCalls", [])]}


def call(arguments="", name=None, **members):
    return chunk({"tool_calls": [{"function": {"name": name, "arguments": arguments}, **members}]})


cuts = st.lists(st.integers(0, 5000), max_size=30)


@seeded
@given(st.sampled_from(CASES), cuts, st.sampled_from(["\n", "\r\n", "\r"]), st.booleans())
def test_chunk_boundaries_line_ends_and_a_bom_change_nothing(case, cuts, newline, bom):
    body = "\ufeff" * bom + case["body"].replace("\n", newline)
    if case["body"]:
        assert outcome(body, cuts) == outcome(case["body"])


@seeded
@given(st.lists(st.text(), max_size=6), cuts, st.booleans(), st.sampled_from([None, 1]))
def test_any_text_arrives_intact(deltas, cuts, ascii_only, indent):
    def event(delta):
        document = {"choices": [{"delta": {"content": delta}}]}
        lines = json.dumps(document, ensure_ascii=ascii_only, indent=indent).split("\n")
        return "".join(f"data: {line}\n" for line in lines) + "\n"

    body = "".join(map(event, deltas)) + chunk(finish="stop")
    assert read(body, cuts) == {"text": "".join(deltas), "finishReason": "stop"}


def test_a_body_cut_anywhere_is_an_error_until_its_finish_reason():
    body = chunk({"content": "Né"}) + call('{"a":1}', "peek") + chunk(finish="tool_calls")
    data = body.encode().rstrip()
    for end in range(len(data)):
        with pytest.raises(InvokeError):
            read(data[:end])
    assert read(data)["finishReason"] == "tool-calls"


scalars = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.sampled_from(["", "stop", "length", "thinking", "text", "{", "{}", "\ud83d", "\x1b{0}\n"]),
)
names = st.sampled_from(["type", "text", "thinking", "message", "code", "error", "index", "loc"])
junk = st.recursive(scalars, lambda s: st.lists(s) | st.dictionaries(names, s), max_leaves=4)


def shaped(*loose, **members):
    proper = st.fixed_dictionaries({}, optional=dict.fromkeys(loose, junk) | members)
    return st.one_of(proper, proper, proper, junk)


fragments = shaped("index", "id", "extra_content", function=shaped("name", "arguments"))
messages = shaped(
    "content", "reasoning", "reasoning_details", "refusal", tool_calls=st.lists(fragments)
)
choices = shaped("finish_reason", delta=messages, message=messages)
usages = shaped("prompt_tokens", "completion_tokens", "total_tokens", "prompt_tokens_details")
documents = shaped(choices=st.lists(choices, max_size=2), usage=usages).map(json.dumps)
fields = st.sampled_from(["data: "] * 5 + ["error: ", "event: error\ndata:", ""])
streams = st.lists(st.tuples(fields, documents).map("".join), max_size=3).map("\n\n".join)


@seeded
@given(st.one_of(st.binary(), documents, streams, streams.map(lambda s: f"{s}\n\n{DONE}")))
def test_any_body_gives_a_reply_or_a_short_error(body):
    result = outcome(body)
    if isinstance(result, str):
        assert result.startswith("Gpt (")
        assert len(result.encode().splitlines()) < 12
    else:
        assert isinstance(result["text"].encode(), bytes)
        assert all(type(count) is int and count >= 0 for count in result.get("usage", {}).values())
        assert all(("arguments" in c) != ("invalidArguments" in c) for c in result["toolCalls"])
        json.dumps(result, allow_nan=False)


@pytest.mark.parametrize("depth", [70, 900, 940, 980, 100_000])
def test_deep_nesting_is_refused(depth):
    nested = "[" * depth + "]" * depth
    assert "not a model's answer" in outcome(nested)
    assert outcome(f'{{"error":{nested}}}').startswith("Gpt (")
    function = f'{{"name":"peek","arguments":{{"a":{nested}}}}}'
    result = outcome(f'{{"choices":[{{"message":{{"tool_calls":[{{"function":{function}}}]}}}}]}}')
    assert isinstance(result, str) or "invalidArguments" in result["toolCalls"][0]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        pytest.param(
            call('{"a":', "x", index=0)
            + call('{"b":', "y", index=1)
            + call("1}", index=0)
            + call("2}", index=1),
            [("x", {"a": 1}), ("y", {"b": 2})],
            id="interleaved",
        ),
        pytest.param(
            call('{"a":', "x", id="1") + call("{}", "y", id="2") + call("1}", id="1"),
            [("x", {"a": 1}), ("y", {})],
            id="interleaved by id",
        ),
        pytest.param(
            call('{"a":1}', "x", index=0) + call('{"a":2}', "x", index=0),
            [("x", {"a": 1}), ("x", {"a": 2})],
            id="one index and no id",
        ),
        pytest.param(
            call('{"a":1}', "x", index=0, id="1") + call('{"a":2}', "x", index=1, id="1"),
            [("x", {"a": 1}), ("x", {"a": 2})],
            id="one id",
        ),
        pytest.param(
            call("", "x", index=0, id="1") + call("", "x", index=0, id="2"),
            [("x", {}), ("x", {})],
            id="one index and no arguments",
        ),
        pytest.param(call("{}", "x") + call('{"a":1}'), [("x", {"a": 1})], id="placeholder"),
        pytest.param(
            call('{"a":1}', "x", id="1") + call('{"a":1}', "x", id="1"),
            [("x", {"a": 1})],
            id="restated",
        ),
        pytest.param(
            call('{"a":', "x") + call("{}", "x") + call("}", "x"), [("x", {"a": {}})], id="nested"
        ),
        pytest.param(
            chunk({"function_call": {"name": "x", "arguments": "{}"}}), [("x", {})], id="legacy"
        ),
    ],
)
def test_fragments_become_calls(body, expected):
    calls = read(body + DONE)["toolCalls"]
    assert [(call["name"], call["arguments"]) for call in calls] == expected
    assert len({call["id"] for call in calls}) == len(expected)


@pytest.mark.parametrize("arguments", ['{"a":', "[1]", '{"a":NaN}', '{"a":1e999}', "a=1"])
def test_arguments_that_are_no_json_object_are_kept_as_text(arguments):
    reply = read(call(arguments, "x", id="1") + DONE)
    assert reply["toolCalls"] == [{"id": "1", "name": "x", "invalidArguments": arguments}]


@pytest.mark.parametrize("arguments", ["", '{"path":"/tm', '{"path":"/tm"}'])
def test_a_call_cut_by_the_token_limit_never_looks_complete(arguments):
    calls = call('{"a":1}', "x", id="1") + call(arguments, "y", id="2")
    reply = read(calls + chunk(finish="length") + chunk(finish="stop"))
    assert reply["finishReason"] == "length"
    assert reply["toolCalls"] == [
        {"id": "1", "name": "x", "arguments": {"a": 1}},
        {"id": "2", "name": "y", "invalidArguments": arguments},
    ]


@pytest.mark.parametrize(
    ("body", "text", "reason"),
    [
        (chunk({"refusal": "No."}, "stop"), "No.", "content-filter"),
        (chunk({"content": "a"}, "SAFETY"), "a", "content-filter"),
        (chunk({"content": "a"}, "max_tokens"), "a", "length"),
        (chunk({"content": "a"}, "tool_calls"), "a", "stop"),
        (chunk({"content": "a"}, "novel"), "a", "other"),
        (chunk({"content": "a"}) + DONE, "a", "other"),
        (chunk({"content": "\ud83d"}) + chunk({"content": "\ude00"}, "stop"), "😀", "stop"),
        (chunk({"content": "a"}).strip() + "\n" + chunk(finish="stop"), "a", "stop"),
        ("data:\n\ndata: : ping\n\ndata: ping\n\n" + chunk({"content": "a"}, "stop"), "a", "stop"),
        (
            chunk(choices=[{"index": 1, "delta": {"content": "b"}}])
            + chunk({"content": "a"})
            + DONE,
            "a",
            "other",
        ),
    ],
)
def test_text_and_finish_reason(body, text, reason):
    reply = read(body)
    assert [choice["text"] for choice in reply.pop("otherChoices", ())] in ([], ["b"])
    assert reply == {"text": text, "finishReason": reason}


@pytest.mark.parametrize(
    ("rest", "said"),
    [
        ('event: error\ndata: {"message": "no memory"}\n\n' + DONE, "no memory"),
        ("event: error\ndata: no memory\n\n" + DONE, "no memory"),
        ("data: no memory\n\n" + DONE, "no memory"),
        ('data: {"error": "no memory"}\n\n' + DONE, "no memory"),
        ('data: {"object": "error", "message": "no memory"}\n\n' + DONE, "no memory"),
        ('data: {"detail": "no memory"}\n\n' + DONE, "no memory"),
        ('[{\n "error": {"message": "no memory"}\n}]', "no memory"),
        ('{"error": {"message": "no memory"}}\n\n' + DONE, "no memory"),
        ('data: {"choices": [{"del\n\n' + chunk(finish="stop"), "not a model's answer"),
        (chunk(choices=[{"finish_reason": "stop", "native_finish_reason": "error"}]), "(error)"),
        (call('{"a":1}') + DONE, "no name"),
    ],
)
def test_failures_after_some_text(rest, said):
    assert said in outcome(chunk({"content": "a"}) + rest)


@pytest.mark.parametrize(
    ("usage", "expected"),
    [
        ({"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}, None),
        ({"prompt_tokens": 6}, None),
        ({"prompt_tokens": 6, "completion_tokens": 0}, [6, 0, 6]),
        ({"prompt_tokens": 6, "completion_tokens": 3.0}, [6, 3, 9]),
        ({"prompt_tokens": 6, "total_tokens": 9}, [6, 3, 9]),
    ],
)
def test_usage_is_known_or_absent(usage, expected):
    counts = read(chunk({"content": "a"}, "stop", usage=usage)).get("usage")
    assert (counts and list(counts.values())) == expected


@pytest.mark.parametrize("completion", [3, 7], ids=["counted apart", "included"])
def test_reasoning_tokens_are_among_the_completion_tokens(completion):
    usage = {
        "prompt_tokens": 6,
        "completion_tokens": completion,
        "total_tokens": 13,
        "prompt_tokens_details": {"cached_tokens": 2},
        "completion_tokens_details": {"reasoning_tokens": 4},
    }
    assert read(chunk(finish="stop", usage=usage))["usage"] == {
        "promptTokens": 6,
        "completionTokens": 7,
        "totalTokens": 13,
        "cachedTokens": 2,
        "reasoningTokens": 4,
    }
