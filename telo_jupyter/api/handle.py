"""Handles: calling a declared resource from Python, blocking or with `await`."""

from __future__ import annotations

import copy
import copyreg
import pkgutil
import warnings
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import MISSING
from typing import TYPE_CHECKING, Any

from telo_jupyter.api.batch.batch import Batch
from telo_jupyter.api.batch.estimate.result import BatchEstimate
from telo_jupyter.api.batch.options import DEFAULT_CONCURRENCY, BatchOptions
from telo_jupyter.api.chat import ChatRun, ChatStream
from telo_jupyter.api.streams import StreamIterator, inward, outward
from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.ai.chat.resource import ChatResource
from telo_jupyter.modules.ai.tools.provider import ToolController, ToolProvider
from telo_jupyter.plugin import Controller, Json, Resource, Stream
from telo_jupyter.plugin.calls.budget import Budget
from telo_jupyter.runtime.execute import bridge
from telo_jupyter.runtime.execute.threads.interrupts import Interruptible

if TYPE_CHECKING:
    from telo_jupyter.api.pickling import Application

# Dask sends a notebook's dataclass by value. With a mere copy of this marker in its fields,
# pydantic on the worker would take each of them to have a default.
if copy.copy(MISSING) is not MISSING:
    copyreg.pickle(type(MISSING), lambda _: (pkgutil.resolve_name, ("dataclasses:MISSING",)))


class Handle:
    """A resource by name, so it follows a redeclaration. Keywords are the kind's inputs.

    Models, text kinds and agents also take `after`: an earlier result, or one of its steps. With
    `maxCost`, an agent takes no further step once its run has cost so many US dollars.
    """

    def __init__(self, telo: Application, name: str) -> None:
        self._telo = telo
        self._name = name

    def invoke(self, /, **inputs: Any) -> Any:
        """A `Result` from a model, a text kind or an agent; from other kinds, their output."""
        with Interruptible():
            return bridge.run(self._invocation(inputs))

    async def ainvoke(self, /, **inputs: Any) -> Any:
        with Interruptible():
            invocation = self._invocation(inputs)
        return await bridge.arun(invocation)

    def stream(self, /, **inputs: Any) -> StreamIterator:
        """Telo's stream parts as dicts; from other kinds, the items of their `output` stream."""
        resource = resource_of(self)
        if isinstance(resource, ChatResource):
            with Interruptible():
                return ChatStream(ChatRun(resource, inputs), self._telo)
        return StreamIterator(Stream(_output(resource, inward(inputs))), self._telo)

    astream = stream

    def map(
        self,
        rows: Any,
        /,
        *,
        concurrency: int = DEFAULT_CONCURRENCY,
        resume: Any = None,
        maxTotalTokens: int | None = None,
        maxCost: float | Budget | None = None,
        fresh: bool = False,
        join: bool = False,
        partition_info: Json | None = None,
        **inputs: Any,
    ) -> Any:
        """One call for each row of a DataFrame or item of an iterable, as a DataFrame in order.

        An input may be a function of the row: `prompt=lambda row: f"Label {row.text}"`. `resume`
        takes an earlier result, and only the rows that it has not answered are run. `fresh`
        asks again for rows that the cache has. `join` puts the input's columns first. After an
        interrupt or an error, the exception's `.partial` holds the rows that were finished. Dask
        supplies `partition_info`. `maxCost` is in US dollars.
        """
        # Where Dask knows no divisions, as after `read_csv`, partitions may repeat index labels.
        partition = None
        if partition_info and partition_info["division"] is None:
            partition = partition_info["number"]
        options = BatchOptions(
            concurrency, maxTotalTokens, resume, fresh, partition, join, budget=Budget.of(maxCost)
        )
        with Interruptible():
            batch = Batch(self._telo.runtime, self._name, rows, inputs, options)
        try:
            batch.run()
        except BaseException as error:
            error.partial = batch.table() if batch.results.has_answers else None  # type: ignore[attr-defined]
            raise
        for warning in filter(None, [*batch.results.warnings(), batch.results.shortfall()]):
            # With no registry, a warning is shown each time, even for the same count.
            warnings.warn_explicit(warning, UserWarning, f"<{self._name}.map>", 0)
        return batch.table()

    def estimate(
        self, rows: Any, /, *, resume: Any = None, fresh: bool = False, **inputs: Any
    ) -> BatchEstimate:
        """What `map` with the same arguments would use and cost. It needs no key and sends nothing.

        Its limits are left aside, so that the estimate is of all the rows.
        """
        for keyword in ("concurrency", "maxTotalTokens", "maxCost", "join"):
            inputs.pop(keyword, None)
        options = BatchOptions(resume=resume, fresh=fresh)
        with Interruptible():
            batch = Batch(self._telo.runtime, self._name, rows, inputs, options)
        return batch.estimate()

    def snapshot(self) -> Json:
        """What expressions read as `resources.NAME`. It holds no secret."""
        return bridge.run(resource_of(self).snapshot)

    def preview(self, /, **inputs: Any) -> Json:
        """The request that these inputs would send. No model starts for it."""
        with Interruptible():
            return ChatRun(resource_of(self), inputs).preview()

    def list_tools(self) -> list[Json]:
        """Of a tool provider."""
        provider = resource_of(self).instance
        return list(bridge.run(lambda: provider.call(ToolController.list_tools)))

    def call_tool(self, name: str, arguments: Json | None = None) -> Any:
        provider = resource_of(self)
        if not isinstance(provider, ToolProvider):
            provider = ToolProvider(provider.instance)
        return bridge.run(lambda: provider.call_tool(name, arguments or {}))

    def __reduce__(self) -> tuple[Any, ...]:
        from telo_jupyter.api.pickling import reduce_handle

        return reduce_handle(self._telo, self._name)

    def __repr__(self) -> str:
        return f"<Handle of {resource_of(self).label if self._name in self._telo else self._name}>"

    def _invocation(self, inputs: Json) -> Callable[[], Awaitable[Any]]:
        """The inputs are converted here, on the caller's thread."""
        resource = resource_of(self)
        if isinstance(resource, ChatResource):
            return ChatRun(resource, inputs).answer
        inputs = inward(inputs)

        async def invoke() -> Any:
            return outward(await resource.invoke(inputs), self._telo)

        return invoke


def name_of(handle: Handle) -> str:
    return handle._name


def resource_of(handle: Handle) -> Resource:
    return handle._telo.runtime.named(handle._name).resource


async def _output(resource: Resource, inputs: Json) -> AsyncGenerator[Any, None]:
    if await resource.instance.has(Controller.stream):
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
