"""`VectorStoreMemory.Store`: vectors in this process's memory, each compared with the query."""

from copy import deepcopy
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import islice
from typing import Any, Literal

from pydantic import Field

from telo_jupyter.errors import InvokeError, missing_extra
from telo_jupyter.modules.vector_store.filters import compile_filter
from telo_jupyter.modules.vector_store.store import STORE
from telo_jupyter.plugin import Config, Context, Json, Kind


class MemoryConfig(Config):
    metric: Literal["cosine", "dot", "euclidean"] = Field(
        "cosine", description="How vectors are scored. A euclidean score is the negated distance."
    )
    dimensions: int | None = Field(
        None, ge=1, description="The length of every vector. By default, that of the first."
    )
    max_entries: int | None = Field(
        None, ge=1, description="Past so many, the entry that was written longest ago goes."
    )


@dataclass(frozen=True)
class _Entry:
    #: A numpy array.
    vector: Any
    metadata: Json | None


class MemoryStore:
    def __init__(self, config: MemoryConfig, context: Context) -> None:
        if not find_spec("numpy"):
            raise missing_extra(context.label, "local")
        self._config = config
        self._label = context.label
        #: By id, the oldest first.
        self._entries: dict[str, _Entry] = {}
        #: Their vectors as one array, from the first search until the next change.
        self._matrix: Any = None

    async def upsert(self, items: list[Json]) -> Json:
        import numpy as np

        # All are checked before any is written.
        size = self._dimensions() or len(items[0]["vector"])
        for item in items:
            self._check_length(item["vector"], size, f"the vector of '{item['id']}'")
        for item in items:
            self._entries.pop(item["id"], None)
            vector = np.array(item["vector"], float)
            self._entries[item["id"]] = _Entry(vector, deepcopy(item.get("metadata")))
        if most := self._config.max_entries:
            for oldest in list(islice(self._entries, max(0, len(self._entries) - most))):
                del self._entries[oldest]
        self._matrix = None
        return {"ids": [item["id"] for item in items]}

    async def query(self, vector: list[float], options: Json) -> Json:
        import numpy as np

        self._check_length(vector, self._dimensions() or len(vector), "the query's vector")
        if not self._entries:
            return {"matches": []}
        if self._matrix is None:
            self._matrix = np.stack([entry.vector for entry in self._entries.values()])
        scores = _scores(self._matrix, np.array(vector, float), self._config.metric)
        ids, ranking = list(self._entries), np.argsort(-scores, kind="stable")
        best_first = ((ids[position], float(scores[position])) for position in ranking)
        if "metadataFilter" in options:
            passes = compile_filter(options["metadataFilter"])
            best_first = (each for each in best_first if passes(self._metadata(each[0])))
        best = islice(best_first, options["topK"])
        return {"matches": [self._match(*each, options["includeVectors"]) for each in best]}

    async def delete(self, which: Json) -> Json:
        gone = self._entries.keys() & which.get("ids", ())
        if "metadataFilter" in which:
            passes = compile_filter(which["metadataFilter"])
            gone |= {name for name in self._entries if passes(self._metadata(name))}
        for name in gone:
            del self._entries[name]
        self._matrix = None
        return {"removed": len(gone)}

    async def snapshot(self) -> Json:
        return self._config.model_dump(by_alias=True, exclude_none=True)

    def _dimensions(self) -> int | None:
        lengths = (len(entry.vector) for entry in self._entries.values())
        return self._config.dimensions or next(lengths, None)

    def _check_length(self, vector: list[float], size: int, what: str) -> None:
        if len(vector) != size:
            raise InvokeError(
                "ERR_INVALID_INPUT",
                f"{self._label} holds vectors of {size:,} numbers, but {what} has "
                f"{len(vector):,}.\nMake them all with one model.",
            )

    def _metadata(self, name: str) -> Json:
        return self._entries[name].metadata or {}

    def _match(self, name: str, score: float, with_vector: bool) -> Json:
        entry = self._entries[name]
        match: Json = {"id": name, "score": score}
        if entry.metadata is not None:
            match["metadata"] = deepcopy(entry.metadata)
        if with_vector:
            match["vector"] = entry.vector.tolist()
        return match


def _scores(matrix: Any, query: Any, metric: str) -> Any:
    import numpy as np

    if metric == "euclidean":
        return 0.0 - np.linalg.norm(matrix - query, axis=1)
    products = matrix @ query
    if metric == "dot":
        return products
    lengths = np.sqrt(np.einsum("ij,ij->i", matrix, matrix)) * np.linalg.norm(query)
    return np.divide(products, lengths, out=np.zeros_like(products), where=lengths > 0)


MEMORY_STORE = Kind(
    "Store",
    "A vector store in memory. It is empty again after a restart, or a change of its fields.",
    MemoryStore,
    MemoryConfig,
    extends=STORE,
)
