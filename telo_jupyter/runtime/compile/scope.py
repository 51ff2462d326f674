"""What names mean inside one application or library."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from telo_jupyter.errors import TeloError, did_you_mean
from telo_jupyter.manifest import includes
from telo_jupyter.manifest.diagnostics import ManifestError, Mistakes
from telo_jupyter.manifest.nodes import Map
from telo_jupyter.manifest.parse import read_source
from telo_jupyter.manifest.source import Position
from telo_jupyter.plugin import Kind, Module
from telo_jupyter.runtime.compile import registry
from telo_jupyter.runtime.compile.datatypes import DataType, read_type
from telo_jupyter.runtime.compile.unit import BUILT_IN_KINDS, LIBRARY, Unit, read_unit

MAX_LIBRARIES = 200


class UnknownNameError(LookupError):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code

    def report(self, position: Position, mistakes: Mistakes) -> None:
        """An error with no code follows from a mistake that is reported elsewhere."""
        if self.code or not mistakes:
            mistakes.add(self.code or "UNDEFINED_KIND", str(self), position)


@dataclass(eq=False, repr=False)
class Scope:
    unit: Unit
    #: What goes before its resources' names to make them unique: nothing, or `Alias.`.
    prefix: str = ""
    #: A library's file, its importer, and the importer's entry for it.
    path: Path | None = None
    importer: Scope | None = None
    supplied: Map | None = None
    #: An installed module's name, a library, or `None` for an import that failed.
    imports: dict[str, str | Scope | None] = field(default_factory=dict)
    kinds: dict[str, Kind] = field(default_factory=dict)
    types: dict[str, DataType] = field(default_factory=dict)

    def with_libraries(self) -> list[Scope]:
        """Each library before its importer."""
        libraries = [scope for scope in self.imports.values() if isinstance(scope, Scope)]
        return [*(inner for scope in libraries for inner in scope.with_libraries()), self]

    def imported(self, alias: str) -> Module | Scope:
        if alias not in self.imports and alias not in registry.usual_aliases():
            registry.find_new_modules()
        source = self.imports.get(alias, registry.usual_aliases().get(alias))
        if source is None:
            known = ["Telo", "Self", *self.imports, *registry.usual_aliases()]
            hint = (
                did_you_mean(alias, known) or f" The aliases are {', '.join(sorted(set(known)))}."
            )
            # An import that failed has been reported where it stands.
            code = "" if alias in self.imports else "UNDEFINED_KIND"
            raise UnknownNameError(code, f"Nothing is imported as '{alias}'.{hint}")
        if isinstance(source, Scope):
            return source
        try:
            return Module(source, ()) if source == "type" else registry.load(source)
        except registry.UnknownModuleError as error:
            raise UnknownNameError("UNDEFINED_KIND", str(error)) from None

    def kind(self, written: str) -> Kind:
        alias, _, name = written.partition(".")
        if not name or alias == "Telo":
            hint = did_you_mean(written, self._all_kinds()) or self._kind_ending_in(name or alias)
            message = f"Unknown kind '{written}'.{hint or ' A kind is written Alias.Kind.'}"
            if written in BUILT_IN_KINDS:
                message = f"A {written} is a document of its own."
            raise UnknownNameError("UNDEFINED_KIND", message)
        home = self if alias == "Self" else self.imported(alias)
        if isinstance(home, Module):
            kinds = {kind.name: kind for kind in home.kinds}
            if name in home.unsupported:
                message = f"{written} is not supported. {home.unsupported[name]}"
                raise UnknownNameError("UNSUPPORTED_FEATURE", message)
        else:
            kinds = home.kinds if home is self else home._exported_kinds()
            if name in home.unit.definitions and name not in kinds and name not in home.types:
                code = "KIND_NOT_EXPORTED" if name in home.kinds else ""
                raise UnknownNameError(code, f"{alias} does not export the kind '{name}'.")
        if name not in kinds:
            written_kinds = [f"{alias}.{other}" for other in kinds]
            close = did_you_mean(name, kinds).replace("'", f"'{alias}.", 1)
            listed = f" {alias} has {', '.join(written_kinds) or 'no kinds'}."
            hint = self._kind_ending_in(name) or close or listed
            raise UnknownNameError("UNDEFINED_KIND", f"Unknown kind '{written}'.{hint}")
        return kinds[name]

    def resource_key(self, written: str) -> str | Kind:
        """The key of the resource that `!ref written` names, or a ready-made resource's kind."""
        alias, dot, name = written.removeprefix("Self.").partition(".")
        if not dot:
            if alias not in self.unit.resources:
                hint = did_you_mean(alias, self.unit.resources) or " Declare it first."
                message = f"No resource is named '{alias}'.{hint}"
                raise UnknownNameError("UNRESOLVED_REFERENCE", message)
            return self.prefix + alias
        try:
            home = self.imported(alias)
        except UnknownNameError as error:
            raise UnknownNameError(error.code and "UNRESOLVED_REFERENCE", str(error)) from None
        exported = home.resources if isinstance(home, Module) else home.exported("resources")
        if name not in exported:
            message = f"{alias} exports no resource '{name}'.{did_you_mean(name, exported)}"
            raise UnknownNameError("UNRESOLVED_REFERENCE", message)
        if isinstance(home, Module):
            return home.resources[name]
        return home.resource_key(home.exported("resources")[name])

    def data_type(self, node: Any, position: Position, mistakes: Mistakes) -> DataType:
        return read_type(node, position, partial(self._named_type, mistakes, ()), mistakes)

    def _named_type(
        self, mistakes: Mistakes, children: tuple[str, ...], name: str, position: Position
    ) -> DataType:
        alias, _, rest = name.partition(".")
        if rest and isinstance(library := self.imports.get(alias), Scope):
            return library._named_type(mistakes, (), rest, position)
        types = {
            key: document.fields
            for key, document in self.unit.definitions.items()
            if document.fields["kind"].endswith(".JsonSchema")
        }
        if name in children or name not in types:
            unknown = f"No type is named '{name}'.{did_you_mean(name, types)}"
            message = f"The type '{name}' extends itself." if name in children else unknown
            mistakes.add("UNRESOLVED_REFERENCE", message, position)
            return DataType({})
        if name not in self.types:
            named = partial(self._named_type, mistakes, (*children, name))
            self.types[name] = read_type(types[name], position, named, mistakes)
        return self.types[name]

    def exported(self, what: str) -> dict[str, str]:
        """The names that importers use, each with how it is written in here."""
        return {
            name.rpartition(".")[2]: name for name in self.unit.section("exports").get(what) or ()
        }

    def _exported_kinds(self) -> dict[str, Kind]:
        if self.unit.section("exports").get("kinds") is None:
            return self.kinds
        return {
            name: self.kind(written) if "." in written else self.kinds[name]
            for name, written in self.exported("kinds").items()
            if "." in written or name in self.kinds
        }

    def _all_kinds(self) -> list[str]:
        names = [*BUILT_IN_KINDS, *(f"Self.{name}" for name in self.kinds)]
        for alias in {**registry.usual_aliases(), **self.imports}:
            try:
                home = self.imported(alias)
                own = [k.name for k in home.kinds] if isinstance(home, Module) else home.kinds
            except UnknownNameError:
                continue
            names += [f"{alias}.{name}" for name in own]
        return names

    def _kind_ending_in(self, name: str) -> str:
        same = [kind for kind in self._all_kinds() if kind.lower().endswith(f".{name.lower()}")]
        return f" Did you mean '{same[0]}'?" if same else ""


