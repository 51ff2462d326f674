"""From an agent's `toolProviders` to the tools that its model is offered."""

import json
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Annotated, Literal

from pydantic import Field

from telo_jupyter.errors import InvokeError, did_you_mean
from telo_jupyter.modules.ai.session import Session
from telo_jupyter.modules.ai.tools.provider import ToolProvider
from telo_jupyter.modules.ai.tools.schema_repair import repaired
from telo_jupyter.plugin import Config, Context, Json, RefersTo
from telo_jupyter.plugin.schemas import Schema


class ProviderEntry(Config):
    provider: Annotated[ToolProvider, RefersTo("ai#ToolProvider")] = Field(
        description="The tool provider."
    )
    prefix: str = Field("", description="Goes before each tool's name, with no separator.")
    include: list[str] | None = Field(None, description="Only these tools, by their own names.")
    exclude: list[str] = Field([], description="Not these tools.")
    approve: Literal["all"] | list[str] | None = Field(
        None, description="The tools that ask before they run. `[]` turns asking off."
    )
    parallel: bool = Field(False, description="Its tools are safe to run at the same time.")


@dataclass(frozen=True)
class Tool:
    #: As the model sees it, under its prefixed name.
    definition: Json
    own_name: str
    provider: ToolProvider
    schema: Schema
    parallel: bool
    asks: bool


@dataclass
class OfferedTools:
    tools: dict[str, Tool] = field(default_factory=dict)
    #: What each provider tells the model of its tools.
    instructions: list[str] = field(default_factory=list)
    #: For the person: which tools were left out, and why.
    notices: list[str] = field(default_factory=list)


async def gather_tools(entries: list[ProviderEntry], context: Context) -> OfferedTools:
    offer = OfferedTools()
    tools = offer.tools
    for entry in entries:
        listed = await entry.provider.list_tools()
        _check_names(entry, [each["name"] for each in listed], context)
        count_before = len(tools)
        for each in listed:
            own_name, name = each["name"], entry.prefix + each["name"]
            if own_name in entry.exclude or not (
                entry.include is None or own_name in entry.include
            ):
                continue
            if name in tools:
                raise InvokeError(
                    "ERR_AGENT_TOOL_COLLISION",
                    f"{context.label} has two tools named '{name}', from "
                    f"{tools[name].provider.name} and {entry.provider.name}. "
                    "Give one a prefix, or exclude it.",
                )
            try:
                schema = _compiled(json.dumps(each["parameters"]))
            except (TypeError, ValueError, RecursionError) as error:
                offer.notices.append(
                    f"The tool '{name}' of {entry.provider.name} was left out, "
                    f"as its parameters cannot be read: {context.redact(str(error))}"
                )
                continue
            hints = each.get("hints", {})
            definition = {key: value for key, value in each.items() if key != "hints"} | {
                "name": name,
                "parameters": schema.schema,
            }
            tools[name] = Tool(
                definition,
                own_name,
                entry.provider,
                schema,
                entry.parallel or hints.get("readOnly", False),
                _asks(entry, own_name, hints, context.shared(Session)),
            )
        if len(tools) > count_before and (text := await entry.provider.instructions()):
            prefixed = f", whose names start with {entry.prefix}" if entry.prefix else ""
            offer.instructions.append(
                f"About the tools of {entry.provider.name}{prefixed}:\n{text}"
            )
    return offer


def _asks(entry: ProviderEntry, name: str, hints: Json, session: Session) -> bool:
    if entry.approve is not None:
        return entry.approve == "all" or name in entry.approve
    return session.asks_by_default and hints.get("destructive", False) and not hints.get("readOnly")


def _check_names(entry: ProviderEntry, names: list[str], context: Context) -> None:
    """A misspelt name would offer a tool that was meant to be left out, or run one unasked."""
    approved = entry.approve if isinstance(entry.approve, list) else []
    lists = {"include": entry.include or [], "exclude": entry.exclude, "approve": approved}
    for setting, wanted in lists.items():
        for name in wanted:
            if name not in names:
                hint = did_you_mean(name, names) or f" It has: {', '.join(names[:20]) or 'none'}."
                raise InvokeError(
                    "ERR_AGENT_UNKNOWN_TOOL",
                    f"'{setting}' of {context.label} names '{name}', "
                    f"but {entry.provider.name} has no such tool.{hint}",
                )


@lru_cache(maxsize=512)
def _compiled(parameters: str) -> Schema:
    return Schema(repaired(json.loads(parameters)))
