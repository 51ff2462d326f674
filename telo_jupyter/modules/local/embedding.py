"""`Local.Embedding`: its fields and its controller."""

import asyncio

from pydantic import Field

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.embedding.config import EmbeddingConfig
from telo_jupyter.modules.embedding.model import MODEL, EmbeddingModel
from telo_jupyter.modules.local.config import ModelName, Threads, model_field
from telo_jupyter.modules.local.named import DEFAULT_EMBEDDING, EMBEDDING_NAMES, named_model
from telo_jupyter.modules.local.serving.launcher import Launcher
from telo_jupyter.modules.local.serving.server import Server
from telo_jupyter.modules.local.sources import file_version
from telo_jupyter.plugin import Context, Json, Kind
from telo_jupyter.plugin.calls import Limits

#: Nearly every embedding model reads at least so many tokens.
_USUAL_CONTEXT_SIZE = 512
_QUOTED_CHARACTERS = 40
#: llama.cpp cannot stop within a text. Past this length, starting afresh is quicker than waiting.
_LONG_TEXT_TOKENS = 1024
#: Few, so that progress shows and a Stop loses little.
_BATCH_SIZE = 8


class LocalEmbeddingConfig(EmbeddingConfig):
    model: ModelName = model_field(DEFAULT_EMBEDDING, EMBEDDING_NAMES)
    context_size: int | None = Field(
        None,
        ge=16,
        description="The most tokens of one text. By default, what a named model reads well, "
        f"and {_USUAL_CONTEXT_SIZE} for any other.",
    )
    threads: Threads = None


def _default_context_size(model: str) -> int:
    named = named_model(model)
    return (named and named.context_size) or _USUAL_CONTEXT_SIZE


class LocalEmbeddingModel(EmbeddingModel):
    async def batch_size(self) -> int:
        return _BATCH_SIZE

    async def context_size(self) -> int:
        model = (await self.instance.settings())["model"]
        return await super().context_size() or _default_context_size(model)


class LocalEmbedding:
    def __init__(self, config: LocalEmbeddingConfig, context: Context) -> None:
        self._config = config
        self._context = context
        size = config.context_size or _default_context_size(config.model)
        job = {"embedding": True, "threads": config.threads, "context_size": size}
        self._context_size = size
        self._launcher = Launcher(config.model, EMBEDDING_NAMES, job, context)
        self._turn = asyncio.Lock()

    async def embed(self, request: Json) -> Json:
        if request.get("options"):
            raise InvokeError("ERR_INVALID_INPUT", f"{self._context.label} takes no options.")
        async with self._turn:
            server = await self._launcher.running_server()
            inputs = [await self._whole_tokens(server, text) for text in request["texts"]]
            try:
                reply = await server.post("/v1/embeddings", input=inputs)
            except asyncio.CancelledError:
                if max(map(len, inputs)) > _LONG_TEXT_TOKENS:
                    await self._launcher.stop()
                raise
        items = sorted(reply["data"], key=lambda item: item["index"])
        count = sum(map(len, inputs))
        return {
            "embeddings": [item["embedding"] for item in items],
            "usage": {"promptTokens": count, "totalTokens": count},
        }

    async def count_tokens(self, texts: list[str]) -> list[int]:
        server = await self._launcher.running_server()
        return [len(await _tokens(server, text)) for text in texts]

    async def tariff(self) -> Json:
        return {"free": True}

    async def call_limits(self) -> Limits:
        return Limits(max_retries=0)

    async def model_version(self) -> str:
        named = named_model(self._config.model)
        return (
            named.revision if named else file_version(self._config.model, self._context.directory)
        )

    async def snapshot(self) -> Json:
        return self._config.model_dump(by_alias=True, exclude_none=True)

    async def close(self) -> None:
        await self._launcher.stop()

    async def _whole_tokens(self, server: Server, text: str) -> list[int]:
        tokens, limit = await _tokens(server, text), min(self._context_size, server.context_size)
        if (count := len(tokens)) <= limit:
            return tokens
        start = self._context.redact(text)[:_QUOTED_CHARACTERS]
        raise InvokeError(
            "ERR_CONTEXT_LENGTH",
            f"{self._context.label}: the text that starts {start!r} has {count:,} tokens, and the "
            f"limit is {limit:,}.\nSplit it, or raise contextSize if the model allows more.",
        )


async def _tokens(server: Server, text: str) -> list[int]:
    """A control token that is spelt out in the text, such as `[SEP]`, stays text."""
    reply = await server.post("/tokenize", content=text, add_special=True, parse_special=False)
    return list(reply["tokens"])


EMBEDDING = Kind(
    "Embedding",
    "An embedding model that runs on this machine, with no account and no key.",
    LocalEmbedding,
    LocalEmbeddingConfig,
    extends=MODEL,
    resource=LocalEmbeddingModel,
)
