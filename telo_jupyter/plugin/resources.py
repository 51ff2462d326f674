"""A resource as others see it, and the methods that its controller may have."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

from telo_jupyter.plugin.context import Progress
from telo_jupyter.plugin.values import Json

P = ParamSpec("P")
T = TypeVar("T")


class Controller(Protocol):
    """The methods that the runtime knows. A controller has those that it needs, sync or async."""

    async def invoke(self, inputs: Json) -> Any: ...

    def stream(self, inputs: Json) -> AsyncGenerator[Any, None]: ...

    async def run(self) -> Any: ...

    async def snapshot(self) -> Json:
        """What expressions read as `resources.NAME`."""

    async def input_schema(self) -> Json:
        """The JSON Schema of its inputs, where no `inputType` gives one."""


class Instance(Protocol):
    """The runtime's side of a `Resource`. It builds the controller on first use.

    A method is named through the protocol that declares it: `call(Controller.invoke, inputs)`.
    What it raises arrives as a `TeloError` with no secret in it.
    """

    name: str
    label: str

    def is_a(self, kind: str) -> bool: ...

    async def has(self, method: Callable[..., Any]) -> bool: ...

    async def call(
        self,
        method: Callable[Concatenate[Any, P], Awaitable[T]],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T: ...

    def iterate(
        self,
        method: Callable[Concatenate[Any, P], AsyncGenerator[T, None]],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> AsyncGenerator[T, None]: ...

    def send(self, call: Any) -> AsyncGenerator[Json, None]:
        """The answer to a `Call`, through the layers of `calls/`."""

    @property
    def is_recording(self) -> bool: ...

    @property
    def has_fixed_code(self) -> bool:
        """False for a `python:` controller, whose code can change unseen."""

    def report(self, progress: Progress | None) -> None: ...

    def shared(self, factory: Callable[[], T]) -> T: ...

    async def settings(self) -> Json:
        """The kind and its fields, with no credential in them. Starts nothing, needs no secret."""

    async def input_schema(self) -> Json | None:
        """The declared `inputType`, else what the controller's `input_schema()` gives."""

    def protected(self) -> Sequence[str]:
        """The values that must appear in no output."""

    def secrets_in(self, value: Any) -> Sequence[str]:
        """Of what `protected` last gave, those that stand in the texts of `value`."""

    async def tariff(self) -> Json | None:
        """What its controller's `tariff()` gives, if it has one. It needs no secret."""

    def referred(self) -> list["Resource"]:
        """The resources that its fields name."""

    def given(self) -> list[str]:
        """The fields, keys and headers that it runs with, and those of what it refers to."""


class Resource:
    """A live instance, as a reference field receives it. A contract's subclass adds checks."""

    def __init__(self, instance: Instance) -> None:
        self.instance = instance
        self.name = instance.name
        self.label = instance.label

    def __repr__(self) -> str:
        return f"<{self.label}>"

    async def invoke(self, inputs: Json) -> Any:
        return await self.instance.call(Controller.invoke, inputs)

    def stream(self, inputs: Json) -> AsyncGenerator[Any, None]:
        return self.instance.iterate(Controller.stream, inputs)

    async def snapshot(self) -> Json:
        has_one = await self.instance.has(Controller.snapshot)
        return dict(await self.instance.call(Controller.snapshot)) if has_one else {}
