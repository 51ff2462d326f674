"""Telo's `assert` module. Each kind gives `true`, or fails and says what differed."""

import json
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from pydantic import Field

from telo_jupyter.errors import InvokeError, UncodedError, did_you_mean
from telo_jupyter.plugin import (
    Config,
    Context,
    Expression,
    FieldPath,
    Json,
    Kind,
    Map,
    Mistakes,
    Module,
    dotted,
    locate,
    map_texts,
    walk,
)
from telo_jupyter.plugin.schemas import Schema, schema_fault, summary

_MAX_LISTED = 5
_LONGEST_SHOWN = 200
_ABSENT: Any = object()


class SchemaConfig(Config):
    schema_: Json = Field(alias="schema", description="What the step's whole `inputs` must fit.")


def _check_schema(fields: Map, mistakes: Mistakes) -> None:
    schema = fields.get("schema")
    is_final = not any(isinstance(node, Expression) for _, node in walk(schema))
    if isinstance(schema, Map) and is_final and (fault := schema_fault(schema)):
        position = locate(schema, fault.path)[1]
        mistakes.add("SCHEMA_VIOLATION", f"Not a valid JSON Schema: {fault}", position)


class FitsSchema:
    def __init__(self, config: SchemaConfig, context: Context) -> None:
        if fault := schema_fault(config.schema_):
            message = f"{context.label} has no valid JSON Schema: {fault}"
            raise InvokeError("ERR_INVALID_CONFIG", message)
        self._schema = Schema(config.schema_)

    async def invoke(self, inputs: Json) -> bool:
        if violations := self._schema.violations(inputs):
            raise UncodedError.of(f"The inputs do not fit the schema: {summary(violations)}")
        return True


class _Assertion:
    needs: tuple[str, ...]
    may_have: tuple[str, ...] = ()

    def __init__(self, config: Config, context: Context) -> None:
        self.context = context

    def failure(self, inputs: Json) -> str | None:
        raise NotImplementedError

    async def invoke(self, inputs: Json) -> bool:
        known, given = (*self.needs, *self.may_have), inputs if isinstance(inputs, dict) else {}
        faults = [f"takes no '{k}'.{did_you_mean(k, known)}" for k in given if k not in known]
        faults += [f"needs the input '{key}'." for key in self.needs if key not in given]
        if faults:
            raise InvokeError("ERR_INPUT_INVALID", f"{self.context.label} {faults[0]}")
        if failure := self.failure(inputs):
            raise InvokeError("ERR_ASSERTION_FAILED", failure)
        return True

    def quoted(self, value: Any, start: int = 0) -> str:
        if value is _ABSENT:
            return "nothing"
        redact = self.context.redact
        value = map_texts(value, redact)
        if start:
            value = f"…{value[start:]}"
        text = redact(json.dumps(value, ensure_ascii=False, default=repr, skipkeys=True))
        return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}…"


class Equals(_Assertion):
    needs = ("actual", "expected")

    def failure(self, inputs: Json) -> str | None:
        found = list(islice(_differences(inputs["actual"], inputs["expected"]), _MAX_LISTED + 1))
        lines = [self._line(*difference) for difference in found[:_MAX_LISTED]]
        if len(found) > _MAX_LISTED:
            lines.append("... and more")
        return "\n".join(lines) or None

    def _line(self, path: FieldPath, actual: Any, expected: Any) -> str:
        start = 0
        if isinstance(actual, str) and isinstance(expected, str):
            # Two long texts are shown from where they part.
            pairs = list(zip(*map(self.context.redact, (actual, expected)), strict=False))
            same = next((i for i, (a, b) in enumerate(pairs) if a != b), len(pairs))
            start = same - 20 if same > _LONGEST_SHOWN // 2 else 0
        got, wanted = self.quoted(actual, start), self.quoted(expected, start)
        return f"{dotted(('actual', *path))}: expected {wanted}, got {got}"


class Matches(_Assertion):
    needs, may_have = ("actual", "pattern"), ("flags",)

    def failure(self, inputs: Json) -> str | None:
        from regress import Regex, RegressError

        actual, pattern, flags = inputs["actual"], inputs["pattern"], inputs.get("flags") or ""
        if not isinstance(pattern, str) or not isinstance(flags, str) or flags.strip("dgimsuvy"):
            message = f"{self.context.label} takes a text as 'pattern', and 'flags' of dgimsuvy."
            raise InvokeError("ERR_INVALID_CONFIG", message)
        try:
            regex = Regex(pattern, flags)
        except RegressError as error:
            message = f"/{pattern}/ is not a pattern in JavaScript's syntax: {error}."
            raise InvokeError("ERR_INVALID_CONFIG", message) from None
        if not isinstance(actual, str):
            return f"Expected a text that matches /{pattern}/{flags}, got {self.quoted(actual)}"
        match = regex.find(actual)
        if match is None or ("y" in flags and match.range().start > 0):
            return f"{self.quoted(actual)} does not match /{pattern}/{flags}"
        return None


class Contains(_Assertion):
    needs = ("actual", "value")

    def failure(self, inputs: Json) -> str | None:
        actual, value = inputs["actual"], inputs["value"]
        if isinstance(actual, list | tuple):
            found = any(not any(_differences(item, value)) for item in actual)
        elif not isinstance(actual, str):
            return f"Expected a text or a list to look in, got {self.quoted(actual)}"
        elif not isinstance(value, str):
            return f"Only a text can be part of a text, and the value is {self.quoted(value)}"
        else:
            found = value in actual
        return None if found else f"{self.quoted(actual)} does not contain {self.quoted(value)}"


def _differences(
    actual: Any, expected: Any, path: FieldPath = ()
) -> Iterator[tuple[FieldPath, Any, Any]]:
    if isinstance(actual, list | tuple) and isinstance(expected, list | tuple):
        actual, expected = dict(enumerate(actual)), dict(enumerate(expected))
    elif not (isinstance(actual, Mapping) and isinstance(expected, Mapping)):
        if not _same(actual, expected):
            yield path, actual, expected
        return
    for key in {**expected, **actual}:
        yield from _differences(actual.get(key, _ABSENT), expected.get(key, _ABSENT), (*path, key))


def _same(left: Any, right: Any) -> bool:
    if all(isinstance(value, str | bytes | int | float) for value in (left, right)):
        return bool(left == right) and isinstance(left, bool) == isinstance(right, bool)
    return left is right


_INVOCABLE = "Telo.Invocable"
EQUALS = Kind("Equals", "Fails unless `actual` equals `expected`.", Equals, capability=_INVOCABLE)
MATCHES = Kind(
    "Matches",
    "Fails unless `pattern`, in JavaScript's syntax and with any `flags`, is found in `actual`.",
    Matches,
    capability=_INVOCABLE,
)
CONTAINS = Kind(
    "Contains",
    "Fails unless `value` is part of the text, or an item of the list, `actual`.",
    Contains,
    capability=_INVOCABLE,
)
SCHEMA = Kind(
    "Schema",
    "Fails unless the inputs fit a JSON Schema.",
    FitsSchema,
    SchemaConfig,
    _INVOCABLE,
    check=_check_schema,
)

module = Module(
    "assert",
    [SCHEMA, EQUALS, MATCHES, CONTAINS],
    resources={"equals": EQUALS, "matches": MATCHES, "contains": CONTAINS},
    unsupported={
        "Manifest": "Check the file with `jupyter telo check FILE` instead.",
        "Events": "Assert on a step's result, such as an agent's `steps`, instead.",
        "ModuleContext": "Pass `variables.name` or `resources.Name` to Assert.Equals instead.",
    },
)
