"""Python functions as resources and as tools."""

import asyncio
import dataclasses
import inspect
import math
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.ai.content.figures import on_a_new_figure
from telo_jupyter.modules.ai.content.values import converted_length, first_items
from telo_jupyter.modules.ai.session import calling, calling_with
from telo_jupyter.modules.ai.tools.provider import TOOL_PROVIDER
from telo_jupyter.modules.python.signature import Signature
from telo_jupyter.modules.python.thread_bound import is_thread_bound
from telo_jupyter.plugin import Config, Context, Json, Kind, Module, Stream, TypedConfig
from telo_jupyter.plugin.locations import Locates
from telo_jupyter.plugin.targets import target_fault


def _is_a_target(target: str) -> str:
    if fault := target_fault(target):
        raise ValueError(fault)
    return target


Target = Annotated[str, AfterValidator(_is_a_target)]
_TARGET_FORMS = "`name` in the notebook, `package.module:name` or `./file.py:name`"


class FunctionConfig(TypedConfig):
    function: Annotated[Target, Locates(target=str)] = Field(
        description=f"The function: {_TARGET_FORMS}."
    )


class ToolsConfig(Config):
    functions: Annotated[list[Target], Locates(target=str)] = Field(
        description=f"The functions, each {_TARGET_FORMS}."
    )


class _Callee:
    """A target, looked up at each call."""

    def __init__(self, target: str, context: Context) -> None:
        self.target = target
        self.name = target.rpartition(":")[2].rpartition(".")[2]
        self.context = context
        self._signature: Signature | None = None

    async def signature(self) -> Signature:
        try:
            function = await self.context.target(self.target)
            known = self._signature
            if known is None or not known.describes(function):
                known = self._signature = Signature(function, self.name)
        except InvokeError as error:
            raise InvokeError(error.code, f"{self.context.label}: {error.message}") from None
        return known

    async def call(self, arguments: Json, limit: int | None = None) -> Any:
        """With a `limit`, the result is for a model, and is cut at that many characters."""
        signature = await self.signature()
        function = signature.function
        context = self.context
        is_async = inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)
        positional, named = signature.convert(_portable(arguments, context))
        call = partial(_called, function, positional, named)
        try:
            if is_async:
                return await context.on_user_loop(lambda: _awaited(call(), limit))
            if context.caller_is_shared() and not is_thread_bound(function):
                value = await context.on_worker(call)
            else:
                value = await context.on_caller(partial(on_a_new_figure, call))
            if inspect.iscoroutine(value) or inspect.isasyncgen(value):
                return await context.on_user_loop(partial(_awaited, value, limit))
            return value
        except asyncio.CancelledError as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            # Something that it awaited was cancelled, and not this call.
            raise _as_failure(error) from None


def _portable(value: Any, context: Context) -> Any:
    if type(value) is dict:
        return {key: _portable(member, context) for key, member in value.items()}
    return context.portable(value) if isinstance(value, Stream) else value


async def _awaited(value: Any, limit: int | None) -> Any:
    if not inspect.isasyncgen(value):
        return await value
    return await first_items(value, limit) if limit else [item async for item in value]


def _called(function: Callable[..., Any], positional: list[Any], named: Json) -> Any:
    try:
        return function(*positional, **named)
    except BaseException as error:
        is_usual = isinstance(error, Exception | SystemExit | KeyboardInterrupt)
        if is_usual and not isinstance(error, StopIteration):
            raise
        raise _as_failure(error) from None


def _as_failure(error: BaseException) -> Exception:
    """What cannot pass through a coroutine as a failure, such as a Rust library's panic."""
    failure: Exception = type(type(error).__name__, (RuntimeError,), {})(repr(error))
    return failure.with_traceback(error.__traceback__)


class Function:
    def __init__(self, config: FunctionConfig, context: Context) -> None:
        self._callee = _Callee(config.function, context)

    async def invoke(self, inputs: Json) -> Any:
        is_a_tool = calling().read_by_model == self._callee.context.label
        limit = calling().result_limit if is_a_tool else None
        with calling_with(read_by_model=None):
            value = await self._callee.call(inputs, limit)
        return _readable(value, converted_length(limit) if limit else None)

    async def refused_inputs(self, inputs: Json) -> list[str]:
        return (await self._callee.signature()).refused(inputs)

    async def input_schema(self) -> Json:
        signature = await self._callee.signature()
        return signature.schema | signature.described


class Tools:
    def __init__(self, config: ToolsConfig, context: Context) -> None:
        self._callees = [_Callee(target, context) for target in config.functions]

    async def list_tools(self) -> list[Json]:
        signatures = [await callee.signature() for callee in self._callees]
        return [{"name": s.name, **s.described, "parameters": s.schema} for s in signatures]

    async def refused_arguments(self, name: str, arguments: Json) -> list[str]:
        return (await self._callee(name).signature()).refused(arguments)

    async def call_tool(self, name: str, arguments: Json) -> Any:
        return await self._callee(name).call(arguments, calling().result_limit)

    def _callee(self, name: str) -> _Callee:
        for callee in self._callees:
            if callee.name == name:
                return callee
        raise InvokeError("ERR_AGENT_UNKNOWN_TOOL", f'no such tool "{name}".')


def _readable(value: Any, most: int | None) -> Any:
    """Records and numpy numbers as the plain values that expressions can read."""
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {f.name: _readable(getattr(value, f.name), most) for f in dataclasses.fields(value)}
    if type(value) is dict:
        return {key: _readable(member, most) for key, member in value.items()}
    if type(value) in (list, tuple):
        return [_readable(item, most) for item in value]
    if type(value).__module__ != "numpy" or getattr(value.dtype, "kind", "") not in "biufU":
        return value
    return (_start_of(value, most) if most and value.size > most else value).tolist()


def _start_of(array: Any, count: int) -> Any:
    """The smallest corner of an array that holds its first `count` numbers, in reading order."""
    slices: list[slice] = []
    for length in reversed(array.shape):
        slices.insert(0, slice(count))
        count = math.ceil(count / length)
    return array[tuple(slices)]


module = Module(
    "python",
    [
        Kind(
            "Function",
            "A Python function, called with its inputs as keyword arguments.",
            Function,
            FunctionConfig,
            "Telo.Invocable",
        ),
        Kind(
            "Tools",
            "Python functions as tools, with schemas from their type hints and docstrings.",
            Tools,
            ToolsConfig,
            extends=TOOL_PROVIDER,
        ),
    ],
)
