"""Token counts."""

from dataclasses import dataclass
from typing import Self

from telo_jupyter.plugin.values import Json

_COUNTS = {
    "prompt_tokens": "promptTokens",
    "completion_tokens": "completionTokens",
    "total_tokens": "totalTokens",
    "cached_tokens": "cachedTokens",
    "cache_write_tokens": "cacheWriteTokens",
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
    cache_write_tokens: int | None = None

    @classmethod
    def from_dict(cls, wire: Json | None) -> Self:
        return cls(**{name: (wire or {}).get(key) for name, key in _COUNTS.items()})

    def to_dict(self) -> Json:
        counts = {key: getattr(self, name) for name, key in _COUNTS.items()}
        return {key: count for key, count in counts.items() if count is not None}

    def __add__(self, other: Self) -> Self:
        if other is NO_USAGE:
            return self
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*[b if a is None else a + (b or 0) for a, b in pairs])


NO_USAGE = Usage()
