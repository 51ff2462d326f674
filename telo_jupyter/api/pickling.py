"""A handle on its way to another process: its declarations and recording settings, no secret."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from telo_jupyter.api.export.locations import notebook_targets
from telo_jupyter.api.export.manifest import manifest_text
from telo_jupyter.calls.recording.layer import Recording
from telo_jupyter.calls.samples import Samples
from telo_jupyter.manifest.source import Source
from telo_jupyter.modules.ai.session import Session
from telo_jupyter.runtime.execute.runtime import Runtime


class Application(Protocol):
    """What a handle needs of its `Telo`."""

    runtime: Runtime
    identity: str

    def __init__(self, namespace: Mapping[str, Any]) -> None: ...

    def __getitem__(self, name: str) -> Any: ...

    def __contains__(self, name: str) -> bool: ...


# A worker unpickles a handle for each task, and should load its model only once.
_MAX_KEPT = 4
_kept: OrderedDict[_Pickled, Application] = OrderedDict()
_lock = threading.Lock()


@dataclass(frozen=True)
class _Pickled:
    #: Tells apart two applications that read alike but have other functions.
    origin: str
    manifest: str = field(repr=False)
    directory: Path
    recording: tuple[Path, str] | None
    #: Each `telo.record` starts afresh on the workers too.
    recording_identity: str
    asks_by_default: bool
    make: type[Application]


def reduce_handle(telo: Application, name: str) -> tuple[Any, ...]:
    runtime = telo.runtime
    declaration = runtime.named(name).declaration
    session, recording = runtime.shared(Session), runtime.shared(Recording)
    directory = declaration.fields.position.source.directory
    application = _Pickled(
        telo.identity,
        manifest_text(runtime, directory),
        directory,
        (recording.file.path, recording.mode) if recording.file else None,
        recording.identity,
        session.asks_by_default,
        type(telo),
    )
    # Only what this handle can reach: another tool may hold what cannot be pickled.
    needed, waiting = set(), [declaration.key]
    while waiting:
        needed.add(key := waiting.pop())
        waiting += runtime.program.needs[key].keys() - needed
    targets = (t for key in needed for t in notebook_targets(runtime.program.declarations[key]))
    names = sorted({target.partition(".")[0] for target in targets} & runtime.namespace.keys())
    objects = {name: runtime.namespace[name] for name in names}
    return _restore, (application, name, objects, runtime.shared(Samples).run_id)


def _restore(application: _Pickled, name: str, objects: dict[str, Any], run_id: str) -> Any:
    with _lock:
        if application not in _kept:
            _kept[application] = _rebuilt(application)
            if len(_kept) > _MAX_KEPT:
                _kept.popitem(last=False)
        telo = _kept[application]
        telo.runtime.namespace = {**telo.runtime.namespace, **objects}
        telo.runtime.shared(Samples).run_id = run_id
    return telo[name]


def _rebuilt(application: _Pickled) -> Application:
    telo = application.make({})
    telo.runtime.declare(Source(application.manifest, application.directory))
    session = telo.runtime.shared(Session)
    telo.runtime.shared(Samples).is_on_a_worker = True
    session.asks_by_default = application.asks_by_default
    if application.recording:
        telo.runtime.shared(Recording).start(*application.recording)
    return telo
