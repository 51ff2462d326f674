"""A batch's rows as questions to a model, a text kind or an agent."""

import re
from typing import Any

import pydantic

from telo_jupyter.api.batch.results import NOT_RUN, Outcome
from telo_jupyter.api.batch.rows import Columns, columns_of
from telo_jupyter.api.batch.tasks import COUNTS, count_columns, field_columns
from telo_jupyter.api.chat import chat_inputs
from telo_jupyter.calls.keys import described, key_of
from telo_jupyter.calls.rows import BatchRow
from telo_jupyter.errors import InvokeError, TeloError
from telo_jupyter.modules.ai.chat.resource import ChatResource, drain
from telo_jupyter.modules.ai.result import Result
from telo_jupyter.plugin import Json
from telo_jupyter.plugin.usage import Usage

COLUMNS = ("text", "finish_reason", "error", *COUNTS, "request_key")
_NOT_WHOLE = {
    "length": ("ERR_TRUNCATED", "The answer was cut by the token limit."),
    "content-filter": ("ERR_CONTENT_FILTER", "The model refused, or a filter stopped it."),
    "error": ("ERR_PROVIDER", "The model ended its answer with an error."),
    "tool-calls": ("ERR_NO_ANSWER", "The model was still calling tools."),
}
_NOT_READ_AS_TEXT = (
    "In the table to resume, a row with no error has a number, a boolean or a null as its 'text'. "
    "A CSV reader does that to answers such as 7, true and N/A. Read the file with "
    "dtype=str, keep_default_na=False (in polars, infer_schema=False). "
    "To have a row asked again, leave it out of the table."
)


class ChatTask:
    def __init__(self, resource: ChatResource, given: Json) -> None:
        prompt = given.get("prompt")
        if isinstance(prompt, str) and re.search(r"\{ *row *[.\[}]", prompt):
            message = (
                "Every row would get this very text as its prompt. "
                'Give a function: prompt=lambda row: f"Label {row.text}".'
            )
            raise InvokeError("ERR_INVALID_INPUT", message)
        self._resource = resource
        self._given = given

    async def prepare(self) -> None:
        self._chat = await self._resource.chat()
        blank = chat_inputs({"prompt": "", "schema": self._given.get("schema")})
        self._answer_type = self._chat.question(blank).answer_type
        if clashes := [name for name in self._fields() or () if name in COLUMNS]:
            raise InvokeError(
                "ERR_INVALID_SCHEMA",
                f"The schema's field '{clashes[0]}' clashes with a column that every batch has "
                f"({', '.join(COLUMNS)}). Rename the field.",
            )

    def inputs(self, row: Any, given: Json) -> Json:
        if callable(self._given.get("prompt")) and not isinstance(given["prompt"], str | list):
            message = (
                f"The prompt function gave a {type(given['prompt']).__name__}, not a text. "
                "Is a value missing in this row?"
            )
            raise InvokeError("ERR_INVALID_INPUT", message)
        return chat_inputs(given)

    def key(self, inputs: Json) -> str:
        question = self._chat.question(inputs)
        return key_of(described(self._chat.call(question, question.messages)))

    def reuse(self, earlier: Any, outcomes: list[Outcome]) -> set[str | None]:
        columns = columns_of(earlier, list(COLUMNS))
        if columns is None:
            message = f"To resume, give the table of an earlier batch, with {', '.join(COLUMNS)}."
            raise InvokeError("ERR_INVALID_INPUT", message)
        good, failed = {}, set()
        for cells in zip(*columns.values(), strict=True):
            row = dict(zip(columns, cells, strict=True))
            if not row["error"] and row["text"] != "":
                good[row["request_key"]] = row
            elif not str(row["error"]).startswith(NOT_RUN):
                failed.add(row["request_key"])
        for outcome in outcomes:
            if outcome.request_key and (found := good.get(outcome.request_key)):
                if not isinstance(found["text"], str):
                    raise InvokeError("ERR_INVALID_INPUT", _NOT_READ_AS_TEXT)
                try:
                    outcome.value = self._answer_type and self._answer_type.read(found["text"])
                except (ValueError, InvokeError):
                    continue
                outcome.text, outcome.finish_reason = found["text"], found["finish_reason"]
                counts = (None if found[n] in (None, "") else int(float(found[n])) for n in COUNTS)
                outcome.usage = Usage(*counts)
                outcome.succeed()
        return failed

    async def run(self, inputs: Json, outcome: Outcome, row: BatchRow) -> None:
        result = await self._resource.new_result()
        try:
            await drain(self._chat.converse(inputs, result, streaming=False))
        except TeloError:
            outcome.text = result.text
            raise
        finally:
            outcome.usage, outcome.finish_reason = result.usage, result.finish_reason
        outcome.text, outcome.value = result.text, result.value
        _require_an_answer(result)

    def columns(self, outcomes: list[Outcome]) -> Columns:
        values = [_plain(each.value) for each in outcomes]
        # The schema's columns come first, since a wide table is cut off on the right.
        columns: Columns = {"value": values} if self._answer_type else {}
        if (fields := self._fields()) is not None:
            columns = field_columns(fields, values)
        for name in ("text", "finish_reason", "error"):
            columns[name] = [getattr(each, name) for each in outcomes]
        keys = [each.request_key for each in outcomes]
        return columns | count_columns(outcomes) | {"request_key": keys}

    def _fields(self) -> list[str] | None:
        """The schema's own columns. A schema without fields has the one column `value`."""
        if self._answer_type is None:
            return None
        checker, schema = self._answer_type.checker, self._answer_type.schema
        if isinstance(checker, type):
            return None if issubclass(checker, pydantic.RootModel) else list(checker.model_fields)
        is_record = schema.get("type") == "object" and schema.get("properties")
        return list(schema["properties"]) if is_record else None


def _require_an_answer(result: Result) -> None:
    if result.stopped_by:
        raise InvokeError("ERR_NO_ANSWER", f"The agent reached its {result.stopped_by} limit.")
    if result.finish_reason in _NOT_WHOLE:
        raise InvokeError(*_NOT_WHOLE[result.finish_reason])
    if not result.text.strip():
        raise InvokeError("ERR_NO_ANSWER", "The model gave no text.")


def _plain(value: Any) -> Any:
    is_model = isinstance(value, pydantic.BaseModel)
    return value.model_dump(mode="json", by_alias=False) if is_model else value
