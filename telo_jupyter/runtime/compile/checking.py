"""Checking one resource on its own. `linking` checks it against the others."""

from typing import Any

from telo_jupyter.manifest.diagnostics import Mistakes
from telo_jupyter.manifest.expressions import Expression, ExpressionError
from telo_jupyter.manifest.nodes import FieldPath, Map, Ref, dotted, walk
from telo_jupyter.manifest.source import Position
from telo_jupyter.plugin import Kind, RefersTo
from telo_jupyter.runtime.compile import kinds
from telo_jupyter.runtime.compile.declaration import Declaration
from telo_jupyter.runtime.compile.kinds import DefinedKind
from telo_jupyter.runtime.compile.scope import Scope, UnknownNameError
from telo_jupyter.runtime.compile.unit import name_of, written_name
from telo_jupyter.runtime.compile.validation import MarkedFields, validate_fields


def declare(
    key: str, name: str, written: Map, scope: Scope, mistakes: Mistakes, **rest: Any
) -> Declaration | None:
    at = written.value_at["kind"]
    try:
        kind = scope.kind(str(written["kind"]))
    except UnknownNameError as error:
        error.report(at, mistakes)
        return None
    if kinds.implementation(kind) is None:
        example = kinds.inherited(kind, "example")
        hint = f", such as {example}" if example else ""
        message = f"{written['kind']} is a contract. Declare a kind that extends it{hint}."
        mistakes.add("UNDEFINED_KIND", message, at)
        return None
    fields = written.without("kind", "metadata")
    declaration = Declaration(key, name, written["kind"], kind, scope, fields, **rest)
    check_declaration(declaration, mistakes)
    return declaration


def check_declaration(declaration: Declaration, mistakes: Mistakes) -> None:
    """Check the fields, and find the references, inline resources and expressions in them."""
    kind, fields = declaration.kind, declaration.fields
    implementation = kinds.implementation(kind) or kind
    _add_default_references(fields, implementation)
    _take_types(declaration, mistakes)
    shape = kinds.shape_of(kind)
    found = validate_fields(shape, fields, declaration.written_kind, mistakes)
    _take_references(declaration, found, mistakes)
    call_names = frozenset(implementation.call_names(fields) if implementation.call_names else ())
    for value, marker in found.per_call:
        for _, node in walk(value):
            if isinstance(node, Expression):
                declaration.per_call[id(node)] = call_names.union(marker.names)
    expected = {id(reference) for reference, _ in declaration.references}
    misplaced = {mistake.position for mistake in mistakes}
    if implementation.check:
        implementation.check(fields, mistakes)
    for path, node in walk(fields):
        # Under a misspelt key, what an expression may read is not known.
        if isinstance(node, Expression) and not _was_reported(fields, path, found.unknown_keys):
            try:
                declaration.reads.append((node, node.reads()))
            except ExpressionError as error:
                mistakes.add(error.code, str(error), node.position)
        elif isinstance(node, Ref) and id(node) not in expected:
            if isinstance(shape, dict):
                declaration.references.append((node, ""))
            elif node.position not in misplaced and not _was_reported(fields, path, misplaced):
                message = f"{dotted(path)} takes no reference."
                mistakes.add("INVALID_REFERENCE_FORM", message, node.position)
    declaration.fingerprint = _fingerprint(declaration)


def _add_default_references(fields: Map, kind: Kind) -> None:
    at = fields.position
    for name, default in kind.default_references.items():
        if fields.get(name) is None:
            inline = Map(at)
            inline.put("kind", default, at, at)
            fields.put(name, inline, at, at)


def _fingerprint(declaration: Declaration) -> str:
    kind = kinds.fingerprint(declaration.kind), declaration.written_kind
    fields = sorted(declaration.fields.items())
    types = declaration.input_type, declaration.output_type
    directory = declaration.fields.position.source.directory
    return repr((kind, declaration.name, fields, types, directory))


def _was_reported(node: Any, path: FieldPath, misplaced: set[Position]) -> bool:
    """Whether a key or a value on the way to `path` has been reported already."""
    for step in path:
        if node.value_at[step] in misplaced or getattr(node, "key_at", {}).get(step) in misplaced:
            return True
        node = node[step]
    return False


def _take_types(declaration: Declaration, mistakes: Mistakes) -> None:
    fields = declaration.fields
    for key, attribute in (("inputType", "input_type"), ("outputType", "output_type")):
        found = kinds.inherited(declaration.kind, attribute)
        if key in fields and kinds.takes_types(declaration.kind):
            found = declaration.scope.data_type(fields.pop(key), fields.value_at[key], mistakes)
        setattr(declaration, attribute, found)


def _take_references(declaration: Declaration, found: MarkedFields, mistakes: Mistakes) -> None:
    paths = {id(node): path for path, node in walk(declaration.fields) if isinstance(node, Map)}
    references = list({id(value): (value, marker) for value, marker in found.references}.values())
    for value, marker in references:
        if marker.scoped and isinstance(value, Map) and (name := name_of(value, mistakes)):
            key = f"{declaration.key}/{dotted(paths[id(value)])}"
            declaration.scoped_names = {**declaration.scoped_names, name: key}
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
    name = str(written_name(written) or _made_up_name(owner, written, path, marker))
    scoped_to = owner.key if marker.scoped else owner.scoped_to
    inline = declare(
        key,
        name,
        written,
        owner.scope,
        mistakes,
        scoped_names=owner.scoped_names,
        scoped_to=scoped_to,
    )
    if inline is None:
        return None
    owner.inline.append(inline)
    parent[path[-1]] = reference = Ref(key, written.position)
    return reference


def _made_up_name(owner: Declaration, written: Map, path: FieldPath, marker: RefersTo) -> str:
    if not marker.named_by:
        return "_".join(map(str, [owner.name, *path]))
    given = written.get(marker.named_by)
    name = given if isinstance(given, str) else str(written["kind"])
    is_taken = any(each.name == name for each in owner.inline)
    return f"{name} #{len(owner.inline) + 1}" if is_taken else name


def _wanted(declaration: Declaration, marker: RefersTo, at: Ref, mistakes: Mistakes) -> str | Kind:
    """The kind that a field takes. A definition names it in the words of its own library."""
    implementation = kinds.implementation(declaration.kind)
    wanted = marker.kind
    if not isinstance(implementation, DefinedKind) or not wanted or wanted.startswith("Telo."):
        return wanted
    if "#" in wanted:
        return "" if wanted.startswith("telo#") else wanted.rpartition("/")[2]
    try:
        return implementation.scope.kind(wanted)
    except UnknownNameError as error:
        error.report(at.position, mistakes)
        return ""
