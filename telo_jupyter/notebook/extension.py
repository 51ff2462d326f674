"""`%load_ext` and `%unload_ext`. Loading imports nothing heavy and starts nothing."""

import sys
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from typing import Any
from weakref import WeakKeyDictionary

from IPython.core.magic import needs_local_scope, no_var_expand

from telo_jupyter.notebook.ast_transformers import CaptureEnclosingVariables, ShowOnce
from telo_jupyter.notebook.editor.completion.matcher import matcher_for
from telo_jupyter.notebook.fixing import failures
from telo_jupyter.notebook.input_transformers import kept_as_typed
from telo_jupyter.runtime.execute.threads import progress
from telo_jupyter.runtime.execute.threads.interrupts import Interruptible, watch_an_async_cell

#: Each is a file in magics/, which is imported when the magic is first used.
MAGICS = ("telo", "ai_text", "ai_stream", "ai_agent", "ai_map", "ai_eval", "ai_fix", "ai_image")
#: For a class, the file in views/ whose `html(value)` and `plain(value)` show its instances.
VIEWS = {
    "telo_jupyter.modules.ai.result.Result": "answer",
    "telo_jupyter.api.evaluation.report.Evaluation": "evaluation.saved",
    "telo_jupyter.modules.ai.content.pictures.Picture": "pictures",
    "telo_jupyter.modules.ai.content.pictures.Pictures": "pictures",
}

_undo: WeakKeyDictionary[Any, ExitStack] = WeakKeyDictionary()


def _imported(name: str) -> Any:
    return import_module(f"telo_jupyter.notebook.{name}")


# What IPython calls for each of `MAGICS`.
class Magic:
    def __init__(self, name: str, shell: Any, show_once: ShowOnce) -> None:
        self._file = f"magics.{name}"
        self._shell = shell
        self._show_once = show_once

    @property
    def __doc__(self) -> str:  # type: ignore[override]
        """For `%NAME?` and `%magic`."""
        return str(_imported(self._file).__doc__)

    def __call__(self, line: str, cell: str | None = None, local_ns: Any = None) -> Any:
        try:
            with Interruptible():
                from telo_jupyter.notebook.magics.context import MagicContext

                self._show_once.forget_shown()
                context = MagicContext(self._shell, local_ns or {}, self._show_once)
                return _imported(self._file).run(line, cell, context)
        except KeyboardInterrupt as interrupt:
            # Our frames say nothing to someone who has just pressed Stop.
            interrupt._render_traceback_ = lambda: ["Interrupted."]  # type: ignore[attr-defined]
            raise


def _bundle(file: str, value: Any) -> dict[str, str]:
    view = _imported(f"views.{file}")
    return {"text/html": view.html(value), "text/plain": view.plain(value)}


def load(shell: Any) -> None:
    unload(shell)
    undo = _undo[shell] = ExitStack()

    show_once = shell.meta.telo_show_once = ShowOnce(shell, MAGICS)
    for transformer in (show_once, CaptureEnclosingVariables(MAGICS)):
        shell.ast_transformers.append(transformer)
        undo.callback(shell.ast_transformers.remove, transformer)
    undo.enter_context(kept_as_typed(shell.input_transformer_manager, MAGICS))

    for name in MAGICS:
        magic = no_var_expand(needs_local_scope(Magic(name, shell, show_once)))
        shell.register_magic_function(magic, "line_cell", name)
        for registered in shell.magics_manager.magics.values():
            undo.callback(registered.pop, name, None)

    formatter = shell.display_formatter.mimebundle_formatter
    for class_name, file in VIEWS.items():
        formatter.for_type(class_name, partial(_bundle, file))
        undo.callback(formatter.pop, class_name, None)
    progress.set_default_bar(lambda: _imported("views.live").progress_view())
    undo.callback(progress.set_default_bar, progress.TextProgressBar)

    matcher = matcher_for(shell, MAGICS, lambda name: _imported(f"magics.{name}").SYNTAX)
    shell.Completer.custom_matchers.append(matcher)
    undo.callback(shell.Completer.custom_matchers.remove, matcher)

    shell.events.register("pre_run_cell", _start_a_cell)
    undo.callback(shell.events.unregister, "pre_run_cell", _start_a_cell)

    def note_a_failure(result: Any) -> None:
        failures.note(shell, result)

    # The cell above may be the reason for loading.
    note_a_failure(shell.last_execution_result)
    shell.events.register("post_run_cell", note_a_failure)
    undo.callback(shell.events.unregister, "post_run_cell", note_a_failure)


def _start_a_cell(*_: Any) -> None:
    watch_an_async_cell()
    if application := sys.modules.get("telo_jupyter.api.application"):
        application.start_a_cell()


def unload(shell: Any) -> None:
    """Stops what runs. The declarations stay, so `%reload_ext` loses nothing."""
    if undo := _undo.pop(shell, None):
        undo.close()
        if api := sys.modules.get("telo_jupyter.api.application"):
            api.current().close()
