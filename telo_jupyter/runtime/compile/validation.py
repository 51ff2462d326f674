"""Checking fields against a kind's pydantic model or JSON Schema, in words for their author."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails, PydanticCustomError

from telo_jupyter.errors import did_you_mean
from telo_jupyter.manifest.diagnostics import Diagnostic, Mistakes
from telo_jupyter.manifest.expressions import Expression
from telo_jupyter.manifest.nodes import FieldPath, Map, Ref, dotted, locate
from telo_jupyter.manifest.source import Position
from telo_jupyter.plugin import Config, Json, PerCall, RefersTo
from telo_jupyter.plugin.schemas import Schema, with_defaults

Shape = type[Config] | Json

_WANTED = {
    "string_type": "a text",
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
    "list_type": "a list",
    "dict_type": "a mapping",
    "model_type": "a mapping",
    "model_attributes_type": "a mapping",
}


@dataclass
class MarkedFields:
    """The values found in reference fields and in per-call fields, and the keys of no field."""

    references: list[tuple[Any, RefersTo]] = field(default_factory=list)
    per_call: list[tuple[Any, PerCall]] = field(default_factory=list)
    unknown_keys: set[Position] = field(default_factory=set)


def validate_fields(shape: Shape, fields: Map, subject: str, mistakes: Mistakes) -> MarkedFields:
    """Check all that can be checked while the expressions are still unevaluated."""
    found = MarkedFields()

    def reference_fault(marker: RefersTo, value: Any) -> str | None:
        if isinstance(value, Ref | Expression) or (isinstance(value, Map) and "kind" in value):
            found.references.append((value, marker))
            return None
        if isinstance(value, str) and value.replace(".", "_").isidentifier():
            return f"takes a reference. Write: !ref {value}"
        return "takes a reference: '!ref Name', or an inline resource with a 'kind'."

    def note(marker: RefersTo | PerCall, value: Any) -> None:
        if isinstance(marker, PerCall):
            found.per_call.append((value, marker))
        elif fault := reference_fault(marker, value):
            raise PydanticCustomError("reference_form", "{fault}", {"fault": fault})

    if isinstance(shape, dict):

        def on_reference(wanted: Any, value: Any) -> str | None:
            return reference_fault(RefersTo(referred_kind(wanted)), value)

        # Only top-level defaults are filled in, since the written nodes must keep their identity.
        values = {**with_defaults(shape, {}), **fields}
        mistakes.extend(_schema_mistakes(Schema(shape, on_reference), values, fields))
        return found
    try:
        shape.model_validate(fields, context=note)
    except ValidationError as error:
        errors = [e for e in error.errors() if not _awaits_evaluation(e)]
        mistakes.extend(_model_mistakes(errors, shape, fields, subject))
        found.unknown_keys = {locate(fields, path, key=True)[1] for path in _unknown_keys(errors)}
    return found


def referred_kind(marker: Any) -> str:
    """From a schema's `x-telo-ref`, which is a kind, or a mapping that has one."""
    return str(marker.get("kind", "") if isinstance(marker, dict) else marker)


def build(shape: Shape, values: Json, fields: Map, subject: str) -> Any:
    """The configuration that a controller receives, from evaluated fields."""
    mistakes = Mistakes()
    config: Any = None
    if isinstance(shape, dict):
        config = with_defaults(shape, values)
        mistakes.extend(_schema_mistakes(Schema(shape), config, fields))
    else:
        try:
            config = shape.model_validate(values)
        except ValidationError as error:
            mistakes.extend(_model_mistakes(error.errors(), shape, fields, subject))
    mistakes.raise_if_any()
    return config


def _awaits_evaluation(error: ErrorDetails) -> bool:
    return isinstance(error["input"], Expression) and error["type"] != "extra_forbidden"


def _unknown_keys(errors: list[ErrorDetails]) -> list[FieldPath]:
    return [error["loc"] for error in errors if error["type"] == "extra_forbidden"]


