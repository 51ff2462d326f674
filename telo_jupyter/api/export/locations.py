"""The files and Python objects that a resource's fields name, as its kind marks them."""

from collections.abc import Iterator
from typing import Any

from telo_jupyter.manifest.nodes import FieldPath
from telo_jupyter.plugin.locations import Locates
from telo_jupyter.plugin.targets import is_in_notebook
from telo_jupyter.runtime.compile import kinds
from telo_jupyter.runtime.compile.declaration import Declaration
from telo_jupyter.runtime.compile.kinds import DefinedKind


def located(declaration: Declaration) -> Iterator[tuple[FieldPath, Any, Locates]]:
    """Each text or expression in a marked field, with its place and its mark."""
    shape = kinds.shape_of(declaration.kind)
    for field in () if isinstance(shape, dict) else shape.model_fields.values():
        name = str(field.alias)
        value = declaration.fields.get(name)
        for mark in (each for each in field.metadata if isinstance(each, Locates)):
            if isinstance(value, list):
                yield from (((name, index), item, mark) for index, item in enumerate(value))
            elif not isinstance(value, dict):
                yield (name,), value, mark
            elif mark.in_mappings:
                yield from (((name, key), item, mark) for key, item in value.items())


def notebook_targets(declaration: Declaration) -> list[str]:
    """The Python objects of the notebook that a resource needs."""
    implementation = kinds.implementation(declaration.kind)
    targets = [mark.target(text) for _, text, mark in located(declaration) if isinstance(text, str)]
    if isinstance(implementation, DefinedKind):
        targets.append(implementation.target)
    return [target for target in targets if target and is_in_notebook(target)]
