"""The documents of one application or library: its merged header, and the rest by name."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import Field

from telo_jupyter.errors import TeloError, did_you_mean
from telo_jupyter.manifest import includes
from telo_jupyter.manifest.diagnostics import ManifestError, Mistakes
from telo_jupyter.manifest.expressions import Expression
from telo_jupyter.manifest.identifiers import name_fault
from telo_jupyter.manifest.nodes import Document, Map, Ref, walk
from telo_jupyter.manifest.parse import parse, read_source
from telo_jupyter.manifest.source import Position, Source
from telo_jupyter.plugin import Config, Json
from telo_jupyter.runtime.compile import variables
from telo_jupyter.runtime.compile.validation import validate_fields
from telo_jupyter.secrets.typed_keys import report_variable_names

APPLICATION, LIBRARY = "Telo.Application", "Telo.Library"
DEFINITION, ABSTRACT, TYPE = "Telo.Definition", "Telo.Abstract", "Telo.JsonSchema"
IMPORT = "Telo.Import"
BUILT_IN_KINDS = (APPLICATION, LIBRARY, IMPORT, DEFINITION, ABSTRACT, TYPE)

#: Sections that a second `Telo.Application` adds to, entry by entry.
MERGED_SECTIONS = ("metadata", "imports", "variables", "secrets")

_UNSUPPORTED = {
    "ports": "Serve handle.astream(...) from a Python web framework instead.",
    "logging": "Results hold the usage and the trace instead.",
    "lifecycle": "Resources live until they are replaced or their runtime closes.",
    "requires": "Remove it: Telo's own version is not checked here.",
    "integrity": "Remove it: modules are installed with pip, and nothing is downloaded.",
    "runtime": "Remove it: every controller runs in Python.",
    **dict.fromkeys(["files", "assets", "layers"], "Remove it: modules are not published here."),
}


class Import(Config):
    source: str = Field(description="An installed module, or the path of a Telo.Library.")
    variables: Json = Field({}, description="Values for a library's variables.")
    secrets: Json = Field({}, description="Values for a library's secrets.")


class Exports(Config):
    kinds: list[str] | None = Field(None, description="The kinds that importers see. Default: all.")
    resources: list[str] = Field([], description="The resources that importers see.")
    code: list[Json] = Field([], description="Code for Telo's controllers. It has no effect here.")


class _Header(Config):
    imports: dict[str, str | Import] = Field({}, description="Aliases, each with its source.")
    variables: Json = Field({}, description="What expressions read as `variables.name`.")
    secrets: Json = Field({}, description="What expressions read as `secrets.name`.")
    include: list[str] = Field([], description="Paths or globs of files with more resources.")


class Application(_Header):
    targets: list[Any] = Field([], description="What `run` runs, in order.")


class Library(_Header):
    exports: Exports = Field(
        default_factory=Exports.model_construct, description="What importers see."
    )


@dataclass(frozen=True)
class Unit:
    header: Map = field(default_factory=lambda: Map(Position(Source("", Path()), 0)))
    #: Kinds and types.
    definitions: dict[str, Document] = field(default_factory=dict)
    resources: dict[str, Document] = field(default_factory=dict)

    @property
    def is_empty(self) -> bool:
        return not (self.header or self.definitions or self.resources)

    def section(self, name: str) -> Map:
        section = self.header.get(name)
        return section if isinstance(section, Map) else Map(self.header.position)

    def plus(self, newer: Unit) -> Unit:
        header = self.header
        if newer.header:
            header = self.header.without()
            header.position = newer.header.position
            _merge(header, newer.header)
        definitions = (
            self.definitions | newer.definitions if newer.definitions else self.definitions
        )
        return Unit(header, definitions, self.resources | newer.resources)

    def minus(self, name: str) -> Unit:
        section = "resources" if name in self.resources else "definitions"
        rest: Any = {key: value for key, value in getattr(self, section).items() if key != name}
        return replace(self, **{section: rest})


def read_unit(source: Source, mistakes: Mistakes, header_kind: str = APPLICATION) -> Unit:
    """One cell or file, with the files that it includes."""
    unit = Unit(Map(Position(source, 0)))
    for document in parse(source, mistakes):
        _add_document(document, unit, header_kind, source.directory, mistakes)
    patterns = unit.header.pop("include", [])
    seen = {(source.directory / Path(source.name).name).resolve()}
    for index, pattern in enumerate(patterns):
        try:
            for path in includes.included_paths(pattern, source.directory):
                if path.resolve() not in seen:
                    seen.add(path.resolve())
                    included = replace(read_source(path), directory=source.directory)
                    for document in parse(included, mistakes):
                        _add_document(document, unit, None, source.directory, mistakes)
        except ManifestError:
            raise
        except (*includes.PATH_ERRORS, TeloError) as error:
            mistakes.add("INCLUDE_FAILED", str(error), patterns.value_at[index])
    return unit


def _add_document(
    document: Document, unit: Unit, header_kind: str | None, root: Path, mistakes: Mistakes
) -> None:
    fields = document.fields
    includes.embed_files(fields, root, mistakes)
    report_variable_names(fields, mistakes)
    kind = fields.get("kind")
    if not isinstance(kind, str):
        misspelt = next((key for key in fields if did_you_mean(key, ["kind"])), None)
        at = fields.value_at.get("kind") or fields.key_at.get(misspelt or "") or fields.position
        hint = " Did you mean 'kind'?" if misspelt and misspelt != "kind" else ""
        message = f"This document needs a kind, such as 'kind: Ai.Text'.{hint}"
        mistakes.add("MISSING_KIND_OR_NAME", message, at)
    elif header_kind is None and kind in BUILT_IN_KINDS and kind != TYPE:
        message = f"An included file holds resources only, not a {kind}."
        mistakes.add("SCHEMA_VIOLATION", message, fields.value_at["kind"])
    elif kind in (APPLICATION, LIBRARY) and kind != header_kind:
        message = (
            "A Telo.Library is saved in a file, and named under an application's 'imports'."
            if kind == LIBRARY
            else "Only a Telo.Library can be imported, and this is an application."
        )
        mistakes.add("SCHEMA_VIOLATION", message, fields.value_at["kind"])
    elif kind == header_kind:
        _add_header(fields.without(), unit.header, mistakes)
    elif kind == IMPORT:
        if alias := name_of(fields, mistakes):
            at = fields["metadata"].value_at["name"]
            header, imports = Map(fields.position), Map(fields.position)
            imports.put(alias, fields.without("kind", "metadata"), at, fields.position)
            header.put("imports", imports, at, at)
            _add_header(header, unit.header, mistakes)
    else:
        defines = kind in (DEFINITION, ABSTRACT, TYPE, "Type.JsonSchema")
        if name := name_of(fields, mistakes, of_type=defines):
            place = unit.definitions if defines else unit.resources
            if name in place:
                first = place[name].fields.position
                message = f"'{name}' is declared twice, here and at {first}."
                at = fields["metadata"].value_at["name"]
                mistakes.add("DUPLICATE_RESOURCE_NAME", message, at)
            place.setdefault(name, document)


def _add_header(fields: Map, header: Map, mistakes: Mistakes) -> None:
    kind = fields.get("kind", APPLICATION)
    if "kind" in fields and written_name(fields) is None:
        name_of(fields, mistakes)
    for key in [key for key, value in fields.items() if value is None]:
        del fields[key]  # A section whose entries are all commented out.
    imports = fields.get("imports")
    for entries in [fields, *(imports.values() if isinstance(imports, Map) else ())]:
        for key in _UNSUPPORTED.keys() & entries.keys() if isinstance(entries, Map) else ():
            message = f"'{key}' is not supported. {_UNSUPPORTED[key]}"
            mistakes.add("UNSUPPORTED_FEATURE", message, entries.key_at[key])
            del entries[key]
    before = len(mistakes)
    body = fields.without("kind", "metadata")
    validate_fields(Library if kind == LIBRARY else Application, body, kind, mistakes)
    for path, node in walk(fields):
        evaluated = path[:1] == ("targets",) or (path[:1] == ("imports",) and len(path) > 3)
        checked_below = path[:1] in [("variables",), ("secrets",)] and len(path) > 2
        if isinstance(node, Expression | Ref) and not (evaluated or checked_below):
            message = "This field takes no expression and no reference."
            mistakes.add("CEL_IN_NON_EVAL_FIELD", message, node.position)
    if len(mistakes) > before:
        # The resources cannot be checked against a header that cannot be read.
        mistakes.raise_if_any()
    for section in ("variables", "secrets"):
        for name, entry in fields.get(section, {}).items():
            check_name(name, fields[section].key_at[name], mistakes)
            variables.check_entry(entry, fields[section].value_at[name], kind == LIBRARY, mistakes)
    for alias in fields.get("imports", ()):
        at = fields["imports"].key_at[alias]
        if alias in ("Telo", "Self") or alias in header.get("imports", ()):
            mistakes.add("DUPLICATE_IMPORT_ALIAS", f"The alias '{alias}' is taken.", at)
        check_name(alias, at, mistakes, of_type=True)
    _merge(header, fields)


def _merge(header: Map, newer: Map) -> None:
    for key, value in newer.items():
        if key in MERGED_SECTIONS and isinstance(header.get(key), Map) and isinstance(value, Map):
            for name, entry in value.items():
                header[key].put(name, entry, value.key_at[name], value.value_at[name])
        elif key == "include" and key in header:
            for pattern, position in zip(value, value.value_at, strict=True):
                header[key].put(pattern, position)
        else:
            header.put(key, value, newer.key_at[key], newer.value_at[key])


def check_name(name: Any, position: Position, mistakes: Mistakes, *, of_type: bool = False) -> bool:
    if fault := name_fault(name):
        mistakes.add("INVALID_NAME", fault, position)
    elif of_type and not name[0].isupper():
        message = "The name of an alias, a kind or a type starts with a capital."
        mistakes.add("INVALID_TYPE_NAME", message, position)
    else:
        return True
    return False


def written_name(fields: Map) -> Any:
    metadata = fields.get("metadata")
    return metadata.get("name") if isinstance(metadata, Map) else None


def name_of(fields: Map, mistakes: Mistakes, *, of_type: bool = False) -> str | None:
    """A document's `metadata.name`, if it has a good one."""
    name = written_name(fields)
    if name is None:
        position = fields.key_at.get("metadata") or fields.key_at.get("name") or fields.position
        message = "This document needs a name: 'metadata: {name: MyName}'."
        mistakes.add("MISSING_KIND_OR_NAME", message, position)
        return None
    good = check_name(name, fields["metadata"].value_at["name"], mistakes, of_type=of_type)
    return str(name) if good else None
