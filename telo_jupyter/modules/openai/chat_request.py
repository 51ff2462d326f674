"""A request in Telo's shapes, as the body of a chat completion."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

from telo_jupyter.errors import InvokeError
from telo_jupyter.manifest.wire import compact_json
from telo_jupyter.modules.openai.dialect import Dialect
from telo_jupyter.modules.openai.strict import is_strict
from telo_jupyter.modules.remote.endpoint import Endpoint
from telo_jupyter.modules.remote.loose import as_map, as_text, mended
from telo_jupyter.modules.remote.tools import SHORT_ID, USUAL_ID, ToolNames, short_id
from telo_jupyter.plugin import Json

_IMAGES_FOLLOW = "(tool returned image content — see the following message)"
_TOKEN_LIMITS = ("max_tokens", "max_completion_tokens")


class ChatRequest:
    def __init__(self, request: Json, endpoint: Endpoint, label: str, stream: bool) -> None:
        self._request = request
        self._endpoint = endpoint
        self._label = label
        self._stream = stream
        self._tools = request.get("tools") or []
        self._calls = [call for m in request["messages"] for call in m.get("toolCalls") or ()]
        self.names = ToolNames(tool["name"] for tool in (*self._tools, *self._calls))

    def body(self, dialect: Dialect) -> Json:
        body: Json = {"model": self._endpoint.model, "messages": list(self._messages(dialect))}
        if self._tools:
            body["tools"] = [self._tool(tool) for tool in self._tools]
        options = self._options(dialect)
        body |= options
        if (schema := self._request.get("schema")) is not None:
            strict = {"strict": True} if is_strict(schema) else {}
            answer = {"name": "answer", "schema": schema, **strict}
            body["response_format"] = {"type": "json_schema", "json_schema": answer}
        body["stream"] = self._stream
        if not self._stream:
            body.pop("stream_options", None)
        elif dialect.asks_for_usage:
            body.setdefault("stream_options", {"include_usage": True})
        return {name: value for name, value in body.items() if value is not None}

    def encode(self, body: Json) -> bytes:
        try:
            text = json.dumps(body, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
        except (TypeError, ValueError, RecursionError) as error:
            raise self._invalid(f"options, tools and schema must be JSON. {error}.") from None
        return mended(text).encode()

    def _options(self, dialect: Dialect) -> Json:
        options: Json = {}
        for layer in (self._endpoint.options, self._request.get("options") or {}):
            for written, value in layer.items():
                name = re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", written)
                if name in _TOKEN_LIMITS:
                    options = {k: v for k, v in options.items() if k not in _TOKEN_LIMITS}
                options[dialect.token_limit if name == "max_tokens" else name] = value
        choice = as_map(options.get("tool_choice"))
        if chosen := as_text(as_map(choice.get("function")).get("name")):
            options["tool_choice"] = {**choice, "function": {"name": self.names.to_server(chosen)}}
        return options

    def _tool(self, tool: Json) -> Json:
        function = {"name": self.names.to_server(tool["name"])}
        if tool.get("description"):
            function["description"] = tool["description"]
        parameters = tool.get("parameters") or {"type": "object", "properties": {}}
        return {"type": "function", "function": {**function, "parameters": parameters}}

    def _messages(self, dialect: Dialect) -> Iterator[Json]:
        own_ids = {call["id"] for call in self._calls if self._endpoint.own_data(call)}

        def call_id(given: str) -> str:
            fits = (SHORT_ID if dialect.short_ids else USUAL_ID).fullmatch(given)
            return given if fits or given in own_ids else short_id(given)

        for role, run in groupby(self._request["messages"], key=lambda message: message["role"]):
            # A tool message holds only text, and nothing may come between those of one turn.
            pictures = []
            for message in run:
                content = message.get("content") or ""
                if role == "system":
                    if _images(content):
                        raise self._invalid("a system message cannot hold an image.")
                    yield {"role": role, "content": _text(content)}
                elif role == "tool":
                    if images := _images(content):
                        pictures.append({"role": "user", "content": _content(images)})
                    text = _text(content) or (_IMAGES_FOLLOW if images else "")
                    answered = call_id(message.get("toolCallId") or "")
                    yield {"role": role, "tool_call_id": answered, "content": text}
                elif calls := message.get("toolCalls"):
                    said = {"role": role, "content": _content(content) or None}
                    sent = [self._call(call, call_id(call["id"])) for call in calls]
                    yield self._with_state({**said, "tool_calls": sent}, message)
                else:
                    yield self._with_state({"role": role, "content": _content(content)}, message)
            yield from pictures

    def _call(self, call: Json, call_id: str) -> Json:
        # Servers parse the arguments in a history, so broken ones go back as an empty object.
        arguments = compact_json(call.get("arguments") or {})
        function = {"name": self.names.to_server(call["name"]), "arguments": arguments}
        return self._with_state({"id": call_id, "type": "function", "function": function}, call)

    def _with_state(self, sent: Json, carrier: Json) -> Json:
        state = self._endpoint.own_data(carrier).get("fields")
        return {**state, **sent} if isinstance(state, Mapping) else sent

    def _invalid(self, problem: str) -> InvokeError:
        return InvokeError("ERR_INVALID_INPUT", f"{self._label}: {problem}")


def _text(content: str | list[Json]) -> str:
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content if part["type"] == "text")


def _images(content: str | list[Json]) -> list[Json]:
    return [] if isinstance(content, str) else [p for p in content if p["type"] == "image"]


def _content(content: str | list[Json]) -> Any:
    return content if isinstance(content, str) else [_part(part) for part in content]


def _part(part: Json) -> Json:
    if part["type"] == "text":
        return {"type": "text", "text": part["text"]}
    data = part["data"]
    # Base64 that was saved in a file is often wrapped into lines.
    encoded = "".join(data.split()) if isinstance(data, str) else base64.b64encode(data).decode()
    return {"type": "image_url", "image_url": {"url": f"data:{part['mediaType']};base64,{encoded}"}}
