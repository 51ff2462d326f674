"""From a call's inputs and a resource's fields to what a model is asked."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.ai.chat.answer_type import AnswerType
from telo_jupyter.modules.ai.content.values import Content, joined
from telo_jupyter.modules.ai.result import Result, Step
from telo_jupyter.plugin import Json, map_leaves

_TOKEN_LIMITS = ("maxtokens", "maxcompletiontokens", "maxoutputtokens")


@dataclass
class Question:
    messages: list[Json]
    options: Json
    tools: list[Json] = field(default_factory=list)
    answer_type: AnswerType | None = None
    keeps_system: bool = False
    wants_confidence: bool = False
    #: Follows the system text in each request, and is no part of the conversation that is kept.
    instructions: str = ""
    #: By position, the messages that this run sends with numbered passages. They are kept without.
    sent_as: dict[int, Content] = field(default_factory=dict)

    @classmethod
    def of(cls, inputs: Json, fields: Json, label: str) -> Question:
        """`fields` are the resource's own `system`, `options` and `schema`, beneath the inputs."""
        if ("prompt" in inputs) == ("messages" in inputs):
            raise InvokeError("ERR_INVALID_INPUT", f"{label} takes either 'prompt' or 'messages'.")
        given = inputs.get("messages", [{"role": "user", "content": inputs.get("prompt")}])
        messages = copy_of(given)
        for index, message in enumerate(messages):
            if (message["role"] == "tool") != ("toolCallId" in message):
                fault = f"'messages[{index}].toolCallId' goes with the role 'tool', and only there"
                raise InvokeError(
                    "ERR_INPUT_INVALID", f"The inputs of {label} do not fit: {fault}."
                )
        if (system := inputs.get("system", fields.get("system"))) is not None:
            if messages and messages[0]["role"] == "system":
                del messages[0]
            messages.insert(0, {"role": "system", "content": system})
        schema = inputs.get("schema", fields.get("schema"))
        return cls(
            messages,
            {**fields.get("options", {}), **inputs.get("options", {})},
            inputs.get("tools", []),
            None if schema is None else AnswerType.of(schema),
            keeps_system="system" in inputs,
            wants_confidence=inputs.get("confidence", False),
        )

    def request(self, messages: list[Json]) -> Json:
        """A copy, so that a provider that edits its input cannot change the conversation."""
        if self.sent_as:
            messages = [
                {**each, "content": self.sent_as.get(position, each["content"])}
                for position, each in enumerate(messages)
            ]
        if self.instructions:
            messages = _with_instructions(messages, self.instructions)
        request: Json = {"messages": messages, "options": self.options}
        if self.tools:
            request["tools"] = self.tools
        if self.answer_type:
            request["schema"] = self.answer_type.schema
        return dict(copy_of(request))


def token_limit(options: Json) -> int | None:
    """The most tokens of an answer, in any vendor's spelling."""
    limits = (n for name, n in options.items() if name.replace("_", "").lower() in _TOKEN_LIMITS)
    return min((n for n in limits if isinstance(n, int) and n > 0), default=None)


def _with_instructions(messages: list[Json], instructions: str) -> list[Json]:
    """Many chat templates take one system message only."""
    if not messages or messages[0]["role"] != "system":
        return [{"role": "system", "content": instructions}, *messages]
    content = joined([messages[0]["content"], f"\n\n{instructions}"])
    return [{"role": "system", "content": content}, *messages[1:]]


def copy_of(value: Any) -> Any:
    try:
        return map_leaves(value, lambda leaf: leaf)
    except RecursionError:
        message = "An input contains itself, or is nested too deeply to be sent."
        raise InvokeError("ERR_INVALID_INPUT", message) from None


def continuing(earlier: Any, inputs: Json) -> Json:
    """`inputs` as the continuation of a result, of one of its steps, or of a list of messages."""
    history = earlier.messages if isinstance(earlier, Result | Step) else earlier
    if not isinstance(history, list) or not all(isinstance(each, dict) for each in history):
        raise InvokeError(
            "ERR_INVALID_INPUT",
            "'after' takes an earlier result, or one step of it such as r.steps[0], "
            f"not a {type(earlier).__name__}.",
        )
    if "prompt" in inputs and "messages" in inputs:
        return inputs  # `Question.of` says what is wrong with that.
    rest = {key: value for key, value in inputs.items() if key != "prompt"}
    if getattr(earlier, "keeps_system", False) and history and history[0].get("role") == "system":
        rest.setdefault("system", history[0].get("content"))
    asked = [{"role": "user", "content": inputs["prompt"]}] if "prompt" in inputs else []
    if (
        not asked
        and not inputs.get("messages")
        and history
        and history[-1].get("role") == "assistant"
    ):
        message = "That conversation ends with the model's answer. Add a prompt to continue it."
        raise InvokeError("ERR_INVALID_INPUT", message)
    return {**rest, "messages": [*history, *inputs.get("messages", ()), *asked]}
