"""`Run.Iteration`: the same steps for each item of a list or a stream."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated, Any

from pydantic import Field

from telo_jupyter.errors import InvokeError, TeloError
from telo_jupyter.modules.run.execution import Execution
from telo_jupyter.modules.run.steps import Step, check_steps
from telo_jupyter.plugin import (
    Config,
    Context,
    Json,
    Kind,
    Map,
    Mistakes,
    PerCall,
    Seq,
    Stream,
    TypedConfig,
)
from telo_jupyter.plugin.steps import cel_int, check_conditions, reads_under

_IN_A_PASS = ("steps", "item", "index", "items")


class Catch(Config):
    when: Annotated[Any, PerCall()] = Field(True, description="A condition over `error`.")
    value: Annotated[Any, PerCall()] = Field(None, description="What the call then gives.")


class IterationConfig(TypedConfig):
    collection: Annotated[Any, PerCall()] = Field(description="A list or a stream.")
    steps: list[Step] = Field(description="Run for each `item`, with its `index` and the `items`.")
    concurrency: int = Field(1, ge=1, description="How many items are worked on at a time.")
    catches: list[Catch] = Field([], description="Failures that give a value instead.")


class Iteration:
    def __init__(self, config: IterationConfig, context: Context) -> None:
        self.config = config
        self.context = context

    async def run(self) -> Any:
        return await self.invoke({})

    async def invoke(self, inputs: Json) -> Any:
        outer = Execution.start(self.context, inputs=inputs)
        try:
            await self._each(await outer.evaluate(self.config.collection), inputs)
        except TeloError as error:
            handling = outer.with_error(error)
            for catch in self.config.catches:
                if await handling.is_true(catch.when):
                    return await handling.evaluate(catch.value)
            raise
        return None

    async def _each(self, collection: Any, inputs: Json) -> None:
        if not isinstance(collection, list | Stream):
            what = "null" if collection is None else f"of type {type(collection).__name__}"
            message = f"The collection of {self.context.label} is {what}, not a list or a stream."
            raise InvokeError("INVALID_COLLECTION", message)
        names = {"inputs": inputs} | ({"items": collection} if isinstance(collection, list) else {})
        source = _listed(collection) if isinstance(collection, list) else aiter(collection)
        free = asyncio.Semaphore(self.config.concurrency - 1)

        async def one_pass(item: Any, index: int) -> None:
            execution = Execution.start(self.context, **names, item=item, index=cel_int(index))
            try:
                await execution.run(self.config.steps)
            except TeloError as error:
                error.add_note(f"  at index {index}")
                raise
            free.release()

        try:
            async with aclosing(source), asyncio.TaskGroup() as group:
                index = 0
                async for item in source:
                    group.create_task(one_pass(item, index))
                    index += 1
                    # A stream's next item is read only when there is room to work on it.
                    await free.acquire()
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None


async def _listed(items: list[Any]) -> AsyncGenerator[Any, None]:
    for item in items:
        yield item


def _check(fields: Map, mistakes: Mistakes) -> None:
    check_steps(fields.get("steps"), fields.get("collection"), mistakes)
    catches = fields["catches"] if isinstance(fields.get("catches"), Seq) else []
    for catch in catches:
        if isinstance(catch, Map):
            check_conditions(catch, mistakes)
    for expression, (root, _) in reads_under([fields.get("collection"), catches]):
        if root in _IN_A_PASS:
            message = f"'{root}' exists only inside 'steps'."
            mistakes.add("CEL_UNKNOWN_FIELD", message, expression.position)


ITERATION = Kind(
    "Iteration",
    "Runs steps for each item of a list or a stream.",
    Iteration,
    IterationConfig,
    "Telo.Runnable",
    call_names=lambda _: ["inputs", "error", *_IN_A_PASS],
    check=_check,
)
