"""What a module is made of: kinds, and the fields that they take."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic.alias_generators import to_camel
from pydantic_core import CoreSchema, core_schema

from telo_jupyter.manifest.diagnostics import Mistakes
from telo_jupyter.manifest.nodes import Map
from telo_jupyter.plugin.context import Context
from telo_jupyter.plugin.resources import Resource
from telo_jupyter.plugin.values import Json


class Config(BaseModel):
    """Base of a kind's fields. They are camelCase in YAML, and unknown ones are mistakes."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        extra="forbid",
        strict=True,
        frozen=True,
        defer_build=True,
        use_attribute_docstrings=False,
    )


class TypedConfig(Config):
    """Fields of a kind whose calls the runtime checks against declared types."""

    input_type: Any = Field(None, description="A type or JSON Schema that the inputs must fit.")
    output_type: Any = Field(None, description="A type or JSON Schema that the result must fit.")


class _Marker:
    """Tells the runtime, which passes a function as the validation context, of a field's value."""

    def __get_pydantic_core_schema__(self, _: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        def note(value: Any, info: core_schema.ValidationInfo) -> Any:
            if info.context is not None:
                info.context(self, value)
            return value

        return core_schema.with_info_plain_validator_function(note)


@dataclass(frozen=True)
class RefersTo(_Marker):
    """Marks a reference field: `model: Annotated[Model, RefersTo("ai#Model")]`."""

    #: `module#Kind`, a capability such as `Telo.Invocable`, or nothing for any resource.
    #: A choice is written `ai#Model | ai#Text`.
    kind: str = ""
    #: The field declares a named resource that lives only inside `Context.scope`.
    scoped: bool = False
    #: Where users see its name: the field that names an inline resource with no `metadata`.
    named_by: str = ""

    def __get_pydantic_json_schema__(self, _: CoreSchema, handler: GetJsonSchemaHandler) -> Json:
        return {"x-telo-ref": self.kind}


@dataclass(frozen=True)
class PerCall(_Marker):
    """Marks a field whose expressions stay unevaluated, for `Context.evaluate`."""

    #: What they may read besides the globals and the kind's `call_names`.
    names: tuple[str, ...] = ()

    def __get_pydantic_json_schema__(self, _: CoreSchema, handler: GetJsonSchemaHandler) -> Json:
        return {}


@dataclass(frozen=True, eq=False)
class Kind:
    """A kind of resource. Without a controller it is an abstract contract."""

    name: str
    description: str
    #: Built as `controller(config, context)` on first use, on the event loop: keep it quick, and
    #: start servers or import SDKs in the first call. Its `close()`, if any, ends what it started.
    controller: Callable[[Any, Context], object] | None = None
    config: type[Config] = Config
    #: Inherited when the kind extends another.
    capability: str | None = None
    extends: Kind | None = None
    #: What referrers receive. Inherited.
    resource: type[Resource] | None = None
    #: Given a resource's fields, the names that all of its `PerCall` fields may read.
    call_names: Callable[[Json], Iterable[str]] | None = None
    #: Adds the mistakes that `config` cannot see. The fields are as written, and may be faulty.
    check: Callable[[Map, Mistakes], None] | None = None
    #: Like `check`, once for each resource that it refers to, with that one's `definitions`.
    check_referred: Callable[[Map, Json, Mistakes], None] | None = None
    #: JSON Schemas by name, which a `Telo.Definition` writes under `$defs`. Inherited.
    definitions: Json = field(default_factory=dict)
    #: For a contract, a kind to suggest to someone who declares the contract itself. Inherited.
    example: str = ""
    #: What earlier Telo gave as its capability, which a definition may still say. Inherited.
    former_capability: str | None = None
    #: Fields that are no part of `Instance.settings`, and so of no recording.
    credential_fields: tuple[str, ...] = ("apiKey",)
    #: For each reference field that may be left out, the kind that is then declared in it.
    default_references: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Module:
    """The kinds that one import brings."""

    name: str
    kinds: Sequence[Kind]
    #: Ready-made resources, for `!ref Alias.name`. Their kinds have no required field.
    resources: Mapping[str, Kind] = field(default_factory=dict)
    #: Kinds that Telo's module has and this one lacks, each with a sentence on what to use.
    unsupported: Mapping[str, str] = field(default_factory=dict)
