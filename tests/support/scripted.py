"""A scripted model, declared the way any custom provider is.

    model = scripted(telo, "Nine.")                     # declares `M`
    model = scripted(telo, calls(("add", {"a": 1})), "Two.")

A reply is a text, a reply dict, a list of stream parts, an exception to raise, or a function of
the request that gives one of these. With none left, the last message is echoed.
"""

import inspect
import re
from types import SimpleNamespace

USAGE = {"promptTokens": 4, "completionTokens": 2, "totalTokens": 6}


def calls(*wanted, text=""):
    made = [{"name": name, "arguments": arguments} for name, arguments in wanted]
    return {"text": text, "toolCalls": made, "usage": USAGE, "finishReason": "tool-calls"}


def scripted(telo, *replies, name="M"):
    script = SimpleNamespace(replies=list(replies), requests=[], built=0, closed=0, left=0)

    class Model:
        def __init__(self, config):
            script.built += 1

        async def stream(self, request):
            script.requests.append(request)
            reply = script.replies.pop(0) if script.replies else request["messages"][-1]["content"]
            try:
                reply = reply(request) if callable(reply) else reply
                reply = await reply if inspect.isawaitable(reply) else reply
                for part in reply if isinstance(reply, list) else _parts(reply):
                    if isinstance(part, BaseException):
                        raise part
                    yield part
            finally:
                script.left += 1

        async def close(self):
            script.closed += 1

    telo.runtime.namespace[f"Scripted{name}"] = Model
    telo.declare(f"""
        kind: Telo.Definition
        metadata: {{name: Scripted{name}}}
        extends: Ai.Model
        controllers: ["python:Scripted{name}"]
        ---
        kind: Self.Scripted{name}
        metadata: {{name: {name}}}
    """)
    return script


def _parts(reply):
    if isinstance(reply, BaseException):
        raise reply
    if isinstance(reply, str):
        reply = {"text": reply, "usage": USAGE, "finishReason": "stop"}
    for delta in re.findall(r"\s*\S+|\s+", reply["text"]):
        yield {"type": "text-delta", "delta": delta}
    for call in reply.get("toolCalls", ()):
        yield {"type": "tool-call", "toolCall": call}
    ending = {key: reply[key] for key in ("usage", "finishReason", "providerData") if key in reply}
    yield {"type": "finish", **ending}
