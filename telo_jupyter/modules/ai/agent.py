"""`Ai.Agent` and `Ai.AgentStream`: a model that may call tools before it answers."""

from dataclasses import replace
from typing import Literal

from pydantic import Field

from telo_jupyter.modules.ai.chat.conversation import AgentSettings, Chat
from telo_jupyter.modules.ai.chat.resource import ChatResource
from telo_jupyter.modules.ai.chat.text import Text, TextConfig, TextStream
from telo_jupyter.modules.ai.result import Result
from telo_jupyter.modules.ai.tools.approval import Approver
from telo_jupyter.modules.ai.tools.runner import ToolLimits, ToolRunner
from telo_jupyter.modules.ai.tools.selection import ProviderEntry, gather_tools
from telo_jupyter.plugin import Context, Kind


class AgentConfig(TextConfig):
    tool_providers: list[ProviderEntry] = Field([], description="Where its tools come from.")
    max_steps: int = Field(8, ge=1, description="The most turns that may call tools.")
    on_max_steps: Literal["throw", "return"] = Field(
        "throw", description="Fail at `maxSteps`, or return what there is."
    )
    on_tool_error: Literal["feedback", "throw"] = Field(
        "feedback", description="Tell the model of a tool's failure, or end the run with it."
    )
    max_total_tokens: int | None = Field(
        None, ge=1, description="Start no further turn once the run has used this many tokens."
    )
    max_result_characters: int = Field(
        16_000, ge=1, description="A longer tool result is cut, and the model is told so."
    )
    tool_timeout: float = Field(
        300, gt=0, description="Seconds that an async or MCP tool may take."
    )


class Agent(Text):
    config: AgentConfig

    def __init__(self, config: AgentConfig, context: Context) -> None:
        super().__init__(config, context)
        self._approver = Approver(context)

    async def new_result(self) -> Result:
        result = await super().new_result()
        result.max_steps = self.config.max_steps
        return result

    async def chat(self) -> Chat:
        config, context = self.config, self.context
        # Listed for every run, so that a redefined function or a changed server takes effect.
        offer = await gather_tools(config.tool_providers, context)
        limits = ToolLimits(
            config.max_result_characters, config.tool_timeout, config.on_tool_error == "throw"
        )
        runner = ToolRunner(
            offer.tools, limits, self._approver, context, config.model.instance.protected
        )
        returns = config.on_max_steps == "return"
        agent = AgentSettings(
            runner,
            config.max_steps,
            returns,
            config.max_total_tokens,
            "\n\n".join(offer.instructions),
            offer.notices,
        )
        return replace(await super().chat(), agent=agent)


class AgentStream(TextStream, Agent):
    pass


AGENT = Kind(
    "Agent",
    "Lets a model call tools, step by step, and gives its answer with the trace.",
    Agent,
    AgentConfig,
    "Telo.Invocable",
    resource=ChatResource,
)
AGENT_STREAM = Kind(
    "AgentStream",
    "An agent whose text, tool calls and results come as a stream of parts.",
    AgentStream,
    AgentConfig,
    "Telo.Invocable",
    resource=ChatResource,
)
