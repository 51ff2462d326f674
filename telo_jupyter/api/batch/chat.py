"""A batch's rows as questions to a model, a text kind or an agent."""

import json
from contextlib import suppress
from dataclasses import replace
from typing import Any

from telo_jupyter.api.batch.inputs.prompts import Blank, Prompts, require_a_prompt
from telo_jupyter.api.batch.inputs.templates import TemplateInputs
from telo_jupyter.api.batch.provenance import ProvenanceColumns
from telo_jupyter.api.batch.results import SOURCES, BatchResults, Outcome
from telo_jupyter.api.batch.resuming.earlier import COLUMNS, EXTRAS_COLUMN
from telo_jupyter.api.batch.resuming.resume import (
    AnswerHashes,
    Resumption,
    cells_of,
    fields_of,
    hashes_of,
)
from telo_jupyter.api.batch.rows import Columns, Rows
from telo_jupyter.api.batch.tasks import count_columns, field_columns, missing_value
from telo_jupyter.calls.cache import mark_finished
from telo_jupyter.calls.keys import key_of
from telo_jupyter.calls.recording.layer import Recording
from telo_jupyter.calls.rows import BatchRow
from telo_jupyter.errors import InvokeError, TeloError
from telo_jupyter.modules.ai import shapes
from telo_jupyter.modules.ai.chat.inputs import chat_inputs, prompt_reader
from telo_jupyter.modules.ai.chat.model import Model
from telo_jupyter.modules.ai.chat.resource import ChatResource, drain
from telo_jupyter.modules.ai.parts import EXTRAS, parts_of, reply_of
from telo_jupyter.modules.ai.prompt.kind import PromptResource
from telo_jupyter.modules.ai.result import Result
from telo_jupyter.modules.ai.tools.provider import ToolProvider
from telo_jupyter.plugin import Json, Resource, compact_json
from telo_jupyter.plugin.calls import Call, PaidController

_NOT_WHOLE = {
    "length": ("ERR_TRUNCATED", "The answer was cut by the token limit."),
    "content-filter": ("ERR_CONTENT_FILTER", "The model refused, or a filter stopped it."),
    "error": ("ERR_PROVIDER", "The model ended its answer with an error."),
    "tool-calls": ("ERR_NO_ANSWER", "The model was still calling tools."),
}
_NO_ROOM = (
    "The answers' log-probabilities, further choices, citations or images are left out, since the "
    "columns of a partition are fixed. To keep them, run the batch on a whole table."
)


