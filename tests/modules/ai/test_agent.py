import asyncio
import builtins
import time

import pytest

from telo_jupyter import InvokeError
from tests.support.scripted import USAGE, calls, scripted


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def fail() -> None:
    raise ValueError("It broke.")


@pytest.fixture
def agent(telo, names):
    def make(*replies, tools=(add, fail), entry="", fields="", kind="Ai.Agent"):
        names.update({tool.__name__: tool for tool in tools})
        model = scripted(telo, *replies)
        telo.declare(
            "kind: Python.Tools\nmetadata: {name: Kit}\n"
            f"functions: [{', '.join(tool.__name__ for tool in tools)}]\n---\n"
            f"kind: {kind}\nmetadata: {{name: A}}\nmodel: !ref M\n"
            f"toolProviders: [{{provider: !ref Kit, {entry}}}]\n{fields}"
        )
        return telo["A"], model

    return make


def told(result):
    return [call.content for step in result.steps for call in step.calls]


def test_the_result_holds_the_trace_the_transcript_and_the_summed_usage(agent):
    bot, _ = agent(calls(("add", {"a": 2, "b": 3}), text="Adding."), "Five.")
    result = bot.invoke(prompt="2+3?")
    call = {"id": "call_0_0", "name": "add", "arguments": {"a": 2, "b": 3}}
    assert result.to_dict() == {
        "text": "Five.",
        "usage": {**{key: 2 * n for key, n in USAGE.items()}, "unit": "tokens", "total": 12},
        "finishReason": "stop",
        "steps": [
            {
                "text": "Adding.",
                "toolCalls": [call],
                "toolResults": [{"toolCallId": "call_0_0", "name": "add", "content": "5"}],
            }
        ],
    }
    assert result.messages == [
        {"role": "user", "content": "2+3?"},
        {"role": "assistant", "content": "Adding.", "toolCalls": [call]},
        {"role": "tool", "content": "5", "toolCallId": "call_0_0"},
        {"role": "assistant", "content": "Five."},
    ]


def test_the_stream_has_the_same_events_and_stops_when_it_is_left(agent):
    ran = []
    bot, _ = agent(
        *[calls(("note", {})), "Done."] * 2,
        tools=[type("note", (), {"__init__": lambda _: ran.append(1)})],
        kind="Ai.AgentStream",
    )
    kinds = [part["type"] for part in bot.stream(prompt="x")]
    assert kinds == ["tool-call", "tool-result", "text-delta", "finish"]
    for _ in bot.stream(prompt="x"):
        break
    assert ran == [1]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ({"name": "nope"}, 'Error: no such tool "nope".'),
        ({"name": "add", "arguments": {"a": "x", "b": 1}}, "a: 'x' is not of type 'integer'"),
        ({"name": "add", "arguments": {"a": 1}}, "'b' is a required property"),
        ({"name": "add", "arguments": {"a": 1, "b": 1, "c": 1}}, "c: not expected"),
        ({"name": "add", "invalidArguments": '{"a": 1,'}, "not valid JSON"),
        ({"name": "fail"}, "Error: ValueError: It broke."),
    ],
)
def test_a_bad_call_goes_back_to_the_model(agent, call, words):
    bot, model = agent({"text": "", "toolCalls": [call], "finishReason": "tool-calls"}, "Sorry.")
    result = bot.invoke(prompt="x")
    assert result.steps[0].tool_results[0]["error"] is True
    assert words in model.requests[1]["messages"][-1]["content"]


def test_under_throw_the_error_ends_the_run_and_the_trace_survives(agent):
    reply = calls(("add", {"a": 1, "b": 1}), ("fail", {}), ("add", {"a": 2, "b": 2}))
    bot, _ = agent(reply, reply, fields="onToolError: throw")
    with pytest.raises(InvokeError, match=r"It broke\.\nValueError .* in fail\(\)") as caught:
        bot.invoke(prompt="x")
    partial = caught.value.partial
    assert [call.state for call in partial.steps[0].calls] == ["done", "failed", "interrupted"]
    assert [message["role"] for message in partial.messages[2:]] == ["tool"] * 3
    assert list(bot.stream(prompt="x"))[-1] == {
        "type": "error",
        "error": {"code": "ERR_AGENT_TOOL_ERROR", "message": "It broke."},
    }


