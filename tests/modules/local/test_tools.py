import asyncio
import json
import shutil
from pathlib import Path
from typing import Literal

import pytest

from telo_jupyter import InvokeError
from telo_jupyter.modules.local.answering import answer
from telo_jupyter.modules.local.named import DEFAULT_MODEL

USAGE = {"promptTokens": 2, "completionTokens": 1, "totalTokens": 3}
CITY = {"type": "object", "properties": {"city": {"enum": ["Porto"]}}, "required": ["city"]}
TOOLS = [
    {"name": "population", "description": "People in a city.", "parameters": CITY},
    {"name": "today", "description": "The date.", "parameters": {"type": "object"}},
]
SCHEMA = {"type": "integer"}
TOKEN = "<tool_call>"


class ScriptedServer:
    """Makes the given calls in its first turn with tools, and then says "Done."."""

    def __init__(self, *calls):
        self.calls = list(calls)
        self.requests = []

    async def stream(self, request):
        self.requests.append(request)
        while self.calls and request["tools"]:
            yield {"type": "tool-call", "toolCall": self.calls.pop(0)}
        yield {"type": "text-delta", "delta": "Done."}
        yield {"type": "finish", "usage": USAGE, "finishReason": "stop"}


def user(text):
    return {"role": "user", "content": text}


def call(name, **arguments):
    return {"id": name, "name": name, "arguments": arguments}


def parts_of(server, messages, call_token=TOKEN, **request):
    async def read():
        whole = {"messages": messages, "tools": TOOLS, "options": {}, **request}
        return [part async for part in answer(server, whole, call_token)]

    return asyncio.run(read())


def sent(messages, call_token=TOKEN, **options):
    server = ScriptedServer()
    parts_of(server, messages, call_token, options=options)
    return server.requests[0]


def calls_kept(calls, call_token=TOKEN, **options):
    parts = parts_of(ScriptedServer(*calls), [user("Hi")], call_token, options=options)
    return [part["toolCall"] for part in parts if part["type"] == "tool-call"]


def test_a_call_that_may_need_a_result_waits_with_all_after_it():
    plan = [call("office", team="a"), call("weather", city="a"), call("office", team="b")]
    assert calls_kept(plan) == plan[:1]
    assert calls_kept(plan, parallel_tool_calls=True) == plan
    assert calls_kept(plan, call_token=None) == plan


def test_calls_that_need_no_result_share_a_turn():
    plan = [call("price", of="a"), call("price", of="b"), call("stock", of="a"), call("today")]
    assert calls_kept(plan) == plan


def test_only_the_first_call_for_a_request_must_be_a_clear_favourite():
    ((token, bias),) = sent([user("Hi")])["options"]["logit_bias"]
    assert token == TOKEN and bias < 0
    result = {"role": "tool", "toolCallId": "a", "content": "1"}
    assert sent([user("Hi"), result])["options"] == {}
    assert sent([user("Hi")], call_token=None)["options"] == {}
    assert sent([user("Hi")], logit_bias=[])["options"] == {"logit_bias": []}


@pytest.mark.parametrize(
    ("system", "leans_to_a_call"), [("Call population.", True), ("Count populations.", False)]
)
def test_a_tool_that_the_system_text_names_is_favoured(system, leans_to_a_call):
    request = sent([{"role": "system", "content": system}, user("Hi")])
    ((_, bias),) = request["options"]["logit_bias"]
    assert (bias > 0) is leans_to_a_call


@pytest.mark.parametrize(
    "choice", [{"name": "today"}, {"type": "function", "function": {"name": "today"}}]
)
def test_a_chosen_tool_is_the_only_one_and_is_required(choice):
    request = sent([user("Hi")], tool_choice=choice)
    assert (request["tools"], request["options"]["tool_choice"]) == (TOOLS[1:], "required")
    assert request["options"]["logit_bias"][0][1] > 0


def test_a_choice_of_no_tool_or_of_an_unknown_one():
    assert sent([user("Hi")], tool_choice="none")["tools"] == []
    with pytest.raises(InvokeError, match=r"names 'tody'.*\nChoose from population, today"):
        sent([user("Hi")], tool_choice={"name": "tody"})


def test_tools_may_be_called_before_a_schema_applies():
    server = ScriptedServer(call("today"))
    calling = parts_of(server, [user("Hi")], schema=SCHEMA)
    assert calling[0] == {"type": "tool-call", "toolCall": call("today")}
    assert calling[-1]["finishReason"] == "tool-calls"
    assert len(parts_of(server, [user("Hi")], schema=SCHEMA)) == 2
    assert [request["schema"] for request in server.requests] == [None, None, SCHEMA]


def test_a_correction_calls_nothing():
    correction = user('Not today. Fit this schema: {"type":"integer"}')
    messages = [user("Hi"), {"role": "assistant", "content": "a"}, correction]
    parts = parts_of(ScriptedServer(call("today")), messages, schema=SCHEMA)
    assert parts[0]["type"] == "text-delta"


def test_a_template_without_tools_refuses_them_and_names_a_model_that_has_them(declare, tiny):
    model = declare(tiny, options={"maxTokens": 1})
    with pytest.raises(InvokeError, match=r"^Tiny .* cannot call tools.*\n.*granite-4.0-350m"):
        model.invoke(prompt="Hi", tools=TOOLS)
    assert model.invoke(prompt="Hi", tools=TOOLS, options={"toolChoice": "none"}).usage


