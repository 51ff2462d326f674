"""A question's inputs for one row, from texts and from functions of the row."""

import re
from typing import Any, NoReturn

from telo_jupyter.api.batch.inputs.gaps import MISSING, fill, text_of
from telo_jupyter.api.batch.rows import Row, Rows
from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.ai.content.files import is_file
from telo_jupyter.modules.ai.content.frames import is_missing
from telo_jupyter.plugin import Json

#: The inputs that a model reads. The first of them that reads the row is the row's question.
_WORDED = ("prompt", "messages", "system")


class Blank(dict[str, Any]):
    """The inputs of a row that has nothing to ask. They give it a key, and are never sent."""


class Prompts:
    def __init__(self, given: Json, rows: Rows) -> None:
        self._given = given
        self._placeholder = _placeholder([str(name) for name in rows.names])
        #: Found out only once a prompt holds a placeholder, since that takes a further call.
        self._is_constant: bool | None = None
        if not callable(given.get("prompt")):
            self._refuse_a_placeholder(given.get("prompt"))

    def inputs(self, row: Any) -> Json:
        inputs = dict(self._given)
        functions = {n: each for n, each in inputs.items() if callable(each) and n != "schema"}
        filled = {name: fill(functions.pop(name), row) for name in _WORDED if name in functions}
        inputs |= {name: each.value for name, each in filled.items()}
        inputs |= {name: function(row) for name, function in functions.items()}
        readers = [each for each in filled.values() if each.reads_row]
        is_blank = bool(readers) and readers[0].is_blank
        if is_blank or ("prompt" in filled and is_missing(inputs["prompt"])):
            return Blank(prompt=MISSING, schema=inputs.get("schema"))
        if "prompt" in filled:
            if not (isinstance(inputs["prompt"], str | list) or is_file(inputs["prompt"])):
                kind = type(inputs["prompt"]).__name__
                message = f"The prompt function gave a {kind}, not a text."
                raise InvokeError("ERR_INVALID_INPUT", message)
            self._refuse_a_placeholder(inputs["prompt"])
        return inputs

    def _refuse_a_placeholder(self, prompt: Any) -> None:
        if self._is_constant is False or not (found := self._placeholder.search(text_of(prompt))):
            return
        if self._is_constant is None:
            self._is_constant = _reads_nothing(self._given["prompt"])
        if self._is_constant:
            name = found["row"] or found["column"] or found["bare"] or found["alone"]
            meant = _as_expression(name)
            raise InvokeError(
                "ERR_INVALID_INPUT",
                f"Every row would get the same prompt, with {found[0]} in it as it is. "
                f"In %%ai_map, write ${{{{ {meant} }}}}. "
                f'In Python, give a function: prompt=lambda row: f"... {{{meant}}}".',
            )


def require_a_prompt(given: Json, rows: Rows, label: str) -> None:
    """Only an `Ai.Prompt` knows by itself what to ask about a row."""
    if rows.items and all(given.get(name) is None for name in ("prompt", "messages", "after")):
        has_columns = rows.names and isinstance(rows.items[0], Row | dict)
        cell = f"row[{rows.names[0]!r}]" if has_columns else "row"
        raise InvokeError(
            "ERR_INVALID_INPUT",
            f"{label} has no template, so say what to ask for each row, "
            f'as in prompt=lambda row: f"Summarise: {{{cell}}}".',
        )


def _placeholder(columns: list[str]) -> re.Pattern[str]:
    """How other template languages would name the row or a column, or a column's name alone."""
    column = "|".join(re.escape(name) for name in columns if name) or "(?!)"
    row = r"row(?:\.\w+|\[[^\]\n]{1,200}\])*"
    # Not after what makes it LaTeX, as in \bar{x} and a^{n}.
    braces = (
        rf"(?:(?<![\w\\^{{])|(?=\{{+ *row\b))\$?\{{{{1,2}} *"
        rf"(?:(?P<row>{row})|(?:\w+\.|\w+\[['\"])?(?P<column>{column})(?:['\"]\])?)"
        r"(?:[.\[(!|:][^\s{}][^{}\n]{0,200}| *\|[^{}\n]{1,200})? *\}{1,2}"
    )
    dollar = rf"\$(?P<bare>{row}|{column})(?![\w$])"
    return re.compile(rf"{braces}|{dollar}|\A(?P<alone>{column})\Z")


def _as_expression(name: str) -> str:
    if re.match(r"row($|[.\[])", name):
        return name
    return f"row.{name}" if name.isidentifier() else f"row[{name!r}]"


class _Unreadable:
    def _refuse(self, *arguments: Any) -> NoReturn:
        raise LookupError

    __getattribute__ = __repr__ = __bool__ = __eq__ = __hash__ = _refuse


def _reads_nothing(prompt: Any) -> bool:
    try:
        if callable(prompt):
            prompt(_Unreadable())
    except Exception:
        return False
    return True
