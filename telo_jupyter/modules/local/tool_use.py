"""Tool calls: `toolChoice` as llama.cpp takes it, and what makes a very small model's calls better.

llama.cpp itself shows the tools in the model's template and holds their arguments to a grammar.
"""

import re
from collections.abc import Callable
from contextlib import aclosing

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.hosted.request import text_in
from telo_jupyter.plugin import Json
from telo_jupyter.plugin.calls import Parts

#: Added to the logit of the token that starts a call. A small model that only just prefers a call
#: to words has mostly been given no tool that fits. Set on BFCL's even-numbered questions.
_ONLY_IF_SURE = -2.0
#: Where the system text names a tool, that tool fits. A needless call then does less harm than an
#: answer that is made up for want of one.
_UNLESS_SURE_OF_WORDS = 2.0
#: Told that a call is required, llama.cpp lets the model talk first, for as long as it likes.
_AT_ONCE = 15.0


def with_tools(send: Callable[[Json], Parts], request: Json, call_token: str | None) -> Parts:
    """A model with a `call_token` is steered, unless the request's own options say otherwise."""
    request = _with_chosen_tool(request)
    options = request["options"]
    if call_token is None:
        return send(request)
    if options.get("tool_choice") == "required":
        options = {"logit_bias": [[call_token, _AT_ONCE]], **options}
    elif request["messages"][-1]["role"] == "user":
        bias = _UNLESS_SURE_OF_WORDS if _system_names_a_tool(request) else _ONLY_IF_SURE
        options = {"logit_bias": [[call_token, bias]], **options}
    parts = send({**request, "options": options})
    return parts if options.get("parallel_tool_calls") else _without_early_calls(parts)


def _system_names_a_tool(request: Json) -> bool:
    first = request["messages"][0]
    words = re.findall(r"[\w-]+", text_in(first["content"])) if first["role"] == "system" else []
    return any(tool["name"] in words for tool in request["tools"])


def _with_chosen_tool(request: Json) -> Json:
    """llama.cpp ignores a `toolChoice` that names a tool, so it is offered that one alone."""
    match request["options"].get("tool_choice"):
        case {"name": name} | {"function": {"name": name}}:
            tools = [tool for tool in request["tools"] if tool["name"] == name]
            if not tools:
                offered = ", ".join(tool["name"] for tool in request["tools"])
                raise InvokeError(
                    "ERR_INVALID_INPUT",
                    f"toolChoice names '{name}', which is not a tool here.\nChoose from {offered}.",
                )
            options = {**request["options"], "tool_choice": "required"}
            return {**request, "tools": tools, "options": options}
    return request


async def _without_early_calls(parts: Parts) -> Parts:
    """A small model writes its whole plan at once, and makes up the results that it lacks.

    So a turn ends before a call that may need a result. The model makes it in its next turn.
    """
    first, must_wait = None, False
    async with aclosing(parts):
        async for part in parts:
            if part["type"] == "tool-call":
                first = first or part["toolCall"]
                must_wait = must_wait or _may_need(part["toolCall"], first)
                if must_wait:
                    continue
            yield part


def _may_need(call: Json, first: Json) -> bool:
    """Whether it goes to another tool, with an argument that the first call did not have."""
    known = first.get("arguments", {}).items()
    is_new = any(argument not in known for argument in call.get("arguments", {}).items())
    return is_new and call["name"] != first["name"]
