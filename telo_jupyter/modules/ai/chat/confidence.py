"""An answer's confidence, from a model's scores or else from its log-probabilities."""

import json
from contextlib import aclosing
from typing import Any

from telo_jupyter.errors import ERR_NO_CONFIDENCE, InvokeError
from telo_jupyter.modules.ai.chat.answer_type import AnswerType
from telo_jupyter.modules.ai.choices.logprobs import WrittenAnswer
from telo_jupyter.modules.ai.choices.schemas import choices_among
from telo_jupyter.modules.ai.reading.thinking import split_unopened
from telo_jupyter.modules.ai.result import Result
from telo_jupyter.plugin import Json
from telo_jupyter.plugin.calls import Call, Parts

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


def no_confidence(call: Call) -> InvokeError:
    if call.request.get("confidence"):
        call.discard(ERR_NO_CONFIDENCE)  # The server may give them once it is set up to.
    return InvokeError(
        ERR_NO_CONFIDENCE,
        f"{call.instance.label} gives no log-probabilities, so its answers have no confidence.\n"
        "Go without one, or use a model that gives them, as Local.Model does.",
    )


async def with_scores(parts: Parts, schema: Json, keeps_logprobs: bool) -> Parts:
    """The `probabilities` of the choices that were written, in place of the bulky `logprobs`."""
    deltas = []
    async with aclosing(parts):
        async for part in parts:
            if part["type"] == "text-delta":
                deltas.append(part["delta"])
            elif "logprobs" in part and "probabilities" not in part:
                part = part | _scored(part, schema, "".join(deltas))
                if not keeps_logprobs:
                    del part["logprobs"]
            yield part


def _scored(ending: Json, schema: Json, text: str) -> Json:
    written, choices = WrittenAnswer(ending["logprobs"]), choices_among(schema)
    _, answer = split_unopened(text) or ("", text)
    found = {}
    for field, value in chosen_in(answer, schema).items():
        spelt = list(map(_json, choices[field]))
        if _json(value) in spelt:
            found[field] = written.confidence(field, choices[field], spelt.index(_json(value)))
    notices = {"notices": [*ending.get("notices", ()), _UNREADABLE]}
    scores = {"probabilities": as_scores(found, answer, schema)}
    return scores | notices if None in found.values() else scores


def chosen_in(text: str, schema: Json) -> dict[str | None, Any]:
    """By field, the choices that an answer makes. None if it does not fit."""
    try:
        answer = AnswerType.of(schema).read(text)
    except ValueError:
        return {}
    members = answer if isinstance(answer, dict) else {}
    values: dict[str | None, Any] = {None: answer, **members}
    return {field: values[field] for field in choices_among(schema) if field in values}


def as_scores(found: Confidences, text: str, schema: Json) -> list[Json]:
    """As a reply's `probabilities`."""
    return [
        {**({} if field is None else {"field": field}), "value": value, "probability": found[field]}
        for field, value in chosen_in(text, schema).items()
        if found.get(field) is not None
    ]


def confidences(scores: list[Json], text: str, schema: Json) -> Confidences:
    """Of each choice that an answer makes, by a reply's `probabilities`."""
    known = {(each.get("field"), _json(each["value"])): each["probability"] for each in scores}
    return {
        field: known.get((field, _json(value))) for field, value in chosen_in(text, schema).items()
    }


def choice_fields(answer_type: AnswerType) -> dict[str | None, str | None]:
    """By the schema's name for each choice, its name in the value. An alias makes them differ."""
    names = dict(zip(answer_type.properties, answer_type.fields, strict=False))
    return {
        field: field if field is None or field in answer_type.fields else names.get(field, field)
        for field in choices_among(answer_type.schema)
    }


def take_confidence(result: Result, answer_type: AnswerType, ending: Json, call: Call) -> None:
    """`ending` is the `finish` part of the `call` whose answer was accepted."""
    if "probabilities" not in ending:
        raise no_confidence(call)
    found = confidences(ending["probabilities"], result.text, answer_type.schema)
    named = {name: found.get(field) for field, name in choice_fields(answer_type).items()}
    result.confidence = named.get(None, named)


def _json(value: Any) -> str:
    """Python takes 1 and True for the same."""
    return json.dumps(value, sort_keys=True)
