"""What the spans of chat calls, tool calls and agent runs say, under the GenAI conventions."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import aclosing, contextmanager

from pydantic.alias_generators import to_snake

from telo_jupyter.modules.ai.result import Result, ToolRun
from telo_jupyter.plugin import Json
from telo_jupyter.plugin.calls import Parts
from telo_jupyter.plugin.calls.spans import Span, is_tracing

Protected = Callable[[], Sequence[str]]

_OPTIONS = ("temperature", "top_p", "top_k", "seed", "frequency_penalty", "presence_penalty")
_ATTRIBUTE_OF_OPTION = {name: name for name in (*_OPTIONS, "max_tokens")} | {"n": "choice.count"}
_FINISH_REASONS = {"tool-calls": "tool_call", "content-filter": "content_filter"}


def describe_chat(span: Span, settings: Json, request: Json, reply: Json) -> None:
    """`reply` is as far as it came."""
    for options in (settings.get("options"), request.get("options")):
        for name, value in options.items() if isinstance(options, dict) else ():
            attribute = _ATTRIBUTE_OF_OPTION.get(to_snake(name))
            if attribute and isinstance(value, int | float):
                span.set({f"gen_ai.request.{attribute}": value})
    reason = reply.get("finishReason")
    reason = reason and _FINISH_REASONS.get(reason, reason)
    span.set(
        {
            "gen_ai.output.type": "json" if "schema" in request else "text",
            "gen_ai.response.finish_reasons": reason and [reason],
        }
    )
    if span.takes_content:
        answer = _message({**reply, "role": "assistant", "content": reply["text"]})
        answer["finish_reason"] = reason or "error"
        tools = [{"type": "function", **each} for each in request.get("tools", ())]
        span.set_content(
            {
                "gen_ai.input.messages": [_message(each) for each in request["messages"]],
                "gen_ai.output.messages": [answer] if answer["parts"] else None,
                "gen_ai.tool.definitions": tools or None,
            }
        )


async def traced_run(parts: Parts, result: Result, protected: Protected) -> Parts:
    """An agent's run. Its tokens are in the spans of its calls."""
    known = {"gen_ai.agent.name": result.name, "gen_ai.request.model": result.model}
    with Span("invoke_agent", result.name, known, protected) as span:
        try:
            async with aclosing(span.around(parts)) as traced:
                async for part in traced:
                    yield part
        finally:
            span.set({"telo.steps": len(result.steps), "telo.stopped_by": result.stopped_by})


@contextmanager
def tool_span(call: ToolRun, protected: Protected) -> Iterator[None]:
    """What became of the call is read from it at the end."""
    if not is_tracing():
        yield
        return
    known = {
        "gen_ai.tool.name": call.name,
        "gen_ai.tool.call.id": call.id,
        "gen_ai.tool.type": "function",
    }
    with Span("execute_tool", call.name, known, protected) as span, span.as_parent():
        try:
            yield
        finally:
            span.set_content({"gen_ai.tool.call.arguments": call.arguments})
        if call.state == "done":
            span.set_content({"gen_ai.tool.call.result": _response(call.content)})
        else:
            span.fail("denied" if call.state == "denied" else "tool_error", str(call.content))


def note_refused(call: ToolRun, protected: Protected) -> None:
    """A call that was denied or not valid never ran, and its span has no length."""
    with tool_span(call, protected):
        pass


def _message(message: Json) -> Json:
    if message["role"] == "tool":
        response = {"id": message.get("toolCallId"), "response": _response(message["content"])}
        return {"role": "tool", "parts": [{"type": "tool_call_response", **response}]}
    thought = message.get("reasoning")
    parts = [{"type": "reasoning", "content": thought}] if thought else []
    parts += _parts(message["content"])
    for call in message.get("toolCalls", ()):
        called = {"name": call["name"], "arguments": call.get("arguments")}
        parts.append({"type": "tool_call", "id": call.get("id"), **called})
    return {"role": message["role"], "parts": parts}


def _response(content: str | list[Json]) -> str | list[Json]:
    return content if isinstance(content, str) else _parts(content)


def _parts(content: str | list[Json]) -> list[Json]:
    """An image or a file is named by its type alone. Its data is large, and cannot be masked."""
    if isinstance(content, str):
        return [{"type": "text", "content": content}] if content else []
    return [
        {"type": "text", "content": part["text"]}
        if part["type"] == "text"
        else {"type": part["type"], "mime_type": part["mediaType"]}
        for part in content
    ]
