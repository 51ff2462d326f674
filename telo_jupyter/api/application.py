"""`Telo`: one application, to declare into and to take handles from."""

from __future__ import annotations

import os
import sys
import warnings
import weakref
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from textwrap import dedent
from typing import TYPE_CHECKING, Any, Self

from telo_jupyter.api.batch.options import DEFAULT_CONCURRENCY, BatchOptions
from telo_jupyter.api.handle import Handle
from telo_jupyter.api.streams import outward
from telo_jupyter.calls.recording.layer import Recording
from telo_jupyter.calls.samples import Samples
from telo_jupyter.calls.usage import ModelUsage, UsageCounter
from telo_jupyter.errors import TeloError
from telo_jupyter.manifest.parse import read_source
from telo_jupyter.manifest.source import Source
from telo_jupyter.modules.ai.session import Session, calling_with
from telo_jupyter.plugin import Controller
from telo_jupyter.plugin.calls.budget import Budget
from telo_jupyter.runtime.execute import bridge
from telo_jupyter.runtime.execute.runtime import Declared, Report, Runtime
from telo_jupyter.runtime.execute.threads.interrupts import Interruptible

if TYPE_CHECKING:
    from telo_jupyter.api.evaluation.report import Evaluation
    from telo_jupyter.api.evaluation.runner import Names

_all: weakref.WeakSet[Telo] = weakref.WeakSet()


class Telo:
    """An application of its own. `current()` gives the one that a notebook's cells declare into.

    Targets such as `functions: [population]` are looked up in `namespace`: by default, `__main__`.
    """

    def __init__(self, namespace: Mapping[str, Any] | None = None) -> None:
        self.runtime = Runtime(vars(sys.modules["__main__"]) if namespace is None else namespace)
        self.identity = os.urandom(8).hex()
        _all.add(self)
        weakref.finalize(self, self.runtime.close_soon).atexit = False

    def declare(self, text: str) -> list[Declared]:
        """Apply Telo documents, all or none. A name that exists is replaced; nothing starts."""
        with Interruptible():
            return _warned(self.runtime.declare(Source(dedent(text), Path.cwd())))

    def load(self, path: str | os.PathLike[str]) -> list[Declared]:
        """Declare what a manifest file holds."""
        with Interruptible():
            return _warned(self.runtime.declare(read_manifest(path)))

    def remove(self, name: str) -> None:
        self.runtime.remove(name)

    def run(self, name: str | None = None) -> Any:
        """Run one resource, or the application's targets. Gives the steps' results, by name."""
        if name is None:
            return outward(bridge.run(self.runtime.run_targets), self)
        instance = self.runtime.named(name)

        async def run() -> Any:
            can_run = await instance.has(Controller.run)
            return await (
                instance.call(Controller.run) if can_run else instance.resource.invoke({})
            )

        return outward(bridge.run(run), self)

    def evaluate(
        self,
        names: Names,
        rows: Any,
        /,
        *,
        expected: Any = None,
        field: str | None = None,
        score: Any = None,
        models: Names = (),
        confidence: bool = False,
        concurrency: int = DEFAULT_CONCURRENCY,
        maxCost: float | None = None,
        fresh: bool = False,
        **inputs: Any,
    ) -> Evaluation:
        """Score the candidates `names` side by side on the rows of a table, as `%ai_eval` does.

        `expected` names the column of right answers, and `field` the part of an answer to score.
        `score` is a function of the answer and the row, or a declared judge. Each candidate is
        tried on each of `models`. Other keywords are as for `map`. After an interrupt or an error,
        the exception's `.partial` holds what was finished.
        """
        from telo_jupyter.api.evaluation.runner import Setup, evaluate

        setup = Setup(names, expected, field, score, models, confidence, inputs)
        options = BatchOptions(concurrency, fresh=fresh, budget=Budget.of(maxCost))
        return evaluate(self.runtime, rows, setup, options)

    def export(self, path: str | os.PathLike[str], overwrite: bool = False) -> list[str]:
        """Write one manifest, with no secret's value. Gives notes on what will not carry over."""
        from telo_jupyter.api.export.manifest import write_manifest

        return write_manifest(self.runtime, Path(path), overwrite)

    def record(self, path: str | os.PathLike[str] | None, mode: str = "auto") -> None:
        """Keep the models' answers in a file, and answer from it. `None` turns recording off.

        `auto` replays what the file has and records the rest, `replay` never calls a model, and
        `refresh` asks again. The environment variable TELO_RECORD_MODE overrides the mode.
        """
        recording = self.runtime.shared(Recording)
        if path is None:
            recording.stop()
        else:
            recording.start(Path(path).expanduser().absolute(), mode)
            self.runtime.shared(Samples).restart()

    def usage(self) -> list[ModelUsage]:
        """The calls, tokens and estimated cost so far, by model."""
        return list(self.runtime.shared(UsageCounter).by_model.values())

    def approving_all(self) -> Any:
        """A context manager, inside which agents run their tool calls without asking."""
        return calling_with(approve_all=True)

    def close(self) -> None:
        """Stop every model and server. The declarations stay, and start again when used."""
        self.runtime.close()

    def __getitem__(self, name: str) -> Handle:
        self.runtime.named(name)
        return Handle(self, name)

    def __contains__(self, name: str) -> bool:
        try:
            self.runtime.named(name)
        except TeloError:
            return False
        return True

    def __iter__(self) -> Iterator[str]:
        return iter(list(self.runtime.program.unit.resources))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Telo: {', '.join(self) or 'nothing declared'}>"


@cache
def current() -> Telo:
    """The application that `%%telo` cells declare into."""
    telo = Telo()
    telo.runtime.shared(Session).asks_by_default = True
    return telo


def start_a_cell() -> None:
    """Identical requests are numbered from the start of each cell run."""
    for telo in list(_all):
        telo.runtime.shared(Samples).restart()


def read_manifest(path: str | os.PathLike[str]) -> Source:
    """A file, or a folder's `telo.yaml`."""
    file = Path(path).expanduser()
    return read_source(file / "telo.yaml" if file.is_dir() else file)


def _warned(report: Report) -> list[Declared]:
    for warning in report.warnings:
        # `warn` would print the calling line, and the key that it may hold.
        warnings.warn_explicit(warning, UserWarning, "<manifest>", 0)
    return report.declared
