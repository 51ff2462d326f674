"""`%%ai_map`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

from telo_jupyter.api.batch.results import BatchResults
from telo_jupyter.api.batch.rows import MAX_ROWS, read_rows
from telo_jupyter.api.batch.runner import DEFAULT_CONCURRENCY
from telo_jupyter.modules.ai.session import Session, calling_with
from telo_jupyter.notebook.magics.ai_text import OPTIONS, approves_all, dry_run
from telo_jupyter.notebook.magics.context import MagicContext, hint, usage_error
from telo_jupyter.notebook.magics.options import Line, read_line, variable_name
from telo_jupyter.notebook.magics.prompts import Template, shared_inputs, typed_prompt
from telo_jupyter.notebook.views import live
from telo_jupyter.plugin import Json
from telo_jupyter.runtime.execute.progress import watched

_USAGE = "%%ai_map NAME EXPR [options], with the prompt below it"


def ask_each(text: str, cell: str | None, context: MagicContext) -> Any:
    line = read_line(text, "ai_map", OPTIONS["ai_map"], positional=2)
    if len(line.positional) < 2 or not typed_prompt(line, cell):
        raise usage_error(f"Write {_USAGE}.")
    if cell and line.prompt:
        raise usage_error(f"Write {_USAGE}. Put an EXPR that has spaces in parentheses.")
    name, source = line.positional
    handle, into = context.telo[name], variable_name(line.get("--into"))
    concurrency = _count(line, "--concurrency") or DEFAULT_CONCURRENCY
    limit = _count(line, "--max-total-tokens")
    sheet = BatchResults(read_rows(_evaluated(source, context)))
    inputs = _inputs(line, cell, context)
    if "--dry-run" in line.options:
        if not sheet.rows.items:
            raise usage_error(f"{source} has no row to show.")
        first = sheet.rows.items[0]
        return dry_run(
            handle, {k: v(first) if isinstance(v, partial) else v for k, v in inputs.items()}
        )
    resume = _earlier(line, into, context)
    fill = partial(handle.fill_sheet, sheet, inputs, concurrency, limit, resume)
    try:
        with calling_with(approve_all=approves_all(line)):
            watched(live.progress_view, fill)
    except BaseException:
        if into and sheet.answered:
            context.shell.user_ns[into] = sheet.frame()
            kept = f"{sheet.answered + sheet.reused:,} of {len(sheet.outcomes):,}"
            hint(
                f"{into} holds the {kept} rows that are answered. For the rest, add --resume {into}"
            )
        raise
    frame = sheet.frame()
    has_answers = sheet.answered or sheet.reused
    if into and (has_answers or not sheet.shortfall() or into not in context.shell.user_ns):
        context.shell.user_ns[into] = frame
    elif into:
        hint(f"No row was answered, so {into} is left as it was.")
    _sum_up(sheet, context)
    return frame


def _evaluated(source: str, context: MagicContext) -> Any:
    rows = context.evaluate(source, source)
    if isinstance(rows, Iterator):
        # A generator's code runs only as it is read.
        return context.attempt(lambda: list(islice(rows, MAX_ROWS + 1)), source)
    return rows


def _count(line: Line, option: str) -> int | None:
    if (text := line.get(option)) is None:
        return None
    if not re.fullmatch("[1-9][0-9]{0,17}", text.replace("_", "")):
        raise usage_error(f"{option} takes a whole number of 1 or more, in digits only.")
    return int(text.replace("_", ""))


def _inputs(line: Line, cell: str | None, context: MagicContext) -> Json:
    """What may read `row` is a function of it."""
    raw = "--raw" in line.options
    template = Template(typed_prompt(line, cell), context, raw=raw)
    if not raw:
        template.hint_at_braces("row")

    def reads_row(option: str) -> bool:
        code = " ".join(line.options.get(option, ()))
        return bool(re.search(r"\brow\b" if option == "--after" else r"\$\{\{.*\brow\b", code))

    inputs: Json = {"prompt": partial(lambda row: template.fill(row=row))}
    for option, name in {
        "--system": "system",
        "-o": "options",
        "--after": "after",
        "--schema": "schema",
    }.items():
        if option in line.options:
            only = Line(options={k: v for k, v in line.options.items() if k in (option, "--raw")})
            if reads_row(option) and name != "schema":
                inputs[name] = partial(_for_row, name, only, context)
            else:
                inputs |= shared_inputs(only, context)
    return inputs


def _for_row(name: str, line: Line, context: MagicContext, row: Any) -> Any:
    return shared_inputs(line, context, row=row)[name]


def _earlier(line: Line, into: str | None, context: MagicContext) -> Any:
    code = line.get("--resume")
    # With `--into labels --resume labels`, one cell serves for the first run and for each next.
    if code is None or (code == into and into not in context.names):
        return None
    return context.evaluate(code, f"--resume {code}")


def _sum_up(sheet: BatchResults, context: MagicContext) -> None:
    is_recording = context.telo.runtime.shared(Session).recorder is not None
    facts = [
        f"{sheet.answered + sheet.reused:,} of {len(sheet.outcomes):,} rows answered",
        f"{sheet.reused:,} reused" * bool(sheet.reused),
        sheet.tokens_used() * bool(sheet.tokens),
        str(sheet.estimate) * (not is_recording),
    ]
    print(" · ".join(filter(None, facts)), flush=True)
    if shortfall := sheet.shortfall():
        hint(shortfall)
