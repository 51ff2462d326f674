"""Batches whose answers are vectors or pictures."""

from array import array
from typing import Any

from telo_jupyter.api.batch.results import Outcome
from telo_jupyter.api.batch.rows import Columns, Rows
from telo_jupyter.api.batch.tasks import InvokeTask, count_columns, missing_value
from telo_jupyter.calls.rows import BatchRow
from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.ai.image.kinds import ImageResource
from telo_jupyter.modules.embedding.model import Embedder
from telo_jupyter.modules.embedding.vectors import Vector
from telo_jupyter.plugin import Json, Resource


def invoking_task(resource: Resource, rows: Rows, given: Json) -> InvokeTask:
    if isinstance(resource, Embedder):
        return EmbeddingTask(resource, rows, given)
    if isinstance(resource, ImageResource):
        return ImageTask(resource, rows, given)
    return InvokeTask(resource, given)


class _Floats(array):  # type: ignore[type-arg]
    """A vector in an eighth of a list's memory."""

    def __repr__(self) -> str:
        return repr(Vector(self))


class EmbeddingTask(InvokeTask):
    """Gives the columns `embedding` and `error`. Rows share requests, so none has a token count."""

    _resource: Embedder

    def __init__(self, resource: Embedder, rows: Rows, given: Json) -> None:
        super().__init__(resource, given)
        self._backend, self._is_for_a_file = rows.backend, rows.is_for_a_file
        self.rows_per_request = 1

    async def prepare(self) -> None:
        if "input" in self._given and not callable(self._given["input"]):
            message = "Every row would get the same vector. Write input=lambda row: row.text"
            raise InvokeError("ERR_INVALID_INPUT", message)
        self._declared, self._required = {"input": {"type": "string"}}, ["input"]
        self.rows_per_request = await self._resource.batch_size()

    def inputs(self, row: Any) -> Json:
        inputs = super().inputs(row)
        if not isinstance(text := inputs["input"], str):
            message = f"Only a text can be embedded, and this is of type {type(text).__name__}."
            raise InvokeError("ERR_INVALID_INPUT", message)
        if not text.strip():
            raise missing_value()
        return inputs

    async def run(self, inputs: Json, outcome: Outcome, row: BatchRow) -> None:
        [vector] = (await self._resource.invoke(inputs))["embeddings"]
        outcome.value = {"embedding": _Floats("f", vector)}

    def columns(self, outcomes: list[Outcome]) -> Columns:
        vectors = [each.value and each.value["embedding"] for each in outcomes]
        return {"embedding": self._series(vectors), "error": [each.error for each in outcomes]}

    def _series(self, vectors: list[Any]) -> Any:
        if self._is_for_a_file:
            return vectors
        if self._backend is None:
            import numpy as np
            import pandas as pd

            return pd.Series([each and np.asarray(each) for each in vectors], dtype=object)
        import narwhals as nw

        lists = [each and each.tolist() for each in vectors]
        size = next((len(each) for each in vectors if each), 1)
        return nw.new_series("", lists, nw.Array(nw.Float32(), size), backend=self._backend)


class ImageTask(InvokeTask):
    """Gives `images`, `error` and the token counts. A row that has no picture has failed."""

    def __init__(self, resource: Resource, rows: Rows, given: Json) -> None:
        super().__init__(resource, given)
        self._backend, self._is_for_a_file = rows.backend, rows.is_for_a_file

    async def prepare(self) -> None:
        schema = await self._resource.instance.input_schema() or {}
        self._declared = schema.get("properties", {"prompt": {"type": "string"}})
        self._required = schema.get("required", [])

    async def run(self, inputs: Json, outcome: Outcome, row: BatchRow) -> None:
        try:
            result = await self._resource.invoke(inputs)
        finally:
            outcome.usage = row.totals.usage_with_reused
        outcome.value = {"images": result.require_images()}

    def columns(self, outcomes: list[Outcome]) -> Columns:
        images = self._series([each.value and each.value["images"] for each in outcomes])
        errors = [each.error for each in outcomes]
        return {"images": images, "error": errors, **count_columns(outcomes)}

    def _series(self, cells: list[Any]) -> Any:
        if self._is_for_a_file:
            return cells
        if self._backend is None:
            import pandas as pd

            return pd.Series(cells, dtype=object)
        import narwhals as nw

        files = [cell and [picture.data for picture in cell] for cell in cells]
        return nw.new_series("", files, nw.List(nw.Binary()), backend=self._backend)