def _schema_mistakes(schema: Schema, values: Json, fields: Map) -> Iterator[Diagnostic]:
    for violation in schema.violations(values):
        if not isinstance(violation.value, Expression):
            is_reference = violation.keyword == "x-telo-ref"
            code = "INVALID_REFERENCE_FORM" if is_reference else "SCHEMA_VIOLATION"
            at_key = violation.keyword == "additionalProperties"
            yield Diagnostic(code, str(violation), locate(fields, violation.path, key=at_key)[1])


def _model_mistakes(
    errors: list[ErrorDetails], model: type[Config], fields: Map, subject: str
) -> Iterator[Diagnostic]:
    unknown = _unknown_keys(errors)
    for key in unknown:
        path, position = locate(fields, key, key=True)
        owner, hint = dotted(path[:-1]) or subject, _hint_for_unknown(model, path)
        yield Diagnostic("SCHEMA_VIOLATION", f"{owner} has no field '{key[-1]}'.{hint}", position)
    by_path: dict[FieldPath, list[ErrorDetails]] = {}
    for error in errors:
        if error["type"] == "missing":
            *parent, name = error["loc"]
            # A misspelt field is one mistake, not also a missing one.
            beside = [str(key[-1]) for key in unknown if list(key[:-1]) == parent]
            if not did_you_mean(str(name), beside):
                path, position = locate(fields, parent)
                message = f"{dotted(path) or subject} needs the field '{name}'."
                yield Diagnostic("SCHEMA_VIOLATION", message, position)
        elif error["type"] != "extra_forbidden":
            by_path.setdefault(locate(fields, error["loc"])[0], []).append(error)
    for path, here in by_path.items():
        # A union fails once for each of its forms; the deepest failure is the one that was meant.
        if not any(len(other) > len(path) and other[: len(path)] == path for other in by_path):
            form = here[0]["type"] == "reference_form"
            code = "INVALID_REFERENCE_FORM" if form else "SCHEMA_VIOLATION"
            yield Diagnostic(
                code, _wrong_value(dotted(path) or subject, here), locate(fields, path)[1]
            )


def _hint_for_unknown(model: type[Config], path: FieldPath) -> str:
    schema = model.model_json_schema()
    if len(path) > 1:
        nested = schema.get("$defs", {}).values()
        return did_you_mean(str(path[-1]), [n for d in nested for n in d.get("properties", ())])
    names = list(schema.get("properties", ()))
    if path == ("name",):
        return " A resource's name goes in 'metadata: {name: ...}'."
    if path == ("tools",) and "toolProviders" in names:
        return " Write toolProviders: [{provider: !ref NAME}]"
    hint = did_you_mean(str(path[-1]), names)
    if not hint and "options" in names:
        return f" Its fields are {', '.join(names)}. A model's settings go under 'options'."
    return hint or f" Its fields are {', '.join(names) or 'only kind and metadata'}."


def _wrong_value(name: str, errors: list[ErrorDetails]) -> str:
    first, value = errors[0], errors[0]["input"]
    if first["type"] == "reference_form":
        return f"{name} {first['msg']}"
    if first["type"] == "value_error":
        return f"{name}: {first['msg'].removeprefix('Value error, ')}"
    if not all(e["type"] in _WANTED or e["msg"].startswith("Input should be") for e in errors):
        return f"{name}: {first['msg']}."
    wanted = (_WANTED.get(e["type"], e["msg"].removeprefix("Input should be ")) for e in errors)
    message = f"{name} must be {' or '.join(dict.fromkeys(wanted))}"
    if value is None:
        return f"{message}, but it is empty."
    if isinstance(value, Ref):
        is_a_provider = first["loc"][-2:-1] == ("toolProviders",)
        hint = f" Write {{provider: !ref {value.name}}}" if is_a_provider else ""
        return f"{message}, not a reference.{hint}"
    if first["type"] == "list_type" and isinstance(value, str):
        return f"{message}. Put it in square brackets."
    if first["type"] == "string_type" and not isinstance(value, list):
        return f"{message}. Put it in quotes."
    if isinstance(value, str) and (expected := first.get("ctx", {}).get("expected")):
        choices = expected.split("'")[1::2]
        return f"{message}.{did_you_mean(value, choices)}"
    return f"{message}."
