"""One request, answered with as many requests to the server as its tools and schema take."""

from collections import Counter
from collections.abc import AsyncGenerator
from contextlib import aclosing

from telo_jupyter.modules.hosted import grammar
from telo_jupyter.modules.local import prompts
from telo_jupyter.modules.local.guided import Guide
from telo_jupyter.modules.local.scoring import can_score, scored_answer
from telo_jupyter.modules.local.server import Server
from telo_jupyter.modules.local.transcript import rounds_of, system_of
from telo_jupyter.plugin import Json, compact_json


def answer(server: Server, request: Json) -> AsyncGenerator[Json, None]:
    def send(request: Json) -> AsyncGenerator[Json, None]:
        if can_score(request):
            return scored_answer(server, request)
        return server.stream(_with_schema(request))

    if not server.knows_tools and not (can_score(request) and not request.get("tools")):
        return _guided_answer(server, request)
    if request.get("schema") is None:
        return send(request)
    return grammar.calls_or_typed_answer(send, request)


async def _guided_answer(server: Server, request: Json) -> AsyncGenerator[Json, None]:
    usage: Counter[str] = Counter()
    if grammar.may_call(request) and (
        call := await Guide(server, request, usage.update).next_call()
    ):
        yield {"type": "tool-call", "toolCall": call}
        yield {"type": "finish", "usage": dict(usage), "finishReason": "tool-calls"}
        return
    final = server.stream(_with_schema(_without_calls(request)))
    async with aclosing(grammar.adding_usage(dict(usage) or None, final)) as parts:
        async for part in parts:
            yield part


def _without_calls(request: Json) -> Json:
    """For a chat template that can show neither tools nor their results."""
    request = grammar.without_tools(request)
    messages, in_prose = request["messages"], request.get("schema") is None
    if any(message["role"] == "tool" or "toolCalls" in message for message in messages):
        rounds = rounds_of(messages)
        request["messages"] = prompts.answering(system_of(messages), rounds, in_prose=in_prose)
        if (failure := rounds[-1].failure) and in_prose:
            # Left free, a small model makes up the result that it did not get.
            request["options"].setdefault("grammar", prompts.admitting(failure))
    return request


def _with_schema(request: Json) -> Json:
    """The grammar only constrains. The model must also read what the fields mean."""
    messages, schema = request["messages"], request.get("schema")
    if schema is None or grammar.quotes_schema(messages[-1], schema):
        return request
    rule = f"Answer in JSON that fits this schema: {compact_json(schema)}"
    return {**request, "messages": grammar.with_system_text(messages, rule)}
