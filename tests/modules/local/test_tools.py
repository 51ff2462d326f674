import asyncio
import json
from typing import Literal

import pytest

from telo_jupyter.modules.local.answering import answer
from telo_jupyter.modules.local.prompts import STEPS_GRAMMAR

USAGE = {"promptTokens": 2, "completionTokens": 1, "totalTokens": 3}
CITY = {"type": "object", "properties": {"city": {"enum": ["Porto"]}}, "required": ["city"]}
TOOLS = [
    {"name": "population", "description": "People in a city.", "parameters": CITY},
    {"name": "today", "description": "The date.", "parameters": {"type": "object"}},
]
SCHEMA = {"type": "string"}


class ScriptedServer:
    """Splits a request at semicolons, and finds a tool fitting where a step holds its name."""

    def __init__(self, *arguments, knows_tools=False):
        self.knows_tools = knows_tools
        self.settled = {}
        self.arguments = list(arguments)
        self.requests = []

    async def rate(self, message, start, text):
        name = start.rpartition("Function: ")[2].partition("(")[0]
        likelihood = -10 if name.startswith("none") else 0 if name in text else -20
        return {"likelihood": likelihood, "usage": USAGE}

    async def stream(self, request):
        self.requests.append(request)
        last = request["messages"][-1]["content"]
        if request["options"].get("grammar") == STEPS_GRAMMAR:
            text = "\n".join(f"- {step}" for step in last.split(";"))
        elif self.arguments and request.get("tools") and not request.get("schema"):
            yield {"type": "tool-call", "toolCall": self.arguments.pop(0)}
            text = "Let me see."
        else:
            text = self.arguments.pop(0) if last.startswith("Function:") else "Done."
        yield {"type": "text-delta", "delta": text}
        yield {"type": "finish", "usage": USAGE, "finishReason": "stop"}


def user(text):
    return {"role": "user", "content": text}


def parts_of(server, messages, **request):
    async def read():
        whole = {"messages": messages, "tools": TOOLS, "options": {}, **request}
        return [part async for part in answer(server, whole)]

    return asyncio.run(read())


def calls_in_a_run(server, prompt, *results, **request):
    messages, calls = [user(prompt)], []
    for result in results:
        part, finish = parts_of(server, messages, **request)
        assert finish["finishReason"] == "tool-calls"
        call = part["toolCall"]
        calls.append((call["name"], call.get("arguments", call.get("invalidArguments"))))
        messages.append({"role": "assistant", "content": "", "toolCalls": [call]})
        messages.append({"role": "tool", "toolCallId": call["id"], "content": result})
    assert parts_of(server, messages, **request)[0] == {"type": "text-delta", "delta": "Done."}
    return calls


def last_prompt(server, back=1):
    return server.requests[-back]["messages"][-1]["content"]


def test_each_step_gets_one_call_and_the_answer_sees_every_result():
    server = ScriptedServer('{"city": "A"}', '{"city": "B"}')
    calls = calls_in_a_run(server, "population A;today;chat;population B", "11", "Monday", "22")
    assert calls == [("population", {"city": "A"}), ("today", {}), ("population", {"city": "B"})]
    assert "Known: today() returned Monday" in last_prompt(server, back=2)
    assert last_prompt(server).splitlines()[:3] == [
        'population(city="A") returned 11',
        "today() returned Monday",
        'population(city="B") returned 22',
    ]


def test_a_request_that_needs_no_tool_is_sent_as_it_is_and_all_work_is_counted():
    server = ScriptedServer()
    finish = parts_of(server, [user("Hello")])[-1]
    assert server.requests[-1]["messages"] == [user("Hello")]
    split, ratings, answered = 1, len(TOOLS) + 1, 1
    assert finish["usage"]["completionTokens"] == split + ratings + answered
    assert parts_of(server, [user("Hello")])[-1] == finish
    assert len(server.requests) == split + 2 * answered


def test_a_failed_call_is_tried_again_with_the_error_in_view():
    server = ScriptedServer('{"city": ', '{"city": "B"}')
    calls = calls_in_a_run(server, "population", "Error: broken", "22")
    assert calls == [("population", '{"city": '), ("population", {"city": "B"})]
    assert "Error: broken" in last_prompt(server, back=2)
    assert "Error" not in json.dumps(server.requests[-1])


