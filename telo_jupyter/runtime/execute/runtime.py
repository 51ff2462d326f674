"""One application: what is declared, and the instances that run."""

from __future__ import annotations

import atexit
import threading
import weakref
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeVar

from telo_jupyter.errors import TeloError, did_you_mean
from telo_jupyter.manifest.diagnostics import ManifestError, Mistakes
from telo_jupyter.manifest.lint import lint
from telo_jupyter.manifest.nodes import Document, dotted
from telo_jupyter.manifest.source import Source
from telo_jupyter.plugin import Controller, Json, Resource
from telo_jupyter.plugin.targets import find_target
from telo_jupyter.runtime.compile.application import TARGETS_KEY
from telo_jupyter.runtime.compile.linking import Program, link
from telo_jupyter.runtime.compile.scope import UnknownNameError
from telo_jupyter.runtime.compile.unit import APPLICATION, Unit, read_unit, written_name
from telo_jupyter.runtime.execute import bridge, controllers
from telo_jupyter.runtime.execute.evaluation import Evaluation
from telo_jupyter.runtime.execute.input import HiddenPrompt
from telo_jupyter.runtime.execute.instance import RuntimeInstance
from telo_jupyter.runtime.execute.threads.loop import refuse_on_loop, run_unattended
from telo_jupyter.secrets.environment import DeclaredSecrets, Environment
from telo_jupyter.secrets.typed_keys import typed_keys

T = TypeVar("T")


_runtimes: weakref.WeakSet[Runtime] = weakref.WeakSet()


@atexit.register
def _close_all() -> None:
    for runtime in list(_runtimes):
        runtime.close()


@dataclass(frozen=True)
class Declared:
    """What became of one document of a cell or file."""

    name: str
    kind: str
    change: Literal["new", "replaced", "unchanged"]


@dataclass(frozen=True)
class Report:
    declared: list[Declared]
    warnings: list[str]


