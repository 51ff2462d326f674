"""Telling whether a function uses what only works on the cell's thread: sqlite3 and pyplot."""

import inspect
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

_PACKAGES = {"sqlite3", "matplotlib", "pylab", "seaborn"}
#: Imported inside a function, or pandas's methods that draw through pyplot.
_NAMES = {"matplotlib", "matplotlib.pyplot", "pylab", "seaborn", "plot", "hist", "boxplot"}


def is_thread_bound(function: Any) -> bool:
    """By what it names, also through its own object and the functions defined beside it."""
    function = inspect.unwrap(function)
    home = getattr(function.func if isinstance(function, partial) else function, "__module__", "")
    waiting, seen = [function], {}
    while waiting:
        value = waiting.pop()
        if id(value) in seen:
            continue
        seen[id(value)] = value
        module = _module_of(value)
        if module.partition(".")[0] in _PACKAGES:
            return True
        if isinstance(value, FunctionType) and module == home:
            names = set(_names_in(value.__code__))
            if names & _NAMES:
                return True
            waiting += _used_by(value, names)
        elif isinstance(value, MethodType):
            waiting += [value.__func__, value.__self__]
        elif isinstance(value, partial):
            waiting += [value.func, *value.args, *value.keywords.values()]
        elif module == home and not isinstance(value, ModuleType):
            waiting += [*getattr(value, "__dict__", {}).values(), *vars(type(value)).values()]
    return False


def _module_of(value: Any) -> str:
    if isinstance(value, ModuleType):
        # A connection that the function opens itself belongs to whichever thread runs it.
        return "" if value.__name__ == "sqlite3" else value.__name__
    owner = value if isinstance(value, FunctionType | type) else type(value)
    return str(owner.__module__)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _used_by(function: FunctionType, names: set[str]) -> Iterator[Any]:
    yield from (function.__globals__[name] for name in names if name in function.__globals__)
    yield from function.__defaults__ or ()
    yield from (function.__kwdefaults__ or {}).values()
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The variable has no value yet.
            yield cell.cell_contents
