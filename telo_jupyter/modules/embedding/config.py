"""The fields that every embedding model has."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from telo_jupyter.plugin import Config

PLACEHOLDER = "{text}"


def _checked_prompt(prompt: str) -> str:
    if PLACEHOLDER not in prompt:
        raise ValueError(f"must hold {PLACEHOLDER}, as in 'query: {PLACEHOLDER}'")
    return prompt


_Prompt = Annotated[
    str,
    AfterValidator(_checked_prompt),
    # For the kinds that manifests define, which inherit these fields as JSON Schema.
    Field(json_schema_extra={"pattern": re.escape(PLACEHOLDER)}),
]


class EmbeddingConfig(Config):
    query_prompt: _Prompt | None = Field(
        default=None,
        description="What the model wants around a query, such as `query: {text}`.",
    )
    passage_prompt: _Prompt | None = Field(
        default=None,
        description="What the model wants around a passage, such as `passage: {text}`.",
    )