class Runtime:
    def __init__(self, namespace: Mapping[str, Any]) -> None:
        self.namespace = namespace
        self.environment = Environment(HiddenPrompt().ask)
        self.program = Program()
        self._instances: dict[str, RuntimeInstance] = {}
        self._shared: dict[Callable[[], Any], Any] = {}
        self._declaring = threading.RLock()
        _runtimes.add(self)

    def declare(
        self, source: Source, mistakes: Mistakes | None = None, header_kind: str = APPLICATION
    ) -> Report:
        """Apply a cell or file, whole or not at all. Nothing starts."""
        refuse_on_loop()
        with self._declaring:
            mistakes = Mistakes() if mistakes is None else mistakes
            mistakes.declared = source
            try:
                added = read_unit(source, mistakes, header_kind)
                warnings = [*self._protect_typed_keys(added), *lint(source)]
                before, instances = self.program.unit, self._instances
                self._apply(link(before.plus(added), self.program, mistakes))
            except ManifestError as error:
                failure = controllers.as_telo_error(error, "", self.environment)
            except RecursionError:
                message = "This manifest's kinds or types extend each other too deeply."
                failure = TeloError("ERR_MANIFEST_VALIDATION_FAILED", message)
            else:
                return Report(self._changes(added, before, instances), warnings)
        raise failure

    def remove(self, name: str) -> None:
        refuse_on_loop()
        with self._declaring:
            unit = self.program.unit
            self.document(name)
            if users := self.users_of(name):
                message = f"'{name}' is in use. First remove or change: {', '.join(users)}."
                raise TeloError("ERR_RESOURCE_IN_USE", message)
            try:
                program = link(unit.minus(name), self.program, Mistakes())
            except ManifestError as error:
                failure = controllers.as_telo_error(error, "", self.environment)
                places = failure.message.partition("\n")[2]
                message = f"'{name}' is in use. Without it:\n{places}"
                raise TeloError("ERR_RESOURCE_IN_USE", message) from None
            self._apply(program)

    def users_of(self, name: str) -> list[str]:
        """The declared names that refer to `name`, themselves or through an inline resource."""
        owners = (
            key.partition("/")[0] for key, needs in self.program.needs.items() if name in needs
        )
        return [owner or "the application's targets" for owner in dict.fromkeys(owners)]

    def uses(self, name: str) -> list[str]:
        """What `name` refers to. An inline resource goes by its kind."""
        declarations = self.program.declarations
        found = []
        for each in declarations[name].with_inline() if name in declarations else ():
            for needed in map(declarations.__getitem__, self.program.needs[each.key]):
                if not needed.is_base:
                    found.append(needed.written_kind if "/" in needed.key else needed.name)
        return list(dict.fromkeys(found))

    def document(self, name: str) -> Document:
        unit = self.program.unit
        if name not in unit.resources and name not in unit.definitions:
            raise self._unknown(name)
        return unit.resources.get(name) or unit.definitions[name]

    def resource(self, key: str) -> Resource:
        if key not in self._instances:
            raise self._unknown(key)
        return self._instances[key].resource

    def named(self, name: str) -> RuntimeInstance:
        """By `Name`, or by `Alias.Name` for what a library exports."""
        try:
            key = self.program.scope.resource_key(name)
        except UnknownNameError:
            raise self._unknown(name) from None
        if not isinstance(key, str):
            raise self._unknown(name)
        return self._instances[key]

    def instances(self) -> list[RuntimeInstance]:
        """Each after all that it refers to."""
        return list(self._instances.values())

    def shared(self, factory: Callable[[], T]) -> T:
        if factory not in self._shared:
            self._shared.setdefault(factory, factory())
        return self._shared[factory]  # type: ignore[no-any-return]

    async def target(self, target: str, directory: Path) -> Any:
        find = partial(find_target, target, self.namespace, directory)
        # A plain name is only looked up; anything else runs the user's code.
        return find() if target.isidentifier() else await bridge.on_caller(find)

    async def run_targets(self) -> Json:
        """Check every variable and secret, then run the targets in order."""
        if TARGETS_KEY not in self._instances:
            message = (
                "There is nothing to run: list resources under a Telo.Application's 'targets'."
            )
            raise TeloError("ERR_NO_TARGETS", message)
        evaluation, faults = Evaluation(self, "The application"), []
        for section in ("variables", "secrets"):
            for name in self.program.unit.section(section):
                try:
                    await evaluation.entry(self.program.scope, section, name)
                except TeloError as error:
                    # A secret that is missing may not be needed: a replayed call reads none.
                    if not error.data:
                        faults.append(error.message)
        if faults:
            raise TeloError("ERR_MANIFEST_VALIDATION_FAILED", "\n".join(faults))
        return dict(await self._instances[TARGETS_KEY].call(Controller.run))

    def close(self) -> None:
        """Stop all that runs. The declarations stay, and start again when they are used."""
        self._stop(self.instances())

    def close_soon(self) -> None:
        if running := [each for each in self.instances() if each.is_running]:
            run_unattended(lambda: _stop_all(running))

    def _stop(self, instances: Iterable[RuntimeInstance]) -> None:
        if running := [each for each in instances if each.is_running]:
            bridge.run(lambda: _stop_all(running))

    def _apply(self, program: Program) -> None:
        kept: dict[str, RuntimeInstance] = {}
        changed: set[str] = set()
        for key in program.order:
            if program.needs[key] is self.program.needs.get(key):
                kept[key] = self._instances[key]
                continue
            declaration, old = program.declarations[key], self._instances.get(key)
            same = old is not None and old.declaration.fingerprint == declaration.fingerprint
            same = same and self.program.needs[key].keys() == program.needs[key].keys()
            if old is None or not same or changed & program.needs[key].keys():
                changed.add(key)
                kept[key] = RuntimeInstance(self, declaration)
            else:
                kept[key], old.declaration = old, declaration
        gone = [old for key, old in self._instances.items() if kept.get(key) is not old]
        self.program, self._instances = program, kept
        for scope in program.scope.with_libraries()[:-1]:
            self._protect_typed_keys(scope.unit)
        self.environment.declare(self._declared_secrets())
        for instance in gone:
            instance.retired = True
        self._stop(gone)

    def _declared_secrets(self) -> DeclaredSecrets:
        if self.program.unit.header.get("kind", APPLICATION) != APPLICATION:
            return DeclaredSecrets()  # A library that is checked alone has no values.
        secrets, variables = (
            self.program.unit.section(s).values() for s in ("secrets", "variables")
        )
        places = [*secrets, *variables, *(d.fields for d in self.program.declarations.values())]
        return DeclaredSecrets(
            {entry["env"] for entry in secrets},
            {entry["env"] for entry in variables},
            {place.position.source.directory for place in places},
            Evaluation(self, "The application").read_available_secrets,
        )

    def _protect_typed_keys(self, unit: Unit) -> list[str]:
        warnings = []
        documents = [*unit.resources.values(), *unit.definitions.values()]
        for fields in [unit.header, *(document.fields for document in documents)]:
            for key in typed_keys(fields):
                self.environment.protect(key.value)
                field = self.environment.redact(dotted(key.path))
                warnings.append(
                    f"{key.position}: {field} holds a key, which is saved with this "
                    "text. Put it in .env, declare it under secrets, and write "
                    '"${{ secrets.name }}".'
                )
        return warnings

    def _changes(
        self, added: Unit, before: Unit, instances: dict[str, RuntimeInstance]
    ) -> list[Declared]:
        def declared(name: str, kind: str, existed: bool, same: bool) -> Declared:
            if same:
                return Declared(name, kind, "unchanged")
            return Declared(name, kind, "replaced" if existed else "new")

        rows = []
        if added.header:
            header = self.program.unit.header
            name = str(written_name(header) or "")
            rows.append(declared(name, APPLICATION, bool(before.header), header == before.header))
        for name, document in added.definitions.items():
            old = before.definitions.get(name)
            same = old is not None and old.fields == document.fields
            rows.append(declared(name, document.fields["kind"], old is not None, same))
        for name, document in added.resources.items():
            same = instances.get(name) is self._instances[name]
            rows.append(declared(name, document.fields["kind"], name in instances, same))
        return rows

    def _unknown(self, name: str) -> TeloError:
        names = list(self.program.unit.resources)
        shown = [*names[:10], "..."] if len(names) > 10 else names
        listed = f" Declared: {', '.join(shown)}."
        nothing = " Nothing is declared yet: run a %%telo cell first."
        hint = did_you_mean(name, names) or (listed if names else nothing)
        return TeloError("ERR_RESOURCE_NOT_FOUND", f"No resource is named '{name}'.{hint}")


async def _stop_all(instances: list[RuntimeInstance]) -> None:
    for instance in reversed(instances):
        await instance.stop()
