"""All that an index's `sources` hold just now."""

import asyncio
import operator
from dataclasses import dataclass
from functools import partial

from telo_jupyter.modules.docs.reading.documents import Document, digest_of
from telo_jupyter.modules.docs.reading.files import Files
from telo_jupyter.modules.docs.reading.variables import Variable
from telo_jupyter.plugin import Context
from telo_jupyter.plugin.targets import python_target


@dataclass(frozen=True)
class Contents:
    documents: list[Document]
    digest: str
    #: The files that a folder or a bare `*` took in, but that are no documents.
    other_files: list[str]


class Sources:
    def __init__(self, sources: list[str], context: Context) -> None:
        patterns = [source for source in sources if python_target(source) is None]
        self._files = Files(patterns, context.directory)
        self._variables = [Variable(target) for target in map(python_target, sources) if target]
        self._context = context
        self._latest = Contents([], "", [])

    async def contents(self) -> Contents:
        documents, other_files = await asyncio.to_thread(self._files.scan)
        for variable in self._variables:
            value = await self._context.target(variable.target)
            documents += await asyncio.to_thread(partial(variable.documents, value))
        known, digest = self._latest.documents, self._latest.digest
        if (
            not known
            or len(documents) != len(known)
            or not all(map(operator.is_, documents, known))
        ):
            digest = digest_of(*(document.key for document in documents))
        self._latest = Contents(documents, digest, other_files)
        return self._latest
