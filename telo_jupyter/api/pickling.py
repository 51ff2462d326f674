"""A handle on its way to another process: its declarations and recording settings, no secret."""

from __future__ import annotations

import threading
from collections import OrderedDict
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from telo_jupyter.api.export.manifest import manifest_text
from telo_jupyter.api.export.portability import notebook_targets
from telo_jupyter.calls.recording.recorder import Recorder
from telo_jupyter.manifest.source import Source
from telo_jupyter.modules.ai.session import Session

if TYPE_CHECKING:
    from collections.abc import Callable

    from telo_jupyter.api.application import Telo
    from telo_jupyter.api.handle import Handle

# A worker unpickles a handle for each task, and should load its model only once.
_MOST_KEPT = 4
_kept: OrderedDict[_Application, Telo] = OrderedDict()
_lock = threading.Lock()


@dataclass(frozen=True)
class _Application:
    #: Tells apart two applications that read alike but have other functions.
    origin: str
    manifest: str = field(repr=False)
    directory: Path
    recording: tuple[Path, str] | None
    #: Each `telo.record` starts afresh on the workers too.
    recorder: str | None
    asks_by_default: bool
    make: Callable[[dict[str, Any]], Telo]


def reduce_handle(handle: Handle) -> tuple[Any, ...]:
    runtime = handle.telo.runtime
    declaration = runtime.named(handle.name).declaration
    session = runtime.shared(Session)
    application = _Application(
        handle.telo.identity,
        manifest_text(runtime),
        declaration.fields.position.source.directory,
        (session.recorder.file.path, session.recorder.mode) if session.recorder else None,
        session.recorder.identity if session.recorder else None,
        session.asks_by_default,
        type(handle.telo),
    )
    # Only what this handle can reach: another tool may hold what cannot be pickled.
    needed, waiting = set(), [declaration.key]
    while waiting:
        needed.add(key := waiting.pop())
        waiting += runtime.program.needs[key].keys() - needed
    targets = (t for key in needed for t in notebook_targets(runtime.program.declarations[key]))
    names = sorted({target.partition(".")[0] for target in targets} & runtime.namespace.keys())
    return _restore, (application, handle.name, {name: runtime.namespace[name] for name in names})


def _restore(application: _Application, name: str, objects: dict[str, Any]) -> Handle:
    with _lock:
        if application not in _kept:
            _kept[application] = _rebuilt(application)
            if len(_kept) > _MOST_KEPT:
                _kept.popitem(last=False)
        telo = _kept[application]
        telo.runtime.namespace = {**telo.runtime.namespace, **objects}
    return telo[name]


def _rebuilt(application: _Application) -> Telo:
    telo = application.make({})
    telo.runtime.declare(Source(application.manifest, application.directory))
    session = telo.runtime.shared(Session)
    session.asks_by_default = application.asks_by_default
    if application.recording:
        session.recorder = Recorder(*application.recording, numbers_each_batch=True)
    return telo
