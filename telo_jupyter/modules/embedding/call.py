"""Embedding one text, as a paid call."""

import math
import struct
from itertools import accumulate, pairwise
from typing import Any, Protocol

from telo_jupyter.errors import InvokeError, counted
from telo_jupyter.modules.embedding.vectors import pack, unpack
from telo_jupyter.plugin import Json
from telo_jupyter.plugin.calls import Parts
from telo_jupyter.plugin.calls.items import ItemCall
from telo_jupyter.plugin.calls.usage import Usage


class EmbeddingController(Protocol):
    async def embed(self, request: Json) -> Json:
        """Takes `{texts, intent, options?}`. Gives `{embeddings, usage?}`, in the same order."""

    async def count_tokens(self, texts: list[str]) -> list[int]:
        """Optional. With the tokens that the model adds to each text."""


class EmbeddingCall(ItemCall):
    """Its request is `{text, intent, options?}`, and its reply `{vector, usage}`.

    Recordings and caches store both, so neither may change. The vector is packed as it arrives,
    so that a stored one gives the same numbers.
    """

    operation = "embeddings"

    def shared_part(self) -> Json:
        return {name: value for name, value in self.request.items() if name != "text"}

    async def send(self) -> Parts:
        texts = [item.request["text"] for item in self.items]
        request = {"texts": texts, **self.shared_part()}
        reply = await self.instance.call(EmbeddingController.embed, request)
        try:
            vectors = _packed(reply, len(texts))
        except ValueError as fault:
            message = f"{self.instance.label} broke its contract: {fault}."
            raise InvokeError("ERR_CONTRACT_VIOLATION", message) from None
        yield {"vectors": vectors, "usage": Usage.from_dict(reply.get("usage")).to_dict()}

    def replies(self, whole: Json) -> list[Json]:
        """A server counts only the whole request, so each text gets a share by its length."""
        ends = list(accumulate((len(item.request["text"]) for item in self.items), initial=0))
        replies = []
        for vector, (start, end) in zip(whole["vectors"], pairwise(ends), strict=True):
            counts = whole["usage"].items()
            share = {name: n * end // ends[-1] - n * start // ends[-1] for name, n in counts}
            replies.append({"vector": vector, "usage": share})
        return replies

    def from_entry(self, entry: Json) -> list[Json]:
        [reply] = super().from_entry(entry)
        try:
            unpack(reply["vector"])
        except (LookupError, TypeError, ValueError):
            raise ValueError("the vector is damaged") from None
        return [reply]


def _packed(reply: Any, count: int) -> list[str]:
    try:
        vectors = list(reply["embeddings"])
        packed = [pack(vector) for vector in vectors]
    except (LookupError, TypeError, OverflowError, struct.error):
        raise ValueError("its reply must have 'embeddings', a list of lists of numbers") from None
    if len(vectors) != count:
        raise ValueError(f"it gave {counted(len(vectors), 'vector')} for {counted(count, 'text')}")
    if len(set(map(len, packed))) > 1 or not all(packed):
        raise ValueError("its vectors are empty or differ in length")
    if not all(math.isfinite(sum(vector)) for vector in vectors):
        raise ValueError("a vector holds something that is no finite number")
    return packed
