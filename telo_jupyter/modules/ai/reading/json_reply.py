"""The JSON in a model's reply."""

import json
import re
from collections.abc import Callable
from typing import Any, NoReturn

from telo_jupyter.modules.ai.reading.loose_json import as_strict_json, bracketed
from telo_jupyter.plugin import Json, walk

_FENCED = re.compile(r"^[ \t]*```[\w-]*[ \t]*\r?\n(.*?)```[ \t]*\r?$", re.DOTALL | re.MULTILINE)
_FOOTNOTE = re.compile(r"\[(\d+| )\]")
_ADORNED_SCALAR = re.compile(r"[*_`]*(true|false|-?\d+(?:\.\d+)?)[*_`.]*")


def meant_value(reply: str, schema: Json, read: Callable[[str], Any]) -> Any:
    """The one value in a reply that `read`, which takes strict JSON, accepts.

    Raises `ValueError` with what the model should be told.
    """
    try:
        return read(reply)
    except ValueError as error:
        fault = error
    try:
        candidates = _candidates(reply)
    except ValueError:
        raise fault from None
    values = [json.loads(text) for text in candidates]
    # A schema that is no object is put to some servers as the member `value` of one.
    wrapped = [v["value"] for v in values if isinstance(v, dict) and list(v) == ["value"]]
    unwrapped = [] if schema.get("type") == "object" else list(map(json.dumps, wrapped))
    is_data = reply.strip() == "null" or any(isinstance(value, dict) for value in values)
    for texts in (candidates, unwrapped, [] if is_data else _labels(reply, schema)):
        fitting = []
        for text in texts:
            try:
                fitting.append(read(text))
            except ValueError as error:
                fault = error if texts is candidates else fault
        if any(value != fitting[0] for value in fitting[1:]):
            raise ValueError(f"it holds {len(fitting)} answers, and only one is wanted")
        if fitting:
            return fitting[0]
    raise fault


def written_value(reply: str) -> Any:
    """What a reply holds, with no schema to check it by. Raises `ValueError` if that is unclear."""
    return meant_value(reply, {"type": "object"}, lambda text: json_in(text)[1])


def _candidates(reply: str) -> list[str]:
    """Each JSON value in a reply, in strict spelling. Raises `ValueError` if one was cut."""
    if whole := as_strict_json(reply):
        return [whole]
    spans = [*bracketed(reply), *_FENCED.findall(reply)]
    if all(map(_FOOTNOTE.fullmatch, spans)):
        return []
    return list(dict.fromkeys(filter(None, map(as_strict_json, spans))))


def _labels(reply: str, schema: Json) -> list[str]:
    """The choice, boolean or number that a reply is, but for its quotes, emphasis or full stop.

    Other bare text is no string: nothing tells it from a refusal, or from a sentence around one.
    """
    text = reply.strip()
    label = text.strip("*_`'\".! \n").casefold()
    choices = [node for path, node in walk(schema) if "enum" in path[-2:] or "const" in path[-1:]]
    named = [each for each in choices if isinstance(each, str) and each.casefold() == label]
    if labels := [text] if text in choices else named:
        return list(map(json.dumps, labels))
    scalar = _ADORNED_SCALAR.fullmatch(text.lower())
    return [scalar[1]] if scalar else []


def json_in(reply: str) -> tuple[str, Any]:
    """A reply's JSON, without a code fence, and its value. Raises `ValueError` if it has none."""
    try:
        return reply, _json(reply)
    except ValueError:
        blocks = _FENCED.findall(reply) if reply.count("```") == 2 else []
        text = blocks[0] if blocks else re.sub(r"^\s*```(?:json)?|```\s*$", "", reply)
        return text, _json(text)


def _json(text: str) -> Any:
    def refuse(word: str) -> NoReturn:
        raise ValueError(f"{word} is not a JSON value")

    try:
        return json.loads(text, parse_constant=refuse)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not JSON ({error})") from None
