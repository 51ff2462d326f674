"""`%load_ext` and `%unload_ext`. Loading imports nothing heavy and starts nothing."""

from __future__ import annotations

import sys
from contextlib import ExitStack
from typing import Any
from weakref import WeakKeyDictionary

from telo_jupyter.notebook import input_transformers
from telo_jupyter.notebook.editor import completion
from telo_jupyter.notebook.magics import TeloMagics

_undo: WeakKeyDictionary[Any, ExitStack] = WeakKeyDictionary()


def load(shell: Any) -> None:
    unload(shell)
    undo = _undo[shell] = ExitStack()
    magics = TeloMagics(shell)
    shell.register_magics(magics)
    undo.callback(shell.magics_manager.registry.pop, TeloMagics.__name__, None)
    for kind, names in magics.magics.items():
        for name in names:
            undo.callback(shell.magics_manager.magics[kind].pop, name, None)
    undo.callback(shell.configurables.remove, magics)
    shell.ast_transformers.append(magics.statements)
    undo.callback(shell.ast_transformers.remove, magics.statements)
    shell.events.register("pre_run_cell", _start_a_cell)
    undo.callback(shell.events.unregister, "pre_run_cell", _start_a_cell)
    undo.enter_context(input_transformers.kept_as_typed(shell.input_transformer_manager))
    matcher = completion.matcher_for(shell)
    shell.Completer.custom_matchers.append(matcher)
    undo.callback(shell.Completer.custom_matchers.remove, matcher)


def _start_a_cell(*_: Any) -> None:
    if application := sys.modules.get("telo_jupyter.api.application"):
        application.start_a_cell()


def unload(shell: Any) -> None:
    """Stops what runs. The declarations stay, so `%reload_ext` loses nothing."""
    if undo := _undo.pop(shell, None):
        undo.close()
        if api := sys.modules.get("telo_jupyter.api.application"):
            api.current().close()
