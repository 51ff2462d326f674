"""Handles: calling a declared resource from Python, blocking or with `await`."""

from __future__ import annotations

import re
import warnings
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Generator, Iterator
from contextlib import aclosing
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

from telo_jupyter.api.batch.results import BatchResults
from telo_jupyter.api.batch.rows import read_rows
from telo_jupyter.api.batch.runner import DEFAULT_CONCURRENCY, Batch
from telo_jupyter.errors import InvokeError, TeloError
from telo_jupyter.modules.ai.chat.question import continuing
from telo_jupyter.modules.ai.chat.resource import ChatResource, drain, with_error_part
from telo_jupyter.modules.ai.content.values import with_pictures
from telo_jupyter.modules.ai.result import Result
from telo_jupyter.modules.ai.tools.provider import ToolController
from telo_jupyter.plugin import Controller, Json, Resource, Stream
from telo_jupyter.runtime.execute import bridge
from telo_jupyter.runtime.execute.controllers import as_telo_error, items_of
from telo_jupyter.secrets.masking import mask_values, maskable

if TYPE_CHECKING:
    from telo_jupyter.api.application import Telo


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
        if isinstance(resource, ChatResource):
            items = _parts(resource, _spoken(inputs), results)
        else:
            items = _output(resource, _inward(inputs))
        return Items(Stream(items), self.telo, results)

    astream = stream

    def map(
        self,
        rows: Any,
        /,
        *,
        concurrency: int = DEFAULT_CONCURRENCY,
        resume: Any = None,
        maxTotalTokens: int | None = None,
        **inputs: Any,
    ) -> Any:
        """One call for each row of a DataFrame or item of an iterable, as a DataFrame in order.

        An input may be a function of the row: `prompt=lambda row: f"Label {row.text}"`. `resume`
        takes an earlier result, and only the rows that it has not answered are run. After an
        interrupt or an error, the exception's `.partial` holds the rows that were finished.
        """
        if isinstance(prompt := inputs.get("prompt"), str) and re.search(
            r"\{ *row *[.\[}]", prompt
        ):
            message = (
                "Every row would get this very text as its prompt. "
                'Give a function: prompt=lambda row: f"Label {row.text}".'
            )
            raise InvokeError("ERR_INVALID_INPUT", message)
        sheet = BatchResults(read_rows(rows))
        try:
            self.fill_sheet(sheet, inputs, concurrency, maxTotalTokens, resume)
        except BaseException as error:
            error.partial = sheet.frame() if sheet.answered or sheet.reused else None  # type: ignore[attr-defined]
            raise
        if shortfall := sheet.shortfall():
            # With no registry, a warning is shown each time, even for the same count.
            warnings.warn_explicit(shortfall, UserWarning, f"<{self.name}.map>", 0)
        return sheet.frame()

    def fill_sheet(
        self,
        sheet: BatchResults,
        inputs: Json,
        concurrency: int,
        max_total_tokens: int | None,
        resume: Any,
    ) -> None:
        speaker = self.speaker()
        for name, count in (("concurrency", concurrency), ("maxTotalTokens", max_total_tokens)):
            is_count = isinstance(count, Integral) and count >= 1
            if not is_count and (name, count) != ("maxTotalTokens", None):
                raise InvokeError("ERR_INVALID_INPUT", f"{name} is a whole number of 1 or more.")
        per_row = [self._inputs_for(row, inputs) for row in sheet.rows.items]
        if not per_row:
            # An empty table still gets its columns, which Dask wants as `meta`.
            blank = _spoken({"prompt": "", "schema": inputs.get("schema")})
            return sheet.expect(bridge.run(speaker.keyer)(blank)[1].answer_type)
        batch = Batch(speaker, sheet, per_row, concurrency, max_total_tokens, resume, bridge.report)
        return bridge.run(batch.run)

    def snapshot(self) -> Json:
        """What expressions read as `resources.NAME`. It holds no secret."""
        return bridge.run(self.resource.snapshot)

    def preview(self, /, **inputs: Any) -> Json:
        """The request that these inputs would send. No model starts for it."""
        speaker = self.speaker()
        request = bridge.run(partial(speaker.preview, _spoken(inputs)))
        return dict(mask_values(request, maskable(speaker.instance.protected())))

    def list_tools(self) -> list[Json]:
        """Of a tool provider."""
        lifecycle = self.resource.instance
        return list(bridge.run(lambda: lifecycle.call(ToolController.list_tools)))

    def call_tool(self, name: str, arguments: Json | None = None) -> Any:
        lifecycle = self.resource.instance
        return bridge.run(lambda: lifecycle.call(ToolController.call_tool, name, arguments or {}))

    def new_result(self) -> Result:
        """An empty result for `fill`, to watch while it fills."""
        return bridge.run(self.speaker().new_result)

    def fill(self, result: Result, inputs: Json, *, streaming: bool) -> None:
        """`result` is from `new_result`, or has only a name where nothing shows it meanwhile."""
        speaker, inputs = self.speaker(), _spoken(inputs)

        async def fill() -> None:
            if not result.model:
                vars(result).update(vars(await speaker.new_result()))
            await drain(speaker.answer(inputs, result, streaming))

        bridge.run(fill)

    def filling(self, result: Result, inputs: Json) -> tuple[Items, list[TeloError]]:
        """As `stream`, into a result at hand. The list gets the failure, if there is one."""
        source = self.speaker().answer(_spoken(inputs), result, True)
        failures: list[TeloError] = []

        async def noted() -> AsyncGenerator[Json, None]:
            try:
                async with aclosing(source):
                    async for part in source:
                        yield part
            except TeloError as error:
                failures.append(error)
                raise

        return Items(Stream(with_error_part(noted(), result)), self.telo, [result]), failures

    def speaker(self) -> ChatResource:
        resource = self.resource
        if not isinstance(resource, ChatResource):
            message = f"{resource.label} is not a model, an Ai.Text, an Ai.TextStream or an agent."
            raise InvokeError("ERR_INVALID_REFERENCE", message)
        return resource

    def __reduce__(self) -> tuple[Any, ...]:
        from telo_jupyter.api.pickling import reduce_handle

        return reduce_handle(self)

    def __repr__(self) -> str:
        return f"<Handle of {self.resource.label if self.name in self.telo else self.name}>"

    def _inputs_for(self, row: Any, inputs: Json) -> Json | TeloError:
        def value_of(name: str, given: Any) -> Any:
            return given(row) if callable(given) and name != "schema" else given

        try:
            values = {name: value_of(name, given) for name, given in inputs.items()}
            if callable(inputs.get("prompt")) and not isinstance(values["prompt"], str | list):
                message = (
                    f"The prompt function gave a {type(values['prompt']).__name__}, not a text. "
                    "Is a value missing in this row?"
                )
                return InvokeError("ERR_INPUT_INVALID", message)
            return _spoken(values)
        except Exception as error:
            return as_telo_error(error, f"the inputs of {self.name}", self.telo.runtime.environment)

    def _invocation(self, inputs: Json) -> Callable[[], Awaitable[Any]]:
        resource = self.resource
        inputs = _spoken(inputs) if isinstance(resource, ChatResource) else _inward(inputs)

        async def invoke() -> Any:
            if not isinstance(resource, ChatResource):
                return outward(await resource.invoke(inputs), self.telo)
            result = await resource.new_result()
            await drain(resource.answer(inputs, result, False))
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
    if "prompt" in given:
        given["prompt"] = with_pictures(given["prompt"])
    return continuing(given.pop("after"), given) if "after" in given else given


async def _parts(
    speaker: ChatResource, inputs: Json, results: list[Result]
) -> AsyncGenerator[Any, None]:
    results.append(result := await speaker.new_result())
    async with aclosing(with_error_part(speaker.answer(inputs, result, True), result)) as parts:
        async for part in parts:
            yield part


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
