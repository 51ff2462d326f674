"""The installed modules, and the import sources that name them. A module loads when it is named."""

import re
from difflib import get_close_matches
from functools import cache
from importlib.metadata import EntryPoint, entry_points

from telo_jupyter.errors import did_you_mean
from telo_jupyter.plugin import Kind, Module

GROUP = "telo_jupyter.modules"

_TELO_NAMESPACES = ("std", "telorun")
_SOURCE = re.compile(
    r"(?:pkg:npm/(?:@|%40)|oci://[^/]+/)?(?P<namespace>\w[\w.-]*)/(?P<name>[\w.-]+)"
    r"(?:@[^#/]+)?(?:#sha\d+-\S+)?"
)
_ALTERNATIVES = {
    "javascript": "Write the code in Python, and declare it with Python.Function.",
    "http-server": "Serve handle.astream(...) from a Python web framework instead.",
    "http-client": "Make the request in a Python.Function instead.",
    "mcp-server": "Write the server with the mcp SDK, and reach it with Mcp.StdioClient.",
    "console": "Print from a Python.Function instead.",
}
_ALTERNATIVE = "Do the work in a Python.Function, or add a kind with Telo.Definition."


_references: dict[Kind, str] = {}


class UnknownModuleError(LookupError):
    """Its message is for the manifest's author."""


@cache
def installed() -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group=GROUP)}


@cache
def usual_alias(module: str) -> str:
    """`ai-openai` is `AiOpenai`, and `sse-codec` is `Sse`."""
    words = re.split("[-_]", re.sub("-(client|codec)$", "", module))
    return "".join(word.capitalize() for word in words)


def usual_aliases() -> dict[str, str]:
    return {usual_alias(name): name for name in installed()}


def find_new_modules() -> None:
    """`%pip install` adds modules to a running kernel."""
    installed.cache_clear()


@cache
def load(name: str) -> Module:
    try:
        module = installed()[name].load()
    except Exception as error:
        message = f"The module '{name}' failed to load: {type(error).__name__}: {error}"
        raise UnknownModuleError(message) from None
    if not isinstance(module, Module):
        raise UnknownModuleError(f"The entry point '{name}' is not a telo_jupyter.plugin.Module.")
    for each in module.kinds:
        _references.setdefault(each, f"{name}#{each.name}")
    return module


def reference_to(kind: Kind) -> str:
    """`module#Kind`."""
    return _references.get(kind, kind.name)


def kind(reference: str) -> Kind | None:
    """The kind that `module#Kind` names."""
    module, _, name = reference.partition("#")
    kinds = load(module).kinds if module in installed() else ()
    return next((kind for kind in kinds if kind.name == name), None)


def publisher(name: str) -> str:
    """The distribution that brings a module. It serves as the namespace of an import source."""
    distribution = installed()[name].dist
    return _normal(distribution.name) if distribution else ""


def module_of_source(source: str) -> str:
    """The name of the installed module that an import source stands for."""
    match = _SOURCE.fullmatch(source)
    if match is None:
        if "://" in source:
            raise UnknownModuleError(
                "Remote sources are not supported: nothing is downloaded. "
                "Save the library beside the manifest, and import it as ./name.yaml."
            )
        raise UnknownModuleError(
            "An import is a module, such as 'oci://ghcr.io/telorun/ai@0.16.3', "
            "or a path that starts with './' or '../'."
        )
    name, namespace = match["name"], _normal(match["namespace"])
    if name.endswith((".yaml", ".yml")):
        raise UnknownModuleError(f"Start a library's path with './': ./{source}")
    if name == "type" and namespace in _TELO_NAMESPACES:
        return name
    if name not in installed():
        find_new_modules()
    if name not in installed():
        hint = f" {_ALTERNATIVES[name]}" if name in _ALTERNATIVES else ""
        # Only a typo: Telo has many modules whose names are half like one of ours.
        close = get_close_matches(name, installed(), cutoff=0.85)
        hint = hint or did_you_mean(name, close) or f" {_ALTERNATIVE}"
        raise UnknownModuleError(f"The module '{name}' is not supported or not installed.{hint}")
    if namespace not in (*_TELO_NAMESPACES, publisher(name)):
        raise UnknownModuleError(
            f"No module '{name}' of '{namespace}' is installed. "
            f"The one that is installed is '{publisher(name)}/{name}'."
        )
    return name


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
