"""What in an application works only in a notebook, or only here and not in Telo's own runtime."""

from collections.abc import Iterator
from typing import Any

from telo_jupyter.api.export import in_telo
from telo_jupyter.api.export.for_telo import missing_imports, retired_imports, undeclared_inputs
from telo_jupyter.api.export.in_telo import Fields
from telo_jupyter.api.export.locations import notebook_targets
from telo_jupyter.manifest.expressions import Expression
from telo_jupyter.manifest.markers import Code
from telo_jupyter.manifest.nodes import FieldPath, dotted
from telo_jupyter.plugin.targets import is_in_notebook
from telo_jupyter.runtime.compile import kinds, registry
from telo_jupyter.runtime.compile.application import TARGETS_KEY
from telo_jupyter.runtime.compile.declaration import Declaration
from telo_jupyter.runtime.compile.kinds import DefinedKind
from telo_jupyter.runtime.compile.linking import Program
from telo_jupyter.runtime.compile.scope import Scope

_IN_TELO = "In Telo's own runtime"
_NO_TARGETS = (
    "There are no targets, which 'jupyter telo map' does not need. For 'jupyter telo run', "
    "list what to run under 'targets' in a Telo.Application."
)


def portability_notes(program: Program) -> list[str]:
    in_notebook: list[str] = []
    lacking: dict[str, list[str]] = {}
    found: list[str] = []
    for scope in program.scope.with_libraries():
        if scope.prefix:
            found += _of_library(scope)
        for name, kind in scope.kinds.items():
            if isinstance(kind, DefinedKind) and kind.target:
                found.append(
                    f"{_IN_TELO}, the Python controller of {scope.prefix}{name} cannot run."
                )
                if is_in_notebook(kind.target):
                    in_notebook.append(kind.target)
    for declaration in program.declarations.values():
        implementation = kinds.implementation(declaration.kind) or declaration.kind
        reference = registry.reference_to(implementation)
        if declaration.key == TARGETS_KEY:
            found += _differences(declaration, in_telo.TARGETS, "the application")
            if declaration.inline:
                found.append(f"{_IN_TELO}, a target takes a !ref, and no inline resource.")
        elif reference in in_telo.KINDS:
            found += _differences(declaration, in_telo.KINDS[reference], declaration.label)
        elif not isinstance(implementation, DefinedKind):
            lacking.setdefault(kinds.usual_name(implementation), []).append(declaration.name)
        if declaration.scope.prefix and (names := undeclared_inputs(declaration)):
            found.append(
                f"{_IN_TELO}, {declaration.label} needs an inputType with {', '.join(names)}."
            )
        in_notebook += notebook_targets(declaration)
    found[:0] = [
        f"{_IN_TELO}, there is no {kind} (used by {', '.join(names)})."
        for kind, names in lacking.items()
    ]
    if not program.unit.header.get("targets"):
        found.append(_NO_TARGETS)
    return [
        f"'{target}' lives only in the notebook. "
        f"Move it to a file, and write ./file.py:{target} in place of its name."
        for target in dict.fromkeys(in_notebook)
    ] + found


def _of_library(scope: Scope) -> Iterator[str]:
    """An export leaves a library's file as it is."""
    start = f"{_IN_TELO}, the library {scope.prefix.removesuffix('.')}"
    for alias, source in missing_imports(scope).items():
        yield f"{start} needs the import {alias}: {source}."
    for alias, address in retired_imports(scope).items():
        if address:
            yield f"{start} must import {alias} from {address}."
        else:
            yield f"{start} must write Telo.JsonSchema, and not import {alias}."


def _differences(declaration: Declaration, fields: Fields, label: str) -> list[str]:
    by_fault: dict[str, list[str]] = {}
    for fault, path in _compare(declaration.fields, fields, (), declaration.is_base):
        by_fault.setdefault(fault, []).append(dotted(path))
    return [
        f"{_IN_TELO}, {label} {fault} {', '.join(dict.fromkeys(paths))}."
        for fault, paths in by_fault.items()
    ]


def _compare(
    node: Any, fields: Fields | None, path: FieldPath, evaluated: bool
) -> Iterator[tuple[str, FieldPath]]:
    if isinstance(node, Expression):
        holds_brace = any(isinstance(piece, Code) and "}" in piece.text for piece in node.pieces)
        is_tagged = node.position.source.text.startswith("!cel", node.position.index)
        if not evaluated:
            yield "takes no expression in", path
        elif holds_brace and not is_tagged:
            yield "needs !cel, since ${{ }} cannot hold a '}', in", path
    elif isinstance(node, list):
        for index, item in enumerate(node):
            yield from _compare(item, fields, (*path, index), evaluated)
    elif isinstance(node, dict):
        marked = {name.rstrip("*$"): name for name in fields or ()}
        for key, value in node.items():
            name = marked.get(key, marked.get(""))
            if fields is None:
                yield from _compare(value, None, (*path, key), evaluated)
            elif name is None:
                yield "has no field", (*path, key)
            else:
                yield from _compare(value, fields[name], (*path, key), evaluated or "$" in name)
        for key, name in marked.items():
            if "*" in name and key not in node:
                yield "needs the field", (*path, key)