@pytest.mark.parametrize(("retry", "attempts"), [("A", 1), ("B", 2)])
def test_a_lasting_failure_ends_the_calls_and_reaches_the_answer(retry, attempts):
    server = ScriptedServer('{"city": "A"}', json.dumps({"city": retry}))
    calls = calls_in_a_run(server, "population;today", *["Error: denied"] * attempts)
    assert [name for name, _ in calls] == ["population"] * attempts
    assert "Error: denied" in last_prompt(server)
    assert "I could not" in server.requests[-1]["options"]["grammar"]


@pytest.mark.parametrize(("follow_up", "calls"), [("And Braga?", True), ("Thanks!", False)])
def test_a_follow_up_without_a_verb_takes_the_last_tool(follow_up, calls):
    call = {"id": "a", "name": "population", "arguments": {"city": "Porto"}}
    messages = [
        user("population of Porto"),
        {"role": "assistant", "content": "", "toolCalls": [call]},
        {"role": "tool", "toolCallId": "a", "content": "11"},
        {"role": "assistant", "content": "Eleven."},
        user(follow_up),
    ]
    first = parts_of(ScriptedServer('{"city": "Braga"}'), messages)[0]
    assert first.get("toolCall", {}).get("name") == ("population" if calls else None)


def test_tool_choice():
    def choosing(choice):
        return {"options": {"tool_choice": choice}}

    assert calls_in_a_run(ScriptedServer(), "today", **choosing("none")) == []
    assert len(calls_in_a_run(ScriptedServer("{}"), "Hi", "1", **choosing("required"))) == 1
    named = choosing({"type": "function", "function": {"name": "today"}})
    assert calls_in_a_run(ScriptedServer(), "population", "1", **named) == [("today", {})]


def test_a_schema_binds_only_the_final_answer_and_a_correction_calls_nothing():
    server = ScriptedServer()
    assert calls_in_a_run(server, "today", "Monday", schema=SCHEMA) == [("today", {})]
    assert server.requests[-1]["schema"] == SCHEMA
    correction = user('Not today. Fit this schema: {"enum":["many","few"]}')
    messages = [user("Hi"), {"role": "assistant", "content": "1"}, correction]
    assert parts_of(server, messages, schema=SCHEMA)[0]["type"] == "text-delta"


def test_a_template_with_tools_may_call_them_before_a_schema_applies():
    call = {"id": "a", "name": "today", "arguments": {}}
    server = ScriptedServer(call, knows_tools=True)
    calling = parts_of(server, [user("Hi")], schema=SCHEMA)
    assert calling[0] == {"type": "tool-call", "toolCall": call}
    assert calling[-1]["finishReason"] == "tool-calls"
    assert len(parts_of(server, [user("Hi")], schema=SCHEMA)) == 2
    assert [request["schema"] for request in server.requests] == [None, None, SCHEMA]


@pytest.mark.parametrize("template", ["tiny", "tiny_with_tools"])
def test_llama_cpp_makes_a_call_that_fits_and_reads_its_result(declare, request, template):
    model = declare(request.getfixturevalue(template))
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


@pytest.mark.parametrize("template", ["tiny", "tiny_with_tools"])
def test_llama_cpp_takes_tools_of_which_it_can_make_no_grammar(declare, request, template):
    patterns = [r"\S", r"^(?!x)\p{L}+$", r"^\d+\b\-$", "^(a{1,900}){1,900}$"]
    fields = {f"p{n}": {"type": "string", "pattern": each} for n, each in enumerate(patterns)}
    fields |= {"pair": {"type": "array"}, "long": {"type": "string", "maxLength": 65536}}
    fields |= {"essay": {"type": "string", "minLength": 5000}, "none": {"enum": []}}
    root = {"$ref": "#/$defs/It", "$defs": {"It": {"type": "object", "properties": fields}}}
    model = declare(request.getfixturevalue(template))
    result = model.invoke(
        prompt="Go.",
        tools=[{"name": "odd", "parameters": root}],
        options={"maxTokens": 4, "temperature": 0, "tool_choice": "required"},
    )
    assert (result.state, result.notices) == ("finished", [])
