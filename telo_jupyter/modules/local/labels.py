"""The words in which a local model is shown a schema's choices, and gives one.

They matter to a small model. Shown JSON, or the choices on one line, it mostly copies the first.
Measure any change with `benchmarks/local`.
"""

import json
import re
from typing import Any

from telo_jupyter.modules.ai.choices.schemas import Choices, choices_in, notes_on
from telo_jupyter.modules.hosted.grammar import with_system_text
from telo_jupyter.modules.hosted.request import text_in
from telo_jupyter.plugin import Json

_PLAIN = re.compile(r"\w(.*\S)?")


def messages_for_choices(messages: list[Json], schema: Json) -> list[Json]:
    choices = choices_in(schema) or {}
    turns = [_in_lines(each, choices) if each["role"] == "assistant" else each for each in messages]
    return with_system_text(turns, rule_for_choices(schema))


def rule_for_choices(schema: Json) -> str:
    choices = choices_in(schema) or {}
    paragraphs = [] if None in choices else notes_on(schema, None)
    for name, values in choices.items():
        opening = "Reply" if name is None else f"For {name}, reply"
        listed = [f"- {label}" for label in _labels(values)]
        lines = [*notes_on(schema, name), f"{opening} with exactly one of these labels:", *listed]
        paragraphs.append("\n".join(lines))
    return "\n\n".join(paragraphs)


def answer_lines(choices: Choices, name: str | None) -> list[str]:
    """The line that gives each choice of a field. Only among several does it name the field."""
    key = name if len(choices) > 1 else "Label"
    return [f"{key}: {label}" for label in _labels(choices[name])]


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _in_lines(message: Json, choices: Choices) -> Json:
    """An example or an earlier answer, in the form that is scored. Other turns do not change."""
    try:
        answer = json.loads(text_in(message["content"]))
        lines = []
        for name, values in choices.items():
            given = as_json(answer if name is None else answer[name])
            lines.append(answer_lines(choices, name)[list(map(as_json, values)).index(given)])
    except (ValueError, KeyError, TypeError):
        return message
    return {**message, "content": "\n".join(lines)}


def _labels(values: list[Any]) -> list[str]:
    """Texts go without quotation marks, unless that is unclear, as with "1" beside 1."""
    labels = [v if isinstance(v, str) and _PLAIN.fullmatch(v) else as_json(v) for v in values]
    return labels if len(set(labels)) == len(labels) else [as_json(value) for value in values]