def load_imports(scope: Scope, mistakes: Mistakes, loaded: list[Scope] | None = None) -> None:
    """Resolve the imports of `scope`, reading the libraries among them."""
    loaded = [] if loaded is None else loaded
    imports = scope.unit.section("imports")
    for alias, entry in imports.items():
        supplied = entry if isinstance(entry, Map) else Map(imports.value_at[alias])
        source = supplied.get("source", entry)
        at = supplied.value_at.get("source", supplied.position)
        scope.imports[alias] = None
        try:
            if source.startswith(("./", "../", "file://")) or Path(source).is_absolute():
                library = _read_library(scope, alias, source, at, mistakes)
                library.supplied = supplied
                loaded.append(library)
                if len(loaded) > MAX_LIBRARIES:
                    raise ValueError(f"Imports are past the limit of {MAX_LIBRARIES} libraries.")
                load_imports(library, mistakes, loaded)
                scope.imports[alias] = library
            else:
                scope.imports[alias] = registry.module_of_source(source)
        except ManifestError:
            raise
        except (registry.UnknownModuleError, TeloError, *includes.PATH_ERRORS) as error:
            mistakes.add("IMPORT_FAILED", str(error), at)
        else:
            _check_supplied(scope.imports[alias], supplied, alias, mistakes)


def _read_library(scope: Scope, alias: str, source: str, at: Position, mistakes: Mistakes) -> Scope:
    if source.startswith("file://"):
        from urllib.request import url2pathname

        source = url2pathname(urlsplit(source).path)
    path = (at.source.directory / source).resolve()
    path = path / "telo.yaml" if path.is_dir() else path
    outer: Scope | None = scope
    while outer is not None:
        if outer.path == path:
            raise ValueError(f"{path.name} imports itself, through this line.")
        outer = outer.importer
    unit = read_unit(read_source(path), mistakes, LIBRARY)
    if unit.header.get("kind") != LIBRARY:
        raise ValueError(f"{path} does not start with 'kind: Telo.Library'.")
    return Scope(unit, f"{scope.prefix}{alias}.", path, scope)


def _check_supplied(home: Any, supplied: Map, alias: str, mistakes: Mistakes) -> None:
    for section in ("variables", "secrets"):
        entries = home.unit.section(section) if isinstance(home, Scope) else {}
        given = supplied.get(section, {})
        for name in given:
            if name not in entries:
                message = f"{alias} has no '{name}' in its {section}.{did_you_mean(name, entries)}"
                mistakes.add("SCHEMA_VIOLATION", message, given.key_at[name])
        for name, entry in entries.items():
            if isinstance(entry, Map) and "default" not in entry and given.get(name) is None:
                message = f"{alias} needs a value: {{source: ..., {section}: {{{name}: ...}}}}"
                mistakes.add("SCHEMA_VIOLATION", message, supplied.position)
