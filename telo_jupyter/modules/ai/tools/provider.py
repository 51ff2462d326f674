"""`Ai.ToolProvider`, and `Ai.Tools`, which offers any invocable resources as tools."""

from typing import Annotated, Any, Protocol

from pydantic import Field

from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.ai import shapes
from telo_jupyter.modules.ai.chat.resource import ChatResource
from telo_jupyter.modules.ai.result import Result
from telo_jupyter.modules.ai.session import calling_with
from telo_jupyter.modules.ai.sources.citations import without_citations
from telo_jupyter.plugin import Config, Context, Json, Kind, PerCall, RefersTo, Resource


class ToolController(Protocol):
    """What a kind that extends `Ai.ToolProvider` implements."""

    async def list_tools(self) -> list[Json]: ...

    async def call_tool(self, name: str, arguments: Json) -> Any: ...


class OptionalToolMethods(Protocol):
    async def instructions(self) -> str | None:
        """What the model should know of these tools as a whole."""

    async def refused_arguments(self, name: str, arguments: Json) -> list[str] | None:
        """Of a tool that converts its arguments: those that it cannot take."""


class ConvertsInputs(Protocol):
    async def refused_inputs(self, inputs: Json) -> list[str]: ...


class ToolProvider(Resource):
    #: Its tools give `{passages}`, which an agent numbers and lists as its sources.
    finds_passages = False

    async def list_tools(self) -> list[Json]:
        tools: list[Json] = await self.instance.call(ToolController.list_tools)
        shapes.check_output(shapes.ToolList, tools, self.label, "its list of tools")
        return tools

    async def call_tool(self, name: str, arguments: Json) -> Any:
        return await self.instance.call(ToolController.call_tool, name, arguments)

    async def instructions(self) -> str:
        if not await self.instance.has(OptionalToolMethods.instructions):
            return ""
        return str(await self.instance.call(OptionalToolMethods.instructions) or "").strip()

    async def refused_arguments(self, name: str, arguments: Json) -> list[str] | None:
        """`None` where the tool's schema has the last word."""
        if not await self.instance.has(OptionalToolMethods.refused_arguments):
            return None
        return await self.instance.call(OptionalToolMethods.refused_arguments, name, arguments)


class ToolEntry(Config):
    tool: Annotated[Resource, RefersTo("Telo.Invocable")] = Field(description="What is called.")
    name: str | None = Field(None, description="Shown to the model. Default: the resource's name.")
    description: str | None = Field(None, description="Shown to the model.")
    parameters: Json | None = Field(
        None, description="JSON Schema of the arguments. Default: the one that the tool knows."
    )
    inputs: Annotated[Any, PerCall(("arguments",))] = Field(
        None, description="Builds the call from `arguments`. Default: the arguments themselves."
    )
    result: Annotated[Any, PerCall(("result",))] = Field(
        None, description="Builds what the model is told from `result`."
    )

    @property
    def shown_name(self) -> str:
        return self.name or self.tool.name.replace(".", "_")


class ToolsConfig(Config):
    tools: list[ToolEntry] = Field(description="The tools.")


class Tools:
    def __init__(self, config: ToolsConfig, context: Context) -> None:
        self.entries = config.tools
        self.context = context

    async def list_tools(self) -> list[Json]:
        return [await self._definition(entry) for entry in self.entries]

    async def refused_arguments(self, name: str, arguments: Json) -> list[str] | None:
        entry = self._entry(name)
        instance = entry.tool.instance
        if entry.parameters is not None or not await instance.has(ConvertsInputs.refused_inputs):
            return None
        return await instance.call(ConvertsInputs.refused_inputs, arguments)

    async def call_tool(self, name: str, arguments: Json) -> Any:
        entry = self._entry(name)
        inputs = arguments
        if entry.inputs is not None:
            inputs = await self.context.evaluate(entry.inputs, {"arguments": arguments})
        if isinstance(entry.tool, ChatResource):
            answer = await entry.tool.answer(inputs, await entry.tool.new_result(), streaming=True)
            result = answer.to_dict() if entry.result is not None else _for_a_model(answer)
        else:
            with calling_with(read_by_model=entry.tool.label if entry.result is None else None):
                result = await entry.tool.invoke(inputs)
        if entry.result is None:
            return result
        return await self.context.evaluate(entry.result, {"result": result})

    async def snapshot(self) -> Json:
        shown = [{"name": e.shown_name, "description": e.description} for e in self.entries]
        return {"tools": [{k: v for k, v in tool.items() if v is not None} for tool in shown]}

    def _entry(self, name: str) -> ToolEntry:
        for entry in self.entries:
            if entry.shown_name == name:
                return entry
        raise InvokeError("ERR_AGENT_UNKNOWN_TOOL", f'no such tool "{name}".')

    async def _definition(self, entry: ToolEntry) -> Json:
        parameters, description = entry.parameters, entry.description
        if parameters is None:
            known = None if entry.inputs is not None else await entry.tool.instance.input_schema()
            if known is None:
                why = "has 'inputs'" if entry.inputs is not None else "has no inputType"
                raise InvokeError(
                    "ERR_INVALID_CONFIG",
                    f"In {self.context.label}, the tool '{entry.shown_name}' {why}, so it needs "
                    "'parameters'. For a tool without arguments, write parameters: {type: object}.",
                )
            parameters = {key: value for key, value in known.items() if key != "description"}
            description = description or known.get("description")
        described = {"description": description} if description else {}
        return {"name": entry.shown_name, **described, "parameters": parameters}


def _for_a_model(answer: Result) -> Json:
    """Another agent's trace and reasoning stay in its own card; its caller pays for the answer."""
    told = answer.to_dict()
    if answer.sources and not answer.typed:
        told["text"] = without_citations(answer.text, len(answer.sources))
    return {k: v for k, v in told.items() if k not in ("steps", "reasoning", "sources")}


TOOL_PROVIDER = Kind(
    "ToolProvider",
    "A source of tools for agents. Providers extend it.",
    capability="Telo.Mount",
    resource=ToolProvider,
)
TOOLS = Kind(
    "Tools", "Offers invocable resources as tools.", Tools, ToolsConfig, extends=TOOL_PROVIDER
)
