"""Targets: how a manifest names a Python object."""

import hashlib
import importlib
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from telo_jupyter.errors import InvokeError, did_you_mean

_NAME = r"[^\W\d]\w*(?:\.[^\W\d]\w*)*"
_TARGET = re.compile(rf"(?:(?:.+\.py|{_NAME}):)?{_NAME}")


def target_fault(target: str) -> str | None:
    if _TARGET.fullmatch(target):
        return None
    return "A target is 'name' (in the notebook), 'package.module:name' or './file.py:name'."


def python_target(field: object) -> str | None:
    """The target of a field that is written `python:TARGET`."""
    is_one = isinstance(field, str) and field.startswith("python:")
    return str(field).removeprefix("python:").strip() if is_one else None


def is_in_notebook(target: str) -> bool:
    return ":" not in target


def find_target(target: str, namespace: Mapping[str, Any], directory: Path) -> Any:
    """The object as it is now. This runs the user's code, so call it on the caller's thread."""
    home, _, path = target.rpartition(":")
    first, *attributes = path.split(".")
    if home.endswith(".py"):
        namespace = vars(_file_module((directory / home).resolve()))
    elif home:
        try:
            module = importlib.import_module(home)
        except ImportError as error:
            raise _missing(f"Cannot import '{home}' for the target '{target}': {error}.") from None
        namespace = {first: getattr(module, first)} if hasattr(module, first) else vars(module)
    if first not in namespace:
        hint = did_you_mean(first, [name for name in namespace if not name.startswith("_")])
        if home:
            raise _missing(f"{home} has no '{first}'.{hint}")
        hint = hint or f" Run the cell that defines it, or name its file: ./file.py:{path}"
        raise _missing(f"'{first}' is not defined.{hint}")
    found = namespace[first]
    for attribute in attributes:
        if not hasattr(found, attribute):
            raise _missing(f"'{target}' has no '{attribute}'.{did_you_mean(attribute, dir(found))}")
        found = getattr(found, attribute)
    return found


def _missing(message: str) -> InvokeError:
    return InvokeError("ERR_TARGET_NOT_FOUND", message)


def _file_module(path: Path) -> ModuleType:
    """Runs the file once, and again whenever it has been edited."""
    try:
        code = path.read_bytes()
    except OSError as error:
        raise _missing(f"Cannot read {path}: {error.strerror}.") from None
    name = f"_telo_{path.stem}_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
    module = sys.modules.get(name)
    if module is None or vars(module).get("__telo_source__") != code:
        # Dataclasses and pydantic look a class's module up while the file is still running.
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        exec(compile(code, path, "exec", dont_inherit=True), vars(module))
        vars(module)["__telo_source__"] = code
    return module
