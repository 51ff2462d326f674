"""Bringing a store in line with its documents."""

from collections.abc import Iterator
from dataclasses import replace

from telo_jupyter.errors import InvokeError, counted
from telo_jupyter.modules.docs.access import StoreAccess
from telo_jupyter.modules.docs.reading.documents import Document, Section
from telo_jupyter.modules.docs.reading.splitting import fitted, split
from telo_jupyter.modules.docs.store import Store
from telo_jupyter.modules.embedding.model import EmbeddingModel
from telo_jupyter.plugin import Context, Progress
from telo_jupyter.plugin.secrets import mask, mask_values, maskable

MAX_PASSAGES = 1_000_000

#: What is read, and what is embedded, between two writes. A kill loses no more.
_PASSAGES_PER_WRITE = 500
_REQUESTS_PER_WRITE = 4

#: A document, its passages, and what could not be read of it.
_Read = tuple[Document, list[Section], str | None]


class Builder:
    def __init__(self, store: StoreAccess, model: EmbeddingModel, context: Context) -> None:
        self._store = store
        self._model = model
        self._context = context

    async def update(self, documents: list[Document], digest: str) -> None:
        by_key = {document.key: document for document in documents}
        stored = await self._store.run(Store.keep_only, set(by_key))
        try:
            await self._add([document for key, document in by_key.items() if key not in stored])
            await self._store.run(Store.drop_unused_texts)
            for other in self._store.others_of_the_model():
                await self._store.run(Store.borrow_vectors, other)
            await self._embed()
        finally:
            self._context.report(None)
        await self._store.run(Store.mark_complete, digest)

    async def _add(self, documents: list[Document]) -> None:
        limit, waiting, done = await self._model.context_size(), iter(documents), 0
        secrets = maskable(self._model.instance.protected())
        while done < len(documents):
            self._report("Reading", done, len(documents), "documents")
            some = await self._context.on_worker(lambda: _read_some(waiting, secrets))
            for _, passages, _ in some:
                passages[:] = [
                    part for each in passages for part in await fitted(each, self._model, limit)
                ]
            await self._store.run(Store.add, some)
            done += len(some)

    async def _embed(self) -> None:
        total, done = await self._store.run(Store.count_to_embed), 0
        if total > MAX_PASSAGES:
            message = (
                f"{self._context.label} has over {MAX_PASSAGES:,} passages. Name fewer sources."
            )
            raise InvokeError("ERR_INVALID_INPUT", message)
        at_once = await self._model.batch_size() * _REQUESTS_PER_WRITE
        while texts := await self._store.run(Store.to_embed, at_once):
            self._report("Indexing", done, total, "passages")
            await self._store.run(Store.put_vectors, texts, await self._vectors([*texts.values()]))
            done += len(texts)

    async def _vectors(self, texts: list[str]) -> list[list[float]]:
        try:
            reply = await self._model.embed({"texts": texts, "intent": "passage"})
        except InvokeError as error:
            if error.code == "ERR_CONTEXT_LENGTH":
                error.message += (
                    f"\nSet contextSize on {self._model.name} to the tokens that it reads, "
                    f"and {self._context.name} cuts its passages to fit."
                )
            raise
        return list(reply["embeddings"])

    def _report(self, verb: str, done: int, total: int, unit: str) -> None:
        self._context.report(Progress(f"{verb} {self._context.name}", done, total, unit))


def _read_some(documents: Iterator[Document], secrets: list[str]) -> list[_Read]:
    some, size = [], 0
    for document in documents:
        some.append(read := _read(document, secrets))
        size += len(read[1]) or 1
        if size >= _PASSAGES_PER_WRITE:
            break
    return some


def _read(document: Document, secrets: list[str]) -> _Read:
    """A key that stands in a document must reach neither a hosted model nor the disk."""
    document = replace(document, source=mask(document.source, secrets))
    try:
        sections = document.read()
    except InvokeError as error:
        if error.code != "ERR_INVALID_INPUT":
            raise
        return document, [], error.message
    passages = split([_masked(section, secrets) for section in sections])
    if not passages:
        return document, [], f"{document.source} has no text."
    if blank := sum(1 for section in sections if section.page and not section.text):
        pages = f"{counted(blank, 'page')} of {len(sections)}"
        return document, passages, f"{document.source} has {pages} with no text, as a scan has."
    return document, passages, None


def _masked(section: Section, secrets: list[str]) -> Section:
    text, *headings = (mask(each, secrets) for each in (section.text, *section.headings))
    return Section(text, tuple(headings), section.page, mask_values(section.metadata, secrets))
