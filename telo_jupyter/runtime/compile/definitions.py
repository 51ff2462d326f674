"""`Telo.Definition` and `Telo.Abstract`: from documents to kinds."""

from typing import Annotated, Any, Literal

from pydantic import Field

from telo_jupyter.manifest.diagnostics import Mistakes
from telo_jupyter.manifest.expressions import Expression
from telo_jupyter.manifest.nodes import Map, walk
from telo_jupyter.plugin import Json, Kind, PerCall, TypedConfig
from telo_jupyter.plugin.targets import target_fault
from telo_jupyter.runtime.compile import kinds
from telo_jupyter.runtime.compile.checking import check_declaration
from telo_jupyter.runtime.compile.datatypes import checked_schema
from telo_jupyter.runtime.compile.declaration import Declaration
from telo_jupyter.runtime.compile.kinds import DefinedKind
from telo_jupyter.runtime.compile.scope import Scope, UnknownNameError
from telo_jupyter.runtime.compile.unit import ABSTRACT, DEFINITION
from telo_jupyter.runtime.compile.validation import referred_kind, validate_fields

_TEMPLATE_FIELDS = ("resources", "invoke", "provide", "run", "mount", "inputs", "result")


class Abstract(TypedConfig):
    capability: Literal[kinds.CAPABILITIES] | None = Field(  # type: ignore[valid-type]
        None, description="How it is used. A kind that extends another inherits this."
    )
    extends: str | None = Field(None, description="The parent: `Alias.Kind` or `Self.Kind`.")
    schema_: Json = Field({}, alias="schema", description="JSON Schema of a resource's fields.")


class Definition(Abstract):
    controllers: list[str] = Field([], description="The class, as `python:TARGET`.")
    base: Annotated[Any, PerCall()] = Field(
        None, description="The parent's fields, computed from `self`, in place of a class."
    )


def define_all(scope: Scope, mistakes: Mistakes) -> None:
    """Fill in the kinds and types of `scope`. Those of its libraries must be there already."""
    done: set[str] = set()

    def define(name: str, children: tuple[str, ...]) -> None:
        fields = scope.unit.definitions[name].fields
        parent = str(fields.get("extends")).removeprefix("Self.")
        if name in done:
            return
        if fields["kind"] not in (DEFINITION, ABSTRACT):
            scope.data_type(name, fields.position, mistakes)
        elif parent in (*children, name):
            message = f"'{name}' extends itself."
            mistakes.add("EXTENDS_UNKNOWN_TARGET", message, fields.value_at["extends"])
        else:
            # Its parent and the inline resources of its `base` may be of this library's kinds.
            inline = [n.get("kind") for _, n in walk(fields.get("base")) if isinstance(n, Map)]
            for needed in [parent, *(str(kind).removeprefix("Self.") for kind in inline)]:
                if needed in scope.unit.definitions and needed not in (*children, name):
                    define(needed, (*children, name))
            if kind := _define(name, fields, scope, mistakes):
                scope.kinds[name] = kind
        done.add(name)

    for name in scope.unit.definitions:
        define(name, ())
    for kind in scope.kinds.values():
        _check_reference_fields(scope.unit.definitions[kind.name].fields, scope, mistakes)


