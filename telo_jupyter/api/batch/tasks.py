"""What a batch does with one row, and which columns that gives."""

from typing import Any, Protocol

from telo_jupyter.api.batch.results import Outcome
from telo_jupyter.api.batch.rows import Columns, Row
from telo_jupyter.calls.keys import key_of
from telo_jupyter.calls.rows import BatchRow
from telo_jupyter.errors import InvokeError
from telo_jupyter.plugin import Json, Resource, Stream, map_leaves, walk
from telo_jupyter.plugin.calls import nested_calls

COUNTS = ("prompt_tokens", "completion_tokens", "total_tokens")


class Task(Protocol):
    async def prepare(self) -> None: ...

    def inputs(self, row: Any, given: Json) -> Json:
        """A row's inputs, from those that were given for it. It runs on the caller's thread."""

    def key(self, inputs: Json) -> str:
        """The same for rows that ask the same. Raises if the inputs cannot be sent."""

    def reuse(self, earlier: Any, outcomes: list[Outcome]) -> set[str | None]:
        """Take over the good rows of an earlier table. Gives the keys of its failed ones."""

    async def run(self, inputs: Json, outcome: Outcome, row: BatchRow) -> None:
        """Fill in `outcome`, and raise if it is no answer."""

    def columns(self, outcomes: list[Outcome]) -> Columns: ...


class InvokeTask:
    """For any invocable. A mapping's members become columns, and any other output is `value`."""

    def __init__(self, resource: Resource) -> None:
        self._resource = resource
        self._declared_inputs: list[str] = []

    async def prepare(self) -> None:
        schema = await self._resource.instance.input_schema() or {}
        self._declared_inputs = list(schema.get("properties", ()))

    def inputs(self, row: Any, given: Json) -> Json:
        """A declared input that is not given comes from the column of its name."""
        if isinstance(row, Row | dict):
            names = self._declared_inputs or ([] if given else list(row))
            return {name: row[name] for name in names if name in row} | given
        if len(self._declared_inputs) == 1:
            return {self._declared_inputs[0]: row} | given
        return given

    def key(self, inputs: Json) -> str:
        return key_of([self._resource.name, map_leaves(inputs, _as_json)])

    def reuse(self, earlier: Any, outcomes: list[Outcome]) -> set[str | None]:
        message = f"{self._resource.label} is no model, text kind or agent, so it cannot resume."
        raise InvokeError("ERR_INVALID_INPUT", message)

    async def run(self, inputs: Json, outcome: Outcome, row: BatchRow) -> None:
        try:
            with nested_calls():
                outcome.value = await self._resource.invoke(inputs)
        finally:
            outcome.usage = row.totals.usage + row.totals.replayed_usage
        if any(isinstance(node, Stream) for _, node in walk(outcome.value)):
            message = f"{self._resource.label} gives a stream, which a table cannot hold."
            raise InvokeError("ERR_INVALID_REFERENCE", message)

    def columns(self, outcomes: list[Outcome]) -> Columns:
        own = {"error": [each.error for each in outcomes], **count_columns(outcomes)}
        values = [each.value for each in outcomes]
        answers = [each.value for each in outcomes if each.code is None]
        if all(isinstance(answer, dict) for answer in answers):
            fields = list(dict.fromkeys(name for answer in answers for name in answer))
            if fields and own.keys().isdisjoint(fields):
                return field_columns(fields, values) | own
        return {"value": values} | own


def count_columns(outcomes: list[Outcome]) -> Columns:
    return {name: [getattr(each.usage, name) for each in outcomes] for name in COUNTS}


def field_columns(fields: list[str], values: list[Any]) -> Columns:
    return {name: [each.get(name) if each else None for each in values] for name in fields}


def _as_json(leaf: Any) -> Any:
    return leaf if isinstance(leaf, str | bytes | int | float | None) else str(leaf)
