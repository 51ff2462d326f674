"""OpenAI and the servers that speak its protocol."""

from telo_jupyter.modules.ai.model import MODEL
from telo_jupyter.modules.openai.model import OpenaiModel
from telo_jupyter.modules.remote.config import RemoteConfig
from telo_jupyter.plugin import Kind, Module

module = Module(
    "ai-openai",
    [
        Kind(
            "OpenaiModel",
            "A model served by OpenAI, or by any server that speaks its protocol.",
            OpenaiModel,
            RemoteConfig,
            extends=MODEL,
        )
    ],
)
