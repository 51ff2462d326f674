"""What the runtime gives a controller."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

from telo_jupyter.plugin.values import Stream

T = TypeVar("T")


@dataclass(frozen=True)
class Progress:
    """How far a long preparation, such as a download, has come."""

    label: str
    done: int = 0
    total: int | None = None
    #: "B" for bytes, otherwise a plural noun.
    unit: str = "B"
    #: Shown after the amount, such as a rate.
    note: str = ""


class Context(Protocol):
    """The runtime, as the controller of one resource sees it."""

    @property
    def name(self) -> str:
        """The resource's name."""

    @property
    def label(self) -> str:
        """How messages name the resource: `Gpt4o (AiOpenai.OpenaiModel)`."""

    @property
    def directory(self) -> Path:
        """Where the resource's relative paths start."""

    def env(self, name: str) -> str | None:
        """A variable of the environment or `.env`. The resource restarts when it changes."""

    async def secret(self, name: str) -> str:
        """As `env`, then a hidden prompt, then an error. The value is protected."""

    def protect(self, value: str) -> None:
        """Keep `value` out of every error, snapshot and answer from now on."""

    def redact(self, text: str) -> str:
        """`text` with each protected value replaced. Call it before shortening a text."""

    def report(self, progress: Progress | None) -> None:
        """Show progress to whoever waits for the current call. `None` removes the bar."""

    async def on_caller(self, work: Callable[[], T]) -> T:
        """Run `work` on the thread that waits for the current call."""

    def caller_is_shared(self) -> bool:
        """Whether that thread awaits other calls too, which `on_caller` would hold up."""

    async def on_worker(self, work: Callable[[], T]) -> T:
        """Run `work` on a thread of its own."""

    async def on_user_loop(self, work: Callable[[], Awaitable[T]]) -> T:
        """Run a user's async code where, if it blocks, it can be stopped and holds up no model."""

    def portable(self, stream: Stream) -> Stream:
        """`stream`, for code under `on_user_loop` to read."""

    async def ask(self, question: str, *, approval_id: str | None = None) -> str | None:
        """A person's typed answer, or `None` where nobody can answer.

        With a random `approval_id`, a notebook also offers buttons that answer "y", "a" or "n".
        """

    async def evaluate(self, field: Any, names: Mapping[str, Any]) -> Any:
        """The value of a `PerCall` field, with `names` in scope beside the globals."""

    async def target(self, target: str) -> Any:
        """The Python object that `name`, `package.module:name` or `./file.py:name` names now."""

    def scope(self) -> AbstractAsyncContextManager[None]:
        """Inside it, the resources of the `scoped` fields exist afresh."""

    def outside_batch(self) -> AbstractContextManager[None]:
        """Calls made inside prepare for all rows, so they count towards no row and no call."""

    def shared(self, factory: Callable[[], T]) -> T:
        """The one object that `factory` makes for all resources of this runtime."""
