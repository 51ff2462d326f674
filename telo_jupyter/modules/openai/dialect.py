"""The points on which compatible servers disagree, and which their refusals teach us."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from telo_jupyter.modules.remote.endpoint import Endpoint
from telo_jupyter.modules.remote.failures import ERR_PROVIDER, Failure
from telo_jupyter.plugin import Json

_OPENAI_HOSTS = re.compile(r"(.+\.)?api\.openai\.com|.+\.(openai|cognitiveservices)\.azure\.com")


@dataclass(frozen=True)
class Dialect:
    #: OpenAI's reasoning models refuse `max_tokens`; others refuse or ignore its successor.
    token_limit: str = "max_tokens"
    #: Some servers refuse `stream_options`; many report no usage without it.
    asks_for_usage: bool = True
    #: Whether the id of a tool call must be nine letters or digits.
    short_ids: bool = False

    @classmethod
    def expected_of(cls, endpoint: Endpoint) -> Dialect:
        return cls("max_completion_tokens") if _OPENAI_HOSTS.fullmatch(endpoint.host) else cls()

    def adapted_to(self, refusal: Failure, sent: Json) -> Dialect | None:
        """The next dialect to try, if any. Each point changes one way only, so trying ends."""
        if refusal.code != ERR_PROVIDER or refusal.status not in (400, 422):
            return None
        if "max_tokens" in sent and "max_completion_tokens" in refusal.quote:
            return replace(self, token_limit="max_completion_tokens")
        if not self.short_ids and re.search("tool.?call.?id", refusal.quote, re.IGNORECASE):
            return replace(self, short_ids=True)
        if "stream_options" in sent:
            return replace(self, asks_for_usage=False)
        return None
