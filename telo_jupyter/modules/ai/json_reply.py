"""The JSON in a model's reply."""

import json
import re
from typing import Any, NoReturn

_FENCED = re.compile(r"^[ \t]*```[\w-]*[ \t]*\r?\n(.*?)```[ \t]*\r?$", re.DOTALL | re.MULTILINE)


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