def test_the_trace_and_usage_survive_max_steps(agent):
    again = calls(("add", {"a": 1, "b": 1}))
    bot, _ = agent(again, again, fields="maxSteps: 2")
    with pytest.raises(InvokeError) as caught:
        bot.invoke(prompt="x")
    partial = caught.value.partial
    assert caught.value.code == "ERR_AGENT_MAX_STEPS"
    assert (told(partial), partial.usage.total_tokens) == (["2", "2"], 12)
    bot, _ = agent(again, fields="maxSteps: 1\nonMaxSteps: return")
    assert bot.invoke(prompt="x")["stoppedBy"] == "maxSteps"


def test_max_total_tokens_stops_cleanly_and_needs_usage(agent):
    again = calls(("add", {"a": 1, "b": 1}))
    bot, model = agent(again, again, again, fields="maxTotalTokens: 10")
    result = bot.invoke(prompt="x")
    assert (result.stopped_by, told(result)) == ("maxTotalTokens", ["2", "2"])
    model.replies[0] = {key: value for key, value in again.items() if key != "usage"}
    with pytest.raises(InvokeError, match="reports no usage"):
        bot.invoke(prompt="x")


def test_an_interrupt_in_a_tool_leaves_a_conversation_that_can_go_on(agent):
    def stop() -> None:
        raise KeyboardInterrupt

    bot, model = agent(calls(("stop", {})), "Resumed.", tools=[stop])
    stream = bot.stream(prompt="x")
    with pytest.raises(KeyboardInterrupt):
        list(stream)
    result = stream.result
    assert (result.state, result.usage.total_tokens) == ("interrupted", 6)
    assert bot.invoke(after=result).text == "Resumed."
    assert "ended before" in model.requests[1]["messages"][-1]["content"]


def test_a_run_can_be_taken_up_from_one_of_its_steps(agent):
    bot, model = agent(calls(("add", {"a": 1, "b": 1})), calls(("fail", {})), "Bad.", "Good.")
    first = bot.invoke(prompt="x")
    assert bot.invoke(after=first.steps[0]).text == "Good."
    assert model.requests[3] == model.requests[1]


def test_prefix_include_and_exclude(agent):
    bot, model = agent(calls(("my_add", {"a": 1, "b": 2})), entry="prefix: my_, exclude: [fail]")
    assert told(bot.invoke(prompt="x")) == ["3"]
    assert [tool["name"] for tool in model.requests[0]["tools"]] == ["my_add"]
    bot, model = agent(entry="include: []")
    bot.invoke(prompt="x")
    assert "tools" not in model.requests[0]


@pytest.mark.parametrize("field", ["include", "exclude", "approve"])
def test_a_misspelt_tool_name_is_an_error(agent, field):
    bot, _ = agent(entry=f"{field}: [ad]")
    with pytest.raises(InvokeError, match=f"'{field}' of A .* Did you mean 'add'"):
        bot.invoke(prompt="x")


def test_two_tools_with_one_name_collide(agent):
    bot, _ = agent(tools=[add, add])
    with pytest.raises(InvokeError) as caught:
        bot.invoke(prompt="x")
    assert caught.value.code == "ERR_AGENT_TOOL_COLLISION"


@pytest.mark.parametrize(("entry", "order"), [("", "aAbB"), ("parallel: true", "abBA")])
def test_calls_run_in_order_unless_they_are_safe_together(agent, entry, order, capsys):
    events, second_is_done = [], asyncio.Event()

    async def work(name: str) -> str:
        events.append(name)
        print(name)
        if entry and name == "a":
            await second_is_done.wait()
        events.append(name.upper())
        second_is_done.set()
        return name

    bot, _ = agent(
        calls(("work", {"name": "a"}), ("work", {"name": "b"})), tools=[work], entry=entry
    )
    result = bot.invoke(prompt="x")
    assert ("".join(events), told(result)) == (order, ["a", "b"])
    assert [call.printed for call in result.steps[0].calls] == ["a\n", "b\n"]
    assert capsys.readouterr().out == "a\nb\n"


