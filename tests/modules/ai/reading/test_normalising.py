"""Reasoning and tool calls in the text, and what comes besides the text."""

import asyncio
import threading

import pytest

from telo_jupyter.api.chat import ChatRun
from telo_jupyter.api.handle import resource_of
from telo_jupyter.modules.ai.chat.provider import _masked
from telo_jupyter.modules.ai.parts import reply_of
from telo_jupyter.modules.ai.reading.normalising import normalised
from telo_jupyter.notebook.views import answer
from telo_jupyter.runtime.execute import bridge
from tests.support.chat_server import chunk
from tests.support.scripted import scripted

FIELDS = {"n": {"type": "integer"}, "zip": {"type": "string"}}
TOOLS = [{"name": "look", "parameters": {"type": "object", "properties": FIELDS}}]
ARGUMENTS = '{"n": 1, "zip": "12"}'
CALL = f'{{"name": "look", "arguments": {ARGUMENTS}}}'
TAGGED = f"<tool_call>\n{CALL}\n</tool_call>"
LOOK = {"name": "look", "arguments": {"n": 1, "zip": "12"}}


def read(text, finish="stop", **request):
    """The reply, which must not depend on how the text was cut."""

    async def parts(size):
        for start in range(0, len(text), size):
            yield {"type": "text-delta", "delta": text[start : start + size]}
        yield {"type": "finish", "finishReason": finish}

    async def reply(size):
        whole = reply_of([part async for part in normalised(parts(size), request)])
        return whole | {"text": whole["text"].rstrip()}

    first, *others = (asyncio.run(reply(size)) for size in (len(text), 1, 3, 7))
    assert others == [first] * 3
    return first


@pytest.mark.parametrize(
    "text",
    ["\n<think>\na < b\n</think>\n\nyes", "[THINK]a < b[/THINK]yes", "<thought>a < b</thought>yes"],
)
def test_a_tagged_start_is_reasoning(text):
    assert read(text) == {"text": "yes", "reasoning": "a < b", "finishReason": "stop"}


@pytest.mark.parametrize(
    "text",
    [
        "Use <think>a</think> first",
        "It ends at </think> always",
        "```\n</think>\n```",
        '{"tag": "a</think>b"}',
        "<thin",
        f"Models write <tool_call>{CALL}</tool_call> to call one.",
        f"Like so:\n```\n{TAGGED}\n```",
        "<tool_call> is a tag.",
        '{"name": "Porto", "arguments": {}}',
        "look(n=1) would do it.",
    ],
)
def test_talk_stays_text(text):
    assert read(text, tools=TOOLS) == {"text": text, "finishReason": "stop"}


@pytest.mark.parametrize(
    "text",
    [
        TAGGED,
        f"<think>Hm</think><tool_call>{CALL}",
        CALL,
        f"```json\n{CALL}\n```",
        f"[TOOL_CALLS][{CALL}]",
        f"[TOOL_CALLS]look[ARGS]{ARGUMENTS}",
        f'<|python_tag|>{{"name": "look", "parameters": {ARGUMENTS}}}',
        f"<function=look>{ARGUMENTS}</function>",
        "<tool_call><function=look><parameter=n>\n1\n</parameter><parameter=zip>12</parameter>"
        "</function></tool_call>",
        "<tool_call>look<arg_key>n</arg_key><arg_value>1</arg_value>"
        "<arg_key>zip</arg_key><arg_value>12</arg_value></tool_call>",
        "<|tool_calls_section_begin|><|tool_call_begin|>functions.look:0"
        f"<|tool_call_argument_begin|>{ARGUMENTS}<|tool_call_end|><|tool_calls_section_end|>",
        "[look(n=1, zip='12')]",
    ],
)
def test_a_written_call_is_a_call(text):
    reply = read(text, tools=TOOLS)
    assert (reply["text"], reply["toolCalls"], reply["finishReason"]) == ("", [LOOK], "tool-calls")


