"""Putting a model's code in a new cell below the running one. Nothing is run."""

import json
import os
from pathlib import Path
from typing import Any

from telo_jupyter.modules.ai.reading.code import Block, joined
from telo_jupyter.modules.ai.result import Result
from telo_jupyter.notebook import latest
from telo_jupyter.notebook.magics.context import warn
from telo_jupyter.notebook.views.html.markup import clean


class _Added:
    """What a shell has added so far."""

    def __init__(self) -> None:
        #: For each question of each cell, the execution count of its latest run.
        self.runs: dict[int, int] = {}
        #: A front end adds one cell for a run, so that run's answers share it.
        self.run: object = None
        self.codes: list[str] = []


def add_below(shell: Any, result: Result, blocks: list[Block]) -> None:
    if not (code := clean(joined(blocks))):
        why = "was cut in the middle of its code" if blocks else "has no code"
        warn(f"The answer {why}, so no cell was added.")
        return
    if blocks[0].language not in ("python", ""):
        warn(f"The answer's code is {blocks[0].language}, not Python.")
    added: _Added = shell.meta.setdefault("telo_added", _Added())
    if _is_there_already(added, shell.execution_count, result, code):
        # A recorded notebook must save the same output on each run.
        if not result.stable:
            warn("This question has added a cell before. For another, run it once more now.")
        return
    run = latest.request_id(), shell.execution_count
    added.codes = [*added.codes, code] if added.run == run else [code]
    added.run = run
    shell.set_next_input("\n\n".join(added.codes), replace=False)


def _is_there_already(added: _Added, count: int, result: Result, code: str) -> bool:
    """Run All must not add a cell each time. Running one cell twice in a row asks for another."""
    cell_id = latest.cell_request().get("metadata", {}).get("cellId")
    question = hash((cell_id, repr(result.messages[:-1])))
    before, added.runs[question] = added.runs.get(question), count
    if before is None:
        return code in _saved_cells()
    return count > before + 1


def _saved_cells() -> list[str]:
    """After a restart, only the notebook's file knows. Jupyter's server names it to the kernel."""
    try:
        notebook = json.loads(Path(os.environ["JPY_SESSION_NAME"]).read_bytes())
        return ["".join(cell["source"]) for cell in notebook["cells"]]
    except (KeyError, OSError, TypeError, ValueError):
        return []
