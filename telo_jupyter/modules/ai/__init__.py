"""Telo's `ai` module: the contracts of models and tool providers, and the kinds that use them."""

from telo_jupyter.modules.ai.agent import AGENT, AGENT_STREAM
from telo_jupyter.modules.ai.chat.model import MODEL
from telo_jupyter.modules.ai.chat.text import TEXT, TEXT_STREAM
from telo_jupyter.modules.ai.fallback.kind import FALLBACK
from telo_jupyter.modules.ai.image.kinds import IMAGE, IMAGE_MODEL
from telo_jupyter.modules.ai.prompt.kind import PROMPT
from telo_jupyter.modules.ai.tools.provider import TOOL_PROVIDER, TOOLS
from telo_jupyter.plugin import Module

module = Module(
    "ai",
    [
        *(MODEL, FALLBACK, TEXT, TEXT_STREAM, PROMPT),
        *(TOOL_PROVIDER, TOOLS, AGENT, AGENT_STREAM),
        *(IMAGE_MODEL, IMAGE),
    ],
)
