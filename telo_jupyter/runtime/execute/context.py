"""The runtime as one controller sees it: `plugin.Context`."""

from collections import ChainMap
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, aclosing, contextmanager
from typing import Any, TypeVar

from telo_jupyter.calls.rows import current_row
from telo_jupyter.plugin import Instance, Progress, Stream
from telo_jupyter.plugin.calls import current_call
from telo_jupyter.plugin.system.context_variables import set_within
from telo_jupyter.runtime.compile.declaration import Declaration
from telo_jupyter.runtime.execute import bridge
from telo_jupyter.runtime.execute.evaluation import Evaluation
from telo_jupyter.runtime.execute.host import Host
from telo_jupyter.runtime.execute.input import ask
from telo_jupyter.runtime.execute.threads import user_threads
from telo_jupyter.secrets.recognising import is_key_variable

T = TypeVar("T")


class ControllerContext:
    def __init__(
        self,
        runtime: Host,
        instance: Instance,
        fields_of: Declaration,
        names: Mapping[str, Any],
        scope: Callable[[], AbstractAsyncContextManager[None]],
    ) -> None:
        self._runtime = runtime
        self._environment = runtime.environment
        # The resource's own declaration, or the `base` that its kind leads to, with its `self`.
        self._fields_of = fields_of
        self._names = names
        self._variables: dict[str, str | None] = {}
        self.scope = scope
        self.shared = runtime.shared
        self.secrets: dict[str, str] = {}
        #: The texts that reached the controller through here, and may hold a secret.
        self.given: set[str] = set()
        self.name = instance.name
        self.label = instance.label
        self.directory = fields_of.fields.position.source.directory

    def is_current(self) -> bool:
        variables, secret = self._variables, self._environment.known_secret
        if variables and self._environment.get_each(variables, self.directory) != variables:
            return False
        return all(secret(name, self.directory) == value for name, value in self.secrets.items())

    def key_variables(self) -> list[str]:
        """Those that the controller has read, and that hold a key."""
        read = {**self._variables, **self.secrets}
        return [
            name
            for name, value in read.items()
            if value
            and (name in self.secrets or is_key_variable(name) or self.redact(value) != value)
        ]

    def env(self, name: str) -> str | None:
        value = self._variables[name] = self._environment.get(name, self.directory)
        self.given.add(value or "")
        return value

    async def secret(self, name: str) -> str:
        while not (value := self._environment.known_secret(name, self.directory)):
            await self._environment.ask_for(name, self.directory, self.label)
        self.protect(value)
        self.secrets[name] = value
        return value

    def protect(self, value: str) -> None:
        self._environment.protect(value)
        self.given.add(value)

    def redact(self, text: str) -> str:
        return self._environment.redact(text)

    def report(self, progress: Progress | None) -> None:
        bridge.report(progress)

    async def on_caller(self, work: Callable[[], T]) -> T:
        return await bridge.on_caller(work)

    def caller_is_shared(self) -> bool:
        return bridge.caller_is_shared()

    async def on_worker(self, work: Callable[[], T]) -> T:
        return await user_threads.run_on_worker(work)

    async def on_user_loop(self, work: Callable[[], Awaitable[T]]) -> T:
        return await user_threads.run_async(work)

    def portable(self, stream: Stream) -> Stream:
        async def read() -> AsyncGenerator[Any, None]:
            async with aclosing(bridge.aiterate(aiter(stream))) as items:
                async for item in items:
                    yield item

        return Stream(read())

    async def ask(self, question: str, *, approval_id: str | None = None) -> str | None:
        return await bridge.on_caller(lambda: ask(question, question_id=approval_id))

    async def evaluate(self, field: Any, names: Mapping[str, Any]) -> Any:
        # An unchanged resource keeps running when the header changes, and must see the new one.
        declaration = self._runtime.program.declarations.get(self._fields_of.key, self._fields_of)
        scope: Mapping[str, Any] = ChainMap(names, self._names)  # type: ignore[arg-type]
        evaluation = Evaluation(self._runtime, self.label)
        value = await evaluation.value(field, declaration, scope)
        self.given.update(str(v) for key, v in evaluation.seen.items() if key[1] == "secrets")
        return value

    @contextmanager
    def outside_batch(self) -> Iterator[None]:
        with set_within(current_row, None), set_within(current_call, None):
            yield

    async def target(self, target: str) -> Any:
        return await self._runtime.target(target, self.directory)