def test_a_run_that_0_1_0_recorded_with_such_a_template_replays(telo, names, cache, tmp_path):
    def revenue(month: Literal["April", "May", "June"]) -> str:
        """Get the total revenue of a month."""
        return {"April": "9640 euros", "May": "15000 euros"}[month]

    def units_by_month(product: Literal["bikes", "helmets"]):
        """List how many units of a product were sold in each month."""

    names.update(revenue=revenue, units_by_month=units_by_month)
    telo.declare("""
kind: Ai.Agent
metadata: {name: Analyst}
model: {kind: Local.Model, model: SmolLM2-360M-Instruct, options: {temperature: 0, maxTokens: 200}}
toolProviders: [{provider: {kind: Python.Tools, functions: [revenue, units_by_month]}}]
""")
    recording = shutil.copy(Path(__file__).with_name("agent-by-0.1.0.jsonl"), tmp_path)
    telo.record(recording, mode="replay")
    run = telo["Analyst"].invoke(prompt="What was the revenue in April and in May?")
    assert run.text == "In April, the revenue was 9640 euros, and in May, it was 15000 euros."
    assert len(run.steps) == 2
    assert not cache.exists()


def test_llama_cpp_makes_a_call_that_fits_and_reads_its_result(declare, tiny_with_tools):
    model = declare(tiny_with_tools)
    tools = [{**TOOLS[0], "parameters": {**CITY, "additionalProperties": False}}]
    # Random weights need a push to start a call, and to stop after it.
    end, start_call = 2, 3
    options = {"toolChoice": "required", "seed": 0, "logitBias": [[start_call, 20], [end, 40]]}
    called = model.invoke(prompt="Hi", tools=tools, options=options)
    call = called.messages[-1]["toolCalls"][0]
    assert (call["name"], call["arguments"]) == ("population", {"city": "Porto"})

    def prompt_tokens(result):
        messages = [
            user("Hi"),
            {"role": "assistant", "content": "", "toolCalls": [call]},
            {"role": "tool", "toolCallId": call["id"], "content": result},
        ]
        return model.invoke(messages=messages, options={"maxTokens": 1}).usage.prompt_tokens

    assert prompt_tokens("1" * 50) == prompt_tokens("1") + 49


def test_a_template_with_tools_is_shown_them(declare, tiny_with_tools):
    model = declare(tiny_with_tools, options={"maxTokens": 1})
    plain, with_tools = (model.invoke(prompt="Hi", tools=tools).usage for tools in (None, TOOLS))
    assert with_tools.prompt_tokens > plain.prompt_tokens + len(json.dumps(TOOLS)) / 2
    assert with_tools.completion_tokens == 1


@pytest.mark.real_model
def test_the_default_model_calls_a_tool_and_answers_from_its_result(telo, names):
    asked = []

    def locker(club: str) -> int:
        """Find the number of a club's locker."""
        asked.append(club)
        return 817

    def opening_hours(day: str) -> str:
        """When the gym is open on a day."""
        return "9 to 5"

    names.update(locker=locker, opening_hours=opening_hours)
    telo.declare("""
kind: Ai.Agent
metadata: {name: Desk}
model: {kind: Local.Model, options: {temperature: 0}}
toolProviders:
  - provider: {kind: Python.Tools, functions: [opening_hours, locker]}
""")
    assert "817" in telo["Desk"].invoke(prompt="Which locker is Judo's?").text
    assert asked == ["Judo"]


@pytest.mark.real_model
def test_the_default_model_calls_no_tool_for_small_talk_unless_it_must(declare):
    model = declare(DEFAULT_MODEL, options={"temperature": 0, "maxTokens": 60})

    def called(**options):
        reply = model.invoke(prompt="Hello!", tools=TOOLS, options=options).messages[-1]
        return [call["name"] for call in reply.get("toolCalls", [])]

    assert called() == []
    assert called(toolChoice={"name": "population"}) == ["population"]


@pytest.mark.real_model
def test_the_default_model_calls_one_tool_again_with_other_arguments(telo, names):
    asked = []

    def rainfall(month: Literal["April", "May", "June"]) -> str:
        """Get the rainfall of a month."""
        asked.append(month)
        return f"{len(asked) * 17} mm"

    names["rainfall"] = rainfall
    telo.declare("""
kind: Ai.Agent
metadata: {name: Weather}
model: {kind: Local.Model, options: {temperature: 0}}
toolProviders: [{provider: {kind: Python.Tools, functions: [rainfall]}}]
""")
    first = telo["Weather"].invoke(prompt="What was the rainfall in April and in May?")
    telo["Weather"].invoke(after=first, prompt="And June?")
    assert asked == ["April", "May", "June"]


def test_llama_cpp_takes_tools_of_which_it_can_make_no_grammar(declare, tiny_with_tools):
    patterns = [r"\S", r"^(?!x)\p{L}+$", r"^\d+\b\-$", "^(a{1,900}){1,900}$"]
    fields = {f"p{n}": {"type": "string", "pattern": each} for n, each in enumerate(patterns)}
    fields |= {"pair": {"type": "array"}, "long": {"type": "string", "maxLength": 65536}}
    fields |= {"essay": {"type": "string", "minLength": 5000}, "none": {"enum": []}}
    root = {"$ref": "#/$defs/It", "$defs": {"It": {"type": "object", "properties": fields}}}
    model = declare(tiny_with_tools)
    result = model.invoke(
        prompt="Go.",
        tools=[{"name": "odd", "parameters": root}],
        options={"maxTokens": 4, "temperature": 0, "tool_choice": "required"},
    )
    assert (result.state, result.notices) == ("finished", [])