def _define(name: str, written: Map, scope: Scope, mistakes: Mistakes) -> DefinedKind | None:
    before = len(mistakes)
    fields = written.without("kind", "metadata")
    if template := [key for key in _TEMPLATE_FIELDS if key in fields]:
        message = (
            "Templated definitions are not supported. "
            "Use 'extends' with 'base', a Run.Sequence, or a Python class in 'controllers'."
        )
        mistakes.add("UNSUPPORTED_FEATURE", message, fields.key_at[template[0]])
        return None
    validate_fields(
        Abstract if written["kind"] == ABSTRACT else Definition, fields, written["kind"], mistakes
    )
    for path, node in walk(fields):
        if isinstance(node, Expression) and path[0] in ("capability", "extends", "controllers"):
            mistakes.add("CEL_IN_NON_EVAL_FIELD", f"{path[0]} takes no expression.", node.position)
    if len(mistakes) > before:
        return None
    parent = _parent(fields, scope, mistakes)
    if fields.get("extends") and parent is None:
        return None
    target = _target(fields, mistakes)
    base = _base(name, fields, parent, scope, mistakes) if "base" in fields else None
    is_alias = parent is not None and kinds.implementation(parent) and "schema" not in fields
    if written["kind"] == DEFINITION and not (
        fields.get("controllers") or "base" in fields or is_alias
    ):
        message = "A definition needs a class, as in 'controllers: [python:MyClass]', or 'base'."
        mistakes.add("SCHEMA_VIOLATION", message, fields.position)
    schema: Json = {"type": "object"}
    if "schema" in fields:
        schema = checked_schema(fields["schema"], fields.value_at["schema"], mistakes)
    elif isinstance(parent, DefinedKind):
        schema = parent.schema
    if inherited := _fields_of_contract(parent):
        schema = schema | {"properties": inherited | schema.get("properties", {})}
    input_type, output_type = (
        scope.data_type(fields[key], fields.value_at[key], mistakes) if key in fields else None
        for key in ("inputType", "outputType")
    )
    if len(mistakes) > before:
        return None
    made_of = (name, parent and kinds.fingerprint(parent), target, schema, input_type, output_type)
    return DefinedKind(
        name,
        str(written["metadata"].get("description", "")),
        capability=kinds.capability_of(parent) or fields.get("capability"),
        extends=parent,
        identity=f"{scope.path or ''}#{name}",
        fingerprint=repr((*made_of, base and base.fingerprint)),
        scope=scope,
        schema=schema,
        definitions=schema.get("$defs", {}),
        target=target,
        base=base,
        input_type=input_type,
        output_type=output_type,
        directory=written.position.source.directory,
    )


def _fields_of_contract(parent: Kind | None) -> Json:
    """Whatever extends a contract has its fields, such as an embedding model's `queryPrompt`."""
    if parent is None or parent.controller or not parent.config.model_fields:
        return {}
    fields = parent.config.model_json_schema()["properties"].items()
    return {name: {k: v for k, v in each.items() if k != "default"} for name, each in fields}


def _parent(fields: Map, scope: Scope, mistakes: Mistakes) -> Kind | None:
    if not fields.get("extends"):
        if not fields.get("capability"):
            message = "This needs 'extends', such as Ai.Model, or 'capability: Telo.Invocable'."
            mistakes.add("SCHEMA_VIOLATION", message, fields.position)
        return None
    try:
        parent = scope.kind(fields["extends"])
    except UnknownNameError as error:
        error.code = error.code and "EXTENDS_UNKNOWN_TARGET"
        error.report(fields.value_at["extends"], mistakes)
        return None
    inherited, own = kinds.capability_of(parent), fields.get("capability")
    if own and inherited and own not in (inherited, kinds.inherited(parent, "former_capability")):
        message = f"{fields['extends']} is a {inherited}, and so is all that extends it."
        mistakes.add("EXTENDS_CAPABILITY_MISMATCH", message, fields.value_at["capability"])
    return parent


def _target(fields: Map, mistakes: Mistakes) -> str | None:
    controllers: Any = fields.get("controllers")
    if not controllers:
        return None
    for locator, position in zip(controllers, controllers.value_at, strict=True):
        if locator.startswith("python:"):
            if fault := target_fault(target := locator.removeprefix("python:").strip()):
                mistakes.add("SCHEMA_VIOLATION", fault, position)
            return str(target)
    message = (
        "JavaScript and native controllers are not supported. "
        "Name a Python class: 'python:MyClass' or 'python:./file.py:MyClass'."
    )
    mistakes.add("UNSUPPORTED_FEATURE", message, controllers.value_at[0])
    return None


def _base(
    name: str, fields: Map, parent: Kind | None, scope: Scope, mistakes: Mistakes
) -> Declaration | None:
    concrete = parent is not None and kinds.implementation(parent)
    if (
        parent is None
        or not concrete
        or fields.get("controllers")
        or not isinstance(fields["base"], Map)
    ):
        message = "'base' is a mapping of the fields of a usable parent, in place of 'controllers'."
        mistakes.add("SCHEMA_VIOLATION", message, fields.key_at["base"])
        return None
    key = f"{scope.prefix}{name}/base"
    base = Declaration(key, name, fields["extends"], parent, scope, fields["base"], is_base=True)
    check_declaration(base, mistakes)
    return base


def _check_reference_fields(fields: Map, scope: Scope, mistakes: Mistakes) -> None:
    for _, node in walk(fields.get("schema")):
        if isinstance(node, Map) and "x-telo-ref" in node:
            wanted = referred_kind(node["x-telo-ref"])
            try:
                if "#" not in wanted and wanted not in (*kinds.CAPABILITIES, "Telo.Executable"):
                    scope.kind(wanted)
            except UnknownNameError as error:
                error.report(node.value_at["x-telo-ref"], mistakes)
