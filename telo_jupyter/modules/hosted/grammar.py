"""Tools and a schema together, on a server whose grammar for the schema would rule out calls."""

import asyncio
from collections import Counter
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing

from telo_jupyter.modules.ai.chat.answer_type import AnswerType
from telo_jupyter.modules.ai.reading.normalising import keep_after_a_stop
from telo_jupyter.modules.hosted.request import schema_rule, text_in
from telo_jupyter.plugin import Json, compact_json
from telo_jupyter.plugin.calls import Parts, current_call
from telo_jupyter.plugin.calls.usage import Usage

_TOOL_OPTIONS = ("tool_choice", "parallel_tool_calls")


async def calls_or_typed_answer(send: Callable[[Json], Parts], request: Json) -> Parts:
    """The model speaks freely first. The grammar is used only if that gives no call and no fit."""
    spent, noted = None, {}
    if may_call(request):
        schema = request["schema"]
        messages = with_system_text(request["messages"], schema_rule(schema))
        held = []
        try:
            async with aclosing(send({**request, "messages": messages, "schema": None})) as parts:
                async for part in parts:
                    if part["type"] == "reasoning-delta":
                        yield part
                    else:
                        held.append(part)
        except asyncio.CancelledError:
            keep_after_a_stop(held)
            raise
        finish = held[-1]
        if finish["finishReason"] == "stop" and any(part["type"] == "tool-call" for part in held):
            finish["finishReason"] = "tool-calls"
        if _is_usable(held, request):
            for part in held:
                yield part
            return
        spent = finish.get("usage", {})
        noted = {key: finish[key] for key in ["notices"] if key in finish}
    async with aclosing(adding_usage(spent, send(without_tools(request)))) as parts:
        async for part in parts:
            yield part | noted if part["type"] == "finish" else part


async def adding_usage(spent: Json | None, parts: Parts) -> AsyncGenerator[Json, None]:
    """`parts`, counted with what earlier requests `spent`, which is empty if it is not known."""
    try:
        async with aclosing(parts):
            async for part in parts:
                if part["type"] == "finish" and spent is not None and "usage" in part:
                    usage = Counter(spent)
                    usage.update(part.pop("usage"))
                    if spent:
                        part["usage"] = dict(usage)
                    spent = None
                yield part
    finally:
        if spent is not None and (call := current_call.get()):
            call.unreported.append(Usage.from_dict(spent))


def may_call(request: Json) -> bool:
    options = request.get("options") or {}
    choice = options.get("tool_choice", options.get("toolChoice"))
    if not request.get("tools") or choice == "none":
        return False
    # A correction, which quotes the schema, asks for the same answer in another form.
    *earlier, last = request["messages"]
    is_reply = bool(earlier) and earlier[-1]["role"] == "assistant"
    return not (is_reply and quotes_schema(last, request.get("schema")))


def without_tools(request: Json) -> Json:
    options = {**(request.get("options") or {}), **dict.fromkeys(_TOOL_OPTIONS)}
    return {**request, "tools": [], "options": options}


def with_system_text(messages: list[Json], text: str) -> list[Json]:
    """Many chat templates take one system message only."""
    own = [text_in(each["content"]) for each in messages if each["role"] == "system"]
    system = {"role": "system", "content": "\n\n".join([*own, text])}
    return [system, *(each for each in messages if each["role"] != "system")]


def quotes_schema(message: Json, schema: Json | None) -> bool:
    return schema is not None and compact_json(schema) in text_in(message.get("content") or "")


def _is_usable(parts: list[Json], request: Json) -> bool:
    reason: str = parts[-1]["finishReason"]
    if reason == "content-filter" or any(part["type"] == "tool-call" for part in parts):
        return True
    if request.get("confidence"):
        return False  # Servers give no log-probabilities while they watch for calls.
    text = "".join(part["delta"] for part in parts if part["type"] == "text-delta")
    try:
        AnswerType.of(request["schema"]).read(text)
    except ValueError:
        return False
    return reason != "length"
