"""The life of one resource: built on first use, built again when what it read changes, closed."""

from __future__ import annotations

import asyncio
import os
import warnings
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from types import AsyncGeneratorType, GeneratorType
from typing import Any, TypeVar

from telo_jupyter.calls import layers
from telo_jupyter.calls.recording.layer import Recording
from telo_jupyter.errors import InvokeError, TeloError
from telo_jupyter.manifest.nodes import map_leaves, texts_in, walk
from telo_jupyter.plugin import Controller, Json, Kind, Progress, Resource, Stream
from telo_jupyter.plugin.calls import Call, PaidController, Parts
from telo_jupyter.plugin.calls.unrecorded import is_unrecorded
from telo_jupyter.runtime.compile import kinds
from telo_jupyter.runtime.compile.declaration import Declaration
from telo_jupyter.runtime.compile.kinds import DefinedKind
from telo_jupyter.runtime.compile.validation import build
from telo_jupyter.runtime.execute import bridge, controllers
from telo_jupyter.runtime.execute.context import ControllerContext
from telo_jupyter.runtime.execute.evaluation import Evaluation
from telo_jupyter.runtime.execute.host import Host
from telo_jupyter.runtime.execute.refused_keys import is_a_refused_key, note_refused_keys
from telo_jupyter.runtime.execute.settings import settings_of

T = TypeVar("T")


@dataclass
class _Running:
    controller: Any
    context: ControllerContext
    evaluation: Evaluation
    #: A definition, and the class that its target named when the controller was built.
    definition: DefinedKind | None = None
    own_class: Any = None
    pid: int = field(default_factory=os.getpid)
    #: The call that last found it current. One look serves all the steps or rows of a call.
    last_checked_by: object = None


@dataclass
class _Slot:
    running: _Running | None = None
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


_scoped_slots: ContextVar[Mapping[RuntimeInstance, _Slot]] = ContextVar("telo_scoped")


