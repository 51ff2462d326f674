"""What has become of each row of a batch."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import pydantic

from telo_jupyter.api.batch.rows import Columns, Rows, columns_of
from telo_jupyter.calls.cost import Estimate
from telo_jupyter.errors import InvokeError, TeloError
from telo_jupyter.manifest.nodes import map_leaves
from telo_jupyter.manifest.wire import well_formed
from telo_jupyter.modules.ai.chat.answer_type import AnswerType
from telo_jupyter.modules.ai.result import Result, Usage

NOT_RUN = "ERR_NOT_RUN"
COLUMNS: dict[str, type] = {
    "text": str,
    "finish_reason": str,
    "error": str,
    "prompt_tokens": int,
    "completion_tokens": int,
    "total_tokens": int,
    "request_key": str,
}

_COUNTS = ("prompt_tokens", "completion_tokens", "total_tokens")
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


@dataclass(slots=True)
class Outcome:
    request_key: str | None = None
    text: str | None = None
    finish_reason: str | None = None
    code: str | None = NOT_RUN
    error: str | None = f"{NOT_RUN}: The batch stopped before this row was finished."
    usage: Usage = field(default_factory=Usage)
    value: Any = None

    def fail(self, error: TeloError, text: str = "") -> None:
        """What did arrive goes into the error, where nobody takes it for an answer."""
        self.code = error.code
        self.error = f"{error.code}: {error.message}" + f"\nIts text: {text}" * bool(text)


class BatchResults:
    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self.outcomes = [Outcome() for _ in rows.items]
        self.answer_type: AnswerType | None = None
        #: This run's own: reused rows are not in them.
        self.answered = self.failed = self.tokens = 0
        self.has_uncounted_turns = False
        self.estimate = Estimate()
        self.reused = 0
        self.stopped_by: str | None = None

    def expect(self, answer_type: AnswerType | None) -> None:
        self.answer_type = answer_type
        if clashes := [name for name in self._fields() or () if name in COLUMNS]:
            raise InvokeError(
                "ERR_INVALID_SCHEMA",
                f"The schema's field '{clashes[0]}' clashes with a column that every batch has "
                f"({', '.join(COLUMNS)}). Rename the field.",
            )

    def count(self, result: Result) -> None:
        self.tokens += result.usage.total_tokens or 0
        self.has_uncounted_turns |= result.has_uncounted_turns
        self.estimate += result.bill.estimate()

    def tokens_used(self) -> str:
        return f"{'at least ' * self.has_uncounted_turns}{self.tokens:,} tokens"

    def enter(self, position: int, result: Result, error: TeloError | None) -> None:
        outcome = self.outcomes[position]
        outcome.usage, outcome.finish_reason = result.usage, result.finish_reason
        if error is None and result.stopped_by:
            error = InvokeError(
                "ERR_NO_ANSWER", f"The agent reached its {result.stopped_by} limit."
            )
        elif error is None and result.finish_reason in _NOT_WHOLE:
            error = InvokeError(*_NOT_WHOLE[result.finish_reason])
        elif error is None and not result.text.strip():
            error = InvokeError("ERR_NO_ANSWER", "The model gave no text.")
        if error is None:
            outcome.text, outcome.value = result.text, result.value
            outcome.code = outcome.error = None
            self.answered += 1
        else:
            outcome.fail(error, result.text)
            self.failed += 1

    def reuse(self, earlier: Any) -> set[str | None]:
        """Take over the good rows whose request is the same. Gives the keys of the failed ones."""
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
        for outcome in self.outcomes:
            if outcome.request_key and (found := good.get(outcome.request_key)):
                if not isinstance(found["text"], str):
                    raise InvokeError("ERR_INVALID_INPUT", _NOT_READ_AS_TEXT)
                try:
                    outcome.value = self.answer_type and self.answer_type.read(found["text"])
                except (ValueError, InvokeError):
                    continue
                outcome.text, outcome.finish_reason = found["text"], found["finish_reason"]
                counts = (None if found[n] in (None, "") else int(float(found[n])) for n in _COUNTS)
                outcome.usage, outcome.code, outcome.error = Usage(*counts), None, None
                self.reused += 1
        return failed

    def frame(self) -> Any:
        columns: Columns = {
            name: [getattr(each.usage if name in _COUNTS else each, name) for each in self.outcomes]
            for name in COLUMNS
        }
        values = [_plain(each.value) for each in self.outcomes]
        typed: Columns = {"value": values} if self.answer_type else {}
        if (fields := self._fields()) is not None:
            typed = {name: [each.get(name) if each else None for each in values] for name in fields}
        # They come first, since a wide table is cut off on the right.
        columns = typed | columns
        # JSON can spell half an emoji, which no column of texts holds.
        columns = map_leaves(columns, lambda x: well_formed(x) if isinstance(x, str) else x)
        return self.rows.frame(columns, COLUMNS)

    def shortfall(self) -> str | None:
        """A sentence that counts the rows without an answer, if there are any."""
        codes = Counter(each.code for each in self.outcomes if each.code)
        if not codes:
            return None
        counted = ", ".join(f"{count:,} {code}" for code, count in sorted(codes.items()))
        stopped = f" The batch reached its {self.stopped_by} limit." * bool(self.stopped_by)
        return (
            f"{codes.total():,} of {len(self.outcomes):,} rows failed or have no answer "
            f"({counted}).{stopped} See the 'error' column."
        )

    def _fields(self) -> list[str] | None:
        """The schema's own columns. A schema without fields has the one column `value`."""
        if self.answer_type is None:
            return None
        checker, schema = self.answer_type.checker, self.answer_type.schema
        if isinstance(checker, type):
            return None if issubclass(checker, pydantic.RootModel) else list(checker.model_fields)
        is_record = schema.get("type") == "object" and schema.get("properties")
        return list(schema["properties"]) if is_record else None


def _plain(value: Any) -> Any:
    is_model = isinstance(value, pydantic.BaseModel)
    return value.model_dump(mode="json", by_alias=False) if is_model else value
