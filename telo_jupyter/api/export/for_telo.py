"""What Telo's own runtime demands of a manifest, and ours does not. It changes no result here."""

from importlib.metadata import version

from telo_jupyter.api.export import in_telo
from telo_jupyter.manifest.nodes import Map, Ref, walk
from telo_jupyter.plugin import Json
from telo_jupyter.runtime.compile import registry
from telo_jupyter.runtime.compile.declaration import Declaration
from telo_jupyter.runtime.compile.linking import Program
from telo_jupyter.runtime.compile.scope import Scope
from telo_jupyter.runtime.compile.unit import TYPE


def missing_imports(scope: Scope) -> Json:
    """The aliases that a notebook has without asking, and a manifest must import."""
    unit, names = scope.unit, []
    documents = [each.fields for each in [*unit.definitions.values(), *unit.resources.values()]]
    for path, node in walk([unit.header, *documents]):
        if isinstance(node, Ref):
            names.append(node.name)
        elif isinstance(node, str) and path[-1] in ("kind", "extends", "x-telo-ref"):
            names.append(node)
    used = {name.partition(".")[0] for name in names if "." in name} - scope.imports.keys()
    modules = registry.usual_aliases()
    return {alias: _source(modules[alias]) for alias in sorted(used & modules.keys())}


def _source(module: str) -> str:
    if module in in_telo.VERSIONS:
        return in_telo.address_of(module)
    publisher = registry.publisher(module)
    return f"{publisher}/{module}@{version(publisher)}"


def retired_imports(scope: Scope) -> dict[str, str | None]:
    """The aliases of `std/` and `pkg:npm/` imports, each with its address today, if it has one."""
    retired: dict[str, str | None] = {}
    for alias, entry in scope.unit.section("imports").items():
        module = scope.imports[alias]
        source = entry["source"] if isinstance(entry, Map) else entry
        if module == "type":
            retired[alias] = None
        elif module in in_telo.VERSIONS and not source.startswith("oci://"):
            retired[alias] = in_telo.address_of(str(module))
    return retired


def update_imports(header: Map, scope: Scope) -> None:
    for alias, address in retired_imports(scope).items():
        imports = header["imports"]
        if address is None:
            del imports[alias]
        elif isinstance(imports[alias], Map):
            imports[alias]["source"] = address
        else:
            imports[alias] = address


def undeclared_inputs(declaration: Declaration) -> list[str]:
    """Those that a `Run.Value` reads. Telo refuses it unless `inputs` or `inputType` has them."""
    if registry.reference_to(declaration.kind) != "run#Value" or declaration.input_type:
        return []
    declared = declaration.fields.get("inputs")
    read = [each for expression, reads in declaration.reads for each in reads + expression.tests()]
    names = dict.fromkeys(name for root, name in read if root == "inputs" and name)
    return [name for name in names if not (isinstance(declared, Map) and name in declared)]


class Completion:
    """Adds to each document what Telo would miss in it."""

    def __init__(self, program: Program) -> None:
        self._scope = program.scope
        self._inputs = {
            each.fields.position: undeclared_inputs(each)
            for each in program.declarations.values()
            if not each.is_base
        }

    def apply_to(self, fields: Map) -> Map:
        """`fields`, changed in place."""
        for path, node in [each for each in walk(fields) if isinstance(each[1], Map)]:
            may_be_a_type = not path or path[-1] in ("inputType", "outputType")
            if may_be_a_type and self._is_a_former_type(node.get("kind")):
                node["kind"] = TYPE
            if names := self._inputs.get(node.position):
                _declare_inputs(node, names)
        return fields

    def _is_a_former_type(self, kind: object) -> bool:
        """`Type.JsonSchema`, whose module has become a part of Telo itself."""
        alias, _, name = str(kind).partition(".")
        default = "type" if alias == "Type" else None
        return name == "JsonSchema" and self._scope.imports.get(alias, default) == "type"


def _declare_inputs(value: Map, names: list[str]) -> None:
    """With no type, since any value was accepted. Unlike `inputType`, `inputs` checks nothing."""
    at = value.position
    if not isinstance(value.get("inputs"), Map):
        value.put("inputs", Map(at), at, at)
    for name in names:
        value["inputs"].put(name, Map(at), at, at)
