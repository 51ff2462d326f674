"""From an agent's `toolProviders` to the tools that its model is offered."""

import json
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Literal

from pydantic import Field

from telo_jupyter.errors import InvokeError, did_you_mean
from telo_jupyter.modules.ai import shapes
from telo_jupyter.modules.ai.session import Session
from telo_jupyter.modules.ai.tools.provider import ToolProvider
from telo_jupyter.plugin import Config, Context, Json, RefersTo
from telo_jupyter.plugin.schemas import Schema, schema_fault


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


async def gather_tools(entries: list[ProviderEntry], context: Context) -> dict[str, Tool]:
    tools: dict[str, Tool] = {}
    for entry in entries:
        listed = await entry.provider.list_tools()
        _check_names(entry, [each["name"] for each in listed], context)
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
            hints = each.get("hints", {})
            definition = {key: value for key, value in each.items() if key != "hints"} | {
                "name": name
            }
            tools[name] = Tool(
                definition,
                own_name,
                entry.provider,
                _schema_of(each, entry.provider),
                entry.parallel or hints.get("readOnly", False),
                _asks(entry, own_name, hints, context.shared(Session)),
            )
    return tools


def _asks(entry: ProviderEntry, name: str, hints: Json, session: Session) -> bool:
    if entry.approve is not None:
        return entry.approve == "all" or name in entry.approve
    return session.asks_by_default and hints.get("destructive", False) and not hints.get("readOnly")


def _check_names(entry: ProviderEntry, names: list[str], context: Context) -> None:
    """A misspelt name would offer a tool that was meant to be left out, or run one unasked."""
    approved = entry.approve if isinstance(entry.approve, list) else []
    lists = {"include": entry.include or [], "exclude": entry.exclude, "approve": approved}
    for field, wanted in lists.items():
        for name in wanted:
            if name not in names:
                hint = did_you_mean(name, names) or f" It has: {', '.join(names[:20]) or 'none'}."
                raise InvokeError(
                    "ERR_AGENT_UNKNOWN_TOOL",
                    f"'{field}' of {context.label} names '{name}', "
                    f"but {entry.provider.name} has no such tool.{hint}",
                )


def _schema_of(definition: Json, provider: ToolProvider) -> Schema:
    try:
        return _compiled(json.dumps(definition["parameters"]))
    except (TypeError, ValueError) as error:
        fault = f"'parameters' of the tool '{definition['name']}' is not a JSON Schema ({error})"
        raise shapes.violation(provider.label, fault) from None


@lru_cache(maxsize=512)
def _compiled(parameters: str) -> Schema:
    schema = json.loads(parameters)
    if fault := schema_fault(schema):
        raise ValueError(str(fault))
    return Schema(schema)
