"""A paid call, as a module describes it to the layers of `calls/`."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import AbstractContextManager, aclosing
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypeVar

from telo_jupyter.plugin.calls.cost import Pricing, Totals
from telo_jupyter.plugin.calls.spans import Span
from telo_jupyter.plugin.calls.usage import Usage
from telo_jupyter.plugin.resources import Controller, Instance, Resource
from telo_jupyter.plugin.system.context_variables import set_within
from telo_jupyter.plugin.values import Json

T = TypeVar("T")
#: An answer as it arrives. One that is not streamed is a single part.
Parts = AsyncGenerator[Json, None]

#: A service that asks for a longer wait, in seconds, is passed over if another can answer.
LONGEST_WAIT_WITH_A_FALLBACK = 8.0
# These say how a model is reached and billed, not what it answers. A header may be a credential.
_NOT_IDENTITY = ("apiKey", "headers", "timeout", "maxRetries", "rateLimit", "price", "threads")

call_depth: ContextVar[int] = ContextVar("telo_call_depth", default=0)
#: The call whose controller is at work.
current_call: ContextVar[Call | None] = ContextVar("telo_paid_call", default=None)
#: What a person reads before being asked for a key. With `None`, nobody is asked.
key_prompt_preface: ContextVar[str | None] = ContextVar("telo_key_preface", default="")


def nested_calls() -> AbstractContextManager[None]:
    """Calls made inside serve another, as a tool's do. A recording ties them to their row."""
    return set_within(call_depth, call_depth.get() + 1)


@dataclass(frozen=True)
class Limits:
    #: Further attempts after a failure that may pass.
    max_retries: int = 2
    requests_per_minute: float | None = None
    tokens_per_minute: float | None = None


@dataclass(frozen=True)
class Quota:
    """What a service says is left of a rate limit, in answer to one request."""

    unit: Literal["requests", "tokens"]
    remaining: float
    #: Until the limit is whole again.
    seconds: float


class PaidController(Protocol):
    """What the controller of a paid kind may add to `invoke`."""

    async def tariff(self) -> Json:
        """Whose list prices apply, as the members of a `Pricing`. Without it, none is known."""

    async def call_limits(self) -> Limits: ...

    async def service_address(self) -> str:
        """Where its requests go, the same on any machine. It fails if a key is missing."""

    async def model_version(self) -> str:
        """Changes when the answers may, though the fields stay the same.

        The answer of a controller that makes paid calls of its own is cached only if it has one.
        """


class Call:
    """One request to a resource's controller. As it stands, it suits a JSON reply to `invoke`.

    A type of call that streams, or is stored in a form of its own, overrides the methods.
    """

    #: Whether someone watches the parts arrive.
    streaming = False
    #: What its span is named for: one of OpenTelemetry's GenAI operations, where one fits.
    operation = "invoke"
    #: Whether asking again gives the same, so that identical requests share one stored answer.
    has_one_answer = False
    #: Whether another service is asked if this one fails, so that no outage is waited out.
    has_fallback = False
    #: Whether the cache keeps it as if it were its row's first request, whatever led to it,
    #: and though the row fails later.
    stands_alone = False
    #: Of a stored answer that came from another resource than the one asked: that one's name.
    answered_by = ""
    #: Of an answer from the cache: the US dollars that it cost then, if that was known.
    stored_cost: float | None = None

    def __init__(self, instance: Instance, settings: Json, request: Json) -> None:
        self.instance = instance
        self.settings = settings
        self.request = request
        #: What the service said of its rate limits. The controller sets it.
        self.quotas: list[Quota] = []
        #: Of requests that were answered, but that no part counts. The controller adds to it.
        self.unreported: list[Usage] = []
        #: Parts that had arrived, but were not yet passed on, when the call was cancelled.
        self.held_back: list[Json] = []
        # The layers fill in the rest.
        #: The request's digest, and which of the identical requests this is.
        self.key, self.number = "", 0
        self.source: Literal["service", "recording", "cache"] = "service"
        #: Set once the call is on its way to the service.
        self.pricing: Pricing | None = None
        self.totals = Totals()
        #: Whether its controller made paid calls of its own, as one that wraps a model does.
        self.has_inner_calls = False
        self.on_discard: list[Callable[[str], None]] = []

    def discard(self, code: str) -> None:
        """The answer proved to be of no use, with this error code, and is not to be reused."""
        while self.on_discard:
            self.on_discard.pop()(code)

    @property
    def model(self) -> str:
        return model_name(self.instance, self.settings)

    async def send(self) -> Parts:
        """Ask the controller. The innermost layer calls this, once for each attempt."""
        yield await self.instance.call(Controller.invoke, self.request)

    def identity(self) -> Json:
        """The request as it is compared and recorded."""
        return self.request

    def plainer(self) -> Call | None:
        """A call that asks for less, and that this one's answer would serve too."""
        return None

    def is_last(self, part: Json) -> bool:
        return True

    def is_failure(self, part: Json) -> bool:
        """Whether this part ends the answer with an error, in place of raising one."""
        return False

    def usage(self, last: Json) -> Usage:
        return Usage.from_dict(last.get("usage"))

    def describe(self, span: Span, parts: list[Json]) -> None:
        """Add to its span what is particular to this type of call. `parts` may end early."""

    def to_entry(self, parts: list[Json]) -> Json:
        """The members that store a whole answer."""
        return {"reply": parts[-1]}

    def from_entry(self, entry: Json) -> list[Json]:
        """The parts of a stored answer. Raises `ValueError` if it has been damaged."""
        if not isinstance(entry.get("reply"), dict):
            raise ValueError("it is not a mapping")
        return [entry["reply"]]

    async def tariff(self) -> Json:
        return await self._optional(PaidController.tariff, {})

    async def limits(self) -> Limits:
        return await self._optional(PaidController.call_limits, Limits())

    async def address(self) -> str:
        return await self._optional(PaidController.service_address, "")

    async def version(self) -> str:
        return await self._optional(PaidController.model_version, "")

    async def _optional(self, method: Callable[[Any], Awaitable[T]], default: T) -> T:
        return await self.instance.call(method) if await self.instance.has(method) else default


class PaidResource(Resource):
    """As a kind's `resource`, it makes each `invoke` a paid call: recorded, retried and counted.

    The controller gives a JSON mapping, with `usage: {promptTokens, totalTokens}` if it knows it.
    """

    async def invoke(self, inputs: Json) -> Json:
        call = Call(self.instance, await self.instance.settings(), inputs)
        async with aclosing(self.instance.send(call)) as parts:
            return [part async for part in parts][-1]


def identifying(settings: Json) -> Json:
    """Those of a resource's settings that make its answers what they are."""
    return {k: v for k, v in settings.items() if k not in _NOT_IDENTITY and v not in (None, {})}


def model_name(instance: Instance, settings: Json) -> str:
    """The service's own name for the model, such as `gpt-4o-mini`, or else the resource's."""
    name = settings.get("model")
    return name if isinstance(name, str) else instance.name
