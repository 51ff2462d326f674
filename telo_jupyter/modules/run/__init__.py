"""Telo's `run` module: pipelines of steps, and values computed from inputs."""

from telo_jupyter.modules.run.iteration import ITERATION
from telo_jupyter.modules.run.sequence import SEQUENCE
from telo_jupyter.modules.run.value import VALUE
from telo_jupyter.plugin import Module

module = Module(
    "run",
    [SEQUENCE, VALUE, ITERATION],
    unsupported={
        "Choice": "Use an 'if' or 'switch' step of a Run.Sequence, or `a ? b : c` in a Run.Value.",
        "Loop": "Use a 'while' step of a Run.Sequence.",
        "Projection": "Use `list.map(x, ...)` in a Run.Value, or a Run.Iteration.",
        "Detach": "From Python, start `handle.ainvoke(...)` as a task.",
    },
)
