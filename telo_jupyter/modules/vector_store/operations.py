"""`VectorStore.Record`, `Match` and `Removal`: what is done with any store."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, FiniteFloat, ValidationError

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.embedding.vectors import Vector
from telo_jupyter.modules.vector_store.filters import compile_filter
from telo_jupyter.modules.vector_store.store import Store
from telo_jupyter.plugin import Config, Context, Json, Kind, RefersTo, dotted, map_leaves


def _plain(value: Any) -> Any:
    """The arrays and numbers of numpy are as good as Python's."""
    return value.tolist() if hasattr(value, "tolist") else value


def _checked_filter(written: Json) -> Json:
    compile_filter(written)
    return written


_Vector = Annotated[list[FiniteFloat], Field(min_length=1), BeforeValidator(_plain)]
_Metadata = Annotated[Json, BeforeValidator(lambda value: map_leaves(value, _plain))]
_Filter = Annotated[_Metadata, AfterValidator(_checked_filter)]


class _Item(Config):
    id: str
    vector: _Vector
    metadata: _Metadata | None = None


class _RecordInputs(Config):
    items: list[_Item] = Field(min_length=1)


class _MatchInputs(Config):
    vector: _Vector
    metadata_filter: _Filter | None = None


class _RemovalInputs(Config):
    ids: list[str] | None = None
    metadata_filter: _Filter | None = None


class OperationConfig(Config):
    store: Annotated[Store, RefersTo("vector-store#Store")] = Field(description="The store.")


class MatchConfig(OperationConfig):
    top_k: int = Field(10, ge=1, description="The most matches to give.")
    include_vectors: bool = Field(False, description="Give each match's vector too.")


class _Operation:
    def __init__(self, config: OperationConfig, context: Context) -> None:
        self.store = config.store
        self.label = context.label

    def checked(self, shape: type[Config], inputs: Json) -> Json:
        try:
            return shape.model_validate(inputs).model_dump(by_alias=True, exclude_none=True)
        except ValidationError as error:
            first = error.errors()[0]
        fault = first["msg"].removeprefix("Value error, ").removesuffix(".")
        raise InvokeError("ERR_INVALID_INPUT", f"{self.label}: {dotted(first['loc'])}: {fault}.")


class Record(_Operation):
    async def invoke(self, inputs: Json) -> Json:
        return await self.store.upsert(self.checked(_RecordInputs, inputs)["items"])


class Match(_Operation):
    def __init__(self, config: MatchConfig, context: Context) -> None:
        super().__init__(config, context)
        self._options = {"topK": config.top_k, "includeVectors": config.include_vectors}

    async def invoke(self, inputs: Json) -> Json:
        asked = self.checked(_MatchInputs, inputs)
        vector = asked.pop("vector")
        matches = (await self.store.query(vector, self._options | asked))["matches"]
        shown = [m | {"vector": Vector(m["vector"])} if "vector" in m else m for m in matches]
        return {"matches": shown}


class Removal(_Operation):
    async def invoke(self, inputs: Json) -> Json:
        if not (which := self.checked(_RemovalInputs, inputs)):
            raise InvokeError("ERR_INVALID_INPUT", f"{self.label} needs ids or metadataFilter.")
        return await self.store.delete(which)


RECORD = Kind(
    "Record",
    "Writes vectors to a store, each by its id.",
    Record,
    OperationConfig,
    "Telo.Invocable",
)
MATCH = Kind(
    "Match",
    "Finds the nearest vectors of a store, best first.",
    Match,
    MatchConfig,
    "Telo.Invocable",
)
REMOVAL = Kind(
    "Removal",
    "Removes vectors from a store, by id or by metadata.",
    Removal,
    OperationConfig,
    "Telo.Invocable",
)
