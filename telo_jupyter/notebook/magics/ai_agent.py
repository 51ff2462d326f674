"""Run an Ai.Agent or an Ai.AgentStream, and show each step as it happens.

%ai_agent NAME [options] prompt

It takes the prompt and the options of %ai_stream, and:

--approve all        run every tool call without asking, for unattended runs
--max-cost DOLLARS   take no further step once the run has cost this much

The result also has .steps, one for each turn that called tools.
"""

from typing import Any

from telo_jupyter.notebook.magics.context import MagicContext
from telo_jupyter.notebook.magics.shared.ask import ANSWER_OPTIONS, ask, is_agent_or_prompt
from telo_jupyter.notebook.syntax import Syntax

SYNTAX = Syntax(
    "ai_agent",
    {**ANSWER_OPTIONS, "--encode": "text", "--approve": "text", "--max-cost": "text"},
    accepts=is_agent_or_prompt,
)


def run(text: str, cell: str | None, context: MagicContext) -> Any:
    return ask(SYNTAX, text, cell, context, streaming=True, agent=True)
