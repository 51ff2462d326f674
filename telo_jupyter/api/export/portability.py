"""What in an application works only in a notebook, or only here and not in Telo's own runtime."""

from collections.abc import Iterator
from typing import Any

from telo_jupyter.manifest.expressions import Expression
from telo_jupyter.manifest.markers import Code
from telo_jupyter.manifest.nodes import FieldPath, dotted, walk
from telo_jupyter.plugin.targets import is_in_notebook, python_target
from telo_jupyter.runtime.compile import kinds, registry
from telo_jupyter.runtime.compile.application import TARGETS_KEY
from telo_jupyter.runtime.compile.declaration import Declaration
from telo_jupyter.runtime.compile.kinds import DefinedKind
from telo_jupyter.runtime.compile.linking import Program

#: A field's name leads to the fields of its mappings, or to `None` where anything goes.
#: A name ends in `*` if Telo needs the field, and in `$` if Telo evaluates expressions in it.
Fields = dict[str, Any]


def _fields(names: str, **nested: Fields) -> Fields:
    return {name: nested.get(name.rstrip("*$")) for name in names.split()}


_RETRY = _fields("attempts initialDelay delay factor maxDelay jitter nonRetryable")
_STEP = _fields(
    "name invoke inputs when retry timeout value if elseif while switch cases throw",
    retry=_RETRY,
    throw=_fields("code message data"),
)
_STEP |= dict.fromkeys(["then", "else", "do", "default", "try", "catch", "finally"], _STEP)
_STEP |= {"elseif": _fields("if then", then=_STEP), "cases": {"": _STEP}}
_TEXT = _fields("model system options")
_AGENT = _TEXT | _fields(
    "maxSteps onMaxSteps onToolError toolProviders",
    toolProviders=_fields("provider prefix include exclude"),
)
_CLIENT_INFO = _fields("name version")
_TARGETS = _fields(
    "targets$", targets=_fields("ref when invoke name inputs retry timeout", retry=_RETRY)
)

#: All that Telo has. What is missing here is ours, whenever it was added.
_TELO: dict[str, Fields] = {
    "ai#Text": _TEXT,
    "ai#TextStream": _TEXT,
    "ai#Agent": _AGENT,
    "ai#AgentStream": _AGENT,
    "ai#Tools": _fields(
        "tools", tools=_fields("tool name description parameters* inputs$ result$")
    ),
    "ai-openai#OpenaiModel": _fields("model$ apiKey*$ baseUrl$ options$"),
    "ai-mcp#ToolProvider": _fields("client"),
    "mcp-client#StdioClient": _fields(
        "command args env clientInfo shutdownGraceMs", clientInfo=_CLIENT_INFO
    ),
    "mcp-client#HttpClient": _fields(
        "url headers clientInfo protocolVersion sessionProvider", clientInfo=_CLIENT_INFO
    ),
    "mcp-client#ToolsCall": _fields("client"),
    "mcp-client#ToolsList": _fields("client"),
    "run#Sequence": _fields("steps$ outputs$ inputType outputType with targets", steps=_STEP),
    "run#Value": _fields("value$ bindings$ inputType outputType inputs"),
    "run#Iteration": _fields(
        "collection$ steps$ concurrency catches$ inputType",
        steps=_STEP,
        catches=_fields("when value"),
    ),
    "assert#Schema": _fields("schema"),
    **{f"assert#{name}": {} for name in ("Equals", "Matches", "Contains")},
    **{f"{name}-codec#Encoder": {} for name in ("ndjson", "sse", "plain-text", "octet")},
    **{f"{name}-codec#Decoder": {} for name in ("plain-text", "octet")},
}
TELO_MODULES = frozenset(["codec", "type", *(kind.partition("#")[0] for kind in _TELO)])

_IN_TELO = "In Telo's own runtime"


def portability_notes(program: Program) -> list[str]:
    in_notebook: list[str] = []
    lacking: dict[str, list[str]] = {}
    found: list[str] = []
    for scope in program.scope.with_libraries():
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
            found += _differences(declaration, _TARGETS, "the application")
        elif reference in _TELO:
            found += _differences(declaration, _TELO[reference], declaration.label)
        elif not isinstance(implementation, DefinedKind):
            lacking.setdefault(kinds.usual_name(implementation), []).append(declaration.name)
        in_notebook += notebook_targets(declaration)
    found[:0] = [
        f"{_IN_TELO}, there is no {kind} (used by {', '.join(names)})."
        for kind, names in lacking.items()
    ]
    return [
        f"'{target}' lives only in the notebook. Move it to a file, and write ./file.py:{target}."
        for target in dict.fromkeys(in_notebook)
    ] + found


def notebook_targets(declaration: Declaration) -> list[str]:
    """The Python objects of the notebook that a resource needs."""
    implementation = kinds.implementation(declaration.kind) or declaration.kind
    if isinstance(implementation, DefinedKind):
        targets = [implementation.target] if implementation.target else []
    elif registry.reference_to(implementation).startswith("python#"):
        targets = [node for _, node in walk(declaration.fields) if isinstance(node, str)]
    else:
        target = python_target(declaration.fields.get("schema"))
        targets = [target] if target else []
    return list(filter(is_in_notebook, targets))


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
