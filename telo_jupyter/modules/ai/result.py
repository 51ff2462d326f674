"""What a call to a model gave. It fills in as parts arrive, so a view can draw it at any time."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from telo_jupyter.errors import TeloError

Json = dict[str, Any]
State = Literal["running", "finished", "interrupted", "failed"]

_COUNTS = {
    "prompt_tokens": "promptTokens",
    "completion_tokens": "completionTokens",
    "total_tokens": "totalTokens",
    "cached_tokens": "cachedTokens",
    "reasoning_tokens": "reasoningTokens",
}


@dataclass(frozen=True)
class Usage:
    """Token counts. A count is `None` where the server gave none."""

    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    cached_tokens: int | None = None
    reasoning_tokens: int | None = None

    @classmethod
    def from_dict(cls, wire: Json | None) -> Usage:
        return cls(**{name: (wire or {}).get(key) for name, key in _COUNTS.items()})


@dataclass(eq=False, repr=False)
class Result:
    """An answer, whole or as far as it came."""

    #: The resource that was called.
    name: str
    #: The model's own name, such as `gpt-4o-mini`.
    model: str = ""
    state: State = "running"
    text: str = ""
    reasoning: str = ""
    usage: Usage = Usage()
    #: One of Telo's finish reasons, or `None` while there is none.
    finish_reason: str | None = None
    #: The conversation, the answer included.
    messages: list[Json] = field(default_factory=list)
    error: TeloError | None = None

    def __str__(self) -> str:
        return self.text
