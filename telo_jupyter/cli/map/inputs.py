"""`-i NAME=VALUE`, where `${{ row.COLUMN }}` stands for a cell."""

import re
from typing import Any

from telo_jupyter.api.batch.rows import Row
from telo_jupyter.errors import TeloError, did_you_mean
from telo_jupyter.modules.ai.chat.resource import ChatResource
from telo_jupyter.modules.ai.prompt.inputs import INPUTS
from telo_jupyter.modules.ai.prompt.kind import PromptResource
from telo_jupyter.plugin import Json, Resource

_CELL = re.compile(r"""\$\{\{\s*row(?:\.(\w+)|\[["'](.+?)["']\])\s*\}\}""")


def batch_inputs(resource: Resource, pairs: list[str], columns: list[str]) -> Json:
    values: Json = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not (name and equals) or name in values:
            raise TeloError("ERR_USAGE", f"Give each input once, as -i NAME=VALUE, not '{pair}'.")
        values[name] = _value(text, columns)
    if isinstance(resource, PromptResource):
        return {INPUTS: values}
    if isinstance(resource, ChatResource) and "prompt" not in values:
        if "prompt" not in columns:
            raise TeloError(
                "ERR_USAGE",
                f"{resource.label} has no template, and no column is named 'prompt'. Name an "
                "Ai.Prompt, or add: -i prompt='${{ row.COLUMN }}'",
            )
        values["prompt"] = lambda row: row["prompt"]
    return values


def _value(text: str, columns: list[str]) -> Any:
    """A function of the row, if it reads one. A lone cell keeps its type."""
    if "${{" in _CELL.sub("", text):
        raise TeloError(
            "ERR_USAGE",
            "Here ${{ }} can only name a column, as in ${{ row.text }} or ${{ row['My text'] }}. "
            "Put anything more in the prompt's template.",
        )
    for column in map(_column, _CELL.finditer(text)):
        if column not in columns:
            hint = did_you_mean(column, columns) or f" The columns are {', '.join(columns[:20])}."
            raise TeloError("ERR_INVALID_INPUT", f"There is no column '{column}'.{hint}")

    def filled(row: Row) -> Any:
        if lone := _CELL.fullmatch(text):
            return row[_column(lone)]
        return _CELL.sub(lambda cell: str(row[_column(cell)]), text)

    return filled if _CELL.search(text) else text


def _column(cell: re.Match[str]) -> str:
    return cell[1] or cell[2]
