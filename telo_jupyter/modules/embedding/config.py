"""The fields that every embedding model has."""

from typing import Annotated

from pydantic import AfterValidator, Field

from telo_jupyter.plugin import Config

PLACEHOLDER = "{text}"


def checked_prompt(prompt: str) -> str:
    if PLACEHOLDER not in prompt:
        raise ValueError(f"must hold {PLACEHOLDER}, as in 'query: {PLACEHOLDER}'")
    return prompt


_Prompt = Annotated[str, AfterValidator(checked_prompt)]


class EmbeddingConfig(Config):
    query_prompt: _Prompt | None = Field(
        default=None,
        description="What the model wants around a query, such as `query: {text}`.",
    )
    passage_prompt: _Prompt | None = Field(
        default=None,
        description="What the model wants around a passage, such as `passage: {text}`.",
    )
