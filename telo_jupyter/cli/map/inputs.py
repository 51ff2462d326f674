"""A row's inputs: from `-i NAME=VALUE`, where `${{ row.COLUMN }}` is a cell, or by column name."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from telo_jupyter.api.batch.rows import Row
from telo_jupyter.api.inputs import has_named_inputs
from telo_jupyter.errors import TeloError, did_you_mean
from telo_jupyter.modules.ai.chat.text import PROMPT_SCHEMA
from telo_jupyter.modules.ai.prompt.inputs import INPUTS
from telo_jupyter.modules.ai.prompt.kind import PromptResource
from telo_jupyter.plugin import Json, Resource
from telo_jupyter.runtime.execute import bridge

_CELL = re.compile(r"""\$\{\{\s*row(?:\.(\w+)|\[["'](.+?)["']\])\s*\}\}""")


def batch_inputs(resource: Resource, pairs: list[str], columns: list[str]) -> Json:
    is_named = has_named_inputs(resource)
    schema: Any = bridge.run(resource.instance.input_schema) if is_named else PROMPT_SCHEMA
    schema = schema or {}
    declared = schema.get("properties", {})
    values: Json = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not (name and equals) or name in values:
            raise TeloError("ERR_USAGE", f"Give each input once, as -i NAME=VALUE, not '{pair}'.")
        if declared and name not in declared:
            hint = did_you_mean(name, declared) or f" Its inputs are {', '.join(declared)}."
            raise TeloError("ERR_INVALID_INPUT", f"{resource.label} has no input '{name}'.{hint}")
        if text in columns:
            message = f"Every row would get the text '{text}' as its '{name}', and not that column."
            raise TeloError("ERR_INVALID_INPUT", f"{message}\n{_how_to_feed(name, text)}")
        wanted = _type_of(declared.get(name))
        if "${{" in text:
            values[name] = _of_row(text, columns, wanted)
        else:
            values[name] = text if wanted == "string" else _parsed(text)
    for name in (name for name in declared if name not in values):
        # A spreadsheet's header mostly has capitals.
        alike = [column for column in columns if column.casefold() == name.casefold()]
        if name in columns or len(alike) == 1:
            values[name] = _cell_of(name if name in columns else alike[0], _type_of(declared[name]))
        elif name in schema.get("required", ()):
            hint = _hint(name, columns)
            meant = next((column for column in columns if f"'{column}'" in hint), "COLUMN")
            raise TeloError(
                "ERR_INVALID_INPUT",
                f"{resource.label} needs the input '{name}', and no column has that name."
                f"{hint}\n{_how_to_feed(name, meant)}",
            )
    return {INPUTS: values} if isinstance(resource, PromptResource) else values


def _type_of(schema: Any) -> Any:
    return schema.get("type") if isinstance(schema, dict) else None


def _parsed(text: str) -> Any:
    with suppress(ValueError):
        return json.loads(text, parse_constant=str)
    return text


def _cell_of(column: str, wanted: Any) -> Callable[[Row], Any]:
    """A CSV file has only texts, so an input that takes none gets what the text spells."""
    takes_text = wanted is None or "string" in wanted

    def cell(row: Row) -> Any:
        value = row[column]
        return _parsed(value) if isinstance(value, str) and not takes_text else value

    return cell


def _of_row(text: str, columns: list[str], wanted: Any) -> Callable[[Row], Any]:
    """A lone cell keeps its type."""
    if "${{" in _CELL.sub("", text):
        raise TeloError(
            "ERR_USAGE",
            "Here ${{ }} can only name a column, as in ${{ row.text }} or ${{ row['My text'] }}. "
            "Put anything more in the prompt's template.",
        )
    for column in map(_column, _CELL.finditer(text)):
        if column not in columns:
            message = f"There is no column '{column}'.{_hint(column, columns)}"
            raise TeloError("ERR_INVALID_INPUT", message)
    if lone := _CELL.fullmatch(text):
        return _cell_of(_column(lone), wanted)

    def filled(row: Row) -> str:
        return _CELL.sub(lambda cell: str(row[_column(cell)]), text)

    return filled


def _column(cell: re.Match[str]) -> str:
    return cell[1] or cell[2]


def _hint(name: str, columns: list[str]) -> str:
    return did_you_mean(name, columns) or f" The columns are {', '.join(columns[:20])}."


def _how_to_feed(name: str, column: str) -> str:
    cell = f"row.{column}" if column.isidentifier() else f'row["{column}"]'
    return f"To take it from a column, add: -i '{name}=${{{{ {cell} }}}}'"
