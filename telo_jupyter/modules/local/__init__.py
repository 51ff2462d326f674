"""Models that run on this machine, through llama.cpp."""

from telo_jupyter.modules.ai.chat.model import MODEL
from telo_jupyter.modules.local.config import LocalModelConfig
from telo_jupyter.modules.local.embedding import EMBEDDING
from telo_jupyter.modules.local.model import LocalModel, LocalResource
from telo_jupyter.plugin import Kind, Module

module = Module(
    "local",
    [
        Kind(
            "Model",
            "A model that runs on this machine, with no account and no key.",
            LocalModel,
            LocalModelConfig,
            extends=MODEL,
            resource=LocalResource,
        ),
        EMBEDDING,
    ],
)
