"""A prompt in one of llama.cpp's slots, and how likely given tokens are to follow it."""

import math
from typing import Any

from telo_jupyter.modules.hosted.client import Client
from telo_jupyter.modules.local.serving.slots import Tokens
from telo_jupyter.plugin import Json

#: How many of the likeliest tokens llama.cpp lists. Any other takes a second request.
_LISTED = 40
#: Added to a token's logit, this puts it ahead of every token that lacks it.
_LIFT = 100.0
#: Enough to be picked for sure, while the others' probabilities still fit in 32 bits.
_LEAD = 45.0
#: What llama.cpp rounds to 0.
_LEAST = 1e-45


class Reading:
    """llama.cpp reports probabilities only with a token that it writes, and only if that token ends
    a character. So it is always made to write `whole_token`, which is thrown away."""

    def __init__(self, client: Client, slot: int, prompt: Tokens, whole_token: int) -> None:
        self._client = client
        self._slot = slot
        self._prompt = prompt
        self._whole_token = whole_token
        self._cached: int | None = None

    async def next_tokens(self, start: Tokens, tokens: list[int]) -> dict[int, float]:
        """The probability of each token to come after the prompt and `start`."""
        written = await self._write(start, {}, n_probs=_LISTED, top_k=1)
        known = {each["id"]: math.exp(each["logprob"]) for each in written["top_logprobs"]}
        if missing := [token for token in tokens if token not in known]:
            scale = max(math.exp(written["logprob"]), _LEAST)
            ratios = await self.ratios(start, missing)
            known |= {token: scale * ratio for token, ratio in ratios.items()}
        return {token: max(known[token], _LEAST) for token in tokens}

    async def ratios(self, start: Tokens, tokens: list[int]) -> dict[int, float]:
        """As `next_tokens`, in one request, but as multiples of that of `whole_token`."""
        count = len({*tokens, self._whole_token})
        lifted = dict.fromkeys(tokens, _LIFT)
        written = await self._write(
            start, lifted, n_probs=count, top_k=count, post_sampling_probs=True
        )
        shares = {each["id"]: each["prob"] for each in written["top_probs"]}
        scale = math.exp(_LEAD) / shares[self._whole_token]
        ratios = {token: shares.get(token, _LEAST) * scale for token in tokens}
        return {token: 1.0 if token == self._whole_token else ratios[token] for token in tokens}

    def usage(self, answer_tokens: int) -> Json:
        return {
            "promptTokens": len(self._prompt),
            "completionTokens": answer_tokens,
            "totalTokens": len(self._prompt) + answer_tokens,
            "cachedTokens": min(self._cached or 0, len(self._prompt)),
        }

    async def _write(self, start: Tokens, lifted: dict[int, float], **settings: Any) -> Json:
        biases = {**lifted, self._whole_token: _LIFT + _LEAD}
        reply = await self._client.post(
            "/completion",
            prompt=self._prompt + start,
            id_slot=self._slot,
            n_predict=1,
            logit_bias=list(biases.items()),
            samplers=["top_k"],
            response_fields=["completion_probabilities", "timings"],
            **settings,
        )
        if self._cached is None:
            self._cached = reply["timings"]["cache_n"]
        return dict(reply["completion_probabilities"][0])
