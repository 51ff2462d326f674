"""Evaluating a declaration's expressions. A secret or a snapshot is fetched only if it is read."""

from collections import ChainMap
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from telo_jupyter.errors import TeloError, UncodedError
from telo_jupyter.manifest.diagnostics import Diagnostic
from telo_jupyter.manifest.expressions import Expression, ExpressionError
from telo_jupyter.manifest.nodes import Ref, map_leaves, plain_copy, walk
from telo_jupyter.runtime.compile import variables
from telo_jupyter.runtime.compile.declaration import Declaration
from telo_jupyter.runtime.compile.linking import key_of
from telo_jupyter.runtime.compile.scope import Scope
from telo_jupyter.runtime.execute.host import Host
from telo_jupyter.secrets.excerpts import Excerpts


class _NeedsAwait(BaseException):
    """Evaluation is sync. It stops with this to have something awaited, and is then repeated."""

    def __init__(self, fetch: Callable[[], Awaitable[None]]) -> None:
        self.fetch = fetch


class _Lazy(Mapping[str, Any]):
    def __init__(self, names: Iterable[str], read: Callable[[str], Any]) -> None:
        self._names = dict.fromkeys(names)
        self._read = read

    def __getitem__(self, name: str) -> Any:
        if name not in self._names:
            raise KeyError(name)
        return self._read(name)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


