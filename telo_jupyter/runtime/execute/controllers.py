"""Calling a controller's methods, sync or async, and turning what they raise into our errors."""

import inspect
import traceback
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from pathlib import Path
from types import AsyncGeneratorType
from typing import Any

from telo_jupyter.errors import TeloError, UncodedError
from telo_jupyter.manifest.diagnostics import ManifestError
from telo_jupyter.runtime.execute import bridge
from telo_jupyter.secrets.environment import Environment
from telo_jupyter.secrets.excerpts import Excerpts

_END = object()
_PACKAGE = str(Path(__file__).parents[2])


async def call(method: Callable[..., Any], *arguments: Any) -> Any:
    """Sync code runs on the caller's thread, where its objects were made."""
    if inspect.iscoroutinefunction(method) or inspect.isasyncgenfunction(method):
        result = method(*arguments)
    else:
        result = await bridge.on_caller(lambda: method(*arguments))
    return await result if inspect.isawaitable(result) else result


def items_of(source: Any) -> AsyncGenerator[Any, None]:
    """The items of any iterable, sync or async. Leaving early closes it."""
    return source if isinstance(source, AsyncGeneratorType) else _items_of(source)


async def _items_of(source: Any) -> AsyncGenerator[Any, None]:
    if hasattr(source, "__aiter__"):
        iterator = aiter(source)
        try:
            async for item in iterator:
                yield item
        finally:
            if hasattr(iterator, "aclose"):
                await iterator.aclose()
        return
    items = iter(source)
    try:
        while (item := await bridge.on_caller(lambda: next(items, _END))) is not _END:
            yield item
    finally:
        if hasattr(items, "close"):
            await bridge.on_caller(items.close)


async def guarded_items(
    source: Callable[[], Awaitable[Any]], translate: Callable[[BaseException], TeloError]
) -> AsyncGenerator[Any, None]:
    """The items of what `source` gives, which is called on the first read."""
    try:
        async with aclosing(items_of(await source())) as items:
            async for item in items:
                yield item
        return
    except (Exception, SystemExit) as error:
        failure = translate(error)
    raise failure


def as_telo_error(error: BaseException, label: str, environment: Environment) -> TeloError:
    """An error with no secret in it, and no chain of causes that might hold one."""
    if isinstance(error, ManifestError):
        failure: TeloError = Excerpts(environment.protected).explain(error)
    elif isinstance(error, TeloError):
        failure = error
    else:
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if not frame.filename.startswith(_PACKAGE)]
        # The first frame outside this package is the user's own; those below are libraries'.
        place = f", in {theirs[0].name}(): {theirs[0].line}" if theirs else ""
        message = str(error) if not isinstance(error, KeyError | SystemExit) else repr(error)
        origin = f"{type(error).__name__} in {label}{place.removesuffix(': ')}"
        failure = UncodedError.of(message or type(error).__name__, origin, type(error).__name__)
    failure.message = environment.redact(str(failure.message))
    failure.data = environment.redact_values(failure.data)
    failure.args = (failure.code, failure.message, failure.data)
    if isinstance(failure, UncodedError):
        failure.origin = environment.redact(failure.origin)
    # The original is in a cycle with its frames, which would keep a failed tool's data in memory.
    for each in (error, failure):
        for link in ("__cause__", "__context__", "__traceback__"):
            object.__setattr__(each, link, None)  # An exception may be a frozen dataclass.
    return failure
