"""`Embedding.Query` and `Embedding.Passage`: a model, and what its vectors are meant for."""

from functools import partial
from typing import Annotated

from pydantic import Field

from telo_jupyter.modules.embedding.model import Embedder, EmbeddingModel
from telo_jupyter.plugin import Config, Context, Json, Kind, RefersTo


class IntentConfig(Config):
    model: Annotated[EmbeddingModel, RefersTo("embedding#Model")] = Field(
        description="The model that makes the vectors."
    )
    options: Json = Field({}, description="Laid over the model's options.")


class Intent:
    def __init__(self, intent: str, config: IntentConfig, context: Context) -> None:
        self._intent = intent
        self._config = config

    async def invoke(self, inputs: Json) -> Json:
        options = self._config.options | inputs.get("options", {})
        return await self._config.model.invoke(
            inputs | {"intent": self._intent, "options": options}
        )

    async def batch_size(self) -> int:
        return await self._config.model.batch_size()


QUERY = Kind(
    "Query",
    "Gives the vectors of questions, to search with.",
    partial(Intent, "query"),
    IntentConfig,
    "Telo.Invocable",
    resource=Embedder,
)
PASSAGE = Kind(
    "Passage",
    "Gives the vectors of texts, to search among.",
    partial(Intent, "passage"),
    IntentConfig,
    "Telo.Invocable",
    resource=Embedder,
)
