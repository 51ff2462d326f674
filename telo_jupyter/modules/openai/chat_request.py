"""A request in Telo's shapes, as the body of a chat completion."""

from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

from telo_jupyter.modules.hosted.request import Request, data_url, media_in, schema_rule, text_in
from telo_jupyter.modules.hosted.tools.calls import SHORT_ID, USUAL_ID, short_id
from telo_jupyter.modules.hosted.transport.endpoint import Endpoint
from telo_jupyter.modules.hosted.transport.failures import Failure
from telo_jupyter.modules.openai.chat_reader import ChatReader
from telo_jupyter.modules.openai.dialect import Dialect, runs_openai_software
from telo_jupyter.modules.openai.strict import answer_format, needs_wrapping, openai_format
from telo_jupyter.plugin import Json, compact_json

_IMAGES_FOLLOW = "(tool returned image content — see the following message)"
#: Gemini's stand-in for the signature of a call that another model made.
_UNSIGNED = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}


class ChatRequest(Request):
    api = "chat"
    path = "/chat/completions"
    #: A grammar enforces a schema without showing it to the model, so its descriptions are lost.
    states_schema = True

    def __init__(
        self, inputs: Json, endpoint: Endpoint, label: str, stream: bool, learned: Json
    ) -> None:
        super().__init__(inputs, endpoint, label, stream, learned)
        self._dialect: Dialect = learned.get("dialect") or Dialect.expected_of(endpoint)
        self._first_dialect = self._dialect

    @property
    def is_for_vendor(self) -> bool:
        return runs_openai_software(self.endpoint)

    def body(self) -> Json:
        messages = list(self._messages())
        body: Json = {"model": self.endpoint.model, "messages": messages}
        if self.tools:
            body["tools"] = [{"type": "function", "function": self.tool(t)} for t in self.tools]
        body |= self._options()
        self.is_wrapped = False
        to_state = self.schema
        if self.schema is not None and self.takes_schema:
            is_openai = self._dialect.has_openai_schemas
            self.is_wrapped = is_openai and needs_wrapping(self.schema)
            answer = (openai_format if is_openai else answer_format)(self.schema)
            body["response_format"] = {"type": "json_schema", "json_schema": answer}
            to_state = answer["schema"] if self.states_schema and not self.is_for_vendor else None
        if to_state is not None:
            # Many chat templates take one system message only.
            own = [messages.pop(0)["content"]] if messages[0]["role"] == "system" else []
            system = "\n\n".join([*own, schema_rule(to_state)])
            messages.insert(0, {"role": "system", "content": system})
        body["stream"] = self.stream
        if not self.stream:
            body.pop("stream_options", None)
        elif self._dialect.asks_for_usage:
            body.setdefault("stream_options", {"include_usage": True})
        return {name: value for name, value in body.items() if value is not None}

    def reader(self) -> ChatReader:
        return ChatReader(self.names, has_tools=bool(self.tools))

    def adapt(self, refusal: Failure, sent: Json) -> bool:
        named = self._dialect.adapted_to(refusal, sent)
        if named is None and super().adapt(refusal, sent):
            return True
        if adapted := named or self._dialect.without_usage(sent):
            self._dialect = adapted
        return adapted is not None

    def succeeded(self) -> None:
        super().succeeded()
        if self._dialect is not self._first_dialect:
            self.learned["dialect"] = self._dialect

    def _options(self) -> Json:
        options = self.options()
        if "max_tokens" in options:
            options[self._dialect.token_limit] = options.pop("max_tokens")
        choice = options.get("tool_choice")
        if isinstance(choice, dict) and (chosen := self.chosen_tool(choice)):
            options["tool_choice"] = {"type": "function", "function": {"name": chosen}}
        return options

    def _messages(self) -> Iterator[Json]:
        own_ids = {call["id"] for call in self.calls if self.state_of(call)}

        def call_id(given: str) -> str:
            fits = (SHORT_ID if self._dialect.short_ids else USUAL_ID).fullmatch(given)
            return given if fits or given in own_ids else short_id(given)

        blank = {"reasoning_content": ""} if self._dialect.needs_reasoning else {}
        for role, run in groupby(self.messages, key=lambda message: message["role"]):
            # A tool message holds only text, and nothing may come between those of one turn.
            pictures = []
            for message in run:
                content = message.get("content") or ""
                if role == "system":
                    yield {"role": role, "content": self.only_text(message)}
                elif role == "tool":
                    if images := media_in(content):
                        pictures.append({"role": "user", "content": _content(images)})
                    text = text_in(content) or (_IMAGES_FOLLOW if images else "")
                    answered = call_id(message.get("toolCallId") or "")
                    yield {"role": role, "tool_call_id": answered, "content": text}
                elif calls := message.get("toolCalls"):
                    sent = [self._call(call, call_id(call.get("id") or "")) for call in calls]
                    if self._dialect.needs_signatures:
                        sent[0] = _UNSIGNED | sent[0]
                    turn = {"role": role, "content": _content(content) or None, "tool_calls": sent}
                    yield blank | self._with_state(turn, message)
                elif role == "assistant":
                    turn = self._with_state({"role": role, "content": _content(content)}, message)
                    if not self.tools:
                        turn.pop("reasoning_content", None)
                    yield blank | turn if self.tools else turn
                else:
                    yield {"role": role, "content": _content(content)}
            yield from pictures

    def _call(self, call: Json, call_id: str) -> Json:
        # Servers parse the arguments in a history, so broken ones go back as an empty object.
        arguments = compact_json(call.get("arguments") or {})
        function = {"name": self.names.to_server(call["name"]), "arguments": arguments}
        return self._with_state({"id": call_id, "type": "function", "function": function}, call)

    def _with_state(self, sent: Json, carrier: Json) -> Json:
        state = self.state_of(carrier).get("fields")
        return {**state, **sent} if isinstance(state, Mapping) else sent


def _content(content: str | list[Json]) -> Any:
    return content if isinstance(content, str) else [_part(part) for part in content]


def _part(part: Json) -> Json:
    if part["type"] == "text":
        return {"type": "text", "text": part["text"]}
    if part["type"] == "file":
        return {"type": "file", "file": {"filename": part["name"], "file_data": data_url(part)}}
    return {"type": "image_url", "image_url": {"url": data_url(part)}}
