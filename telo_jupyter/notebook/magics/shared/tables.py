"""What `%ai_map` and `%ai_eval` both read from their line."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

from telo_jupyter.api.batch.inputs.templates import refuse_a_column_name
from telo_jupyter.api.batch.options import DEFAULT_CONCURRENCY, BatchOptions
from telo_jupyter.api.batch.rows import MAX_ROWS, Rows
from telo_jupyter.notebook.magics.context import MagicContext
from telo_jupyter.notebook.magics.shared.ask import SHARED_OPTIONS, budget_of, is_chat
from telo_jupyter.notebook.magics.shared.named_inputs import typed_inputs
from telo_jupyter.notebook.magics.shared.prompts import (
    INPUT_OF_OPTION,
    Template,
    option_input,
    prompt_text,
)
from telo_jupyter.notebook.syntax import Line, OptionType, usage_error
from telo_jupyter.plugin import Json, Kind
from telo_jupyter.runtime.compile import kinds

BATCH_OPTIONS: dict[str, OptionType] = {
    **SHARED_OPTIONS,
    "--approve": "text",
    "--fresh": "flag",
    "--concurrency": "text",
    "--max-cost": "text",
}


def runs_on_rows(kind: Kind) -> bool:
    return is_chat(kind) or kinds.is_a(kind, "Telo.Invocable")


def batch_options(line: Line) -> BatchOptions:
    return BatchOptions(
        _count_of(line, "--concurrency") or DEFAULT_CONCURRENCY,
        _count_of(line, "--max-total-tokens"),
        fresh="--fresh" in line.options,
        join="--join" in line.options,
        budget=budget_of(line),
    )


def refuse_column_names(line: Line, rows: Rows) -> None:
    for name, typed in typed_inputs(line).items():
        if "${{" not in typed:
            refuse_a_column_name(name, typed, rows.names)


def rows_of(source: str, context: MagicContext) -> Any:
    rows = context.evaluate(source, source)
    if isinstance(rows, Iterator):
        # A generator's code runs only as it is read.
        return context.attempt(lambda: list(islice(rows, MAX_ROWS + 1)), source)
    return rows


def _count_of(line: Line, option: str) -> int | None:
    if (text := line.get(option)) is None:
        return None
    if not re.fullmatch("[1-9][0-9]{0,17}", text.replace("_", "")):
        raise usage_error(f"{option} takes a whole number of 1 or more, in digits only.")
    return int(text.replace("_", ""))


def chat_keywords(line: Line, cell: str | None, context: MagicContext) -> Json:
    """What may read `row` is a function of it."""
    text, raw = prompt_text(line, cell), "--raw" in line.options
    template = Template(text, context, raw=raw)
    if not raw:
        template.warn_of_braces("row")

    def for_row(option: str, row: Any) -> Any:
        return option_input(option, line, context, row=row)

    inputs: Json = {"prompt": lambda row: template.fill(row=row)} if text else {}
    for option, name in INPUT_OF_OPTION.items():
        if option not in line.options:
            continue
        reads_row = r"\brow\b" if option == "--after" else r"\$\{\{.*\brow\b"
        if option != "--schema" and re.search(reads_row, " ".join(line.options[option])):
            inputs[name] = partial(for_row, option)
        else:
            inputs[name] = option_input(option, line, context)
    return inputs


def columns_read(text: str, rows: Rows, inputs: set[str]) -> list[Any]:
    """Those that the cell names, as in `row.review` or `row["review"]`, or that are inputs."""
    found = re.findall(r"""\brow(?:(?:\[|\.get\() *["'](.+?)["']|\.(\w+))""", text)
    named = {quoted or word for quoted, word in found}
    return [name for name in rows.names if name in named or name in inputs]