class RuntimeInstance:
    def __init__(self, runtime: Host, declaration: Declaration) -> None:
        self.runtime = runtime
        self.declaration = declaration
        self.name = declaration.name
        self.label = declaration.label
        self.retired = False
        self.resource: Resource = kinds.resource_class(declaration.kind)(self)
        self._slot = _Slot()

    @property
    def is_running(self) -> bool:
        return self._slot.running is not None

    def is_a(self, kind: str) -> bool:
        return kinds.is_a(self.declaration.kind, kind)

    def shared(self, factory: Callable[[], T]) -> T:
        return self.runtime.shared(factory)

    def send(self, call: Call) -> Parts:
        return layers.send(call)

    @property
    def is_recording(self) -> bool:
        return self.shared(Recording).file is not None and not is_unrecorded.get()

    @property
    def has_fixed_code(self) -> bool:
        lineage = kinds.lineage(self.declaration.kind)
        return not any(isinstance(kind, DefinedKind) and kind.target for kind in lineage)

    def report(self, progress: Progress | None) -> None:
        bridge.report(progress)

    def protected(self) -> Sequence[str]:
        return self.runtime.environment.protected

    def secrets_in(self, value: Any) -> Sequence[str]:
        return self.runtime.environment.protected_in(texts_in(value))

    def given(self) -> list[str]:
        slot = self._current_slot()
        texts = list(slot.running.context.given) if slot and slot.running else []
        for other in self.referred():
            texts += other.instance.given()
        return texts

    def referred(self) -> list[Resource]:
        needs = self.runtime.program.needs.get(self.declaration.key, ())
        return [self.runtime.resource(key) for key in needs]

    async def settings(self) -> Json:
        return await settings_of(self.runtime, self.declaration)

    async def tariff(self) -> Json | None:
        try:
            has_one = await self.has(PaidController.tariff)
        except TeloError:
            if not self.has_fixed_code:
                raise
            return await self._tariff_without_secrets()
        return await self.call(PaidController.tariff) if has_one else None

    async def _tariff_without_secrets(self) -> Json | None:
        """From a controller that is built for this alone, with a placeholder for each secret."""
        slot = _Slot(running := await self._start(without_secrets=True))
        try:
            tariff = getattr(running.controller, PaidController.tariff.__name__, None)
            return dict(await controllers.call(tariff)) if tariff else None
        finally:
            await self._stop(slot)

    async def input_schema(self) -> Json | None:
        if self.declaration.input_type:
            return self.declaration.input_type.schema
        if await self.has(Controller.input_schema):
            return dict(await self.call(Controller.input_schema))
        return None

    async def has(self, method: Callable[..., Any]) -> bool:
        try:
            return callable(getattr(await self._controller(), method.__name__, None))
        except (Exception, SystemExit) as error:
            failure = self._failure(error)
        raise failure

    async def call(self, method: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        try:
            own = partial(await self._method(method), **kwargs)
            if method.__name__ == Controller.invoke.__name__:
                return await self._invoke(own, *args)
            result = await controllers.call(own, *args)
            is_snapshot = method.__name__ == Controller.snapshot.__name__
            return self.runtime.environment.redact_values(result) if is_snapshot else result
        except (Exception, SystemExit) as error:
            failure = self._failure(error)
        raise failure

    def iterate(
        self, method: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> AsyncGenerator[Any, None]:
        async def source() -> Any:
            return await controllers.call(partial(await self._method(method), **kwargs), *args)

        return controllers.guarded_items(source, self._failure)

    @asynccontextmanager
    async def scope(self, key: str) -> AsyncIterator[None]:
        inner = [each for each in self.runtime.instances() if each.declaration.scoped_to == key]
        slots = {instance: _Slot() for instance in inner}
        token = _scoped_slots.set({**_scoped_slots.get({}), **slots})
        try:
            yield
        finally:
            _scoped_slots.reset(token)
            for instance, slot in reversed(slots.items()):
                await instance._stop(slot)

    async def stop(self) -> None:
        await self._stop(self._slot)

    async def _invoke(self, invoke: Callable[..., Any], inputs: Any) -> Any:
        takes, gives = self.declaration.input_type, self.declaration.output_type
        if takes:
            inputs = takes.with_defaults(inputs)
            takes.check(inputs, "ERR_INPUT_INVALID", f"The inputs of {self.label} do not fit")
        result = await controllers.call(invoke, inputs)
        if isinstance(result, dict) and any(map(_is_generator, result.values())):
            result = map_leaves(result, self._as_stream)
        if gives:
            gives.check(result, "ERR_OUTPUT_INVALID", f"The result of {self.label} does not fit")
        return result

    def _as_stream(self, value: Any) -> Any:
        async def source() -> Any:
            return value

        is_stream = _is_generator(value)
        return Stream(controllers.guarded_items(source, self._failure)) if is_stream else value

    async def _method(self, declared: Callable[..., Any]) -> Callable[..., Any]:
        name = declared.__name__
        method: Callable[..., Any] | None = getattr(await self._controller(), name, None)
        if not callable(method):
            raise InvokeError("ERR_INVALID_REFERENCE", f"{self.label} has no method {name}().")
        return method

    def _current_slot(self) -> _Slot | None:
        return _scoped_slots.get({}).get(self) if self.declaration.scoped_to else self._slot

    async def _controller(self) -> Any:
        slot = self._current_slot()
        if slot is None:
            message = f"{self.label} lives only while the steps beside its 'with' run."
            raise InvokeError("ERR_INVALID_REFERENCE", message)
        call = bridge.call_identity()
        if slot.running and slot.running.last_checked_by is call and not self.retired:
            return slot.running.controller
        await self.runtime.environment.read_pipes()
        async with bridge.holding(slot.lock):
            if slot.running and not await self._is_current(slot.running):
                await self._stop(slot)
            if slot.running is None and not self.retired:
                slot.running = await self._start()
            if self.retired or slot.running is None:
                await self._stop(slot)
                message = f"{self.label} was replaced or removed during this call. Call again."
                raise InvokeError("ERR_INVOKE_CANCELLED", message)
            slot.running.last_checked_by = call
            return slot.running.controller

    async def _is_current(self, running: _Running) -> bool:
        if running.pid != os.getpid() or not running.context.is_current():
            return False
        if running.definition and await self._class_of(running.definition) is not running.own_class:
            return False
        return await running.evaluation.is_current()

    async def _start(self, *, without_secrets: bool = False) -> _Running:
        evaluation = Evaluation(self.runtime, self.label, without_secrets=without_secrets)
        declaration, names = self.declaration, dict[str, Any]()
        while True:
            values = await evaluation.fields(declaration, names)
            shape = kinds.shape_of(declaration.kind)
            config = build(shape, values, declaration.fields, declaration.written_kind)
            kind: Kind | None = kinds.implementation(declaration.kind)
            if not (isinstance(kind, DefinedKind) and kind.base):
                break
            declaration, names = kind.base, {"self": {"name": self.name, **config}}
        scope = partial(self.scope, declaration.key)
        context = ControllerContext(self.runtime, self, declaration, names, scope)
        context.given.update(str(v) for _, v in walk(values) if isinstance(v, str | int))
        if isinstance(kind, DefinedKind):
            own_class = await self._class_of(kind)
            controller = await controllers.call(own_class, config)
            return _Running(controller, context, evaluation, kind, own_class)
        assert kind is not None and kind.controller is not None
        return _Running(kind.controller(config, context), context, evaluation)

    async def _class_of(self, kind: DefinedKind) -> Any:
        return await self.runtime.target(kind.target or "", kind.directory)

    async def _stop(self, slot: _Slot) -> None:
        running, slot.running = slot.running, None
        # After a fork, what the controller started belongs to the parent.
        if running and running.pid == os.getpid() and hasattr(running.controller, "close"):
            try:
                await controllers.call(running.controller.close)
            except (Exception, SystemExit) as error:
                message = f"Closing {self.label} failed: {self._failure(error)}"
                warnings.warn(message, RuntimeWarning, stacklevel=1)

    def _failure(self, error: BaseException) -> TeloError:
        failure = controllers.as_telo_error(error, self.label, self.runtime.environment)
        slot = self._current_slot()
        if slot and slot.running and is_a_refused_key(failure):
            running = slot.running
            note_refused_keys(failure, running.evaluation, running.context)
            running.last_checked_by = None
        return failure


def _is_generator(value: Any) -> bool:
    return isinstance(value, GeneratorType | AsyncGeneratorType)
