"""A search as others see it: one call, which a recording holds in place of any vector."""

from contextlib import aclosing
from numbers import Integral
from typing import Any, Protocol

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.ai.tools.provider import ToolProvider
from telo_jupyter.modules.embedding.model import EmbeddingModel
from telo_jupyter.plugin import Controller, Json, well_formed
from telo_jupyter.plugin.calls import Call, Parts
from telo_jupyter.plugin.calls.spans import Span

DEFAULT_TOP_K = 5
MAX_TOP_K = 1_000

QUERY = {"type": "string", "description": "A question, or the words to look for."}
INPUTS = {
    "type": "object",
    "description": "Finds the passages that best answer a question.",
    "properties": {"query": QUERY, "topK": {"type": "integer", "description": "How many."}},
    "required": ["query"],
}


class IndexController(Protocol):
    async def embedding_model(self) -> EmbeddingModel: ...

    async def warn_once(self, skipped: str) -> None: ...


class SearchCall(Call):
    """Its request is `{query, topK}`, and its reply `{passages, usage, skipped?}`.

    Its address is a digest of the documents. So `auto` searches again once one has changed,
    while `replay` reads none of them.
    """

    operation = "retrieval"

    def describe(self, span: Span, parts: list[Json]) -> None:
        span.set({"gen_ai.data_source.id": self.instance.name})
        span.set_content({"gen_ai.retrieval.query.text": self.request["query"]})

    async def send(self) -> Parts:
        reply = await self.instance.call(Controller.invoke, self.request)
        # What its query was charged, so that a replayed table shows the same tokens.
        yield reply | {"usage": (self.totals.usage + self.totals.cached_usage).to_dict()}

    def from_entry(self, entry: Json) -> list[Json]:
        [reply] = super().from_entry(entry)
        try:
            _with_float_scores(reply["passages"])
        except (LookupError, TypeError):
            raise ValueError("the passages are damaged") from None
        return [reply]


class Searchable(ToolProvider):
    finds_passages = True

    async def invoke(self, inputs: Json) -> Json:
        call = SearchCall(self.instance, await self._settings(), self._request(inputs))
        async with aclosing(self.instance.send(call)) as parts:
            [reply] = [part async for part in parts]
        await self.instance.call(IndexController.warn_once, reply.get("skipped", ""))
        return {"passages": _with_float_scores(reply["passages"])}

    async def call_tool(self, name: str, arguments: Json) -> Any:
        if name not in [tool["name"] for tool in await self.list_tools()]:
            raise InvokeError("ERR_AGENT_UNKNOWN_TOOL", f'no such tool "{name}".')
        return await self.invoke({"query": arguments.get("query")})

    async def _settings(self) -> Json:
        """Of the model, only what makes its vectors: a header may be a credential."""
        model = await self.instance.call(IndexController.embedding_model)
        embedding = {k: v for k, v in (await model.identity()).items() if k != "version"}
        return await self.instance.settings() | {"embedding": embedding}

    def _request(self, inputs: Json) -> Json:
        query, top_k = inputs.get("query"), inputs.get("topK", DEFAULT_TOP_K)
        if unknown := inputs.keys() - {"query", "topK"}:
            fault = f"there is no input '{min(unknown)}'. It takes 'query' and 'topK'"
        elif not isinstance(query, str) or not query.strip():
            fault = "'query' is a text that is not blank"
        elif isinstance(top_k, bool) or not (
            isinstance(top_k, Integral) and 0 < int(top_k) <= MAX_TOP_K
        ):
            fault = f"'topK' is a whole number from 1 to {MAX_TOP_K:,}"
        else:
            return {"query": well_formed(query), "topK": int(top_k)}
        raise InvokeError("ERR_INVALID_INPUT", f"{self.label}: {fault}.")


def _with_float_scores(passages: list[Json]) -> list[Json]:
    """In a recording, 1.0 is written as 1."""
    return [each | {"score": float(each["score"])} for each in passages]
