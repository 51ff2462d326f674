"""`VectorStore.Store`: the contract."""

from typing import Protocol

from telo_jupyter.plugin import Json, Kind, Resource


class StoreController(Protocol):
    async def upsert(self, items: list[Json]) -> Json:
        """Takes `{id, vector, metadata?}` for each, and gives `{ids}`."""

    async def query(self, vector: list[float], options: Json) -> Json:
        """`options` are `{topK, includeVectors, metadataFilter?}`. Gives `{matches}`."""

    async def delete(self, which: Json) -> Json:
        """Takes `{ids?, metadataFilter?}`, and gives `{removed}`."""


class Store(Resource):
    async def upsert(self, items: list[Json]) -> Json:
        return await self.instance.call(StoreController.upsert, items)

    async def query(self, vector: list[float], options: Json) -> Json:
        return await self.instance.call(StoreController.query, vector, options)

    async def delete(self, which: Json) -> Json:
        return await self.instance.call(StoreController.delete, which)


STORE = Kind(
    "Store",
    "Keeps vectors, and finds the nearest. Providers extend it.",
    capability="Telo.Provider",
    resource=Store,
    example="VectorStoreMemory.Store",
)
