"""A batch's confidence columns."""

from typing import Any

from telo_jupyter.modules.ai.chat.answer_type import AnswerType
from telo_jupyter.modules.ai.chat.confidence import choice_fields
from telo_jupyter.plugin import Json


def confidence_column(field: str | None) -> str:
    return "confidence" if field is None else f"{field}_confidence"


def confidence_columns(answer_type: AnswerType) -> dict[str, str]:
    """By the name of each, the column whose confidence it gives."""
    return {
        confidence_column(name): name if name in answer_type.fields else "value"
        for name in choice_fields(answer_type).values()
    }


def confidence_cells(confidence: Any) -> dict[str, float | None]:
    """A result's `confidence`, by column."""
    by_field = confidence if isinstance(confidence, dict) else {None: confidence}
    return {confidence_column(field): each for field, each in by_field.items()}


def as_probabilities(cells: Json, text: str, answer_type: AnswerType) -> list[Json]:
    """A row's confidence as a reply would give it, for a recording."""
    try:
        answer = AnswerType.of(answer_type.schema).read(text)
    except ValueError:
        return []
    listed = []
    for field, name in choice_fields(answer_type).items():
        if (probability := cells.get(confidence_column(name))) is not None:
            chosen = (
                {"value": answer} if field is None else {"field": field, "value": answer[field]}
            )
            listed.append({**chosen, "probability": probability})
    return listed
