"""`Embedding.Model`: the contract, and the checked face that referrers see of any provider."""

from collections.abc import Iterable, Mapping
from contextlib import aclosing
from typing import Any

from telo_jupyter.errors import InvokeError, TeloError
from telo_jupyter.modules.embedding.call import EmbeddingCall, EmbeddingController
from telo_jupyter.modules.embedding.config import PLACEHOLDER, EmbeddingConfig
from telo_jupyter.modules.embedding.vectors import Vectors, unpack
from telo_jupyter.plugin import Json, Kind, Resource, well_formed
from telo_jupyter.plugin.calls import Call, identifying, key_prompt_preface
from telo_jupyter.plugin.calls.usage import NO_USAGE, Usage
from telo_jupyter.plugin.system.tasks import run_together

#: Within what OpenAI, Gemini and Cohere take in one request.
DEFAULT_BATCH_SIZE = 64

_INTENTS = ("query", "passage")
_REQUESTS_AT_ONCE = 4
#: These fields leave the vectors as they are.
_SIZES = ("batchSize", "contextSize")


class Embedder(Resource):
    """Its `invoke` takes `{input}`, a text or a list of them, and gives what `embed` does."""

    async def batch_size(self) -> int:
        """The most texts of one request."""
        return await self.instance.call(Embedder.batch_size)


class EmbeddingModel(Embedder):
    async def embed(self, request: Json) -> Json:
        """Takes `{texts, intent, options?}`, with any number of texts and `query` or `passage`.

        Gives `{embeddings, dimensions, usage}`, a vector for each text. A text that is too long
        is never cut: it raises `ERR_CONTEXT_LENGTH`.
        """
        settings = _without_sizes(await self.instance.settings())
        texts = self._prompted(request.get("texts"), request.get("intent"), settings)
        options = {"options": request["options"]} if request.get("options") else {}
        shared, size = {"intent": request["intent"], **options}, await self.batch_size()
        distinct = list(dict.fromkeys(texts))
        waiting, is_alone = iter(distinct), len(distinct) == 1
        replies: dict[str, Json] = {}

        async def work() -> None:
            for text in waiting:
                call = EmbeddingCall(
                    self.instance, settings, {"text": text} | shared, size, is_alone
                )
                async with aclosing(self.instance.send(call)) as parts:
                    [replies[text]] = [part async for part in parts]

        await run_together(work() for _ in distinct[: size * _REQUESTS_AT_ONCE])
        vectors = Vectors(unpack(replies[text]["vector"]) for text in texts)
        usage = sum((Usage.from_dict(reply.get("usage")) for reply in replies.values()), NO_USAGE)
        return {"embeddings": vectors, "dimensions": len(vectors[0]), "usage": usage.to_dict()}

    async def invoke(self, inputs: Json) -> Json:
        """Takes `{input, intent?, options?}`, where `input` is a text or a list of them."""
        if unknown := inputs.keys() - {"input", "intent", "options"}:
            raise self._invalid(f"there is no input '{min(unknown)}'. Give the text as 'input'")
        given: Any = inputs.get("input")
        # A column of pandas, polars or numpy is as good as a list.
        is_many = isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping)
        texts = list(given) if is_many and len(getattr(given, "shape", ())) < 2 else [given]
        return await self.embed({"intent": "passage", **inputs, "texts": texts})

    async def batch_size(self) -> int:
        return int((await self.instance.settings()).get("batchSize", DEFAULT_BATCH_SIZE))

    async def identity(self) -> Json:
        """Equal for models whose vectors can be compared. It needs no download and no key."""
        settings = await self.instance.settings()
        token = key_prompt_preface.set(None)
        try:
            version = await Call(self.instance, settings, {}).version()
        except TeloError:
            version = ""  # Its key is missing, so only a recording can answer.
        finally:
            key_prompt_preface.reset(token)
        return identifying(_without_sizes(settings)) | {"version": version}

    async def context_size(self) -> int | None:
        """The most tokens of one text, with its prompt, if known. It needs no download or key."""
        size = (await self.instance.settings()).get("contextSize")
        return size if isinstance(size, int) else None

    async def count_tokens(self, texts: list[str], intent: str = "passage") -> list[int] | None:
        """What `context_size` limits, or `None` where the model cannot count.

        It starts the model, even in a replay. A text with its prompt never has more tokens than
        its bytes in UTF-8 and three more, so one that is short enough needs no count.
        """
        if not await self.instance.has(EmbeddingController.count_tokens):
            return None
        prompted = self._prompted(texts, intent, await self.instance.settings())
        return await self.instance.call(EmbeddingController.count_tokens, prompted)

    def _prompted(self, texts: Any, intent: Any, settings: Json) -> list[str]:
        if intent not in _INTENTS:
            raise self._invalid("'intent' is query or passage")
        if not isinstance(texts, list) or not texts:
            raise self._invalid("'input' is a text, or a list of one or more")
        for position, text in enumerate(texts):
            if not isinstance(text, str) or not text.strip():
                fault = "is blank" if isinstance(text, str) else "is no text"
                raise self._invalid(f"item {position} of the input {fault}")
        prompt = settings.get(f"{intent}Prompt") or PLACEHOLDER
        return [well_formed(prompt.replace(PLACEHOLDER, text)) for text in texts]

    def _invalid(self, fault: str) -> InvokeError:
        return InvokeError("ERR_INVALID_INPUT", f"{self.label}: {fault}.")


def _without_sizes(settings: Json) -> Json:
    return {name: value for name, value in settings.items() if name not in _SIZES}


MODEL = Kind(
    "Model",
    "A model that turns texts into vectors. Providers extend it.",
    config=EmbeddingConfig,
    capability="Telo.Provider",
    resource=EmbeddingModel,
    example="Local.Embedding",
)
