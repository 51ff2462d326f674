"""The latest cell that failed. `%load_ext` imports this file, so it must stay light.

A failure is kept as text, so that it holds no variable alive. That text has no cell number, path
or address, which would make a recording miss the same failure on the next run.
"""

import linecache
import re
import sysconfig
import traceback
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from types import FrameType
from typing import Any

from telo_jupyter.errors import TeloError

_ASKS_FOR_A_FIX = re.compile(r"(?m)^\s*(?:[\w., ]+=\s*)?%{1,2}ai_fix\b")
_MAX_ERRORS, _MAX_FRAMES = 4, 12


@dataclass(frozen=True)
class Failure:
    cell: str
    traceback: str


def note(shell: Any, result: Any) -> None:
    """`result` is IPython's, of a cell that has run."""
    if result is None or result.success:
        return
    error = result.error_in_exec if result.error_before_exec is None else result.error_before_exec
    cell = result.info.raw_cell
    if cell and isinstance(error, Exception) and not _ASKS_FOR_A_FIX.search(cell):
        shell.meta.telo_failure = Failure(cell, _traceback(error, shell.user_global_ns))


def last(shell: Any) -> Failure | None:
    failure: Failure | None = shell.meta.get("telo_failure")
    return failure


def _traceback(error: BaseException, names: dict[str, Any]) -> str:
    chain = [error]
    while len(chain) < _MAX_ERRORS and (cause := _cause_of(chain[0])) is not None:
        chain.insert(0, cause)
    texts = ["\n".join([*_frames(each, names), _message(each)]) for each in chain]
    return "\n\nThat led to:\n".join(texts)


def _cause_of(error: BaseException) -> BaseException | None:
    if isinstance(error, TeloError):
        return None  # Its message says all, and has no secret.
    if isinstance(error, BaseExceptionGroup):
        return error.exceptions[0]
    if error.__cause__ is not None or error.__suppress_context__:
        return error.__cause__
    return error.__context__


def _frames(error: BaseException, names: dict[str, Any]) -> list[str]:
    frames = [_frame(*each, names) for each in traceback.walk_tb(error.__traceback__)]
    lines = [line for line, _ in groupby(filter(None, frames))]
    half = _MAX_FRAMES // 2
    return lines if len(lines) <= _MAX_FRAMES else [*lines[:half], "...", *lines[-half:]]


def _frame(frame: FrameType, number: int, names: dict[str, Any]) -> str:
    """A library is only named: its lines differ from release to release."""
    file, function = frame.f_code.co_filename, frame.f_code.co_name
    module = str(frame.f_globals.get("__name__", ""))
    package = module.partition(".")[0]
    if package in ("IPython", "ipykernel", "telo_jupyter"):
        return ""
    is_a_cell = frame.f_globals is names
    is_installed = "-packages" in file or file.startswith((sysconfig.get_path("stdlib"), "<"))
    line = linecache.getline(file, number or 0).strip()
    if not is_a_cell and (is_installed or not line):
        return f"Inside {package or 'a library'}"
    place = "the notebook" if is_a_cell else module
    if function != "<module>":
        place = f"{function}(), in {place}"
    # A magic's line is the Python that IPython made of it, and the cell shows it better.
    return "" if line.startswith("get_ipython().") else f"In {place}:\n    {line}".rstrip(": \n")


def _message(error: BaseException) -> str:
    if isinstance(error, TeloError):
        text = f"{error.code}: {error.message}"
    elif isinstance(error, SyntaxError) and error.lineno:
        text = f"{type(error).__name__}: {error.msg}\nIn line {error.lineno}:\n{error.text or ''}"
    else:
        text = "".join(traceback.format_exception_only(error))
    return without_places(text.rstrip())


def without_places(text: str) -> str:
    """Less what differs between two runs, or two machines."""
    import tempfile

    for find, short in ((Path.cwd, "."), (Path.home, "~")):
        with suppress(OSError, RuntimeError):  # It has been deleted, or there is none.
            if (folder := find()).name:
                text = re.sub(rf"(?<![\w.]){re.escape(str(folder))}(?![\w.-])", short, text)
    made_up = r"[/\\]+(?:tmp|ipykernel_)\w+(?:[/\\]\d+\.py)?"
    text = re.sub(re.escape(tempfile.gettempdir()) + made_up, "<temporary>", text)
    return re.sub(r" at 0x[\da-fA-F]+", "", text)
