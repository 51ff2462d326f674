"""A request in Telo's shapes, as the body of a call to the Responses API."""

from collections.abc import Iterator
from typing import Any

from telo_jupyter.modules.hosted.request import (
    CHAT_OPTIONS,
    Request,
    data_url,
    media_in,
    parts_in,
    schema_rule,
    text_in,
)
from telo_jupyter.modules.hosted.tolerant import as_count, as_map, as_maps
from telo_jupyter.modules.openai.dialect import runs_openai_software
from telo_jupyter.modules.openai.responses_reader import ResponsesReader
from telo_jupyter.modules.openai.strict import needs_wrapping, openai_format
from telo_jupyter.plugin import Json, compact_json

_LOGPROBS = "message.output_text.logprobs"


class ResponsesRequest(Request):
    api = "responses"
    path = "/responses"

    @property
    def is_for_vendor(self) -> bool:
        return runs_openai_software(self.endpoint)

    def body(self) -> Json:
        items = list(self._items())
        body: Json = {"model": self.endpoint.model, "input": items, "store": False}
        body |= self._options()
        if self.tools:
            # Left out, `strict` counts as true, which makes every optional argument required.
            ours = [{"type": "function", **self.tool(t), "strict": False} for t in self.tools]
            body["tools"] = [*as_maps(body.get("tools")), *ours]
        if self.schema is not None:
            self._ask_for(self.schema, body, items)
        return body | {"stream": self.stream}

    def reader(self) -> ResponsesReader:
        return ResponsesReader(self.names, as_count(self._options().get("max_output_tokens")))

    def _ask_for(self, schema: Json, body: Json, items: list[Json]) -> None:
        self.is_wrapped = self.takes_schema and needs_wrapping(schema)
        if self.takes_schema:
            answer = openai_format(schema)
            _nest(body, "text", "format", {"type": "json_schema", "strict": False, **answer})
            if self.is_for_vendor:
                return
            schema = answer["schema"]
        # Other servers may take the format and ignore it, as llama.cpp does.
        own = [items.pop(0)["content"]] if items and items[0].get("role") == "system" else []
        items.insert(0, _message("system", "\n\n".join([*own, schema_rule(schema)])))

    def _options(self) -> Json:
        lacking = ("stop", *CHAT_OPTIONS)
        options = self.options_without(lacking, "the Responses API", ", or set api: chat")
        if "max_tokens" in options:
            options["max_output_tokens"] = options.pop("max_tokens")
        if options.pop("logprobs", False) and _LOGPROBS not in options.get("include", ()):
            options["include"] = [*options.get("include", ()), _LOGPROBS]
        _nest(options, "reasoning", "effort", options.pop("reasoning_effort", None))
        _nest(options, "text", "verbosity", options.pop("verbosity", None))
        form = options.pop("response_format", None)
        if described := as_map(as_map(form).get("json_schema")):
            form = {"type": "json_schema", "name": "answer", "strict": False, **described}
        _nest(options, "text", "format", form)
        if chosen := self.chosen_tool(options.get("tool_choice")):
            options["tool_choice"] = {"type": "function", "name": chosen}
        return options

    def _items(self) -> Iterator[Json]:
        for message in self.with_unique_ids():
            role, content = message["role"], message["content"]
            if role == "tool":
                answered = {"type": "function_call_output", "call_id": message["toolCallId"]}
                yield {**answered, "output": _content(content)}
            elif role == "assistant":
                yield from self._turn(message)
            elif role == "system":
                yield _message(role, self.only_text(message))
            else:
                yield _message(role, _content(content))

    def _turn(self, message: Json) -> Iterator[Json]:
        calls = (_call(call) for call in message["toolCalls"])
        text = self.only_text(message)
        if kept := as_maps(self.state_of(message).get("items")):
            for item in kept:
                yield item | next(calls, {}) if item.get("type") == "function_call" else item
        elif text:
            yield _message("assistant", text)
        yield from calls


def _nest(body: Json, group: str, name: str, value: Any) -> None:
    if value is not None:
        body[group] = {**as_map(body.get(group)), name: value}


def _message(role: str, content: Any) -> Json:
    return {"type": "message", "role": role, "content": content}


def _call(call: Json) -> Json:
    # Servers parse the arguments in a history, so broken ones go back as an empty object.
    arguments = compact_json(call.get("arguments") or {})
    named = {"call_id": call["id"], "name": call["name"]}
    return {"type": "function_call", **named, "arguments": arguments}


def _content(content: str | list[Json]) -> Any:
    if not media_in(content):
        return text_in(content)
    return [_part(part) for part in parts_in(content)]


def _part(part: Json) -> Json:
    if part["type"] == "text":
        return {"type": "input_text", "text": part["text"]}
    if part["type"] == "file":
        return {"type": "input_file", "filename": part["name"], "file_data": data_url(part)}
    return {"type": "input_image", "image_url": data_url(part), "detail": "auto"}
