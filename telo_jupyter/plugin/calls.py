"""A paid call, as a module describes it to the layers of `calls/`."""

from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Protocol

from telo_jupyter.plugin.cost import Pricing, Totals
from telo_jupyter.plugin.resources import Controller, Instance, Resource
from telo_jupyter.plugin.usage import Usage
from telo_jupyter.plugin.values import Json

#: An answer as it arrives. One that is not streamed is a single part.
Parts = AsyncGenerator[Json, None]

call_depth: ContextVar[int] = ContextVar("telo_call_depth", default=0)


@contextmanager
def nested_calls() -> Iterator[None]:
    """Calls made inside serve another, as a tool's do. A recording ties them to their row."""
    token = call_depth.set(call_depth.get() + 1)
    try:
        yield
    finally:
        call_depth.reset(token)


@dataclass(frozen=True)
class Limits:
    #: Further attempts after a failure that may pass.
    max_retries: int = 2


class PaidController(Protocol):
    """What the controller of a paid kind may add to `invoke`."""

    async def tariff(self) -> Json:
        """The members of a `Pricing`. Without it, the price is unknown."""

    async def limits(self) -> Limits: ...


class Call:
    """One request to a resource's controller. As it stands, it suits a JSON reply to `invoke`.

    A type of call that streams, or is stored in a form of its own, overrides the methods.
    """

    #: Whether someone watches the parts arrive.
    streaming = False

    def __init__(self, instance: Instance, settings: Json, request: Json) -> None:
        self.instance = instance
        self.settings = settings
        self.request = request
        # The layers fill these in.
        self.replayed = False
        self.pricing: Pricing | None = None
        self.totals = Totals()

    @property
    def model(self) -> str:
        return model_name(self.instance, self.settings)

    async def send(self) -> Parts:
        """Ask the controller. The innermost layer calls this, once for each attempt."""
        yield await self.instance.call(Controller.invoke, self.request)

    def identity(self) -> Json:
        """The request as it is compared and recorded."""
        return self.request

    def is_last(self, part: Json) -> bool:
        return True

    def usage(self, last: Json) -> Usage:
        return Usage.from_dict(last.get("usage"))

    def to_entry(self, parts: list[Json]) -> Json | None:
        """The members that store a whole answer, or `None` if it is not worth storing."""
        return {"reply": parts[-1]}

    def from_entry(self, entry: Json) -> list[Json]:
        """The parts of a stored answer. Raises `ValueError` if it has been damaged."""
        if not isinstance(entry.get("reply"), dict):
            raise ValueError("it is not a mapping")
        return [entry["reply"]]

    async def tariff(self) -> Json:
        has_one = await self.instance.has(PaidController.tariff)
        return await self.instance.call(PaidController.tariff) if has_one else {}

    async def limits(self) -> Limits:
        has_some = await self.instance.has(PaidController.limits)
        return await self.instance.call(PaidController.limits) if has_some else Limits()


class PaidResource(Resource):
    """As a kind's `resource`, it makes each `invoke` a paid call: recorded, retried and counted.

    The controller gives a JSON mapping, with `usage: {promptTokens, totalTokens}` if it knows it.
    """

    async def invoke(self, inputs: Json) -> Json:
        call = Call(self.instance, await self.instance.settings(), inputs)
        async with aclosing(self.instance.send(call)) as parts:
            return [part async for part in parts][-1]


def model_name(instance: Instance, settings: Json) -> str:
    """The service's own name for the model, such as `gpt-4o-mini`, or else the resource's."""
    name = settings.get("model")
    return name if isinstance(name, str) else instance.name
