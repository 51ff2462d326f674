"""One resource as it was declared, checked on its own. `linking` checks it against the others."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from telo_jupyter.manifest.diagnostics import Mistakes
from telo_jupyter.manifest.expressions import Expression, ExpressionError, Read
from telo_jupyter.manifest.nodes import FieldPath, Map, Ref, dotted, map_leaves, walk
from telo_jupyter.manifest.source import Position
from telo_jupyter.plugin import Kind, RefersTo
from telo_jupyter.runtime.compile import kinds
from telo_jupyter.runtime.compile.datatypes import DataType, data_type
from telo_jupyter.runtime.compile.kinds import DefinedKind
from telo_jupyter.runtime.compile.names import name_of, written_name
from telo_jupyter.runtime.compile.scope import Scope, UnknownNameError
from telo_jupyter.runtime.compile.validation import MarkedFields, validate_fields
from telo_jupyter.secrets.typed_keys import typed_keys


@dataclass(eq=False, repr=False)
class Declaration:
    #: Unique in the runtime: `Name`, `Alias.Name`, or `Owner/field` for an inline resource.
    key: str
    name: str
    written_kind: str
    kind: Kind
    scope: Scope
    #: Without `kind` and `metadata`, and with a reference in the place of each inline resource.
    fields: Map
    #: Names that a surrounding `with` gives another meaning, each with its key.
    shadows: dict[str, str] = field(default_factory=dict)
    #: The key of the resource inside whose calls alone this one exists.
    scoped_to: str | None = None
    #: Set for the `base` of a definition, whose expressions read `self`.
    is_base: bool = False
    references: list[tuple[Ref, str | Kind]] = field(default_factory=list)
    reads: list[tuple[Expression, list[Read]]] = field(default_factory=list)
    #: The expressions that wait for a call, by `id`, each with the names that it may read.
    per_call: dict[int, frozenset[str]] = field(default_factory=dict)
    inline: list[Declaration] = field(default_factory=list)
    input_type: DataType | None = None
    output_type: DataType | None = None
    #: Equal for two declarations that mean the same.
    fingerprint: str = ""

    @property
    def label(self) -> str:
        return f"{self.name} ({self.written_kind})"

    @cached_property
    def typed_keys(self) -> list[str]:
        return [key.value for key in typed_keys(self.fields)]

    def with_inline(self) -> list[Declaration]:
        return [self, *(inner for each in self.inline for inner in each.with_inline())]


def report(error: UnknownNameError, position: Position, mistakes: Mistakes) -> None:
    """An error with no code follows from a mistake that is reported elsewhere."""
    if error.code or not mistakes:
        mistakes.add(error.code or "UNDEFINED_KIND", str(error), position)


def declare(
    key: str, name: str, written: Map, scope: Scope, mistakes: Mistakes, **rest: Any
) -> Declaration | None:
    at = written.value_at["kind"]
    try:
        kind = scope.kind(str(written["kind"]))
    except UnknownNameError as error:
        report(error, at, mistakes)
        return None
    if kinds.implementation(kind) is None:
        message = f"{written['kind']} is a contract. Declare a kind that extends it"
        example = ", such as Local.Model" * kinds.is_a(kind, "ai#Model")
        mistakes.add("UNDEFINED_KIND", f"{message}{example}.", at)
        return None
    fields = written.without("kind", "metadata")
    declaration = Declaration(key, name, written["kind"], kind, scope, fields, **rest)
    examine(declaration, mistakes)
    return declaration


def examine(declaration: Declaration, mistakes: Mistakes) -> None:
    """Check the fields, and find the references, inline resources and expressions in them."""
    kind, fields = declaration.kind, declaration.fields
    _take_types(declaration, mistakes)
    shape = kinds.shape_of(kind)
    found = validate_fields(shape, fields, declaration.written_kind, mistakes)
    _take_references(declaration, found, mistakes)
    behind = kinds.implementation(kind) or kind
    call_names = frozenset(behind.call_names(fields) if behind.call_names else ())
    for value, marker in found.per_call:
        for _, node in walk(value):
            if isinstance(node, Expression):
                declaration.per_call[id(node)] = call_names.union(marker.names)
    expected = {id(reference) for reference, _ in declaration.references}
    misplaced = {mistake.position for mistake in mistakes}
    unknown_keys = {mistake.position for mistake in mistakes if " has no field " in mistake.message}
    if behind.check:
        behind.check(fields, mistakes)
    for path, node in walk(fields):
        # Under a misspelt key, what an expression may read is not known.
        if isinstance(node, Expression) and not _is_unknown(fields, path, unknown_keys):
            try:
                declaration.reads.append((node, node.reads()))
            except ExpressionError as error:
                mistakes.add(error.code, str(error), node.position)
        elif isinstance(node, Ref) and id(node) not in expected:
            if isinstance(shape, dict):
                declaration.references.append((node, ""))
            elif node.position not in misplaced and not _is_unknown(fields, path, misplaced):
                message = f"{dotted(path)} takes no reference."
                mistakes.add("INVALID_REFERENCE_FORM", message, node.position)
    plain = sorted(map_leaves(fields, lambda leaf: leaf).items())
    types = declaration.input_type, declaration.output_type
    directory = fields.position.source.directory
    declaration.fingerprint = repr(
        (
            kinds.fingerprint(kind),
            declaration.written_kind,
            declaration.name,
            plain,
            types,
            directory,
        )
    )


def _is_unknown(node: Any, path: FieldPath, misplaced: set[Position]) -> bool:
    """Whether a key or a value on the way to `path` has been reported already."""
    for step in path:
        if node.value_at[step] in misplaced or getattr(node, "key_at", {}).get(step) in misplaced:
            return True
        node = node[step]
    return False


def _take_types(declaration: Declaration, mistakes: Mistakes) -> None:
    fields = declaration.fields
    for key, attribute in (("inputType", "input_type"), ("outputType", "output_type")):
        inherited = (getattr(each, attribute, None) for each in kinds.lineage(declaration.kind))
        found = next(filter(None, inherited), None)
        if key in fields and kinds.takes_types(declaration.kind):
            found = data_type(fields.pop(key), fields.value_at[key], declaration.scope, mistakes)
        setattr(declaration, attribute, found)


def _take_references(declaration: Declaration, found: MarkedFields, mistakes: Mistakes) -> None:
    paths = {id(node): path for path, node in walk(declaration.fields) if isinstance(node, Map)}
    references = list({id(value): (value, marker) for value, marker in found.references}.values())
    for value, marker in references:
        if marker.scoped and isinstance(value, Map) and (name := name_of(value, mistakes)):
            key = f"{declaration.key}/{dotted(paths[id(value)])}"
            declaration.shadows = {**declaration.shadows, name: key}
    for value, marker in references:
        if isinstance(value, Map):
            value = _hoist(declaration, value, paths[id(value)], marker, mistakes)
        if isinstance(value, Ref):
            declaration.references.append((value, _wanted(declaration, marker, value, mistakes)))
        elif value is not None and not declaration.is_base:
            message = "A reference is written '!ref Name'. An expression cannot stand for one."
            mistakes.add("INVALID_REFERENCE_FORM", message, value.position)


def _hoist(
    owner: Declaration, written: Map, path: FieldPath, marker: RefersTo, mistakes: Mistakes
) -> Ref | None:
    """Make an inline resource a declaration of its own, and leave a reference in its place."""
    parent: Any = owner.fields
    for step in path[:-1]:
        parent = parent[step]
    parent[path[-1]] = None
    if "name" in written:
        message = f"A reference is written '!ref {written['name']}'."
        mistakes.add("INVALID_REFERENCE_FORM", message, written.position)
        return None
    key = f"{owner.key}/{dotted(path)}"
    name = str(written_name(written) or "_".join(map(str, [owner.name, *path])))
    scoped_to = owner.key if marker.scoped else owner.scoped_to
    inline = declare(
        key, name, written, owner.scope, mistakes, shadows=owner.shadows, scoped_to=scoped_to
    )
    if inline is None:
        return None
    owner.inline.append(inline)
    parent[path[-1]] = reference = Ref(key, written.position)
    return reference


def _wanted(declaration: Declaration, marker: RefersTo, at: Ref, mistakes: Mistakes) -> str | Kind:
    """The kind that a field takes. A definition names it in the words of its own library."""
    behind = kinds.implementation(declaration.kind)
    wanted = marker.kind
    if not isinstance(behind, DefinedKind) or not wanted or wanted.startswith("Telo."):
        return wanted
    if "#" in wanted:
        return "" if wanted.startswith("telo#") else wanted.rpartition("/")[2]
    try:
        return behind.scope.kind(wanted)
    except UnknownNameError as error:
        report(error, at.position, mistakes)
        return ""
