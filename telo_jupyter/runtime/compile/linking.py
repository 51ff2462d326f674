"""From an application's documents to a checked graph of declarations."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from itertools import islice
from typing import Any

from telo_jupyter.errors import did_you_mean
from telo_jupyter.manifest.diagnostics import Mistakes
from telo_jupyter.manifest.expressions import Expression, ExpressionError, Read
from telo_jupyter.manifest.nodes import Document, Map, Ref, walk
from telo_jupyter.manifest.source import Position
from telo_jupyter.plugin import Kind
from telo_jupyter.runtime.compile import kinds, registry
from telo_jupyter.runtime.compile.application import declare_targets
from telo_jupyter.runtime.compile.checking import check_declaration, declare
from telo_jupyter.runtime.compile.declaration import Declaration
from telo_jupyter.runtime.compile.definitions import define_all
from telo_jupyter.runtime.compile.kinds import DefinedKind
from telo_jupyter.runtime.compile.scope import Scope, UnknownNameError, load_imports
from telo_jupyter.runtime.compile.unit import Unit

GLOBALS = ("variables", "secrets", "resources", "module")


@dataclass
class Program:
    """Everything that is declared. It is replaced whole, and only when it has no mistake."""

    unit: Unit = field(default_factory=Unit)
    scope: Scope = field(default_factory=lambda: Scope(Unit()))
    declarations: dict[str, Declaration] = field(default_factory=dict)
    #: For each key, the keys that it cannot be built without.
    needs: dict[str, dict[str, Position]] = field(default_factory=dict)
    #: The keys, each after all that it needs.
    order: list[str] = field(default_factory=list)
    checked: dict[tuple[str, Document], Declaration] = field(default_factory=dict)

    def grown_to(self, unit: Unit) -> Program:
        """A copy to add to. What it carries over keeps the very same `needs`."""
        parts = self.declarations.copy(), self.needs.copy(), self.order.copy(), self.checked.copy()
        return Program(unit, self.scope, *parts)


def link(unit: Unit, previous: Program, mistakes: Mistakes) -> Program:
    """Check `unit` whole. What `previous` checked under the same header is not checked again."""
    same_header = unit.header is previous.unit.header
    same_names = same_header and unit.definitions is previous.unit.definitions
    scope = previous.scope if same_names else Scope(unit)
    scope.unit = unit
    try:
        if not same_names:
            _load(scope, mistakes)
        if same_names and (added := _only_added(unit, previous)):
            program = previous.grown_to(unit)
            _enter(program, _declare_resources(program, scope, added, {}, mistakes))
        else:
            program = Program(unit, scope)
            _declare_all(program, previous.checked if same_names else {}, mistakes)
        for declaration in list(islice(program.declarations.values(), len(program.order), None)):
            _connect(declaration, program, mistakes)
        _order(program, mistakes)
        mistakes.raise_if_any()
    except BaseException:
        previous.scope.unit = previous.unit
        raise
    return program


def key_of(name: str, declaration: Declaration) -> str:
    """The key of the resource that `!ref name` means in `declaration`."""
    found = _find(name, declaration)
    return found if isinstance(found, str) else _ready_made_key(found)


def _find(name: str, declaration: Declaration) -> str | Kind:
    if any(inline.key == name for inline in declaration.inline):
        return name
    return declaration.scoped_names.get(name) or declaration.scope.resource_key(name)


def _ready_made_key(kind: Kind) -> str:
    return f"/{registry.reference_to(kind)}"


def _only_added(unit: Unit, previous: Program) -> dict[str, Document]:
    """The new resources, if they are all that differs: then the others need no second look."""
    before, documents = previous.unit.resources, iter(unit.resources.items())
    is_kept = dict(islice(documents, len(before))) == before
    added = dict(documents)
    # `resources.Alias` would come to mean the new resource.
    return added if is_kept and added.keys().isdisjoint(previous.scope.imports) else {}


def _load(scope: Scope, mistakes: Mistakes) -> None:
    load_imports(scope, mistakes)
    for each in scope.with_libraries():
        define_all(each, mistakes)
        _check_exports(each, mistakes)
        for _, node in walk(each.supplied):
            if isinstance(node, Expression) and each.importer:
                try:
                    for read in node.reads():
                        _check_read(read, node, each.importer, GLOBALS[:2], mistakes)
                except ExpressionError as error:
                    mistakes.add(error.code, str(error), node.position)
            elif isinstance(node, Ref):
                message = "A library's variables and secrets take no reference."
                mistakes.add("INVALID_REFERENCE_FORM", message, node.position)


def _check_exports(scope: Scope, mistakes: Mistakes) -> None:
    for what in ("kinds", "resources"):
        names: Any = scope.unit.section("exports").get(what)
        for index, name in enumerate(names or ()):
            try:
                if what == "kinds":
                    scope.kind(name if "." in name else f"Self.{name}")
                elif name not in scope.types:
                    scope.resource_key(name)
            except UnknownNameError as error:
                error.report(names.value_at[index], mistakes)


def _declare_all(
    program: Program, checked: dict[tuple[str, Document], Declaration], mistakes: Mistakes
) -> None:
    found = [declare_targets(program.scope, mistakes)]
    for scope in program.scope.with_libraries():
        found += [kind.base for kind in scope.kinds.values() if isinstance(kind, DefinedKind)]
        found += _declare_resources(program, scope, scope.unit.resources, checked, mistakes)
    _enter(program, [*filter(None, found)])


def _declare_resources(
    program: Program,
    scope: Scope,
    documents: Mapping[str, Document],
    checked: dict[tuple[str, Document], Declaration],
    mistakes: Mistakes,
) -> list[Declaration]:
    found = []
    for name, document in documents.items():
        key = scope.prefix + name
        declaration = checked.get((key, document))
        declaration = declaration or declare(key, key, document.fields, scope, mistakes)
        if declaration:
            program.checked[key, document] = declaration
            found.append(declaration)
    return found


def _enter(program: Program, declarations: list[Declaration]) -> None:
    for declaration in declarations:
        program.declarations |= {each.key: each for each in declaration.with_inline()}


def _connect(declaration: Declaration, program: Program, mistakes: Mistakes) -> None:
    needs = program.needs[declaration.key] = {}
    for kind in kinds.lineage(declaration.kind):
        if isinstance(kind, DefinedKind) and kind.base:
            needs[kind.base.key] = declaration.fields.position
    for reference, wanted in declaration.references:
        try:
            found = _find(reference.name, declaration)
        except UnknownNameError as error:
            error.report(reference.position, mistakes)
            continue
        key = found if isinstance(found, str) else _add_ready_made(found, reference, program)
        if target := program.declarations.get(key):
            needs[key] = reference.position
            if not kinds.is_a(target.kind, wanted):
                message = _mismatch(target, wanted, program)
                mistakes.add("REFERENCE_KIND_MISMATCH", message, reference.position)
            elif check := (
                kinds.implementation(declaration.kind) or declaration.kind
            ).check_referred:
                check(
                    declaration.fields, kinds.inherited(target.kind, "definitions") or {}, mistakes
                )
    always = (*GLOBALS, "self") if declaration.is_base else GLOBALS
    for expression, reads in declaration.reads:
        later = declaration.per_call.get(id(expression))
        names = (*always, *(later or ()))
        for root, member in reads:
            if root == "resources" and member in declaration.scoped_names:
                continue
            if root == "self" and root not in names and "/base/" in declaration.key:
                message = (
                    "An inline resource in 'base' is shared, so it cannot read 'self'. "
                    "Take it as a field marked x-telo-ref, or define a kind that extends its kind."
                )
                mistakes.add("CEL_UNKNOWN_FIELD", message, expression.position)
                continue
            _check_read((root, member), expression, declaration.scope, names, mistakes)
            if root == "resources" and later is None:
                if member is None:
                    message = "Name the resource to read: resources.Name."
                    mistakes.add("CEL_UNKNOWN_FIELD", message, expression.position)
                elif (key := declaration.scope.prefix + member) in program.declarations:
                    needs[key] = expression.position


def _add_ready_made(kind: Kind, reference: Ref, program: Program) -> str:
    key = _ready_made_key(kind)
    if key not in program.declarations:
        name, fields = reference.name.rpartition(".")[2], Map(reference.position)
        declaration = Declaration(key, name, kinds.usual_name(kind), kind, program.scope, fields)
        check_declaration(declaration, Mistakes())
        program.declarations[key], program.needs[key] = declaration, {}
    return key


def _mismatch(target: Declaration, wanted: str | Kind, program: Program) -> str:
    fitting = [
        name
        for name in program.unit.resources
        if name in program.declarations and kinds.is_a(program.declarations[name].kind, wanted)
    ]
    hint = f" These fit: {', '.join(fitting[:5])}." if fitting else ""
    if wanted == "Telo.Runnable" and kinds.is_a(target.kind, "Telo.Invocable"):
        hint = f" To call it, write {{invoke: !ref {target.name}, inputs: ...}}."
    return f"This field takes {kinds.usual_name(wanted)}, and {target.label} is none.{hint}"


def _check_read(
    read: Read, expression: Expression, scope: Scope, names: tuple[str, ...], mistakes: Mistakes
) -> None:
    root, member = read
    if root not in names:
        hint = did_you_mean(root, names) or (
            f" In scope here: {', '.join(names)}. Python variables go in a prompt, not a manifest."
        )
        if root == "row" and "inputs" in names:
            hint = f" Write inputs.{member or 'NAME'}, which a batch fills from that column."
        mistakes.add("CEL_UNKNOWN_FIELD", f"Unknown name '{root}'.{hint}", expression.position)
    elif root in GLOBALS[:3] and member is not None:
        resources = ChainMap[str, Any](scope.unit.resources, scope.imports)
        known = resources if root == "resources" else scope.unit.section(root)
        if member not in known:
            hint = did_you_mean(member, known)
            if not hint and root != "resources":
                hint = f" Declare it under '{root}' of a Telo.Application."
            message = f"There is no '{member}' in {root}.{hint}"
            mistakes.add("CEL_UNKNOWN_FIELD", message, expression.position)


def _order(program: Program, mistakes: Mistakes) -> None:
    """Put the keys that have no place yet after those that have."""
    new = dict(islice(program.needs.items(), len(program.order), None))
    try:
        program.order += [key for key in TopologicalSorter(new).static_order() if key in new]
    except CycleError as error:
        cycle = error.args[1][::-1]
        names = " → ".join(program.declarations[key].name for key in cycle)
        message = f"These resources refer to each other in a circle: {names}."
        mistakes.add("REFERENCE_CYCLE", message, program.needs[cycle[0]][cycle[1]])
