"""Anthropic and the servers that speak its Messages protocol."""

from telo_jupyter.modules.ai.chat.model import MODEL
from telo_jupyter.modules.anthropic.model import AnthropicConfig, AnthropicModel, AnthropicResource
from telo_jupyter.plugin import Kind, Module

module = Module(
    "ai-anthropic",
    [
        Kind(
            "AnthropicModel",
            "A model served by Anthropic, or by any server that speaks its Messages protocol.",
            AnthropicModel,
            AnthropicConfig,
            extends=MODEL,
            resource=AnthropicResource,
        )
    ],
)
