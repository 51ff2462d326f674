"""An `Ai.Prompt`'s inputs for one row: from its keywords, and else from the columns by name."""

import re
from collections.abc import Collection
from typing import Any

from telo_jupyter.api.batch.inputs.gaps import MISSING, fill
from telo_jupyter.api.batch.inputs.prompts import Blank, Prompts
from telo_jupyter.api.batch.rows import Row, Rows
from telo_jupyter.errors import InvokeError, did_you_mean
from telo_jupyter.modules.ai.content.frames import is_missing
from telo_jupyter.modules.ai.prompt.inputs import CALL_KEYWORDS, INPUTS, Inputs
from telo_jupyter.modules.ai.prompt.template import is_follow_up
from telo_jupyter.plugin import Json


class TemplateInputs:
    """All that is wrong with the table as a whole is refused here, before any row is read."""

    def __init__(self, inputs: Inputs, given: Json, rows: Rows) -> None:
        self._inputs = inputs
        self._values, self.keywords = inputs.split(given)
        self._prompts = Prompts(self.keywords, rows)
        #: The inputs that are the column of their name, and the one that is a row with no columns.
        self._from_columns: list[str] = []
        self._from_item: str | None = None
        columns = _columns_of(rows)
        for name, value in self._values.items():
            refuse_a_column_name(name, value, columns)
            if INPUTS not in given and name in CALL_KEYWORDS and name in columns:
                raise _two_meanings(name, inputs.label)
        is_typed = "prompt" in self.keywords and is_follow_up(self._values, self.keywords)
        if rows.items and not is_typed:
            self._find_the_others(columns)
            functions = filter(callable, [*self._values.values(), *_row_keywords(self.keywords)])
            if columns and not (self._from_columns or any(functions)):
                raise _same_for_all(inputs)

    def inputs(self, row: Any) -> Json:
        """As in `%%ai_map`, a gap reads `(missing)`, and a row with only gaps is not sent."""
        keywords = self._prompts.inputs(row)
        of_row = {name: row.get(name) for name in self._from_columns}
        if self._from_item:
            of_row[self._from_item] = row
        constants = {}
        for name, value in self._values.items():
            if not callable(value):
                constants[name] = value
            elif (filled := fill(value, row)).reads_row:
                of_row[name] = None if filled.is_blank else filled.value
            else:
                constants[name] = filled.value
        cells = {name: value for name, value in of_row.items() if not is_missing(value)}
        if isinstance(keywords, Blank) or (of_row and not cells and "prompt" not in keywords):
            return Blank(prompt=MISSING, schema=keywords.get("schema"))
        gaps = {name: MISSING for name in of_row if name in self._inputs.required}
        return {**keywords, INPUTS: constants | gaps | cells}

    def _find_the_others(self, columns: Collection[str]) -> None:
        inputs, given = self._inputs, {*self._values}
        if "prompt" in self.keywords:
            is_plain = len(inputs.still_open(given)) == 1
            given.add(inputs.for_the_prompt(given if is_plain else {*given, *columns}))
        if not columns and len(lacking := inputs.lacking(given)) == 1:
            self._from_item = lacking[0]
            return
        self._from_columns = [n for n in inputs.names if n in columns and n not in given]
        if lacking := inputs.lacking({*given, *columns}):
            raise _no_column(lacking[0], inputs, columns)


def _columns_of(rows: Rows) -> list[str]:
    """None if the rows are plain items, as those of a series are."""
    first = next(iter(rows.items), None)
    if not isinstance(first, Row | dict):
        return []
    # The records of a list need not all have the same keys.
    records = [first] if isinstance(first, Row) else [r for r in rows.items if isinstance(r, dict)]
    return list(dict.fromkeys(name for each in records for name in each if isinstance(name, str)))


def _no_column(name: str, inputs: Inputs, columns: Collection[str]) -> InvokeError:
    spare = [column for column in columns if column not in inputs.names]
    listed = f" The columns are {', '.join(list(columns)[:20])}." if columns else ""
    hint = did_you_mean(name, spare)
    meant = next((column for column in spare if f"'{column}'" in hint), "COLUMN")
    return InvokeError(
        "ERR_INVALID_INPUT",
        f"{inputs.label} needs the input '{name}', and no column has that name.{hint or listed}\n"
        + _how_to_feed(name, meant),
    )


def refuse_a_column_name(name: str, value: Any, columns: Collection[Any]) -> None:
    """`review="text"` would ask about the word, once for each row."""
    if not isinstance(value, str):
        return
    written = re.fullmatch(r"""[${ ]*(?:row\.|row\[["']?)?(.+?)["'\] }]*""", value)
    if written and written[1] in columns:
        raise InvokeError(
            "ERR_INVALID_INPUT",
            f"Every row would get the text {value!r} as its '{name}', and not that column.\n"
            f"{_how_to_feed(name, written[1])} If the text is meant, give it there in quotes.",
        )


def _row_keywords(keywords: Json) -> list[Any]:
    """A schema that is a class can be called, but is no function of the row."""
    return [value for name, value in keywords.items() if name != "schema"]


def _same_for_all(inputs: Inputs) -> InvokeError:
    message = f"No input of {inputs.label} reads a column, so every row would get the same prompt."
    how = [_how_to_feed(name, "COLUMN") for name in inputs.names[:1]]
    return InvokeError("ERR_INVALID_INPUT", "\n".join([message, *how]))


def _two_meanings(name: str, label: str) -> InvokeError:
    return InvokeError(
        "ERR_INVALID_INPUT",
        f"'{name}' is a keyword of every batch, and also a column and an input of {label}. "
        f"For the keyword, add inputs={{}}. For the input, write inputs={{'{name}': ...}}.",
    )


def _how_to_feed(name: str, column: str) -> str:
    cell = f"row.{column}" if column.isidentifier() else f"row[{column!r}]"
    return (
        f"In a magic, write -i {name}=${{{{ {cell} }}}}. "
        f"In Python, give inputs={{'{name}': lambda row: {cell}}}."
    )
