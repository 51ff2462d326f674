"""One request, answered with as many requests to the server as its tools and schema take."""

from collections import Counter
from collections.abc import AsyncGenerator
from contextlib import aclosing

from telo_jupyter.modules.local import prompts
from telo_jupyter.modules.local.guided import Guide
from telo_jupyter.modules.local.server import Server
from telo_jupyter.modules.local.transcript import rounds_of, system_of, text_of
from telo_jupyter.plugin import Json, compact_json

_TOOL_OPTIONS = ("tool_choice", "parallel_tool_calls")


async def answer(server: Server, request: Json) -> AsyncGenerator[Json, None]:
    usage: Counter[str] = Counter()
    if _may_call(request) and (request.get("schema") is not None or not server.knows_tools):
        calling = _native_calls if server.knows_tools else _guided_calls
        if parts := await calling(server, request, usage):
            for part in parts:
                yield part
            yield {"type": "finish", "usage": dict(usage), "finishReason": "tool-calls"}
            return
    async with aclosing(server.stream(_final_request(server, request))) as stream:
        async for part in stream:
            if part["type"] == "finish" and usage:
                usage.update(part.get("usage"))
                part = {**part, "usage": dict(usage)}
            yield part


def _may_call(request: Json) -> bool:
    if not request.get("tools") or request["options"].get("tool_choice") == "none":
        return False
    # A correction, which quotes the schema, asks for the same answer in another form.
    *earlier, last = request["messages"]
    is_reply = bool(earlier) and earlier[-1]["role"] == "assistant"
    return not (is_reply and _quotes_schema(last, request.get("schema")))


async def _guided_calls(server: Server, request: Json, usage: Counter[str]) -> list[Json]:
    call = await Guide(server, request, usage.update).next_call()
    return [{"type": "tool-call", "toolCall": call}] if call else []


async def _native_calls(server: Server, request: Json, usage: Counter[str]) -> list[Json]:
    """A schema's grammar would rule out calls, so the model first speaks without it."""
    *parts, finish = [part async for part in server.stream({**request, "schema": None})]
    usage.update(finish.get("usage"))
    return parts if any(part["type"] == "tool-call" for part in parts) else []


def _final_request(server: Server, request: Json) -> Json:
    messages, schema = request["messages"], request.get("schema")
    if server.knows_tools and schema is None:
        return request
    options = {k: v for k, v in request["options"].items() if k not in _TOOL_OPTIONS}
    if not server.knows_tools and any(m["role"] == "tool" or "toolCalls" in m for m in messages):
        rounds = rounds_of(messages)
        messages = prompts.answering(system_of(messages), rounds, in_prose=schema is None)
        if (failure := rounds[-1].failure) and schema is None:
            # Left free, a small model makes up the result that it did not get.
            options = {"grammar": prompts.admitting(failure), **options}
    if schema is not None:
        messages = _with_schema(messages, schema)
    return {"messages": messages, "options": options, "schema": schema}


def _with_schema(messages: list[Json], schema: Json) -> list[Json]:
    """The grammar only constrains. The model must also read what the fields mean."""
    if _quotes_schema(messages[-1], schema):
        return messages
    rule = f"Answer in JSON that fits this schema: {compact_json(schema)}"
    system = "\n\n".join([*map(text_of, system_of(messages)), rule])
    return [{"role": "system", "content": system}, *(m for m in messages if m["role"] != "system")]


def _quotes_schema(message: Json, schema: Json | None) -> bool:
    return schema is not None and compact_json(schema) in text_of(message)