class ChatTask:
    def __init__(
        self,
        resource: ChatResource,
        rows: Rows,
        given: Json,
        answer_hashes: AnswerHashes,
        is_whole: bool,
        model: Model | None,
    ) -> None:
        self._model = model
        self._is_whole = is_whole
        self._resource = resource
        self._rows = rows
        self._given = given
        self._reader = prompt_reader(resource)
        self._answer_hashes = answer_hashes
        self._hashes = answer_hashes.new_batch()
        self._added_columns: Columns = {}

    async def prepare(self) -> None:
        self.chat = await self._resource.chat()
        if self._model:
            other = await self._model.chat()
            self.chat = replace(
                self.chat,
                model=other.model,
                model_settings=other.model_settings,
                heeds_confidence=other.heeds_confidence,
            )
        #: What decides a row's passages, which are not yet known when it is resumed.
        self._retrieval: list[object] = [*await _versions_of_indexes(self._resource)]
        if self.chat.retriever:
            self._retrieval.append(self.chat.retriever.max_passages)
        self._prompts: Prompts | TemplateInputs
        if isinstance(self._resource, PromptResource):
            template = await self._resource.template()
            self._prompts = TemplateInputs(template.inputs, self._given, self._rows)
            self._convert, keywords = template.fill, self._prompts.keywords
        else:
            require_a_prompt(self._given, self._rows, self._resource.label)
            self._prompts = Prompts(self._given, self._rows)
            self._convert, keywords = chat_inputs, self._given
        typed = {name: keywords.get(name) for name in ("schema", "confidence")}
        question = self.chat.question(chat_inputs({"prompt": "", **typed}, self._reader))
        self._answer_type = answer_type = question.answer_type
        self._provenance = ProvenanceColumns(self.chat, question)
        own = [*self._provenance.columns, *COLUMNS]
        if clashes := [name for name in fields_of(answer_type) if name in own]:
            raise InvokeError(
                "ERR_INVALID_SCHEMA",
                f"The schema's field '{clashes[0]}' clashes with one of the batch's own columns "
                f"({', '.join(own)}). Rename the field.",
            )

    def inputs(self, row: Any) -> Json:
        given = self._prompts.inputs(row)
        if isinstance(given, Blank):
            return Blank(chat_inputs(given, self._reader))
        return self._convert(given, self._reader)

    def key(self, inputs: Json) -> str:
        key = self._resource.instance.shared(Recording).key_of(self.first_call(inputs))
        # The passages are found as the row runs. They are in its call's key, which the cache uses.
        return key_of([key, self.chat.retriever.index.name]) if self.chat.retriever else key

    def key_in_table(self, inputs: Json, key: str) -> str:
        """The same with and without a confidence, so that corrections carry over."""
        key = self._key_without_confidence(inputs, key)
        return key_of([key, self._retrieval]) if self._retrieval else key

    def _key_without_confidence(self, inputs: Json, key: str) -> str:
        return self.key({**inputs, "confidence": False}) if self._provenance.confidences else key

    def answer_of(self, inputs: Json, outcome: Outcome) -> tuple[Call, list[Json]] | None:
        if self.chat.retriever:
            return None  # Its request held passages that the table does not have.
        usage = outcome.usage.to_dict()
        reply: Json = {"text": outcome.text, "finishReason": outcome.finish_reason}
        reply |= {"usage": usage} if usage else {}
        reply |= self._provenance.as_reply(outcome)
        if outcome.extras:
            try:
                reply = {**json.loads(outcome.extras), **reply, "text": outcome.text or ""}
            except (TypeError, ValueError):
                return None  # A spreadsheet has cut the cell.
        if shapes.fault_in(shapes.Reply, reply):
            return None
        return self.first_call(inputs), list(parts_of(reply))

    def reuse(self, earlier: Any, results: BatchResults) -> set[str | None]:
        resumption = Resumption(
            earlier, self._rows, self._answer_type, self._provenance, self._answer_hashes.all()
        )
        resumption.fill_in(results)
        self._added_columns = resumption.added
        self._hashes.extend(resumption.unedited)
        return resumption.failed

    async def run(self, inputs: Json, outcome: Outcome, row: BatchRow) -> None:
        if isinstance(inputs, Blank):
            raise missing_value()
        row.plainer_key = self._key_without_confidence(inputs, row.key)
        result = await self._resource.new_result()
        try:
            await drain(self.chat.converse(inputs, result, streaming=False))
        except TeloError:
            outcome.text = result.text
            raise
        finally:
            outcome.usage, outcome.finish_reason = result.usage, result.finish_reason
            outcome.notices = tuple(result.notices)
        outcome.text = result.text or None
        _require_an_answer(result, keeps_images=self._is_whole)
        cells = cells_of(self._answer_type, result.value)
        outcome.value = cells or None
        extras = {name: each for name, each in result.ending().items() if name in EXTRAS}
        self._provenance.take(result, outcome)
        if extras and self._is_whole:
            outcome.extras = compact_json(extras)
        elif extras:
            outcome.notices = (*outcome.notices, _NO_ROOM)
        self._hashes.extend(hashes_of(outcome.request_key, result.text, cells))
        if len(result.iterations) > 1:
            await mark_finished(row)

    def columns(self, outcomes: list[Outcome]) -> Columns:
        # The schema's columns come first, since a wide table is cut off on the right.
        columns = field_columns(fields_of(self._answer_type), [each.value for each in outcomes])
        columns |= self._provenance.cells(outcomes)
        columns["text"] = [each.text for each in outcomes]
        if SOURCES in columns:
            columns[SOURCES] = columns.pop(SOURCES)  # After the answer that cites them.
        for name in ("finish_reason", "error"):
            columns[name] = [getattr(each, name) for each in outcomes]
        if any(each.extras for each in outcomes):
            columns[EXTRAS_COLUMN] = [each.extras for each in outcomes]
        keys = [each.request_key for each in outcomes]
        return columns | count_columns(outcomes) | {"request_key": keys} | self._added_columns

    def column_types(self) -> dict[str, type]:
        return self._provenance.types

    def first_call(self, inputs: Json) -> Call:
        question = self.chat.question(inputs)
        return self.chat.call(question, question.messages)

    def ends_a_row(self, parts: list[Json]) -> bool:
        """Not if it calls tools, or would be sent back."""
        reply = reply_of(parts)
        try:
            if self._answer_type:
                self._answer_type.read(reply["text"])
        except (ValueError, TeloError):
            return False
        return not reply.get("toolCalls")


async def _versions_of_indexes(resource: Resource) -> list[str]:
    """Digests of the documents and the embedding model of each index that it can search."""
    versions = []
    if isinstance(resource, ToolProvider) and resource.finds_passages:
        # A replay needs neither the extra nor a key. Any other run says what is missing.
        with suppress(TeloError):
            versions.append(await resource.instance.call(PaidController.service_address))
            versions.append(await resource.instance.call(PaidController.model_version))
    for each in resource.instance.referred():
        versions += await _versions_of_indexes(each)
    return versions


def _require_an_answer(result: Result, keeps_images: bool) -> None:
    if result.stopped_by:
        raise InvokeError("ERR_NO_ANSWER", f"The agent reached its {result.stopped_by} limit.")
    if result.finish_reason in _NOT_WHOLE:
        raise InvokeError(*_NOT_WHOLE[result.finish_reason])
    if not (result.text.strip() or (keeps_images and result.images)):
        raise InvokeError("ERR_NO_ANSWER", "The model gave no text.")
