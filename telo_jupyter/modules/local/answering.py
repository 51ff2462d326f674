"""One request, answered with as many requests to the server as its tools and schema take."""

from telo_jupyter.modules.hosted import grammar
from telo_jupyter.modules.local.scoring import can_score, scored_answer
from telo_jupyter.modules.local.serving.server import Server
from telo_jupyter.modules.local.tool_use import with_tools
from telo_jupyter.plugin import Json, compact_json
from telo_jupyter.plugin.calls import Parts


def answer(server: Server, request: Json, call_token: str | None = None) -> Parts:
    def send(request: Json) -> Parts:
        if request.get("tools"):
            return with_tools(server.stream, request, call_token)
        if can_score(request):
            return scored_answer(server, request)
        return server.stream(_with_schema(request))

    if not grammar.may_call(request):
        return send(grammar.without_tools(request))
    if request.get("schema") is None:
        return send(request)
    return grammar.calls_or_typed_answer(send, request)


def _with_schema(request: Json) -> Json:
    """The grammar only constrains. The model must also read what the fields mean."""
    messages, schema = request["messages"], request.get("schema")
    if schema is None or grammar.quotes_schema(messages[-1], schema):
        return request
    rule = f"Answer in JSON that fits this schema: {compact_json(schema)}"
    return {**request, "messages": grammar.with_system_text(messages, rule)}
