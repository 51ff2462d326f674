"""The contract checks that the built-in providers pass, for the author of any other.

    check_model(telo["Mine"], secrets=[key])
    check_tool_provider(telo["MyTools"], calls=[("add", {"a": 1, "b": 2})])

They need no test framework. They make real calls, so a hosted model charges for them.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import aclosing
from functools import partial
from typing import Any

from telo_jupyter.api.handle import Handle, resource_of
from telo_jupyter.calls import layers
from telo_jupyter.calls.prices import Prices
from telo_jupyter.errors import TeloError
from telo_jupyter.modules.ai import shapes
from telo_jupyter.modules.ai.chat.call import ChatCall
from telo_jupyter.modules.ai.chat.question import copy_of
from telo_jupyter.modules.ai.parts import reply_of
from telo_jupyter.modules.ai.tools.provider import ToolController
from telo_jupyter.plugin import Controller, Instance, Json
from telo_jupyter.plugin.calls import Parts
from telo_jupyter.plugin.schemas import Schema, schema_fault, summary
from telo_jupyter.runtime.execute import bridge
from telo_jupyter.secrets.masking import mask, maskable

__all__ = ["ContractError", "check_model", "check_tool_provider"]

Check = Callable[[], Awaitable[Any]]

_HELLO = [{"role": "user", "content": "Say hello."}]
_CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
_TOOL = {"name": "population", "description": "How many people live there.", "parameters": _CITY}
_CALL = {"id": "call_1", "name": "population", "arguments": {"city": "Porto"}}
_FOREIGN = {"providerData": {"origin": "https://elsewhere.example", "opaque": [1]}}
_UNKNOWN_TOOL = "no_tool_has_this_name"


class ContractError(AssertionError):
    """A provider failed some checks. `failures` has what went wrong, by the name of the check."""

    def __init__(self, label: str, failures: dict[str, str]) -> None:
        lines = (f"  {name}: {' '.join(why.split())}" for name, why in failures.items())
        super().__init__("\n".join([f"{label} does not keep its contract:", *lines]))
        self.failures = failures


def check_model(
    model: Handle,
    *,
    options: Json | None = None,
    secrets: Iterable[str] = (),
    timeout: float = 120,
) -> list[str]:
    """Run every check on a declared model. Gives their names, or raises `ContractError`.

    `options` go with each request. `secrets` are values that must not show, besides those that
    the application declares. `timeout` is in seconds, for each check.
    """
    provider = _provider_of(model, "ai#Model", "a model")
    checks = _ModelChecks(provider, options or {})
    secrets = list(secrets)
    named: dict[str, Check] = {
        "buffered reply": partial(checks.ask, _HELLO, streaming=False),
        "streamed reply": partial(checks.ask, _HELLO, streaming=True),
        "replies agree": checks.replies_agree,
        "conversation": checks.conversation,
        "tool history": partial(checks.tool_history, _CALL, {}),
        "broken call in history": checks.broken_call,
        "foreign state": partial(checks.tool_history, _CALL | _FOREIGN, _FOREIGN),
        "concurrent calls": checks.concurrent_calls,
        "early close": checks.early_close,
        "snapshot": partial(_check_snapshot, provider, secrets),
    }
    return _run(provider, named, secrets, timeout)


def check_tool_provider(
    tools: Handle,
    *,
    calls: Iterable[tuple[str, Json]] = (),
    secrets: Iterable[str] = (),
    timeout: float = 120,
) -> list[str]:
    """As `check_model`. It runs only the tools in `calls`, which are `(name, arguments)`."""
    provider = _provider_of(tools, "ai#ToolProvider", "a tool provider")
    secrets = list(secrets)
    checks = _ToolChecks(provider, secrets)
    named: dict[str, Check] = {
        "tool list": checks.listed,
        "unique names": checks.unique_names,
        "parameter schemas": checks.schemas,
        "stable list": checks.stable_list,
        "unknown tool": checks.unknown_tool,
        **{
            f"call {number} ({name})": partial(checks.call, name, arguments)
            for number, (name, arguments) in enumerate(calls, 1)
        },
        "snapshot": partial(_check_snapshot, provider, secrets),
    }
    return _run(provider, named, secrets, timeout)


class _Failed(Exception):
    pass


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise _Failed(otherwise)


def _provider_of(handle: Handle, kind: str, noun: str) -> Instance:
    provider = resource_of(handle).instance
    if not provider.is_a(kind):
        raise TeloError("ERR_INVALID_REFERENCE", f"{provider.label} is not {noun}.")
    return provider


def _run(
    provider: Instance, checks: dict[str, Check], secrets: Sequence[str], timeout: float
) -> list[str]:
    async def outcome(check: Check) -> str | None:
        try:
            await asyncio.wait_for(check(), timeout)
        except TimeoutError:
            return f"no result within {timeout:g} s"
        except (_Failed, TeloError) as error:
            return mask(str(error), maskable([*secrets, *provider.protected()]))
        return None

    outcomes = {name: bridge.run(partial(outcome, check)) for name, check in checks.items()}
    if failures := {name: why for name, why in outcomes.items() if why is not None}:
        raise ContractError(provider.label, failures)
    return list(checks)


def _require_no_secret(value: Any, where: str, secrets: Sequence[str]) -> None:
    shown = repr(value)
    holds_one = any(repr(secret)[1:-1] in shown for secret in secrets if secret)
    _require(not holds_one, f"{where} holds a secret")


async def _check_snapshot(provider: Instance, secrets: Sequence[str]) -> None:
    if not await provider.has(Controller.snapshot):
        return _require_no_secret(await provider.settings(), "its settings", secrets)
    snapshot = await provider.call(Controller.snapshot)
    _require(isinstance(snapshot, dict), "snapshot() must give a dict")
    _require_plain(snapshot, "snapshot()")
    return _require_no_secret(snapshot, "snapshot()", secrets)


def _require_plain(value: Any, where: str) -> None:
    try:
        json.dumps(value, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise _Failed(f"{where} is not plain JSON: {error}") from None


class _ModelChecks:
    def __init__(self, provider: Instance, options: Json) -> None:
        self._provider = provider
        self._options = options

    async def ask(self, messages: list[Json], streaming: bool, **members: Any) -> Json:
        request = copy_of({"messages": messages, "options": self._options, **members})
        async with aclosing(await self._send(request, streaming)) as parts:
            reply = reply_of([part async for part in parts])
        # Recordings store replies.
        _require_plain(reply, "the reply")
        has_calls, reason = "toolCalls" in reply, reply["finishReason"]
        _require("tools" in members or not has_calls, "it called a tool, but was given none")
        _require(has_calls or reason != "tool-calls", "it ended with 'tool-calls', but made none")
        _require(reason != "error", "it ended with 'error'")
        if usage := reply.get("usage"):
            cache = usage.get("cachedTokens", 0) + usage.get("cacheWriteTokens", 0)
            _require(cache <= usage["promptTokens"], "promptTokens must include the cache's tokens")
            both = usage["promptTokens"] + usage["completionTokens"]
            _require(usage["totalTokens"] >= both, "totalTokens is less than its two parts")
        return reply

    async def replies_agree(self) -> None:
        buffered, streamed = [await self.ask(_HELLO, streaming) for streaming in (False, True)]
        for member in ("text", "usage"):
            is_alike = bool(buffered.get(member)) == bool(streamed.get(member))
            _require(is_alike, f"only one of invoke() and stream() gives '{member}'")

    async def conversation(self) -> None:
        opening = [{"role": "system", "content": "Be brief."}, *_HELLO]
        reply = await self.ask(opening, streaming=True)
        state = {name: reply[name] for name in ["providerData"] if name in reply}
        said = {"role": "assistant", "content": reply["text"], **json.loads(json.dumps(state))}
        again = {"role": "user", "content": [{"type": "text", "text": "Say it again."}]}
        await self.ask([*opening, said, again], streaming=False)

    async def tool_history(self, call: Json, state: Json, told: str = "231800") -> None:
        history: list[Json] = [
            {"role": "user", "content": "How many people live in Porto?"},
            {"role": "assistant", "content": "", "toolCalls": [call], **state},
            {"role": "tool", "toolCallId": call["id"], "content": told},
        ]
        for streaming in (False, True):
            await self.ask(history, streaming, tools=[_TOOL])

    async def broken_call(self) -> None:
        call = {"id": "call_1", "name": "population", "invalidArguments": '{"city": "Po'}
        await self.tool_history(call, {}, "Error: the arguments are not valid JSON.")

    async def concurrent_calls(self) -> None:
        calls = (self.ask(_HELLO, streaming=True) for _ in range(2))
        for outcome in await asyncio.gather(*calls, return_exceptions=True):
            if isinstance(outcome, BaseException):
                raise outcome

    async def early_close(self) -> None:
        """Leaving a stream must end quietly, and leave the model fit for the next call."""
        request = copy_of({"messages": _HELLO, "options": self._options})
        async with aclosing(await self._send(request, streaming=True)) as parts:
            await anext(parts)
        await self.ask(_HELLO, streaming=True)

    async def _send(self, request: Json, streaming: bool) -> Parts:
        """Past the recording, since it is the provider that is checked."""
        call = ChatCall(self._provider, await self._provider.settings(), request, streaming)
        return layers.send(call, layers.LAYERS.index(Prices))


class _ToolChecks:
    def __init__(self, provider: Instance, secrets: Sequence[str]) -> None:
        self._provider = provider
        self._secrets = secrets

    async def listed(self) -> list[Json]:
        tools = await self._provider.call(ToolController.list_tools)
        shapes.check_output(shapes.ToolList, tools, self._provider.label, "its list of tools")
        _require_plain(tools, "list_tools()")
        secrets = [*self._secrets, *maskable(self._provider.protected())]
        _require_no_secret(tools, "list_tools()", secrets)
        return list(copy_of(tools))

    async def unique_names(self) -> None:
        names = [tool["name"] for tool in await self.listed()]
        repeated = sorted({name for name in names if names.count(name) > 1})
        _require(not repeated, f"listed more than once: {', '.join(repeated)}")

    async def schemas(self) -> None:
        faults = []
        for tool in await self.listed():
            if fault := schema_fault(tool["parameters"]):
                faults.append(f"'{tool['name']}' has no valid JSON Schema ({fault})")
            elif tool["parameters"].get("type", "object") != "object":
                faults.append(f"'{tool['name']}' must take an object")
        _require(not faults, "; ".join(faults))

    async def stable_list(self) -> None:
        first, second = await self.listed(), await self.listed()
        _require(first == second, "two calls of list_tools() in a row differ")

    async def unknown_tool(self) -> None:
        _require(
            await self._provider.has(ToolController.call_tool),
            "it has no call_tool(name, arguments)",
        )
        try:
            await self._provider.call(ToolController.call_tool, _UNKNOWN_TOOL, {})
        except TeloError:
            return
        raise _Failed("call_tool() must raise for a name that it does not list")

    async def call(self, name: str, arguments: Json) -> None:
        schemas = {tool["name"]: tool["parameters"] for tool in await self.listed()}
        _require(name in schemas, "list_tools() does not have it")
        _require(not schema_fault(schemas[name]), "its parameters are no valid JSON Schema")
        violations = Schema(schemas[name]).violations(arguments)
        _require(not violations, f"its parameters refuse the arguments: {summary(violations)}")
        result = await self._provider.call(ToolController.call_tool, name, copy_of(arguments))
        _require_no_secret(result, "its result", self._secrets)
