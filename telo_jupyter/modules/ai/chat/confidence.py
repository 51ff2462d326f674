"""An answer's confidence, from a model's scores or else from its log-probabilities."""

import json
from typing import Any

from telo_jupyter.errors import ERR_NO_CONFIDENCE, InvokeError
from telo_jupyter.modules.ai.chat.answer_type import AnswerType
from telo_jupyter.modules.ai.choices.logprobs import WrittenAnswer
from telo_jupyter.modules.ai.choices.schemas import choices_among
from telo_jupyter.modules.ai.result import Result
from telo_jupyter.plugin import Json

#: By the schema's name for a field. An answer that is itself a choice has the one field `None`.
Confidences = dict[str | None, float | None]

_UNREADABLE = "The server's log-probabilities do not spell a choice, so it has no confidence."


def require_a_choice(answer_type: AnswerType | None, label: str) -> None:
    if answer_type is None or not choices_among(answer_type.schema):
        lack = "has no schema" if answer_type is None else "has a schema with no choice"
        raise InvokeError(
            "ERR_INVALID_SCHEMA",
            f"A confidence is that of a choice, and this call of {label} {lack}.\n"
            "Give it an enum, a Literal or a bool, or an object with such a field.",
        )


def has_evidence(ending: Json) -> bool:
    return "probabilities" in ending or "logprobs" in ending


def no_confidence(label: str) -> InvokeError:
    return InvokeError(
        ERR_NO_CONFIDENCE,
        f"{label} gives no log-probabilities, so its answers have no confidence.\n"
        "Go without one, or use a model that gives them, as Local.Model does.",
    )


def confidences(schema: Json, text: str, ending: Json) -> tuple[Confidences, bool]:
    """Of each choice that `text` makes, and whether log-probabilities failed to spell one."""
    try:
        answer = AnswerType.of(schema).read(text)
    except ValueError:  # A Python type may take more than its JSON Schema does.
        return dict.fromkeys(choices_among(schema)), True
    scores = {
        (each.get("field"), _json(each["value"])): each["probability"]
        for each in ending.get("probabilities", ())
    }
    written = None if "probabilities" in ending else WrittenAnswer(ending.get("logprobs", []))
    found: Confidences = {}
    for field, choices in choices_among(schema).items():
        if field is not None and not (isinstance(answer, dict) and field in answer):
            continue
        chosen, spelt = _json(answer if field is None else answer[field]), list(map(_json, choices))
        if written and chosen in spelt:
            found[field] = written.confidence(field, choices, spelt.index(chosen))
        else:
            found[field] = scores.get((field, chosen))
    return found, written is not None and None in found.values()


def choice_fields(answer_type: AnswerType) -> dict[str | None, str | None]:
    """By the schema's name for each choice, its name in the value. An alias makes them differ."""
    names = dict(zip(answer_type.properties, answer_type.fields, strict=False))
    return {
        field: field if field is None or field in answer_type.fields else names.get(field, field)
        for field in choices_among(answer_type.schema)
    }


def take_confidence(result: Result, answer_type: AnswerType, ending: Json, label: str) -> None:
    """`ending` is the `finish` part of the answer that was accepted."""
    if not has_evidence(ending):
        raise no_confidence(label)
    found, is_unreadable = confidences(answer_type.schema, result.text, ending)
    named = {name: found.get(field) for field, name in choice_fields(answer_type).items()}
    result.confidence = named.get(None, named)
    if is_unreadable:
        result.notices.append(_UNREADABLE)


def _json(value: Any) -> str:
    """Python takes 1 and True for the same."""
    return json.dumps(value, sort_keys=True)
