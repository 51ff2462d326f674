"""`telo_jupyter.testing` passes sound providers, and names what is wrong with broken ones."""

import asyncio

import pytest

from telo_jupyter.errors import TeloError
from telo_jupyter.testing import ContractError, check_model, check_tool_provider

KEY = "sk-test-0123456789abcdef"
REPLY = {"text": "Hi", "finishReason": "stop"}
USAGE = {"promptTokens": 2, "completionTokens": 1, "totalTokens": 3}
ADD = {"name": "add", "parameters": {"type": "object", "required": ["a"]}}
HISTORIES = {"tool history", "broken call in history", "foreign state"}


@pytest.fixture
def declared(telo, names):
    def declare(controller, contract="Ai.Model"):
        names["Controller"] = controller
        telo.declare(f"""
            kind: Telo.Definition
            metadata: {{name: Custom}}
            extends: {contract}
            controllers: ["python:Controller"]
            ---
            kind: Self.Custom
            metadata: {{name: P}}
        """)
        return telo["P"]

    return declare


class Sound:
    def __init__(self, config):
        self.is_busy = False

    def invoke(self, request):
        return REPLY

    def list_tools(self):
        return [ADD]

    def call_tool(self, name, arguments):
        return {"add": arguments.get("a")}[name]


class UsageOnlyWhenStreaming(Sound):
    def stream(self, request):
        yield {"type": "text-delta", "delta": "Hi"}
        yield {"type": "finish", "finishReason": "stop", "usage": USAGE}


class RefusesToolResults(Sound):
    def invoke(self, request):
        return {"user": REPLY}[request["messages"][-1]["role"]]


class TrustsAnyState(Sound):
    def invoke(self, request):
        for message in request["messages"]:
            message.get("providerData", {"mine": 1})["mine"]
        return REPLY


class StaysBusyIfLeft(Sound):
    async def stream(self, request):
        if self.is_busy:
            await asyncio.Event().wait()
        self.is_busy = True
        yield {"type": "text-delta", "delta": "Hi"}
        self.is_busy = False
        yield {"type": "finish", "finishReason": "stop"}


class ShowsItsKey(Sound):
    def snapshot(self):
        return {"header": f"Bearer {KEY}"}


def failures(check, handle, **arguments):
    with pytest.raises(ContractError) as caught:
        check(handle, secrets=[KEY], **arguments)
    assert KEY not in str(caught.value)
    assert all(f"  {name}: " in str(caught.value) for name in caught.value.failures)
    return caught.value.failures


def test_a_sound_model_passes(declared):
    assert len(check_model(declared(Sound))) == 10


@pytest.mark.parametrize(
    ("controller", "expected"),
    [
        (UsageOnlyWhenStreaming, {"replies agree"}),
        (RefusesToolResults, HISTORIES),
        (TrustsAnyState, {"foreign state"}),
        (ShowsItsKey, {"snapshot"}),
    ],
)
def test_a_broken_model_fails_just_the_checks_that_it_breaks(declared, controller, expected):
    assert failures(check_model, declared(controller)).keys() == expected


def test_a_model_that_hangs_after_an_early_close(declared):
    found = failures(check_model, declared(StaysBusyIfLeft), timeout=1)
    assert found["early close"] == "no result within 1 s"


@pytest.mark.parametrize(
    ("members", "why"),
    [
        ({"finishReason": "done"}, "'finishReason' should be"),
        ({"finishReason": "tool-calls"}, "made none"),
        ({"toolCalls": [{"name": "f"}]}, "was given none"),
        ({"providerData": {"raw": b""}}, "not plain JSON"),
        ({"usage": USAGE | {"cachedTokens": 9}}, "must include the cache"),
        ({"usage": USAGE | {"totalTokens": 1}}, "less than its two parts"),
    ],
)
def test_a_broken_reply(declared, members, why):
    broken = type("Broken", (Sound,), {"invoke": lambda self, request: REPLY | members})
    assert why in failures(check_model, declared(broken))["buffered reply"]


def test_sound_tool_providers_pass(telo, declared, agent):
    assert "call 1 (add)" in check_tool_provider(
        declared(Sound, "Ai.ToolProvider"), calls=[("add", {"a": 1})]
    )
    telo.declare("kind: Python.Tools\nmetadata: {name: Ours}\nfunctions: [population]")
    assert check_tool_provider(telo["Ours"], calls=[("population", {"city": "Porto"})])


def test_every_fault_of_a_tool_provider_is_reported(declared):
    class Broken(ShowsItsKey):
        lists = 0

        def list_tools(self):
            self.lists += 1
            return [ADD, ADD, {"name": f"tool{self.lists}", "parameters": {"type": "text"}}]

        def call_tool(self, name, arguments):
            return KEY

    calls = [("add", {"a": 1}), ("add", {})]
    found = failures(check_tool_provider, declared(Broken, "Ai.ToolProvider"), calls=calls)
    assert list(found) == [
        *("unique names", "parameter schemas", "stable list", "unknown tool"),
        *("call 1 (add)", "call 2 (add)", "snapshot"),
    ]


def test_the_wrong_kind_of_resource_is_refused(declared):
    with pytest.raises(TeloError, match="is not a tool provider"):
        check_tool_provider(declared(Sound))
