"""The live view where there is no kernel: plain text, printed as it arrives."""

from __future__ import annotations

import shutil
import sys
from typing import TYPE_CHECKING

from telo_jupyter.notebook.views import captions, transcript
from telo_jupyter.notebook.views.changes import version
from telo_jupyter.notebook.views.html.markup import one_line

if TYPE_CHECKING:
    from telo_jupyter.modules.ai.result import Result
    from telo_jupyter.plugin import Progress


class TerminalView:
    def __init__(self, result: Result | None) -> None:
        self._result = result
        self._printed = ""
        self._status = ""
        self._drawn: object = None
        # A tool's output is captured by replacing these, and ours is not the tool's.
        self._out, self._err = sys.stdout, sys.stderr

    def draw(self, progress: Progress | None = None, *, now: bool = False) -> None:
        if self._result and (latest := version(self._result)) != self._drawn:
            self._drawn = latest
            self._print(transcript.text(self._result))
        if not self._printed or self._printed.endswith("\n"):
            self._show_status(progress)

    def close(self) -> None:
        self.draw(None)
        self._show_status(None)
        if self._printed:
            print(file=self._out, flush=True)
        self._result, self._printed = None, ""

    def _print(self, text: str) -> None:
        if text == self._printed:
            return
        self._show_status(None)
        # An answer that was sent back starts again.
        continues = text.startswith(self._printed)
        self._out.write(text[len(self._printed) :] if continues else f"\n\n{text}")
        self._out.flush()
        self._printed = text

    def _show_status(self, progress: Progress | None) -> None:
        in_place = self._err.isatty()
        status = ""
        if progress:
            measure = captions.amount(progress) if in_place else ""
            width = max(20, shutil.get_terminal_size().columns - 1)
            status = one_line(f"{progress.label} {measure}", width)
        if status == self._status:
            return
        if in_place:
            self._err.write(f"\r{' ' * len(self._status)}\r{status}")
        elif status:
            self._err.write(f"{status}\n")
        self._err.flush()
        self._status = status
