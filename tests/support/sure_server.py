"""A chat server whose answers have log-probabilities, if a request asks for them."""

import json
import math

from tests.support.chat_server import ChatServer, chunk

MOOD = {"enum": ["good", "bad"]}


def token(text, chance=1.0, **others):
    """In OpenAI's shape. `others` are the chances of the other likely tokens."""
    top = [{"token": t, "logprob": math.log(p)} for t, p in {text: chance, **others}.items()]
    return {**top[0], "top_logprobs": top}


class SureServer(ChatServer):
    """Unless a reply is scripted, the prompt `good 0.8` gets `good`, with that chance beside `bad`.

    With `chance`, it is that sure of every answer.
    """

    def __init__(self, chance=None):
        super().__init__()
        self.chance = chance

    def tokens(self, *tokens):
        """Queue an answer."""
        self._script.append(lambda request: _completion(request, tokens))

    def _respond(self, request):
        if self._script:
            return super()._respond(request)
        self.requests.append(request)
        label, chance = request.body["messages"][-1]["content"].split()[:2]
        chance, other = self.chance or float(chance), "bad" if label == "good" else "good"
        tokens = [token('"'), token(label, chance, **{other: 1 - chance}), token('"')]
        schema = request.body.get("response_format", {}).get("json_schema", {}).get("schema", {})
        if "properties" in schema:
            tokens = [token('{"mood": '), *tokens, token(', "why": "So."}')]
        return _completion(request, tokens)


def _completion(request, tokens):
    usage = {"prompt_tokens": 6, "completion_tokens": 3, "total_tokens": 9}
    text = "".join(each["token"] for each in tokens)
    logprobs = {"content": list(tokens)} if request.body.get("logprobs") else None
    member = "delta" if request.body.get("stream") else "message"
    choice = {"index": 0, member: {"content": text}, "logprobs": logprobs, "finish_reason": "stop"}
    if request.body.get("stream"):
        body = chunk(choices=[choice], usage=usage) + "data: [DONE]\n\n"
        return 200, {"Content-Type": "text/event-stream"}, body
    body = json.dumps({"choices": [choice], "usage": usage})
    return 200, {"Content-Type": "application/json"}, body


def declare(telo, server, name="M", **fields):
    model = {"kind": "AiOpenai.OpenaiModel", "metadata": {"name": name}, "model": name.lower()}
    telo.declare(json.dumps({**model, "baseUrl": server.url, "maxRetries": 0, **fields}))
    return telo[name]