def test_a_long_result_is_cut_and_the_model_is_told(agent):
    def long() -> str:
        return "x" * 1000

    bot, _ = agent(calls(("long", {})), tools=[long], fields="maxResultCharacters: 5")
    assert told(bot.invoke(prompt="x")) == [
        "xxxxx\n[Cut: these are the first 5 of 1,000 characters.]"
    ]


def test_the_timeout_ends_an_async_tool_and_spares_a_sync_one(agent):
    async def hang() -> None:
        await asyncio.Event().wait()

    def slow() -> str:
        time.sleep(1.2)
        return "done"

    bot, _ = agent(calls(("hang", {}), ("slow", {})), tools=[hang, slow], fields="toolTimeout: 1")
    assert told(bot.invoke(prompt="x")) == [
        'Error: "hang" gave no result within 1 s (toolTimeout).',
        "done",
    ]


def test_approval_takes_yes_no_and_always(agent, monkeypatch):
    questions, answers = [], ["what", "Y", "n", "a"]
    monkeypatch.setattr(builtins, "input", lambda q: questions.append(q) or answers.pop(0))
    bot, _ = agent(calls(*[("add", {"a": n, "b": 0}) for n in range(4)]), entry="approve: [add]")
    result = bot.invoke(prompt="x")
    assert [call.state for call in result.steps[0].calls] == ["done", "denied", "done", "done"]
    assert questions[0] == 'Run add({"a": 0, "b": 0})? [y]es, [n]o, [a]lways for this tool: '
    assert len(questions) == 4


def test_with_nobody_to_ask_the_call_is_refused_unless_all_are_approved(agent, telo):
    reply = calls(("add", {"a": 1, "b": 1}))
    bot, _ = agent(reply, "No.", reply, entry="approve: all")
    assert "nobody is there" in told(bot.invoke(prompt="x"))[0]
    with telo.approving_all():
        assert told(bot.invoke(prompt="x")) == ["2"]


def test_ai_tools_maps_inputs_and_results_and_knows_a_functions_schema(telo, names):
    names["add"] = add
    model = scripted(telo, calls(("Add", {"a": 1, "b": 2}), ("double", {"n": 4})))
    telo.declare("""
        kind: Python.Function
        metadata: {name: Add}
        function: add
        ---
        kind: Ai.Agent
        metadata: {name: A}
        model: !ref M
        toolProviders:
          - provider:
              kind: Ai.Tools
              tools:
                - tool: !ref Add
                - tool: !ref Add
                  name: double
                  parameters: {type: object}
                  inputs: {a: !cel arguments.n, b: !cel arguments.n}
                  result: {twice: !cel result}
    """)
    assert told(telo["A"].invoke(prompt="x")) == ["3", '{"twice":8}']
    first = model.requests[0]["tools"][0]
    assert (first["description"], first["parameters"]["required"]) == (
        "Add two numbers.",
        ["a", "b"],
    )


def test_an_agent_that_a_tool_calls_nests_in_the_trace(agent, telo):
    def consult(question: str) -> str:
        return telo["Inner"].invoke(prompt=question).text

    bot, _ = agent(calls(("consult", {"question": "Why?"})), "Because.", "Done.", tools=[consult])
    telo.declare("""
        kind: Ai.Agent
        metadata: {name: Inner}
        model: !ref M
        ---
        kind: Ai.Agent
        metadata: {name: Outer}
        model: !ref M
        toolProviders: [{provider: {kind: Ai.Tools, tools: [{tool: !ref Inner}]}}]
    """)
    call = bot.invoke(prompt="x").steps[0].calls[0]
    assert (call.content, [inner.name for inner in call.nested]) == ("Because.", ["Inner"])
    scripted(telo, calls(("Inner", {"prompt": "Why?"})), "Because.", "Done.")
    call = telo["Outer"].invoke(prompt="x").steps[0].calls[0]
    assert call.content.startswith('{"text":"Because."')
    assert call.nested[0].text == "Because."
