"""Taking turns at a store, among calls and among kernels."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import apsw
import filelock

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.docs.store import VERSION, Store
from telo_jupyter.plugin import Context, Progress
from telo_jupyter.plugin.system import indexes
from telo_jupyter.plugin.system.folders import CACHE_VARIABLE, is_cache_on

P = ParamSpec("P")
T = TypeVar("T")

_POLL_SECONDS = 0.02


class StoreAccess:
    """One thread does all the work, so a step that was stopped ends before the next begins."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._thread = ThreadPoolExecutor(1, "telo-index")
        self._turn = asyncio.Lock()
        self._store: Store | None = None
        self._name = ""
        self._path: Path | None = None

    @asynccontextmanager
    async def opened(self, model: str, sources: str, dimensions: int) -> AsyncIterator[None]:
        """`model` and `sources` are digests. With the cache off, the store is temporary."""
        name = f"v{VERSION}-{model}-{sources}{indexes.SUFFIX}"
        async with self._turn:
            path = indexes.index_folder() / name if is_cache_on() else None
            try:
                async with self._locked(path):
                    await self._on_thread(self._open, name, path, dimensions)
                    yield
            except (apsw.Error, OSError) as error:
                raise _explained(error, path) from None

    async def run(
        self, method: Callable[Concatenate[Store, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        store = self._store
        assert store is not None
        return await self._on_thread(lambda: method(store, *args, **kwargs))

    def others_of_the_model(self) -> list[Path]:
        if self._path is None:
            return []
        model = self._name.rpartition("-")[0]
        return sorted(set(self._path.parent.glob(f"{model}-*{indexes.SUFFIX}")) - {self._path})

    @asynccontextmanager
    async def _locked(self, path: Path | None) -> AsyncIterator[None]:
        if path is None:
            yield
            return
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = filelock.FileLock(path.with_suffix(".lock"), thread_local=False)
        while not _acquired(lock):
            self._context.report(Progress(f"Another kernel is using {self._context.name}"))
            await asyncio.sleep(_POLL_SECONDS)
            self._context.report(None)
        try:
            yield
        finally:
            # Closed each time, since the cache may be cleared before the next.
            self._thread.submit(self._close)
            await asyncio.shield(self._on_thread(lock.release))

    def _open(self, name: str, path: Path | None, dimensions: int) -> None:
        if (name, path) != (self._name, self._path):
            self._close()
        if path:
            path.touch(mode=0o600)  # Its date says when it was last used.
            if name != self._name:
                indexes.prune()
        self._name, self._path = name, path
        self._store = self._store or Store(path, dimensions)

    def _close(self) -> None:
        store, self._store = self._store, None
        if store:
            store.close()

    def _on_thread(self, work: Callable[..., T], *args: Any) -> asyncio.Future[T]:
        return asyncio.wrap_future(self._thread.submit(work, *args))


def _acquired(lock: filelock.BaseFileLock) -> bool:
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        return False
    return True


def _explained(error: Exception, path: Path | None) -> InvokeError:
    if isinstance(error, apsw.CorruptError | apsw.NotADBError):
        fix = "Delete the file, or run %telo cache clear."
    else:
        fix = f"Try again, or set {CACHE_VARIABLE} to another folder."
    cause = error.strerror if isinstance(error, OSError) else error
    return InvokeError("ERR_FILE", f"The index {path or ''} cannot be used: {cause}. {fix}")
