"""The fields of `Local.Model`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from telo_jupyter.modules.local.named import DEFAULT_MODEL, MODEL_NAMES
from telo_jupyter.modules.local.sources import DEFAULT_CONTEXT_SIZE
from telo_jupyter.plugin import Config
from telo_jupyter.plugin.locations import Locates


def _path_of_model(model: str, folder: Path) -> str | None:
    model = model.strip()
    return model if model.lower().endswith(".gguf") or os.path.isfile(folder / model) else None  # noqa: PTH113


ModelName = Annotated[str, Locates(path=_path_of_model)]

Threads = Annotated[
    int | None,
    Field(
        ge=1,
        le=512,
        description="CPU threads. By default, as many as the CPU quota and the cores allow.",
    ),
]


def model_field(default: str, names: Sequence[str]) -> Any:
    return Field(
        default,
        min_length=1,
        examples=list(names),
        description=f"One of {', '.join(names)}; the path of a GGUF file; or a Hugging "
        "Face repository of GGUF files, as `owner/name` or `owner/name:Q4_K_M`.",
    )


class LocalModelConfig(Config):
    model: ModelName = model_field(DEFAULT_MODEL, MODEL_NAMES)
    options: dict[str, Any] = Field(
        default_factory=dict,
        description="Sampling options for every call, such as `temperature`, `maxTokens` and "
        "`seed`. A call's own options override them.",
    )
    context_size: int = Field(
        DEFAULT_CONTEXT_SIZE,
        ge=256,
        description="How many tokens the prompt and the answer may take together. "
        "Memory use grows with it.",
    )
    threads: Threads = None
