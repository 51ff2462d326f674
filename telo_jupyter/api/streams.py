"""Streams on their way out to Python code, and in from it."""

from collections.abc import AsyncGenerator, AsyncIterator, Generator, Iterator
from contextlib import aclosing
from typing import Any, Self

from telo_jupyter.modules.ai.result import Result
from telo_jupyter.plugin import Json, Stream
from telo_jupyter.runtime.execute import bridge
from telo_jupyter.runtime.execute.controllers import items_of


class StreamIterator:
    """A stream, for `for` or `async for`. Nothing runs until it is read; leaving it stops it."""

    def __init__(self, stream: Stream, application: object) -> None:
        self.stream = stream
        # Its resources close with the application, so that must outlive the reading.
        self._application = application
        self._sync: Generator[Any, None, None] | None = None
        self._async: AsyncGenerator[Any, None] | None = None

    @property
    def result(self) -> Result | None:
        """For a model, a text kind or an agent: the answer as far as it has been read."""
        return None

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


def outward(value: Any, application: object) -> Any:
    """`value` with each stream in it made readable from the caller's thread."""
    if isinstance(value, Stream):
        return StreamIterator(value, application)
    if type(value) is dict:
        return {key: outward(member, application) for key, member in value.items()}
    return value


def inward(inputs: Json) -> Json:
    def convert(value: Any) -> Any:
        if isinstance(value, StreamIterator):
            return Stream(_kept_alive(value))
        return Stream(items_of(value)) if isinstance(value, Iterator | AsyncIterator) else value

    return {key: convert(value) for key, value in inputs.items()}


async def _kept_alive(items: StreamIterator) -> AsyncGenerator[Any, None]:
    async with aclosing(aiter(items.stream)) as source:
        async for item in source:
            yield item
