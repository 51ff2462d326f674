"""Kinds that manifests define, and what every kind inherits."""

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from telo_jupyter.plugin import Json, Kind, Resource, TypedConfig
from telo_jupyter.runtime.compile import registry
from telo_jupyter.runtime.compile.datatypes import DataType
from telo_jupyter.runtime.compile.declaration import Declaration
from telo_jupyter.runtime.compile.scope import Scope
from telo_jupyter.runtime.compile.validation import Shape

CAPABILITIES = tuple(
    f"Telo.{name}" for name in ("Invocable", "Runnable", "Service", "Provider", "Mount", "Type")
)

# Several of Telo's Runnables can be invoked too. One that cannot says so when it is called.
_ACCEPTED = {
    "Telo.Invocable": ("Telo.Invocable", "Telo.Runnable"),
    "Telo.Executable": ("Telo.Invocable", "Telo.Runnable"),
    "Telo.Runnable": ("Telo.Runnable", "Telo.Service"),
}


@dataclass(frozen=True, eq=False, kw_only=True)
class DefinedKind(Kind):
    """A `Telo.Definition` or `Telo.Abstract`."""

    #: Its library's file and its name. A library imported twice defines the same kinds.
    identity: str
    #: Changes when anything that it is made of does.
    fingerprint: str
    scope: Scope = field(repr=False)
    schema: Json = field(default_factory=dict)
    #: The Python class, as a target.
    target: str | None = None
    #: The parent's fields, computed from `self`.
    base: Declaration | None = None
    input_type: DataType | None = None
    output_type: DataType | None = None
    #: Where the target's relative path starts.
    directory: Path = Path()


class OpenResource(Resource):
    """An instance of a kind that a manifest defines. Every public method is there, async."""

    def __getattr__(self, name: str) -> Callable[..., Awaitable[Any]]:
        if name.startswith("_"):
            raise AttributeError(name)

        async def method(*args: Any, **kwargs: Any) -> Any:
            return await self.instance.call(method, *args, **kwargs)

        method.__name__ = name
        return method


def lineage(kind: Kind | None) -> Iterator[Kind]:
    while kind is not None:
        yield kind
        kind = kind.extends


def implementation(kind: Kind) -> Kind | None:
    """The kind whose controller, or whose `base`, does the work of `kind`."""
    for each in lineage(kind):
        if each.controller or (isinstance(each, DefinedKind) and (each.target or each.base)):
            return each
    return None


def shape_of(kind: Kind) -> Shape:
    concrete = implementation(kind) or kind
    return concrete.schema if isinstance(concrete, DefinedKind) else concrete.config


def takes_types(kind: Kind) -> bool:
    shape = shape_of(kind)
    return isinstance(shape, dict) or issubclass(shape, TypedConfig)


def inherited(kind: Kind | None, attribute: str) -> Any:
    """The attribute of the nearest kind in the lineage that sets it."""
    return next(filter(None, (getattr(each, attribute, None) for each in lineage(kind))), None)


def capability_of(kind: Kind | None) -> str | None:
    return inherited(kind, "capability") or None


def resource_class(kind: Kind) -> type[Resource]:
    own_class = False
    for each in lineage(kind):
        own_class = own_class or (isinstance(each, DefinedKind) and each.target is not None)
        # A class that replaces a built-in controller has only the methods of Telo's contract.
        if each.resource and not (own_class and each.controller):
            return each.resource
    return OpenResource if isinstance(kind, DefinedKind) else Resource


def is_a(kind: Kind, wanted: str | Kind) -> bool:
    """`wanted` is a kind, `module#Kind`, a capability, or nothing for any kind."""
    if wanted == "":
        return True
    if isinstance(wanted, str) and " | " in wanted:
        return any(is_a(kind, each) for each in wanted.split(" | "))
    if isinstance(wanted, str) and "#" not in wanted:
        return capability_of(kind) in _ACCEPTED.get(wanted, (wanted,))
    parent = registry.kind(wanted) if isinstance(wanted, str) else wanted
    identity = getattr(parent, "identity", parent)
    return any(getattr(each, "identity", each) == identity for each in lineage(kind))


def fingerprint(kind: Kind) -> str:
    """Stands for a kind in any process: `module#Kind`, or the whole of a definition."""
    if isinstance(kind, DefinedKind):
        return kind.fingerprint
    return registry.reference_to(kind)


def usual_name(wanted: str | Kind) -> str:
    """A kind as people write it: `Ai.Model`."""
    if isinstance(wanted, DefinedKind):
        return wanted.name
    if isinstance(wanted, str) and " | " in wanted:
        return " or ".join(map(usual_name, wanted.split(" | ")))
    reference = wanted if isinstance(wanted, str) else registry.reference_to(wanted)
    module, mark, name = reference.partition("#")
    return f"{registry.usual_alias(module)}.{name}" if mark else reference
