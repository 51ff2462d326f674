"""Telo's invoke step, which both a sequence's steps and an application's targets are."""

import asyncio
import random
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import Field

from telo_jupyter.errors import InvokeError, TeloError, UncodedError, did_you_mean
from telo_jupyter.manifest.diagnostics import Mistakes
from telo_jupyter.manifest.expressions import Expression, ExpressionError, Read
from telo_jupyter.manifest.identifiers import name_fault
from telo_jupyter.manifest.nodes import Map, walk
from telo_jupyter.plugin.context import Context
from telo_jupyter.plugin.kinds import Config, PerCall
from telo_jupyter.plugin.resources import Controller, Resource

_NEVER_RETRIED = (
    "ERR_INPUT_INVALID",
    "ERR_INVALID_INPUT",
    "ERR_OUTPUT_INVALID",
    "ERR_INVALID_REFERENCE",
    "ERR_TARGET_NOT_FOUND",
    "ERR_INVOKE_CANCELLED",
)
_DURATION = r"^(\d+(?:\.\d+)?)\s*(ms|s|m|h)$"
_MILLISECONDS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000}


class Retry(Config):
    attempts: int = Field(0, ge=0, description="Tries after the first.")
    initial_delay: float = Field(250, ge=0, description="Milliseconds before the second try.")
    delay: str | None = Field(None, pattern=_DURATION, description="The same, written as `2s`.")
    factor: float = Field(2, ge=1, description="What each delay is multiplied by.")
    max_delay: float = Field(32_000, ge=0, description="The longest delay, in milliseconds.")
    jitter: Literal["full", "none"] = Field("full", description="Wait a random share, or all.")
    non_retryable: list[str] = Field([], description="Codes that end the tries.")


class Invocation(Config):
    inputs: Annotated[Any, PerCall()] = Field({}, description="The call's inputs.")
    when: Annotated[Any, PerCall()] = Field(True, description="The step is skipped if false.")
    retry: Retry | None = Field(None, description="When and how to try again.")
    timeout: float | None = Field(None, gt=0, description="Milliseconds for each try.")


def cel_int(number: int) -> int:
    """`number` as CEL's own int, which an expression divides without a fraction."""
    from telo_jupyter.manifest.cel.values import Int  # Importing CEL is slow.

    return Int(number)


def truthy(value: Any) -> bool:
    """As in JavaScript: an empty list or map is true."""
    return isinstance(value, list | dict | bytes) or (bool(value) and value == value)


def caught_code(error: TeloError) -> str:
    """The code as a `catch` reads it."""
    return "INTERNAL_ERROR" if isinstance(error, UncodedError) else error.code


def note_step(error: TeloError, name: str, owner: str) -> None:
    """Say where it failed. The code and the message travel up unchanged."""
    error.add_note(f'  in step "{name}" of {owner}')


def reads_under(node: Any) -> Iterator[tuple[Expression, Read]]:
    """What the expressions read. The runtime reports those that are not valid."""
    for _, expression in walk(node):
        if isinstance(expression, Expression):
            with suppress(ExpressionError):
                yield from ((expression, read) for read in expression.reads())


def check_step_reads(node: Any, steps: Collection[str], mistakes: Mistakes) -> None:
    for expression, (root, member) in reads_under(node):
        if root == "steps" and member is not None and member not in steps:
            hint = did_you_mean(member, steps) or " Only invoke and value steps have a result."
            message = f"No step named '{member}' stores a result.{hint}"
            mistakes.add("CEL_UNKNOWN_FIELD", message, expression.position)


def check_step_name(step: Map, mistakes: Mistakes) -> None:
    name = step.get("name")
    if isinstance(name, str | Expression) and (fault := name_fault(name)):
        mistakes.add("INVALID_NAME", fault, step.value_at["name"])


def check_conditions(step: Map, mistakes: Mistakes) -> None:
    for key in ("when", "if", "while"):
        value = step.get(key)
        if isinstance(value, str) or (isinstance(value, Expression) and len(value.pieces) > 1):
            message = f"'{key}' is a text here, not a test. Put all of it inside \"${{{{ }}}}\"."
            mistakes.add("SCHEMA_VIOLATION", message, step.value_at[key])
        elif key in step and value is None:
            mistakes.add("SCHEMA_VIOLATION", f"'{key}' needs a condition.", step.key_at[key])


async def invoke_step(
    step: Invocation, name: str, target: Resource, context: Context, names: Mapping[str, Any]
) -> Any:
    """The target's result. One that can only be run is run."""
    inputs = await context.evaluate(step.inputs, names)
    if not isinstance(inputs, dict | None):
        raise InvokeError("ERR_INVALID_INPUT", f'The inputs of step "{name}" are not a mapping.')
    retry = step.retry or Retry.model_construct()
    written = re.match(_DURATION, retry.delay or "")
    delay = float(written[1]) * _MILLISECONDS[written[2]] if written else retry.initial_delay
    for _ in range(retry.attempts):
        try:
            return await _attempt(step, name, target, inputs)
        except TeloError as error:
            if {error.code, caught_code(error)} & {*_NEVER_RETRIED, *retry.non_retryable}:
                raise
        delay = min(delay, retry.max_delay)
        await asyncio.sleep(delay / 1000 * (random.random() if retry.jitter == "full" else 1))
        delay *= retry.factor
    return await _attempt(step, name, target, inputs)


async def _attempt(step: Invocation, name: str, target: Resource, inputs: Any) -> Any:
    try:
        async with asyncio.timeout(step.timeout and step.timeout / 1000):
            if target.instance.is_a("Telo.Runnable") and not await target.instance.has(
                Controller.invoke
            ):
                return await target.instance.call(Controller.run)
            return await target.invoke({} if inputs is None else inputs)
    except TimeoutError:
        message = f'Step "{name}" took longer than its timeout of {step.timeout:g} ms.'
        raise InvokeError("ERR_STEP_TIMEOUT", message) from None
