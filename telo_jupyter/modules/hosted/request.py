"""What the protocols share in turning a request in Telo's shapes into a body."""

import base64
import hashlib
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.hosted.options import check_spelling, snake_case
from telo_jupyter.modules.hosted.response.reader import Reader
from telo_jupyter.modules.hosted.tolerant import as_map, as_text, fix_surrogates
from telo_jupyter.modules.hosted.tools.calls import USUAL_ID, ToolNames, short_id
from telo_jupyter.modules.hosted.tools.offer import ToolOffer
from telo_jupyter.modules.hosted.transport.endpoint import Endpoint
from telo_jupyter.modules.hosted.transport.failures import Failure
from telo_jupyter.plugin import Json, compact_json

#: Options that only chat completions has.
CHAT_OPTIONS = ("seed", "frequency_penalty", "presence_penalty", "logit_bias", "n")
_TOKEN_LIMITS = ("max_tokens", "max_completion_tokens")
_SYNONYMS = {"max_output_tokens": "max_tokens", "stop_sequences": "stop"}
_BAD_STATE = re.compile(
    r"(invalid|corrupt).{0,20}signature|signature.{0,40}(invalid|not valid)|encrypted.content", re.I
)
_BAD_FORMAT = re.compile(
    r"response.format|text\.format|output_config\.format|json_schema|structured.output"
    r"|(schema|grammar).{0,40}too (complex|large|many|deep|long)|grammar compil"
    r"|too many (optional|union)",
    re.I,
)
_NO_LOGPROBS = re.compile("log.?prob", re.I)
#: Models that reason take none of these. A value out of range is refused in other words.
_SAMPLING = ("temperature", "top_p", "top_k")
_NOT_TAKEN = re.compile(r"deprecated|unsupported|not support|only be set|must be unset", re.I)
#: Each is tried if a server refuses the one before. Most list up to 20 tokens, and some 5.
_FOR_CONFIDENCE = [*({"logprobs": True, "top_logprobs": most} for most in (20, 5)), {}]
_THINKING = ("reasoning_effort", "reasoning", "thinking")


