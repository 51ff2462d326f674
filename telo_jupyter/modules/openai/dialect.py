"""The points on which compatible servers disagree, and which their refusals teach us."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from telo_jupyter.modules.hosted.transport.endpoint import Endpoint
from telo_jupyter.modules.hosted.transport.failures import Failure
from telo_jupyter.plugin import Json

_OPENAI_HOST = re.compile(r"(.+\.)?api\.openai\.com")
_AZURE_HOST = re.compile(r".+\.(openai|cognitiveservices)\.azure\.com")
#: By the point that it turns on, what a refusal says.
_DEMANDS = {
    "short_ids": r"tool.?call.?id",
    "has_openai_schemas": r"schema.{0,80}type.{0,6}object",
    "needs_signatures": r"missing.{0,10}thought.?signature",
    "needs_reasoning": r"missing.{0,10}reasoning_content|reasoning_content.{0,40}(must|missing)",
}


def is_openai(endpoint: Endpoint) -> bool:
    return _OPENAI_HOST.fullmatch(endpoint.host) is not None


def runs_openai_software(endpoint: Endpoint) -> bool:
    return is_openai(endpoint) or _AZURE_HOST.fullmatch(endpoint.host) is not None


@dataclass(frozen=True)
class Dialect:
    #: OpenAI's reasoning models refuse `max_tokens`; others refuse or ignore its successor.
    token_limit: str = "max_tokens"
    #: Some servers refuse `stream_options`; many report no usage without it.
    asks_for_usage: bool = True
    #: Whether the id of a tool call must be nine letters or digits.
    short_ids: bool = False
    #: Whether a schema must be an object, and is enforced only within OpenAI's subset.
    has_openai_schemas: bool = False
    #: Gemini wants a signature, and DeepSeek reasoning, also on turns that another model made.
    needs_signatures: bool = False
    needs_reasoning: bool = False

    @classmethod
    def expected_of(cls, endpoint: Endpoint) -> Dialect:
        if runs_openai_software(endpoint):
            return cls("max_completion_tokens", has_openai_schemas=True)
        return cls()

    def adapted_to(self, refusal: Failure, sent: Json) -> Dialect | None:
        """The dialect that a refusal asks for, if any."""
        if "max_tokens" in sent and "max_completion_tokens" in refusal.quote:
            return replace(self, token_limit="max_completion_tokens")
        for point, words in _DEMANDS.items():
            if not getattr(self, point) and re.search(words, refusal.quote, re.IGNORECASE):
                change: Json = {point: True}
                return replace(self, **change)
        return None

    def without_usage(self, sent: Json) -> Dialect | None:
        """The last resort, as servers that refuse `stream_options` do not always name it."""
        return replace(self, asks_for_usage=False) if "stream_options" in sent else None
