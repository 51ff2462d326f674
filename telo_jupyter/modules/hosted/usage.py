"""Token counts in Telo's shape."""

from __future__ import annotations

from typing import Any

from telo_jupyter.modules.hosted.loose import as_count
from telo_jupyter.plugin import Json


def usage_of(
    prompt: int | None,
    completion: int | None,
    total: int | None = None,
    *,
    cached: Any,
    cache_writes: Any,
    reasoning: Any,
) -> Json | None:
    """`prompt` includes the cache's reads and writes, and `completion` the reasoning."""
    # Servers send zeros in place of counts that they do not have.
    if prompt is None or completion is None or prompt + completion == 0:
        return None
    shares = {
        "cachedTokens": cached,
        "cacheWriteTokens": cache_writes,
        "reasoningTokens": reasoning,
    }
    return {
        "promptTokens": prompt,
        "completionTokens": completion,
        "totalTokens": total or prompt + completion,
        **{name: count for name, share in shares.items() if (count := as_count(share))},
    }
