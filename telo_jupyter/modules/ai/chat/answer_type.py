"""Typed answers: the schema that a model is given, and the reading of its reply."""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, get_origin

from pydantic import BaseModel, PydanticUserError, RootModel, TypeAdapter, ValidationError

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.ai.reading.json_reply import json_in, meant_value
from telo_jupyter.plugin import Json, compact_json
from telo_jupyter.plugin.schemas import Schema, Violation, schema_fault, summary

#: How often an answer that does not fit is sent back.
MAX_CORRECTIONS = 2


@dataclass(frozen=True)
class AnswerType:
    schema: Json
    checker: Schema | type[BaseModel] | TypeAdapter[Any]

    @staticmethod
    def of(schema: Any) -> AnswerType:
        if isinstance(schema, type) and issubclass(schema, BaseModel):
            return _of_model(schema)
        if _is_a_type(schema):
            return _of_type(_Same(schema))
        if not isinstance(schema, dict):
            message = (
                "A schema is a type, such as bool, list[str], Literal['a', 'b'] or a pydantic "
                f"model class, or a JSON Schema dict, not a {type(schema).__name__}."
            )
            raise InvokeError("ERR_INVALID_SCHEMA", message)
        try:
            return _of_json(json.dumps(schema))
        except (TypeError, ValueError, RecursionError) as error:
            raise InvokeError("ERR_INVALID_SCHEMA", f"Not a JSON Schema: {error}.") from None

    @cached_property
    def fields(self) -> list[str]:
        """The names of an answer's members, computed ones included. Empty if it is no record."""
        if isinstance(self.checker, Schema):
            is_record = self.schema.get("type") == "object"
            return list(self.schema.get("properties", ())) if is_record else []
        if isinstance(self.checker, TypeAdapter):
            dumped = self.checker.json_schema(mode="serialization", by_alias=False)
            return list(_root(dumped).get("properties", ()))
        if issubclass(self.checker, RootModel):
            return []
        return [*self.checker.model_fields, *self.checker.model_computed_fields]

    @property
    def properties(self) -> Json:
        """The schemas of its members, under the names that the model writes."""
        return dict(_root(self.schema).get("properties", {}))

    def field_schema(self, name: str) -> Any:
        """Of one of `fields`, or else of the whole answer."""
        return self.properties.get(name) if self.fields else self.schema

    def read(self, text: str) -> Any:
        """The value of a reply. Raises `ValueError` with what the model should be told."""
        return meant_value(text, self.schema, self.read_strictly)

    def read_strictly(self, text: str) -> Any:
        """As `read`, for a reply that must be valid JSON and nothing else."""
        text, value = json_in(text)
        if isinstance(self.checker, Schema):
            if violations := self.checker.violations(value):
                raise ValueError(summary(violations))
            return value
        try:
            if isinstance(self.checker, TypeAdapter):
                return self.checker.validate_json(text)
            return self.checker.model_validate_json(text)
        except ValidationError as error:
            raise ValueError(
                summary([Violation(e["loc"], e["msg"]) for e in error.errors()])
            ) from None
        except Exception as error:
            owner = getattr(self.checker, "__name__", "the schema")
            message = (
                f"A validator of {owner} raised {error!r}. "
                "To have an answer sent back to the model, raise ValueError."
            )
            raise InvokeError("ERR_SCHEMA_MISMATCH", message, {"text": text}) from None

    def dump(self, value: Any) -> Any:
        """What `read` gave, in JSON form. This runs a model's computed fields and serializers."""
        if isinstance(self.checker, Schema):
            return value
        try:
            if isinstance(self.checker, TypeAdapter):
                return self.checker.dump_python(value, mode="json", by_alias=False)
            return value.model_dump(mode="json", by_alias=False)
        except Exception as error:
            message = f"A computed field or serializer of {type(value).__name__} raised {error!r}."
            raise InvokeError("ERR_SCHEMA_MISMATCH", message) from None

    def correction(self, fault: str) -> str:
        return (
            f"That answer does not fit: {fault}\n"
            f"Answer again with only JSON that fits this schema: {compact_json(self.schema)}"
        )


@lru_cache(maxsize=32)
def _of_model(model: type[BaseModel]) -> AnswerType:
    try:
        return AnswerType(model.model_json_schema(), model)
    except PydanticUserError as error:
        message = f"{model.__name__} has no JSON Schema: {error.message}"
        raise InvokeError("ERR_INVALID_SCHEMA", message) from None


def _is_a_type(value: Any) -> bool:
    # An alias made by `type` or `NewType` has no origin.
    is_alias = type(value).__name__ in ("TypeAliasType", "NewType")
    return is_alias or isinstance(value, type | TypeAdapter) or get_origin(value) is not None


@dataclass(frozen=True, eq=False)
class _Same:
    """A type by identity. Literal['a', 'b'] equals Literal['b', 'a'], but has another schema."""

    annotation: Any

    def __hash__(self) -> int:
        return id(self.annotation)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.annotation is self.annotation


@lru_cache(maxsize=32)
def _of_type(given: _Same) -> AnswerType:
    annotation = given.annotation
    try:
        adapter = annotation if isinstance(annotation, TypeAdapter) else TypeAdapter(annotation)
        return AnswerType(adapter.json_schema(), adapter)
    except PydanticUserError as error:
        message = f"{annotation!r} has no JSON Schema: {error.message}"
        raise InvokeError("ERR_INVALID_SCHEMA", message) from None


def _root(schema: Json) -> Json:
    """The schema of a type that refers to itself is only a reference."""
    root: Json = schema.get("$defs", {}).get(schema.get("$ref", "").rpartition("/")[2], schema)
    return root


@lru_cache(maxsize=32)
def _of_json(text: str) -> AnswerType:
    schema = json.loads(text)
    if fault := schema_fault(schema):
        raise InvokeError("ERR_INVALID_SCHEMA", f"Not a valid JSON Schema: {fault}")
    # Unknown keywords are valid, so {"city": "string"} would pass and then check nothing.
    if schema and not schema.keys() & {"type", "properties", "enum", "const", "$ref", *_COMBINERS}:
        example = '{"type": "object", "properties": {"size": {"enum": ["small", "large"]}}}'
        message = f'A JSON Schema has a "type", as in {example}.'
        raise InvokeError("ERR_INVALID_SCHEMA", message)
    return AnswerType(schema, Schema(schema))


_COMBINERS = ("anyOf", "oneOf", "allOf")
