"""A request in Telo's shapes, as the body of a call to the Messages API."""

import hashlib
import re
from itertools import groupby

from telo_jupyter.modules.anthropic.options import (
    THINKING_REFUSALS,
    schema_in,
    set_output,
    translated_options,
)
from telo_jupyter.modules.anthropic.reader import Answer, MessagesReader
from telo_jupyter.modules.hosted.request import Request, base64_of, parts_in, schema_rule, text_in
from telo_jupyter.modules.hosted.schemas import Subset, fitted
from telo_jupyter.modules.hosted.tolerant import as_count, as_maps
from telo_jupyter.modules.hosted.transport.endpoint import Endpoint
from telo_jupyter.modules.hosted.transport.failures import Failure
from telo_jupyter.plugin import Json
from telo_jupyter.plugin.system.http import public_address

_SCHEMAS = Subset(
    constraints=frozenset(),
    formats=frozenset(
        {"date-time", "time", "date", "duration", "email", "hostname", "uri"}
        | {"ipv4", "ipv6", "uuid"}
    ),
    has_optional_fields=True,
    has_recursion=False,
)
#: A longer answer may take so long that an idle connection is dropped.
_MAX_BUFFERED_TOKENS = 21_333


def is_anthropic(endpoint: Endpoint) -> bool:
    return endpoint.host == "api.anthropic.com"


class MessagesRequest(Request):
    has_logprobs = False
    api = "messages"

    def __init__(
        self, inputs: Json, endpoint: Endpoint, label: str, stream: bool, learned: Json
    ) -> None:
        super().__init__(inputs, endpoint, label, stream, learned)
        # Other tools want the address with /v1, so ANTHROPIC_BASE_URL may have it.
        has_version = public_address(endpoint.base_url).endswith("/v1")
        self.path = "/messages" if has_version else "/v1/messages"
        self._answer = Answer()

    @property
    def is_for_vendor(self) -> bool:
        return is_anthropic(self.endpoint)

    def body(self) -> Json:
        body: Json = {"model": self.endpoint.model, **translated_options(self)}
        system = [self.only_text(each) for each in self.messages if each["role"] == "system"]
        optional_schema = schema_in(body.pop("response_format", None), self)
        if (schema := optional_schema if self.schema is None else self.schema) is not None:
            if native := self.takes_schema and fitted(schema, _SCHEMAS):
                set_output(body, "format", {"type": "json_schema", "schema": native})
            # Other servers may take the format and ignore it, as llama.cpp does.
            if not native or not self.is_for_vendor:
                system.append(schema_rule(schema))
        if (text := "\n\n".join(system)).strip():
            body["system"] = text
        if self.tools:
            ours = [self.tool(tool, "input_schema") for tool in self.tools]
            body["tools"] = [*as_maps(body.get("tools")), *ours]
        body["messages"] = self._turns([body.get("system"), body.get("tools")])
        is_long = (as_count(body["max_tokens"]) or 0) > _MAX_BUFFERED_TOKENS
        return body | {"stream": self.stream or is_long}

    def reader(self) -> MessagesReader:
        return MessagesReader(self.names, self._answer)

    def adapt(self, refusal: Failure, sent: Json) -> bool:
        named = {
            name for name, words in THINKING_REFUSALS.items() if re.search(words, refusal.quote)
        }
        if "thinking" in sent and not named <= self.refused:
            self.refused |= named
            return True
        return super().adapt(refusal, sent)

    def is_paused(self) -> bool:
        return self._answer.is_paused

    def _turns(self, preamble: object) -> list[Json]:
        """A signature holds only after what came before it, so each is kept only after the same."""
        turns: list[Json] = []
        before = hashlib.sha256(self.encode(preamble, sort_keys=True))
        dialogue = (message for message in self.with_unique_ids() if message["role"] != "system")
        for is_model, run in groupby(dialogue, key=lambda message: message["role"] == "assistant"):
            if is_model:
                after = before.hexdigest()[:16]
                blocks = [block for each in run for block in self._assistant_blocks(each, after)]
            else:
                # Results must come before any text.
                ordered = sorted(run, key=lambda message: message["role"] != "tool")
                blocks = [block for message in ordered for block in self._user_blocks(message)]
            if blocks:
                turns.append({"role": "assistant" if is_model else "user", "content": blocks})
                before.update(self.encode(turns[-1], sort_keys=True))
        self._answer.after = before.hexdigest()[:16]
        if self._answer.blocks:
            turns.append({"role": "assistant", "content": list(self._answer.blocks)})
        return turns

    def _assistant_blocks(self, message: Json, after: str) -> list[Json]:
        uses = (
            {"type": "tool_use", "id": c["id"], "name": c["name"], "input": c.get("arguments", {})}
            for c in message["toolCalls"]
        )
        text = self.only_text(message)
        state = self.state_of(message)
        kept = as_maps(state.get("blocks")) if state.get("after") == after else _blocks(text)
        placed = [next(uses, each) if each.get("type") == "tool_use" else each for each in kept]
        return [*placed, *uses]

    def _user_blocks(self, message: Json) -> list[Json]:
        blocks = _blocks(message["content"])
        if message["role"] == "user":
            if not blocks:
                raise self.invalid("Anthropic's API takes no empty message.\nAdd a prompt.")
            return blocks
        result: Json = {"type": "tool_result", "tool_use_id": message["toolCallId"]}
        if blocks:
            result["content"] = blocks
        if text_in(message["content"]).startswith("Error: "):
            result["is_error"] = True
        return [result]


def _blocks(content: str | list[Json]) -> list[Json]:
    """The API refuses a block of only white space, so that joins the text before it."""
    blocks: list[Json] = []
    for part in parts_in(content):
        if part["type"] != "text":
            source = {"type": "base64", "media_type": part["mediaType"], "data": base64_of(part)}
            if part["type"] == "file":
                blocks.append({"type": "document", "title": part["name"], "source": source})
            else:
                blocks.append({"type": "image", "source": source})
        elif blocks and blocks[-1]["type"] == "text":
            blocks[-1]["text"] += part["text"]
        else:
            blocks.append({"type": "text", "text": part["text"]})
    return [block for block in blocks if block["type"] != "text" or block["text"].strip()]
