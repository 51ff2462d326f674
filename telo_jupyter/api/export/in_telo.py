"""What Telo's own runtime has: its modules, and the fields of their kinds.

A kind or a field that is missing here is ours, whenever it was added.
"""

from typing import Any

VERSIONS = {
    "ai": "0.16.3",
    "ai-mcp": "0.11.3",
    "ai-openai": "0.15.3",
    "assert": "0.18.0",
    "codec": "0.8.2",
    "embedding": "0.11.3",
    "embedding-openai": "0.9.3",
    "mcp-client": "0.14.3",
    "ndjson-codec": "0.9.4",
    "octet-codec": "0.10.4",
    "plain-text-codec": "0.10.3",
    "run": "0.24.2",
    "sse-codec": "0.10.5",
    "vector-store": "0.10.3",
    "vector-store-memory": "0.7.3",
}


def address_of(module: str) -> str:
    return f"oci://ghcr.io/telorun/{module}@{VERSIONS[module]}"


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
_OPENAI = _fields("model$ apiKey*$ baseUrl$ options$")
_CLIENT_INFO = _fields("name version")
TARGETS = _fields(
    "targets$", targets=_fields("ref when invoke name inputs retry timeout", retry=_RETRY)
)

KINDS: dict[str, Fields] = {
    "ai#Text": _TEXT,
    "ai#TextStream": _TEXT,
    "ai#Agent": _AGENT,
    "ai#AgentStream": _AGENT,
    "ai#Tools": _fields(
        "tools", tools=_fields("tool name description parameters* inputs$ result$")
    ),
    "ai#Image": _fields("model intent options"),
    "ai-openai#OpenaiModel": _OPENAI,
    "ai-openai#OpenaiImageModel": _OPENAI,
    "embedding#Query": _fields("model options"),
    "embedding#Passage": _fields("model options"),
    "embedding-openai#Model": _OPENAI | _fields("dimensions$ queryPrompt$ passagePrompt$"),
    "vector-store#Record": _fields("store"),
    "vector-store#Match": _fields("store topK includeVectors"),
    "vector-store#Removal": _fields("store"),
    "vector-store-memory#Store": _fields("metric$ dimensions$ maxEntries$"),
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
