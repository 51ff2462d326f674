"""OpenAI and the servers that speak its protocols."""

from telo_jupyter.modules.ai.chat.model import MODEL
from telo_jupyter.modules.openai.image import OPENAI_IMAGE_MODEL
from telo_jupyter.modules.openai.model import OpenaiConfig, OpenaiModel
from telo_jupyter.plugin import Kind, Module

module = Module(
    "ai-openai",
    [
        Kind(
            "OpenaiModel",
            "A model served by OpenAI, or by any server that speaks one of its protocols.",
            OpenaiModel,
            OpenaiConfig,
            extends=MODEL,
        ),
        OPENAI_IMAGE_MODEL,
    ],
)