def test_prose_before_calls_is_kept():
    reply = read(f"One moment. {TAGGED}\n{TAGGED}", tools=TOOLS)
    assert (reply["text"], reply["toolCalls"]) == ("One moment.", [LOOK, LOOK])


def test_without_tools_to_call_it_is_text():
    assert read(TAGGED)["text"] == TAGGED
    assert read(TAGGED, tools=TOOLS, options={"toolChoice": "none"})["text"] == TAGGED


def test_an_agent_sends_a_broken_call_back_and_runs_a_whole_one(telo, names):
    names["today"] = lambda: "Friday"
    call = '<tool_call>{"name": "today", "arguments": {'
    scripted(telo, call, call + "}}</tool_call>", "Hm.\n</think>\nFriday.")
    telo.declare(
        "kind: Ai.Agent\nmetadata: {name: A}\nmodel: !ref M\n"
        "toolProviders: [{provider: {kind: Python.Tools, functions: [today]}}]"
    )
    result = telo["A"].invoke(prompt="x")
    assert [step.calls[0].state for step in result.steps] == ["failed", "done"]
    assert (result.reasoning, result.text) == ("Hm.", "Friday.")


def test_extras_survive_a_recording_and_are_shown_safely(telo, tmp_path):
    extras = {
        "logprobs": [{"token": "a", "logprob": -0.5, "top": []}],
        "otherChoices": [{"text": "b", "finishReason": "stop"}],
        "citations": [{"url": "https://a.test/", "title": "<b>"}, {"url": "javascript:go()"}],
        "images": [
            {"type": "image", "data": "AAAA", "mediaType": "image/png"},
            {"type": "image", "data": "AAAA", "mediaType": "image/svg+xml"},
            {"type": "image", "url": "https://a.test/b.png"},
        ],
    }
    scripted(telo, [{"type": "finish", "finishReason": "stop", **extras}])
    for mode in ("auto", "replay"):
        telo.record(tmp_path / "r.jsonl", mode)
        result = telo["M"].invoke(prompt="x")
        assert result.to_dict() == {"text": "", "finishReason": "stop", **extras}
    html = answer.html(result)
    assert (html.count("<img"), html.count('src="data:image/png'), html.count("href=")) == (1, 1, 2)
    assert "&lt;b&gt;" in html
    assert "[3 images]\n[1: <b> https://a.test/]" in answer.plain(result)


def test_a_secret_cannot_be_read_from_its_tokens():
    words = ["It is", " hunter", "-two-", "22.", " Bye"]
    tokens = [{"token": w, "logprob": -1.0, "top": [{"token": w, "logprob": -1.0}]} for w in words]
    ending = _masked({"otherChoices": [{"logprobs": tokens}]}, ["hunter-two-22"])
    hidden = {"token": " hun[secret].", "logprob": -3.0, "top": []}
    assert ending["otherChoices"][0]["logprobs"] == [tokens[0], hidden, tokens[-1]]


@pytest.mark.filterwarnings("ignore:.*holds a key")
@pytest.mark.parametrize("schema", [None, {"type": "object"}])
def test_a_stop_keeps_the_text_that_was_held_back(telo, server, schema):
    key = "made-up-key-4711"
    telo.declare(f"""
        kind: AiOpenai.OpenaiModel
        metadata: {{name: M}}
        model: m
        baseUrl: {server.url}
        apiKey: {key}
    """)
    said = [chunk({"content": text}) for text in ("Write ", "<tool_call>", f" and {key}.")]
    server.raw(body=[*said, chunk({"reasoning_content": "All is read."}), threading.Event()])
    run = ChatRun(resource_of(telo["M"]), {"prompt": "x", "tools": TOOLS, "schema": schema})
    result = run.begin()

    async def stop():
        answering = asyncio.create_task(run.answer(streaming=True))
        while not (result.reasoning or answering.done()):  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        answering.cancel()
        await asyncio.wait([answering])

    bridge.run(stop)
    assert (result.state, result.text) == ("interrupted", "Write <tool_call> and mad[secret].")
