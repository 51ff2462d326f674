"""Telo's `ai` module: the contracts of models and tool providers, and the kinds that use them."""

from telo_jupyter.modules.ai.agent import AGENT, AGENT_STREAM
from telo_jupyter.modules.ai.chat.model import MODEL
from telo_jupyter.modules.ai.chat.text import TEXT, TEXT_STREAM
from telo_jupyter.modules.ai.fallback.kind import FALLBACK
from telo_jupyter.modules.ai.prompt.kind import PROMPT
from telo_jupyter.modules.ai.tools.provider import TOOL_PROVIDER, TOOLS
from telo_jupyter.plugin import Module

NO_IMAGE_GENERATION = "Call an image API from a Python.Function instead."

module = Module(
    "ai",
    [MODEL, FALLBACK, TEXT, TEXT_STREAM, PROMPT, TOOL_PROVIDER, TOOLS, AGENT, AGENT_STREAM],
    unsupported={"Image": NO_IMAGE_GENERATION, "ImageModel": NO_IMAGE_GENERATION},
)