class Evaluation:
    """Reads the globals as they are now, and remembers what it read."""

    def __init__(self, runtime: Host, label: str, *, without_secrets: bool = False) -> None:
        self.runtime = runtime
        self.label = label
        #: Secrets and snapshots are left out, so that nothing is asked for and nothing starts.
        self.without_secrets = without_secrets
        self.seen: dict[tuple[str, str, str], Any] = {}
        #: For the variable of each secret that was read: the secret, and its folder.
        self.secrets: dict[str, tuple[str, Path]] = {}
        self._snapshots: dict[str, Any] = {}

    async def value(self, node: Any, declaration: Declaration, names: Mapping[str, Any]) -> Any:
        """`node` with every expression evaluated."""
        return await self._fetching_as_needed(lambda: self._evaluate(node, declaration, names, {}))

    async def fields(self, declaration: Declaration, names: Mapping[str, Any]) -> Any:
        """The fields, with references as live instances and per-call expressions left alone."""
        waiting = declaration.per_call
        return await self._fetching_as_needed(
            lambda: self._evaluate(declaration.fields, declaration, names, waiting)
        )

    async def is_current(self) -> bool:
        """Whether reading the same globals again gives the same values."""
        if not self.seen:
            return True
        again = Evaluation(self.runtime, self.label)
        scopes = {scope.prefix: scope for scope in self.runtime.program.scope.with_libraries()}
        for (prefix, section, name), value in self.seen.items():
            if prefix not in scopes:
                return False
            if await again.entry(scopes[prefix], section, name) != value:
                return False
        return True

    async def entry(self, scope: Scope, section: str, name: str) -> Any:
        return await self._fetching_as_needed(lambda: self._read(scope, section, name))

    def read_available_secrets(self) -> None:
        """Read, and so protect, each secret that has a value. A fault waits until it is needed."""
        for scope in self.runtime.program.scope.with_libraries():
            for name in scope.unit.section("secrets"):
                with suppress(TeloError, _NeedsAwait):
                    self._read(scope, "secrets", name)

    async def _fetching_as_needed(self, compute: Callable[[], Any]) -> Any:
        while True:
            try:
                return compute()
            except _NeedsAwait as pause:
                fetch = pause.fetch
            await fetch()

    def _evaluate(
        self,
        node: Any,
        declaration: Declaration,
        names: Mapping[str, Any],
        waiting: Mapping[int, Any],
    ) -> Any:
        def leaf(value: Any) -> Any:
            if isinstance(value, Ref):
                return self.runtime.resource(key_of(value.name, declaration))
            if not isinstance(value, Expression) or id(value) in waiting:
                return value
            scope = self._globals(declaration.scope, declaration.scoped_names)
            return self._expression(value, ChainMap(names, scope))  # type: ignore[arg-type]

        return map_leaves(node, leaf)

    def _expression(self, expression: Expression, scope: Mapping[str, Any]) -> Any:
        if self.without_secrets and any(
            root in ("secrets", "resources") for root, _ in expression.reads()
        ):
            return str(expression)
        try:
            return expression.evaluate(scope)
        except TeloError:
            if self.without_secrets:
                return str(expression)  # A variable is not set, which a replay can do without.
            raise
        except ExpressionError as error:
            place = Diagnostic(error.code, f"in {self.label}", expression.position)
            origin = Excerpts(self.runtime.environment.protected).show(place)
            raise UncodedError.of(f"{expression} failed. {error}", origin) from None

    def _globals(self, scope: Scope, scoped_names: Mapping[str, str]) -> Mapping[str, Any]:
        def resource(name: str) -> Any:
            if name in scoped_names:
                return self._snapshot(scoped_names[name])
            return self._read(scope, "resources", name)

        def root(section: str) -> Any:
            if section == "module":
                return self._read(scope, section, "")
            if section == "resources":
                return _Lazy([*scope.unit.resources, *scope.imports, *scoped_names], resource)
            return _Lazy(scope.unit.section(section), partial(self._read, scope, section))

        return _Lazy(["variables", "secrets", "resources", "module"], root)

    def _read(self, scope: Scope, section: str, name: str) -> Any:
        value: Any
        if section == "module":
            value = plain_copy(scope.unit.section("metadata"))
        elif section == "resources" and name not in scope.unit.resources:
            return self._import(scope.imports.get(name))
        elif section == "resources":
            value = self._snapshot(scope.prefix + name)
        elif name not in scope.unit.section(section):
            return None
        elif scope.importer is None:
            value = self._from_environment(scope, section, name)
        else:
            value = self._from_importer(scope, scope.importer, section, name)
        if section == "secrets":
            for _, text in walk(value):
                if isinstance(text, str | int) and not self.without_secrets:
                    self.runtime.environment.protect(str(text))
        self.seen[scope.prefix, section, name] = value
        return value

    def _import(self, library: Any) -> Mapping[str, Any]:
        if not isinstance(library, Scope):
            return {}
        exported = library.exported("resources")

        def member(name: str) -> Any:
            if name not in exported:
                return self._globals(library, {})[name]
            alias, _, rest = exported[name].removeprefix("Self.").partition(".")
            found = self._read(library, "resources", alias)
            return found[rest] if rest else found

        return _Lazy(["variables", "secrets", *exported], member)

    def _snapshot(self, key: str) -> Any:
        async def fetch() -> None:
            self._snapshots[key] = await self.runtime.resource(key).snapshot()

        if key not in self._snapshots:
            raise _NeedsAwait(fetch)
        return self._snapshots[key]

    def _from_environment(self, scope: Scope, section: str, name: str) -> Any:
        entry, environment = scope.unit.section(section)[name], self.runtime.environment
        variable, directory = entry["env"], entry.position.source.directory
        if section == "secrets" and self.without_secrets:
            return f"${{{{ secrets.{name} }}}}"
        if environment.has_unread_pipes(directory):
            raise _NeedsAwait(lambda: environment.read_pipes(directory))
        if section == "secrets":
            self.secrets[variable] = name, directory
            text = environment.known_secret(variable, directory)
        else:
            text = environment.get(variable, directory)
        if text is None and "default" in entry:
            return plain_copy(entry["default"])
        if text is None and section == "secrets":
            raise _NeedsAwait(lambda: environment.ask_for(variable, directory, self.label))
        try:
            if text is None:
                raise ValueError("is not set. Set it in the environment or .env, or give a default")
            return variables.from_text(entry, text)
        except ValueError as error:
            message = f"{self.label} needs {section}.{name}, and {variable} {error}."
            raise TeloError("ERR_MANIFEST_VALIDATION_FAILED", message) from None

    def _from_importer(self, scope: Scope, importer: Scope, section: str, name: str) -> Any:
        entry, outer = scope.unit.section(section)[name], self._globals(importer, {})
        given = scope.supplied.get(section, {}).get(name) if scope.supplied else None
        value = map_leaves(
            given,
            lambda leaf: self._expression(leaf, outer) if isinstance(leaf, Expression) else leaf,
        )
        if value is None and "default" in entry:
            return plain_copy(entry["default"])
        if not self.without_secrets and (why := variables.violation(entry, value)):
            message = f"{scope.prefix}{section}.{name}, which {self.label} needs, {why}."
            raise TeloError("ERR_MANIFEST_VALIDATION_FAILED", message)
        return value
