"""Handles: calling a declared resource from Python, blocking or with `await`."""

from __future__ import annotations

from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Generator, Iterator
from contextlib import aclosing
from typing import TYPE_CHECKING, Any, Self

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.ai.masking import mask_values, maskable
from telo_jupyter.modules.ai.question import continuing
from telo_jupyter.modules.ai.result import Result
from telo_jupyter.modules.ai.speaker import Speaker, drain, with_error_part
from telo_jupyter.plugin import Json, Resource, Stream
from telo_jupyter.runtime import bridge
from telo_jupyter.runtime.controllers import items_of

if TYPE_CHECKING:
    from telo_jupyter.api import Telo


class Items:
    """A stream, for `for` or `async for`. Nothing runs until it is read; leaving it stops it."""

    def __init__(self, stream: Stream, telo: Telo, results: list[Result] | None = None) -> None:
        self.stream = stream
        # Its resources close with the application, so that must outlive the reading.
        self._telo = telo
        self._results = [] if results is None else results
        self._sync: Generator[Any, None, None] | None = None
        self._async: AsyncGenerator[Any, None] | None = None

    @property
    def result(self) -> Result | None:
        """For a model, a text kind or an agent: the answer as far as it has been read."""
        return self._results[0] if self._results else None

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        self._sync = self._sync or bridge.iterate(aiter(self.stream))
        return next(self._sync)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        self._async = self._async or bridge.aiterate(aiter(self.stream))
        return await anext(self._async)

    def close(self) -> None:
        if self._sync:
            self._sync.close()

    async def aclose(self) -> None:
        if self._async:
            await self._async.aclose()

    def __repr__(self) -> str:
        return "<stream>"


class Handle:
    """A resource by name, so it follows a redeclaration. Keywords are the kind's inputs.

    Models, text kinds and agents also take `after`: an earlier result, or one of its steps.
    """

    def __init__(self, telo: Telo, name: str) -> None:
        self.telo = telo
        self.name = name

    @property
    def resource(self) -> Resource:
        return self.telo.runtime.named(self.name).resource

    def invoke(self, /, **inputs: Any) -> Any:
        """A `Result` from a model, a text kind or an agent; from other kinds, their output."""
        return bridge.run(self._invocation(inputs))

    async def ainvoke(self, /, **inputs: Any) -> Any:
        return await bridge.arun(self._invocation(inputs))

    def stream(self, /, **inputs: Any) -> Items:
        """Telo's stream parts as dicts; from other kinds, the items of their `output` stream."""
        resource, results = self.resource, list[Result]()
        if isinstance(resource, Speaker):
            items = _parts(resource, _spoken(inputs), results)
        else:
            items = _output(resource, _inward(inputs))
        return Items(Stream(items), self.telo, results)

    astream = stream

    def snapshot(self) -> Json:
        """What expressions read as `resources.NAME`. It holds no secret."""
        return bridge.run(self.resource.snapshot)

    def preview(self, /, **inputs: Any) -> Json:
        """The request that these inputs would send. No model starts for it."""
        speaker = self.speaker()
        request = bridge.run(lambda: speaker.preview(_spoken(inputs)))
        return dict(mask_values(request, maskable(speaker.lifecycle.protected())))

    def list_tools(self) -> list[Json]:
        """Of a tool provider."""
        lifecycle = self.resource.lifecycle
        return list(bridge.run(lambda: lifecycle.call("list_tools")))

    def call_tool(self, name: str, arguments: Json | None = None) -> Any:
        lifecycle = self.resource.lifecycle
        return bridge.run(lambda: lifecycle.call("call_tool", name, arguments or {}))

    def new_result(self) -> Result:
        """An empty result for `fill`, to watch while it fills."""
        return bridge.run(self.speaker().new_result)

    def fill(self, result: Result, inputs: Json, *, streaming: bool) -> None:
        speaker = self.speaker()
        bridge.run(lambda: drain(speaker.answer(_spoken(inputs), result, streaming)))

    def speaker(self) -> Speaker:
        resource = self.resource
        if not isinstance(resource, Speaker):
            message = f"{resource.label} is not a model, an Ai.Text, an Ai.TextStream or an agent."
            raise InvokeError("ERR_INVALID_REFERENCE", message)
        return resource

    def __repr__(self) -> str:
        return f"<Handle of {self.resource.label if self.name in self.telo else self.name}>"

    def _invocation(self, inputs: Json) -> Callable[[], Awaitable[Any]]:
        resource = self.resource

        async def invoke() -> Any:
            if not isinstance(resource, Speaker):
                return outward(await resource.invoke(_inward(inputs)), self.telo)
            result = await resource.new_result()
            await drain(resource.answer(_spoken(inputs), result, False))
            return result

        return invoke


def outward(value: Any, telo: Telo) -> Any:
    """`value` with each stream in it made readable from the caller's thread."""
    if isinstance(value, Stream):
        return Items(value, telo)
    if type(value) is dict:
        return {key: outward(member, telo) for key, member in value.items()}
    return value


def _inward(inputs: Json) -> Json:
    def convert(value: Any) -> Any:
        if isinstance(value, Items):
            return Stream(_kept_alive(value))
        return Stream(items_of(value)) if isinstance(value, Iterator | AsyncIterator) else value

    return {key: convert(value) for key, value in inputs.items()}


async def _kept_alive(items: Items) -> AsyncGenerator[Any, None]:
    async with aclosing(aiter(items.stream)) as source:
        async for item in source:
            yield item


def _spoken(inputs: Json) -> Json:
    """In Python, `None` is how an optional argument is left out."""
    given = {key: value for key, value in inputs.items() if value is not None}
    return continuing(given.pop("after"), given) if "after" in given else given


async def _parts(
    speaker: Speaker, inputs: Json, results: list[Result]
) -> AsyncGenerator[Any, None]:
    results.append(result := await speaker.new_result())
    async with aclosing(with_error_part(speaker.answer(inputs, result, True), result)) as parts:
        async for part in parts:
            yield part


async def _output(resource: Resource, inputs: Json) -> AsyncGenerator[Any, None]:
    if await resource.lifecycle.has("stream"):
        source = resource.stream(inputs)
    else:
        result = await resource.invoke(inputs)
        output = result.get("output") if isinstance(result, dict) else result
        if not isinstance(output, Stream):
            message = f"{resource.label} gives no stream. Call invoke() on it."
            raise InvokeError("ERR_INVALID_REFERENCE", message)
        source = aiter(output)
    async with aclosing(source):
        async for item in source:
            yield item
