"""All that a module may import from the core, besides `errors`.

A package publishes a `Module` under the entry-point group `telo_jupyter.modules`.
"""

from telo_jupyter.manifest.diagnostics import Mistakes
from telo_jupyter.manifest.expressions import Expression, ExpressionError
from telo_jupyter.manifest.identifiers import name_fault
from telo_jupyter.manifest.json_text import as_text, compact_json, well_formed
from telo_jupyter.manifest.nodes import (
    FieldPath,
    Map,
    Ref,
    Seq,
    dotted,
    locate,
    map_leaves,
    map_texts,
    walk,
    with_base64,
)
from telo_jupyter.plugin.calls import PaidResource
from telo_jupyter.plugin.context import Context, Progress
from telo_jupyter.plugin.kinds import Config, Kind, Module, PerCall, RefersTo, TypedConfig
from telo_jupyter.plugin.resources import Controller, Instance, Resource
from telo_jupyter.plugin.values import Json, Stream

__all__ = [
    "Config",
    "Context",
    "Controller",
    "Expression",
    "ExpressionError",
    "FieldPath",
    "Instance",
    "Json",
    "Kind",
    "Map",
    "Mistakes",
    "Module",
    "PaidResource",
    "PerCall",
    "Progress",
    "Ref",
    "RefersTo",
    "Resource",
    "Seq",
    "Stream",
    "TypedConfig",
    "as_text",
    "compact_json",
    "dotted",
    "locate",
    "map_leaves",
    "map_texts",
    "name_fault",
    "walk",
    "well_formed",
    "with_base64",
]