class Request(ABC):
    """One call. It may be sent more than once, as the server's refusals change it."""

    api: ClassVar[str]
    path: str
    has_logprobs: ClassVar[bool] = True

    def __init__(
        self, inputs: Json, endpoint: Endpoint, label: str, stream: bool, learned: Json
    ) -> None:
        self.endpoint = endpoint
        self.stream = stream
        #: What a client's requests have found out about its server. They all share it.
        self.learned = learned
        self.messages: list[Json] = inputs["messages"]
        self.tools: list[Json] = inputs.get("tools") or []
        self.schema: Json | None = inputs.get("schema")
        self.calls = [call for message in self.messages for call in message.get("toolCalls") or ()]
        self.names = ToolNames(tool["name"] for tool in (*self.tools, *self.calls))
        self.offer = ToolOffer(self.tools, self.names, learned)
        self.tools = self.offer.tools()
        #: Whether the server is still thought to take a schema in the protocol's own field.
        self.takes_schema = True
        #: Set by `body`: the answer was asked for as the member `value` of an object.
        self.is_wrapped = False
        self._sends_state = True
        self._own_options = inputs.get("options") or {}
        self._wants_logprobs = self.has_logprobs and inputs.get("confidence") and self.schema
        #: The options that lie beneath all others, and those to fall back on.
        self._defaults: list[Json] = [{}]
        if self._wants_logprobs:
            self._defaults = learned.get("for confidence", _FOR_CONFIDENCE)
        self._label = label
        for options in (endpoint.options, self._own_options):
            check_spelling(options, label)
        #: Options that the model refuses, which depends on whether it is to think.
        self.refused: set[str] = set()
        self._mode = f"refused with {[self.options().get(name) for name in _THINKING]}"
        self.refused.update(learned.get(self._mode, ()))

    @property
    def is_for_vendor(self) -> bool:
        """Whether the server is known to show a schema to the model, and to allow calls with it."""
        return False

    @abstractmethod
    def body(self) -> Json: ...

    @abstractmethod
    def reader(self) -> Reader:
        """For the answer to the latest body."""

    def adapt(self, refusal: Failure, sent: Json) -> bool:
        """Change what a refusal names, if we can. Each point changes one way, so trying ends."""
        if self._sends_state and _BAD_STATE.search(refusal.quote):
            # State is also tied to things that we cannot see, such as the key's account.
            self._sends_state = False
        elif self._defaults[0] and _NO_LOGPROBS.search(refusal.quote):
            self._defaults = self._defaults[1:]
        elif self.takes_schema and self.schema is not None and _BAD_FORMAT.search(refusal.quote):
            self.takes_schema = False
        elif _NOT_TAKEN.search(refusal.quote) and (
            named := {name for name in _SAMPLING if name in sent and name in refusal.quote}
        ):
            self.refused |= named
        else:
            return False
        return True

    def adapt_tools(self, refusal: Failure, sent: Json) -> bool:
        has_changed = self.offer.adapt(refusal, sent)
        self.tools = self.offer.tools()
        return has_changed

    def succeeded(self) -> None:
        """Keep in `learned` what made this request work."""
        if self.refused:
            self.learned[self._mode] = self.refused
        if self._wants_logprobs:
            self.learned["for confidence"] = self._defaults

    def newly_left_out(self) -> list[str]:
        """The sampling options that this request is the first to go without."""
        return sorted(self.refused.intersection(_SAMPLING) - self.learned.get(self._mode, set()))

    def is_paused(self) -> bool:
        """Whether the answer goes on in a further request."""
        return False

    def options(self) -> Json:
        """The call's options over the resource's, in the spelling of chat completions."""
        options: Json = {}
        for layer in (self._defaults[0], self.endpoint.options, self._own_options):
            for written, value in layer.items():
                name = snake_case(written)
                name = _SYNONYMS.get(name, name)
                if name in _TOKEN_LIMITS:
                    options = {k: v for k, v in options.items() if k not in _TOKEN_LIMITS}
                options[name] = value
        return {name: value for name, value in options.items() if name not in self.refused}

    def options_without(self, lacking: tuple[str, ...], protocol: str, fix: str = "") -> Json:
        """Those that are set, for a protocol that has one token limit and lacks some options."""
        options = {name: value for name, value in self.options().items() if value is not None}
        if name := next((name for name in lacking if name in options), None):
            written = re.sub("_([a-z])", lambda letter: letter[1].upper(), name)
            raise self.invalid(f"{protocol} has no option '{written}'.\nRemove it{fix}.")
        if "max_completion_tokens" in options:
            options["max_tokens"] = options.pop("max_completion_tokens")
        return options

    def chosen_tool(self, choice: Any) -> str:
        """The server's name for the tool that a `toolChoice` names, if it names one."""
        function = as_map(choice).get("function", choice)
        return self.names.to_server(as_text(as_map(function).get("name")))

    def tool(self, tool: Json, schema_member: str = "parameters") -> Json:
        described = {"description": tool["description"]} if tool.get("description") else {}
        schema = {schema_member: tool["parameters"]} if tool["parameters"] else {}
        return {"name": self.names.to_server(tool["name"]), **described, **schema}

    def tag(self) -> Json:
        return {"origin": self.endpoint.origin, "api": self.api, "model": self.endpoint.model}

    def state_of(self, carrier: Json) -> Mapping[str, Any]:
        """The `providerData` of a call or a message, if this model made it and it is unedited."""
        state = as_map(carrier.get("providerData"))
        if not (state and self._sends_state and self.tag().items() <= state.items()):
            return {}
        if "role" not in carrier:
            return state
        digest = answer_digest(text_in(carrier["content"]), len(carrier.get("toolCalls") or ()))
        return state if state.get("answer") == digest else {}

    def with_unique_ids(self) -> Iterator[Json]:
        """The messages, with ids that any server takes. Some give each turn's calls the same."""
        taken: set[str] = set()
        latest: dict[str, str] = {}
        for message in self.messages:
            calls = []
            for call in message.get("toolCalls") or ():
                call_id = given = call.get("id") or ""
                while call_id in taken or not USUAL_ID.fullmatch(call_id):
                    call_id = short_id(f"{call_id} {len(taken)}")
                taken.add(call_id)
                latest[given] = call_id
                calls.append({**call, "id": call_id, "name": self.names.to_server(call["name"])})
            answered = message.get("toolCallId", "")
            yield {**message, "toolCalls": calls, "toolCallId": latest.get(answered, answered)}

    def only_text(self, message: Json) -> str:
        if media_in(message["content"]):
            article = "an" if message["role"] == "assistant" else "a"
            raise self.invalid(
                f"{article} {message['role']} message cannot hold an image or a file."
            )
        return text_in(message["content"])

    def encode(self, body: Any, sort_keys: bool = False) -> bytes:
        style: Json = {"ensure_ascii": False, "allow_nan": False, "separators": (",", ":")}
        try:
            return fix_surrogates(json.dumps(body, sort_keys=sort_keys, **style)).encode()
        except (TypeError, ValueError, RecursionError) as error:
            raise self.invalid(f"options, tools and schema must be JSON. {error}.") from None

    def invalid(self, problem: str) -> InvokeError:
        return InvokeError("ERR_INVALID_INPUT", f"{self._label}: {problem}")


def answer_digest(text: str, calls: int) -> str:
    return hashlib.sha256(f"{calls} {fix_surrogates(text)}".encode()).hexdigest()[:16]


def schema_rule(schema: Json) -> str:
    return f"Give your final answer as only JSON that fits this schema: {compact_json(schema)}"


def parts_in(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def text_in(content: str | list[Json]) -> str:
    return "".join(part["text"] for part in parts_in(content) if part["type"] == "text")


def media_in(content: str | list[Json]) -> list[Json]:
    """The images and files."""
    return [part for part in parts_in(content) if part["type"] != "text"]


def base64_of(image: Json) -> str:
    data = image["data"]
    # Base64 that was saved in a file is often wrapped into lines.
    return "".join(data.split()) if isinstance(data, str) else base64.b64encode(data).decode()


def data_url(image: Json) -> str:
    return f"data:{image['mediaType']};base64,{base64_of(image)}"
