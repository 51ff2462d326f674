"""`Telo.JsonSchema`, `inputType` and `outputType`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

from pydantic import Field

from telo_jupyter.errors import InvokeError
from telo_jupyter.manifest.diagnostics import Mistakes
from telo_jupyter.manifest.expressions import Expression, ExpressionError
from telo_jupyter.manifest.markers import Code
from telo_jupyter.manifest.nodes import Map, Ref, locate, plain_copy, walk
from telo_jupyter.manifest.source import Position
from telo_jupyter.plugin import Config, Json, PerCall
from telo_jupyter.plugin.schemas import Schema, schema_fault, summary, with_defaults
from telo_jupyter.runtime.compile.validation import validate_fields


class Rule(Config):
    condition: Annotated[Any, PerCall()] = Field(description="CEL over `this`; it must be true.")
    code: str = Field(description="The error's code when it is not.")
    message: str = Field("", description="The error's message.")


class JsonSchemaType(Config):
    schema_: Json = Field(alias="schema", description="The shape, in JSON Schema.")
    extends: Annotated[Any, PerCall()] = Field(None, description="Types that it also fits.")
    rules: list[Rule] = Field([], description="Conditions that the schema cannot state.")


@dataclass(frozen=True)
class DataType:
    own_schema: Json
    #: Each a condition, a code and a message.
    rules: tuple[tuple[Expression, str, str], ...] = ()
    #: The schemas of all that it extends, each once. Each resolves a `$ref` within itself.
    inherited: tuple[Json, ...] = ()

    @property
    def schema(self) -> Json:
        """As one schema, to show to a model."""
        parts = [*self.own_schema.get("allOf", ()), *self.inherited]
        shared = {
            key: {name: part for each in self._schemas for name, part in each.get(key, {}).items()}
            for key in ("$defs", "definitions")
        }
        added = {key: value for key, value in {**shared, "allOf": parts}.items() if value}
        return self.own_schema | added if self.inherited else self.own_schema

    @property
    def _schemas(self) -> tuple[Json, ...]:
        return self.own_schema, *self.inherited

    @cached_property
    def _checkers(self) -> list[Schema]:
        return [Schema(schema) for schema in self._schemas]

    def with_defaults(self, value: Any) -> Any:
        for schema in self._schemas:
            value = with_defaults(schema, value)
        return value

    def check(self, value: Any, code: str, subject: str) -> None:
        if violations := [
            violation for each in self._checkers for violation in each.violations(value)
        ]:
            raise InvokeError(code, f"{subject}: {summary(violations)}")
        for condition, rule_code, message in self.rules:
            try:
                holds = condition.evaluate({"this": value})
            except ExpressionError as error:
                raise InvokeError(
                    code, f"{subject}: the rule {condition} failed. {error}"
                ) from None
            if not holds:
                raise InvokeError(rule_code, message or f"{subject}: {condition} does not hold.")


def checked_schema(schema: Any, position: Position, mistakes: Mistakes) -> Json:
    """`schema` as plain data, or one that takes anything if it is faulty."""
    for _, node in walk(schema):
        if isinstance(node, Expression | Ref):
            message = "A schema holds plain values only."
            mistakes.add("CEL_IN_NON_EVAL_FIELD", message, node.position)
            return {}
    if not isinstance(schema, Map):
        mistakes.add("SCHEMA_VIOLATION", "A schema is a mapping: {type: object, ...}.", position)
        return {}
    if fault := schema_fault(schema):
        message = f"Not a valid JSON Schema: {fault}"
        mistakes.add("SCHEMA_VIOLATION", message, locate(schema, fault.path)[1])
        return {}
    return dict(plain_copy(schema))


def read_type(
    node: Any, position: Position, named: Callable[[str, Position], DataType], mistakes: Mistakes
) -> DataType:
    """A type given by name, as an inline `Telo.JsonSchema`, or as a bare schema."""
    if isinstance(node, str | Ref):
        name = node.name if isinstance(node, Ref) else node
        return named(name.removeprefix("Self."), position)
    if not (isinstance(node, Map) and str(node.get("kind")).endswith(".JsonSchema")):
        return DataType(checked_schema(node, position, mistakes))
    before = len(mistakes)
    validate_fields(JsonSchemaType, node.without("kind", "metadata"), "Telo.JsonSchema", mistakes)
    if len(mistakes) > before or not isinstance(node.get("rules", []), list):
        return DataType({})
    schema = checked_schema(node["schema"], node.value_at["schema"], mistakes)
    extends = node.get("extends") or []
    parents = [
        read_type(parent, node.value_at["extends"], named, mistakes)
        for parent in (extends if isinstance(extends, list) else [extends])
    ]
    inherited = {id(each): each for parent in parents for each in parent._schemas}
    rules = [_rule(rule, mistakes) for rule in node.get("rules", ()) if isinstance(rule, Map)]
    rules[:0] = (rule for parent in parents for rule in parent.rules)
    return DataType(schema, tuple(dict.fromkeys(rules)), tuple(inherited.values()))


def _rule(rule: Map, mistakes: Mistakes) -> tuple[Expression, str, str]:
    condition, at = rule["condition"], rule.value_at["condition"]
    if not isinstance(condition, Expression):
        condition = Expression((Code(str(condition)),), at)
    try:
        for root in {root for root, _ in condition.reads()} - {"this"}:
            mistakes.add("CEL_UNKNOWN_FIELD", f"A rule sees only 'this', not '{root}'.", at)
    except ExpressionError as error:
        mistakes.add(error.code, str(error), at)
    return condition, str(rule["code"]), str(rule.get("message", ""))
