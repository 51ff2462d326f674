"""What a batch does with one row, and which columns that gives."""

from datetime import date
from typing import Any, Protocol

from telo_jupyter.api.batch.inputs.gaps import fill
from telo_jupyter.api.batch.results import BatchResults, Outcome
from telo_jupyter.api.batch.rows import Columns, Row
from telo_jupyter.calls.keys import key_of
from telo_jupyter.calls.rows import BatchRow
from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.ai.content.frames import is_missing
from telo_jupyter.plugin import Controller, Json, Resource, Stream, map_leaves, walk
from telo_jupyter.plugin.calls import Call, PaidResource, nested_calls

COUNTS = ("prompt_tokens", "completion_tokens", "total_tokens")


class Task(Protocol):
    async def prepare(self) -> None: ...

    def inputs(self, row: Any) -> Json:
        """A row's inputs. It runs on the caller's thread, as the functions of the row must."""

    def key(self, inputs: Json) -> str:
        """The same for rows that ask the same. Raises if the inputs cannot be sent."""

    def key_in_table(self, inputs: Json, key: str) -> str:
        """What `resume` matches a row on, given its `key`."""

    def reuse(self, earlier: Any, results: BatchResults) -> set[str | None]:
        """Take over the good rows of an earlier table. Gives the keys of its failed ones."""

    def answer_of(self, inputs: Json, outcome: Outcome) -> tuple[Call, list[Json]] | None:
        """A reused row as a call and its parts, for a recording."""

    async def run(self, inputs: Json, outcome: Outcome, row: BatchRow) -> None:
        """Fill in `outcome`, and raise if it is no answer."""

    def columns(self, outcomes: list[Outcome]) -> Columns: ...

    def column_types(self) -> dict[str, type]:
        """Of its own columns, where that is known though they hold only nulls."""


class InvokeTask:
    """For any invocable. A mapping's members become columns, and any other output is `value`."""

    def __init__(self, resource: Resource, given: Json) -> None:
        self._resource = resource
        self._given = given
        #: The JSON Schema of each input that the resource declares.
        self._declared: Json = {}
        self._required: list[str] = []

    async def prepare(self) -> None:
        if not await self._resource.instance.has(Controller.invoke):
            message = f"{self._resource.label} cannot be invoked, so it cannot run for each row."
            raise InvokeError("ERR_INVALID_REFERENCE", message)
        schema = await self._resource.instance.input_schema() or {}
        self._declared = schema.get("properties", {})
        self._required = schema.get("required", [])

    def inputs(self, row: Any) -> Json:
        """A missing value is passed as null if its input takes that, and else is left out."""
        constants = {name: each for name, each in self._given.items() if not callable(each)}
        of_row = self._cells_by_input(row)
        for name in (name for name in self._given if name not in constants):
            filled = fill(self._given[name], row)
            of_row[name] = None if filled.is_blank else filled.value
        needed = self._required or ([] if of_row else list(self._declared))
        if lacking := [name for name in needed if name not in of_row | constants]:
            raise InvokeError(
                "ERR_INVALID_INPUT",
                f"{self._resource.label} needs the input '{lacking[0]}', and no column has that "
                f"name. Give it as a keyword: {lacking[0]}=lambda row: ...",
            )
        gaps = {name for name, value in of_row.items() if is_missing(value)}
        unwanted = {name for name in gaps if not _takes_null(self._declared.get(name))}
        if unwanted and (unwanted == of_row.keys() or not unwanted.isdisjoint(self._required)):
            raise missing_value()
        if self._declared:
            of_row = {name: value for name, value in of_row.items() if name not in unwanted}
        return constants | {
            name: None if name in gaps else _as_input(value, self._declared.get(name))
            for name, value in of_row.items()
        }

    def _cells_by_input(self, row: Any) -> Json:
        """A declared input that is not given comes from the column of its name."""
        wanted = [name for name in self._declared if name not in self._given]
        if isinstance(row, Row | dict):
            takes_all = not self._declared and not any(map(callable, self._given.values()))
            return {
                name: row[name]
                for name in row
                if name in wanted or (takes_all and name not in self._given)
            }
        if any(map(callable, self._given.values())):
            return {}
        # An item that has no columns is the one input that is still open.
        candidates = [name for name in wanted if name in self._required] or wanted
        if len(candidates) != 1:
            raise InvokeError(
                "ERR_INVALID_INPUT",
                f"Say which input of {self._resource.label} each item is, "
                f"as in {next(iter(candidates), 'name')}=lambda item: item.",
            )
        return {candidates[0]: row}

    def key(self, inputs: Json) -> str:
        return key_of([self._resource.name, map_leaves(inputs, _as_json)])

    def key_in_table(self, inputs: Json, key: str) -> str:
        return key

    def reuse(self, earlier: Any, results: BatchResults) -> set[str | None]:
        message = (
            f"{self._resource.label} is no model, text kind or agent, so it cannot resume. "
            "Run it on the rows whose 'error' is not null."
        )
        raise InvokeError("ERR_INVALID_INPUT", message)

    def answer_of(self, inputs: Json, outcome: Outcome) -> None:
        return None

    async def run(self, inputs: Json, outcome: Outcome, row: BatchRow) -> None:
        try:
            with nested_calls():
                outcome.value = await self._resource.invoke(inputs)
        finally:
            outcome.usage = row.totals.usage_with_reused
        if isinstance(self._resource, PaidResource):
            # The token columns say the same.
            outcome.value = {name: each for name, each in outcome.value.items() if name != "usage"}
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

    def column_types(self) -> dict[str, type]:
        return {}


def missing_value() -> InvokeError:
    message = "The row lacks what the call needs, so nothing was sent. Is a value missing in it?"
    return InvokeError("ERR_MISSING_VALUE", message)


def count_columns(outcomes: list[Outcome]) -> Columns:
    return {name: [getattr(each.usage, name) for each in outcomes] for name in COUNTS}


def field_columns(fields: list[str], values: list[Any]) -> Columns:
    return {name: [each.get(name) if each else None for each in values] for name in fields}


def _as_input(cell: Any, schema: Any) -> Any:
    """A table's own types are no JSON, which an input with a type asks for."""
    is_typed = isinstance(schema, dict) and not schema.keys().isdisjoint({"type", "anyOf"})
    if hasattr(cell, "tolist") and (is_typed or getattr(cell, "ndim", None) == 0):
        return cell.tolist()
    return cell.isoformat() if is_typed and isinstance(cell, date) else cell


def _takes_null(schema: Any) -> bool:
    if not isinstance(schema, dict):
        return False
    return "null" in schema.get("type", ()) or any(map(_takes_null, schema.get("anyOf", ())))


def _as_json(leaf: Any) -> Any:
    return leaf if isinstance(leaf, str | bytes | int | float | None) else str(leaf)
