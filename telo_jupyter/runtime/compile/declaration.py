"""One resource as it was declared, and what checking found in it."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

from telo_jupyter.manifest.expressions import Expression, Read
from telo_jupyter.manifest.nodes import Map, Ref
from telo_jupyter.plugin import Kind
from telo_jupyter.runtime.compile.datatypes import DataType
from telo_jupyter.runtime.compile.scope import Scope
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
    scoped_names: dict[str, str] = field(default_factory=dict)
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
        return self.name if self.name == self.written_kind else f"{self.name} ({self.written_kind})"

    @cached_property
    def typed_keys(self) -> list[str]:
        return [key.value for key in typed_keys(self.fields)]

    def with_inline(self) -> list[Declaration]:
        return [self, *(inner for each in self.inline for inner in each.with_inline())]
