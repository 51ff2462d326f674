"""Telo's `embedding-openai` module: any server that has OpenAI's `/embeddings`."""

from dataclasses import replace
from typing import Any

from pydantic import Field

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.embedding.config import EmbeddingConfig
from telo_jupyter.modules.embedding.model import DEFAULT_BATCH_SIZE, MODEL, EmbeddingModel
from telo_jupyter.modules.embedding.vectors import unpack
from telo_jupyter.modules.hosted.config import HostedConfig, Price
from telo_jupyter.modules.hosted.credentials import default_address
from telo_jupyter.modules.hosted.model import HostedController
from telo_jupyter.modules.hosted.options import snake_case
from telo_jupyter.modules.hosted.service import Service
from telo_jupyter.modules.hosted.tolerant import as_count, as_map, as_maps
from telo_jupyter.modules.hosted.transport.failures import ERR_CONTEXT_LENGTH, ERR_PROVIDER, Failure
from telo_jupyter.modules.hosted.truncation import is_at_ollamas_port, least_tokens
from telo_jupyter.modules.openai.dialect import runs_openai_software
from telo_jupyter.modules.openai.model import OPENAI
from telo_jupyter.plugin import Context, Json, Kind, Module
from telo_jupyter.plugin.system.http import public_address

_OPENAI_MODELS = ("text-embedding-3-", "text-embedding-ada-")
_OPENAI_CONTEXT_SIZE = 8191
_SPLIT = "Split the text, or use a model that reads more."


class EmbeddingPrice(Price):
    output: float = Field(0.0, description="Not used: vectors have no tokens.")


class OpenaiEmbeddingConfig(HostedConfig, EmbeddingConfig):
    options: Json = Field({}, repr=False, description="Further members of each request.")
    price: EmbeddingPrice | None = Field(
        default=None, description="US dollars for a million tokens, in place of the list price."
    )
    dimensions: int | None = Field(
        default=None, ge=1, description="The length of a vector, for a model that offers a choice."
    )
    batch_size: int = Field(
        default=DEFAULT_BATCH_SIZE,
        ge=1,
        le=2048,
        description="The most texts of one request. One that is refused is halved.",
    )
    context_size: int | None = Field(
        default=None,
        ge=16,
        description="The most tokens of one text. It is known for OpenAI's own models.",
    )


class OpenaiEmbeddingModel(EmbeddingModel):
    async def context_size(self) -> int | None:
        is_openais = (await self.instance.settings())["model"].startswith(_OPENAI_MODELS)
        return await super().context_size() or (_OPENAI_CONTEXT_SIZE if is_openais else None)


class OpenaiEmbedding(HostedController[Service]):
    _config: OpenaiEmbeddingConfig

    def __init__(self, config: OpenaiEmbeddingConfig, context: Context) -> None:
        vendor = replace(OPENAI, model_names="|".join(_OPENAI_MODELS))
        super().__init__(config, context, vendor, Service)

    async def embed(self, request: Json) -> Json:
        config, texts = self._config, request["texts"]
        self._refuse_what_cannot_fit(texts)
        service = self._client or await self._start()
        # A quarter of the bytes, but not every server knows it.
        encoding = "base64" if runs_openai_software(service.endpoint) else None
        options: Json = {"dimensions": config.dimensions, "encoding_format": encoding}
        for layer in (config.options, request.get("options", {})):
            options |= {snake_case(name): value for name, value in layer.items()}
        body = {name: value for name, value in options.items() if value is not None}
        body |= {"model": config.model, "input": texts}
        with service.explaining():
            try:
                reply = await service.ask("/embeddings", body)
            except Failure as failure:
                if failure.code == ERR_CONTEXT_LENGTH:
                    failure.cause, failure.fix = "the text is too long for '{model}'", _SPLIT
                raise
            vectors, usage = _vectors(reply, len(texts)), _usage(reply)
            _check_dimensions(vectors, options["dimensions"])
            if usage and is_at_ollamas_port(service.endpoint):
                _check_all_was_read(texts, usage["promptTokens"])
        return {"embeddings": vectors, "usage": usage}

    async def model_version(self) -> str:
        """The environment may point the default address at another server, with other vectors."""
        address = self._config.base_url or default_address(self._vendor, self._context)
        is_in_the_fields = self._config.base_url or address == self._vendor.address
        return "" if is_in_the_fields else public_address(address)

    def snapshot(self) -> Json:
        return super().snapshot() | ({"apiKey": "[redacted]"} if self._config.api_key else {})

    def _refuse_what_cannot_fit(self, texts: list[str]) -> None:
        """Some servers would cut such a text without a word."""
        limit = self._config.context_size
        if limit and (least := max(map(least_tokens, texts))) > limit:
            raise InvokeError(
                ERR_CONTEXT_LENGTH,
                f"{self._context.label}: a text has at least {least:,} tokens, and contextSize is "
                f"{limit:,}.\n{_SPLIT}",
            )


def _vectors(reply: Json, count: int) -> list[Any]:
    """In the order of the texts, which need not be that of the answer."""
    items = as_maps(reply.get("data"))
    if not items:
        raise Failure.unreadable(reply)
    # Gemini leaves out an index of 0, and some servers give the same to all.
    places = [as_count(item.get("index")) or 0 for item in items]
    places = places if any(places) else list(range(len(items)))
    if sorted(places) != list(range(count)):
        cause = f"{{server}} did not give one vector for each of {count:,} texts"
        raise Failure(ERR_PROVIDER, cause, fix="If it takes one text at a time, set batchSize: 1.")
    by_place = {place: item.get("embedding") for place, item in zip(places, items, strict=True)}
    return [_numbers(by_place[place]) for place in range(count)]


def _numbers(embedding: Any) -> list[float]:
    try:
        return unpack(embedding) if isinstance(embedding, str) else list(map(float, embedding))
    except (TypeError, ValueError):
        raise Failure.unreadable("An embedding is no list of numbers.") from None


def _usage(reply: Json) -> Json:
    """Empty where the server counts nothing, which is not the same as no tokens."""
    usage = as_map(reply.get("usage"))
    count = as_count(usage.get("prompt_tokens")) or as_count(usage.get("total_tokens"))
    return {"promptTokens": count, "totalTokens": count} if count else {}


def _check_dimensions(vectors: list[Any], wanted: int | None) -> None:
    if wanted and len(vectors[0]) != wanted:
        cause = f"{{server}} gave vectors of {len(vectors[0]):,} numbers, and not of {wanted}"
        raise Failure(ERR_PROVIDER, cause, fix="Leave out dimensions: this model offers no choice.")


def _check_all_was_read(texts: list[str], read: int) -> None:
    if read < (least := sum(map(least_tokens, texts))):
        cause = (
            f"{{server}} cut the text to fit '{{model}}': it read {read:,} tokens of at least "
            f"{least:,}"
        )
        raise Failure(ERR_CONTEXT_LENGTH, cause, fix=_SPLIT)


module = Module(
    "embedding-openai",
    [
        Kind(
            "Model",
            "An embedding model served by OpenAI, or by any server that speaks its protocol.",
            OpenaiEmbedding,
            OpenaiEmbeddingConfig,
            extends=MODEL,
            resource=OpenaiEmbeddingModel,
        )
    ],
)
