"""Running steps."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from telo_jupyter.errors import InvokeError, TeloError, UncodedError
from telo_jupyter.modules.run.steps import FORMS, Step, Throw
from telo_jupyter.plugin import Context, Json, as_text
from telo_jupyter.plugin.steps import caught_code, invoke_step, note_step, truthy

#: How long `finally` steps may take once their run has been cancelled.
CLEAN_UP_SECONDS = 3.0


@dataclass(frozen=True)
class Execution:
    """One pass over a list of steps."""

    context: Context
    #: What expressions see. Every level of nesting stores into the same `steps`.
    names: Json

    @classmethod
    def start(cls, context: Context, **names: Any) -> Execution:
        return cls(context, {**names, "steps": {}})

    @property
    def results(self) -> Json:
        results: Json = self.names["steps"]
        return results

    async def evaluate(self, field: Any) -> Any:
        return await self.context.evaluate(field, self.names)

    async def is_true(self, condition: Any) -> bool:
        return truthy(await self.evaluate(condition))

    def with_error(self, error: TeloError | None, **where: str) -> Execution:
        """The same pass, with `error` in scope."""
        caught: Json | None = None
        if error is not None:
            caught = {**error.to_dict(), "code": caught_code(error), **where}
        return Execution(self.context, {**self.names, "error": caught})

    async def run(self, steps: Sequence[Step]) -> None:
        # Steps that only compute never wait, and a loop of them could not be cancelled.
        await asyncio.sleep(0)
        for step in steps:
            if step.when is True or await self.is_true(step.when):
                await self._step(step)

    async def _step(self, step: Step) -> None:
        match step.form:
            case "if":
                await self.run(await self._branch(step))
            case "while":
                while await self.is_true(step.while_):
                    await self.run(step.do)
            case "switch":
                await self.run(await self._case(step))
            case "try":
                await self._try(step)
            case _:
                try:
                    self.results[step.name] = {"result": await self._result(step)}
                except TeloError as error:
                    note_step(error, step.name, self.context.label)
                    raise

    async def _result(self, step: Step) -> Any:
        if step.invoke is not None:
            return await invoke_step(step, step.name, step.invoke, self.context, self.names)
        if step.throw is not None:
            raise await self._thrown(step.name, step.throw)
        if step.form != "value":
            raise InvokeError("ERR_INVALID_CONFIG", f"A step needs one of: {', '.join(FORMS)}.")
        try:
            return await self.evaluate(step.value)
        except TeloError as error:
            error.message = f'Step "{step.name}": {error.message}'
            raise

    async def _thrown(self, name: str, throw: Throw) -> InvokeError:
        code, message, data = await self.evaluate([throw.code, throw.message, throw.data])
        if not isinstance(code, str) or not code:
            message = f'Step "{name}" throws no code. It must be a text that is not empty.'
            return InvokeError("INVALID_THROW_STEP", message)
        return InvokeError(code, code if message is None else as_text(message), data)

    async def _branch(self, step: Step) -> list[Step]:
        for condition, steps in [(step.if_, step.then), *((b.if_, b.then) for b in step.elseif)]:
            if await self.is_true(condition):
                return steps
        return step.else_

    async def _case(self, step: Step) -> list[Step]:
        value = await self.evaluate(step.switch)
        key = "null" if value is None else as_text(value)
        steps = step.cases.get(key, step.default)
        if steps is None:
            raise UncodedError.of(
                f'Step "{step.name}": no case matches "{key}", and there is no default. '
                f"The cases are: {', '.join(step.cases)}."
            )
        return steps

    async def _try(self, step: Step) -> None:
        async def clean_up(error: TeloError | None) -> None:
            await self.with_error(error, step=step.name).run(step.finally_)

        try:
            try:
                await self.run(step.try_)
            except TeloError as error:
                if step.catch is None:
                    raise
                await self.with_error(error, step=step.name).run(step.catch)
        except TeloError as error:
            await clean_up(error)
            raise
        except asyncio.CancelledError:
            # Neither a failure nor a loop in `finally` may take the cancellation's place.
            with suppress(TeloError, TimeoutError):
                async with asyncio.timeout(CLEAN_UP_SECONDS):
                    await clean_up(InvokeError("ERR_INVOKE_CANCELLED", "The run was cancelled."))
            raise
        await clean_up(None)
