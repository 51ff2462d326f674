"""A conversation as rounds: a request, the tool calls made for it, and its answer."""

from dataclasses import dataclass, field
from itertools import zip_longest

from telo_jupyter.plugin import Json


@dataclass(frozen=True)
class Exchange:
    name: str
    arguments: Json
    result: str

    @property
    def failed(self) -> bool:
        return self.result.startswith("Error:")


@dataclass
class Round:
    request: str
    exchanges: list[Exchange] = field(default_factory=list)
    answer: str = ""

    @property
    def failure(self) -> Exchange | None:
        return next((outcome for outcome in self.outcomes if outcome.failed), None)

    @property
    def outcomes(self) -> list[Exchange]:
        """The exchanges, without failures that were tried again."""
        return [
            exchange
            for exchange, following in zip_longest(self.exchanges, self.exchanges[1:])
            if not (exchange.failed and following and following.name == exchange.name)
        ]


def text_of(message: Json) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(part["text"] for part in content)


def system_of(messages: list[Json]) -> list[Json]:
    return [message for message in messages if message["role"] == "system"]


def rounds_of(messages: list[Json]) -> list[Round]:
    rounds: list[Round] = []
    calls: dict[str | None, Json] = {}
    for message in messages:
        role, text = message["role"], text_of(message)
        if role == "system":
            continue
        if role == "user" or not rounds:
            rounds.append(Round(text if role == "user" else ""))
        if role == "tool":
            call = calls.get(message.get("toolCallId"), {"name": "tool"})
            rounds[-1].exchanges.append(Exchange(call["name"], call.get("arguments") or {}, text))
        elif message.get("toolCalls"):
            calls = {call.get("id"): call for call in message["toolCalls"]}
        elif role == "assistant":
            rounds[-1].answer += text
    return rounds or [Round("")]
