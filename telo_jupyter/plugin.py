"""What a module is made of, and what the runtime gives its controllers.

A package publishes a `Module` under the entry-point group `telo_jupyter.modules`.
"""

from __future__ import annotations

from collections.abc import AsyncGenerator, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeVar

from pydantic import BaseModel, ConfigDict, Field, GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic.alias_generators import to_camel
from pydantic_core import CoreSchema, core_schema

from telo_jupyter.errors import InvokeError
from telo_jupyter.manifest.diagnostics import Mistakes
from telo_jupyter.manifest.nodes import Map

T = TypeVar("T")
Json = dict[str, Any]

#: A provider raises this code when a server rejects its key, so that a typed key is asked again.
ERR_AUTHENTICATION = "ERR_AUTHENTICATION"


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
    kind: str = ""
    #: The field declares a named resource that lives only inside `Context.scope`.
    scoped: bool = False

    def __get_pydantic_json_schema__(self, _: CoreSchema, handler: GetJsonSchemaHandler) -> Json:
        return {"x-telo-ref": self.kind}


@dataclass(frozen=True)
class PerCall(_Marker):
    """Marks a field whose expressions stay unevaluated, for `Context.evaluate`."""

    #: What they may read besides the globals and the kind's `call_names`.
    names: tuple[str, ...] = ()

    def __get_pydantic_json_schema__(self, _: CoreSchema, handler: GetJsonSchemaHandler) -> Json:
        return {}


class Stream:
    """A lazy sequence inside a value, such as `{output: <stream>}`. It can be read once."""

    def __init__(self, items: AsyncGenerator[Any, None]) -> None:
        self._items: AsyncGenerator[Any, None] | None = items

    def __aiter__(self) -> AsyncGenerator[Any, None]:
        """The items. Read them under `contextlib.aclosing`, so that leaving ends the source."""
        items, self._items = self._items, None
        if items is None:
            raise InvokeError("ERR_INVALID_INPUT", "This stream was read already. Make a new one.")
        return items

    @property
    def is_unread(self) -> bool:
        return self._items is not None

    def __repr__(self) -> str:
        return "<stream>"


@dataclass(frozen=True)
class Progress:
    """How far a long preparation, such as a download, has come."""

    label: str
    done: int = 0
    total: int | None = None
    #: "B" for bytes, otherwise a plural noun.
    unit: str = "B"
    #: Shown after the amount, such as a rate.
    note: str = ""


class Context(Protocol):
    """The runtime, as the controller of one resource sees it."""

    @property
    def name(self) -> str:
        """The resource's name."""

    @property
    def label(self) -> str:
        """How messages name the resource: `Gpt4o (AiOpenai.OpenaiModel)`."""

    @property
    def directory(self) -> Path:
        """Where the resource's relative paths start."""

    def env(self, name: str) -> str | None:
        """A variable of the environment or `.env`. The resource restarts when it changes."""

    async def secret(self, name: str) -> str:
        """As `env`, then a hidden prompt, then an error. The value is protected."""

    def protect(self, value: str) -> None:
        """Keep `value` out of every error, snapshot and answer from now on."""

    def redact(self, text: str) -> str:
        """`text` with each protected value replaced. Call it before shortening a text."""

    def report(self, progress: Progress | None) -> None:
        """Show progress to whoever waits for the current call. `None` removes the bar."""

    async def on_caller(self, work: Callable[[], T]) -> T:
        """Run `work` on the thread that waits for the current call."""

    async def ask(self, question: str) -> str | None:
        """A person's typed answer, or `None` where nobody can answer."""

    async def evaluate(self, field: Any, names: Mapping[str, Any]) -> Any:
        """The value of a `PerCall` field, with `names` in scope beside the globals."""

    async def target(self, target: str) -> Any:
        """The Python object that `name`, `package.module:name` or `./file.py:name` names now."""

    def scope(self) -> AbstractAsyncContextManager[None]:
        """Inside it, the resources of the `scoped` fields exist afresh."""

    def shared(self, factory: Callable[[], T]) -> T:
        """The one object that `factory` makes for all resources of this runtime."""


class Lifecycle(Protocol):
    """The runtime's side of a `Resource`. The controller is built on first use."""

    name: str
    label: str

    def is_a(self, kind: str) -> bool: ...
    async def has(self, method: str) -> bool: ...
    async def call(self, method: str, *arguments: Any) -> Any: ...
    def iterate(self, method: str, *arguments: Any) -> AsyncGenerator[Any, None]: ...
    def shared(self, factory: Callable[[], T]) -> T: ...

    async def settings(self) -> Json:
        """The kind and its fields, with no credential in them. Starts nothing, needs no secret."""

    async def input_schema(self) -> Json | None:
        """The declared `inputType`, else what the controller's `input_schema()` gives."""

    def protected(self) -> Sequence[str]:
        """The values that must appear in no output."""


class Resource:
    """A live instance, as a reference field receives it. A contract's subclass adds checks."""

    def __init__(self, lifecycle: Lifecycle) -> None:
        self.lifecycle = lifecycle
        self.name = lifecycle.name
        self.label = lifecycle.label

    def __repr__(self) -> str:
        return f"<{self.label}>"

    async def invoke(self, inputs: Json) -> Any:
        return await self.lifecycle.call("invoke", inputs)

    def stream(self, inputs: Json) -> AsyncGenerator[Any, None]:
        return self.lifecycle.iterate("stream", inputs)

    async def snapshot(self) -> Json:
        has_one = await self.lifecycle.has("snapshot")
        return dict(await self.lifecycle.call("snapshot")) if has_one else {}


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


@dataclass(frozen=True)
class Module:
    """The kinds that one import brings."""

    name: str
    kinds: Sequence[Kind]
    #: Ready-made resources, for `!ref Alias.name`. Their kinds have no required field.
    resources: Mapping[str, Kind] = field(default_factory=dict)
    #: Kinds that Telo's module has and this one lacks, each with a sentence on what to use.
    unsupported: Mapping[str, str] = field(default_factory=dict)
