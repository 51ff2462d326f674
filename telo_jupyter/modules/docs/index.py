"""`Docs.Index`: its fields and its controller."""

import json
import re
import warnings
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated

from pydantic import AfterValidator, Field

from telo_jupyter.errors import InvokeError, TeloError, counted, missing_extra, printable
from telo_jupyter.modules.ai.tools.provider import TOOL_PROVIDER
from telo_jupyter.modules.docs.query import embed_query
from telo_jupyter.modules.docs.reading.documents import digest_of
from telo_jupyter.modules.docs.search import INPUTS, QUERY, Searchable
from telo_jupyter.modules.docs.sources import Contents, Sources
from telo_jupyter.modules.embedding.model import EmbeddingModel
from telo_jupyter.plugin import Config, Context, Json, Kind, RefersTo, compact_json
from telo_jupyter.plugin.calls.unrecorded import unrecorded_calls
from telo_jupyter.plugin.locations import Locates
from telo_jupyter.plugin.secrets import mask_values, maskable
from telo_jupyter.plugin.system.timeouts import timeouts_paused
from telo_jupyter.plugin.targets import python_target, target_fault

if TYPE_CHECKING:
    from telo_jupyter.modules.docs.access import StoreAccess

_PACKAGES = (
    *("apsw", "sqlite_vec", "filelock", "wcmatch"),
    *("semantic_text_splitter", "markdownify", "lxml", "mammoth"),
)
_MOST_NAMED = 20


def _checked_source(source: str) -> str:
    if not source.strip():
        raise ValueError("is a path, a glob or python:TARGET")
    if (target := python_target(source)) is not None and (fault := target_fault(target)):
        raise ValueError(fault)
    return source


_Source = Annotated[str, AfterValidator(_checked_source)]
_FILES_AND_TARGETS = Locates(path=lambda source, _: source, target=python_target, are_patterns=True)


class IndexConfig(Config):
    sources: Annotated[list[_Source], _FILES_AND_TARGETS] = Field(
        min_length=1,
        description="Files, folders and globs, or `python:TARGET` for texts or a table's rows.",
    )
    embedding: Annotated[EmbeddingModel, RefersTo("embedding#Model")] = Field(
        None,  # type: ignore[assignment]  # The kind's `default_references` fills it in.
        description="The model that makes the vectors. Default: a `Local.Embedding`.",
    )
    description: str | None = Field(
        None, description="What the documents are about, for an agent that may search them."
    )


class Index:
    def __init__(self, config: IndexConfig, context: Context) -> None:
        self._config = config
        self._context = context
        self._model = config.embedding
        self._sources = Sources(config.sources, context)
        self._store: StoreAccess | None = None
        #: The digest of the documents at the last search, and what could not be read of them.
        self._faults: tuple[str, list[str]] = "", []
        self._warned_of = ""

    async def invoke(self, inputs: Json) -> Json:
        self._require_extra()
        contents = await self._sources.contents()
        # A download or a build is no fault of the search that an agent's toolTimeout limits.
        with unrecorded_calls(), timeouts_paused():
            passages = await self._search(inputs["query"], inputs["topK"], contents)
        skipped = _listed(self._faults[1], contents.other_files)
        if not passages:
            raise InvokeError("ERR_FILE", f"{self._context.label} has nothing to search.{skipped}")
        reply = {"passages": passages} | ({"skipped": skipped} if skipped else {})
        reply = mask_values(reply, maskable(self._model.instance.protected()))
        # As a recording gives it back, where 2.0 is 2.
        return dict(json.loads(compact_json(reply)))

    async def service_address(self) -> str:
        self._require_extra()
        try:
            return (await self._sources.contents()).digest
        except TeloError:
            return "missing"  # Unlike any that was recorded, so the search runs and says why.

    async def model_version(self) -> str:
        return digest_of(await self._model.identity())

    async def embedding_model(self) -> EmbeddingModel:
        return self._model

    async def warn_once(self, skipped: str) -> None:
        is_news, self._warned_of = skipped != self._warned_of, skipped
        if skipped and is_news:
            name = self._context.name
            text = f"{name} left these out:{skipped}"
            warn = partial(warnings.warn_explicit, text, UserWarning, f"<{name}>", 0)
            await self._context.on_caller(warn)

    async def input_schema(self) -> Json:
        return INPUTS

    async def list_tools(self) -> list[Json]:
        name = self._context.name
        about = self._config.description or f"Searches the documents of {name}."
        parameters = {"type": "object", "properties": {"query": QUERY}, "required": ["query"]}
        tool = re.sub(r"[^a-z0-9]+", "_", f"search_{name}".lower())[:64]
        return [{"name": tool, "description": about, "parameters": parameters}]

    async def snapshot(self) -> Json:
        return {"sources": self._config.sources, "skipped": self._faults[1]}

    async def close(self) -> None:
        self._store = None  # Only a temporary one is open between searches, and it goes with this.

    async def _search(self, query: str, most: int, contents: Contents) -> list[Json]:
        from telo_jupyter.modules.docs.access import StoreAccess
        from telo_jupyter.modules.docs.building import Builder
        from telo_jupyter.modules.docs.store import Store

        # First, since it asks for any key, and shows which vectors the model makes.
        limit = await self._model.context_size()
        embedded = await embed_query(query, self._model, limit)
        vector, model = embedded.vector, embedded.model
        sources = digest_of(str(self._context.directory), self._config.sources, limit)
        store = self._store = self._store or StoreAccess(self._context)
        async with store.opened(model, sources, len(vector)):
            if not await store.run(Store.is_complete, contents.digest):
                with self._context.outside_batch():
                    builder = Builder(store, self._model, self._context)
                    await builder.update(contents.documents, contents.digest)
            if self._faults[0] != contents.digest:
                self._faults = contents.digest, await store.run(Store.faults)
            return await store.run(Store.search, query, vector, most)

    def _require_extra(self) -> None:
        if not all(map(find_spec, _PACKAGES)):
            raise missing_extra(self._context.label, "docs")


def _listed(faults: list[str], other_files: list[str]) -> str:
    lines = faults[:_MOST_NAMED]
    if len(faults) > _MOST_NAMED:
        lines.append(f"And {len(faults) - _MOST_NAMED:,} more, which snapshot() lists.")
    if other_files:
        names = ", ".join(other_files[:3]) + (", …" if len(other_files) > 3 else "")
        lines.append(
            f"{counted(len(other_files), 'file')} of another type: {names}. "
            "To read a type as text, name it, as in **/*.py."
        )
    return printable("".join(f"\n  {line}" for line in lines))


INDEX = Kind(
    "Index",
    "Finds passages in your documents, by keywords and by meaning. An agent gets a search tool.",
    Index,
    IndexConfig,
    "Telo.Invocable",
    extends=TOOL_PROVIDER,
    resource=Searchable,
    default_references={"embedding": "Local.Embedding"},
)
