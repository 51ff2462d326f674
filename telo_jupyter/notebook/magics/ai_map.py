"""Ask once for each row of a DataFrame or item of an iterable, which is visible as `row`.

%%ai_map NAME EXPR [options]
Is this review positive? ${{ row.review }}

%ai_map NAME EXPR [options]
The line form is for an Ai.Prompt, or anything else that declares its inputs. Each input
comes from the column of its name, or from -i NAME=VALUE, as in -i review=${{ row.text }}.

It gives a DataFrame on the input's index: text, finish_reason, error (null on a good
row), token counts, a column for each field of the schema, and request_key.

--into VAR             also bind the table to VAR; after an interrupt, the finished rows
--resume EXPR          reuse the good and the corrected rows of an earlier table
--confidence           add the column confidence, or FIELD_confidence for each choice
--join                 put the input's columns first; where names clash, ours end in _ai
--fresh                ask again for rows that the cache has
--concurrency N        rows at a time (8)
--max-total-tokens N   start no further row once this many tokens are used
--max-cost DOLLARS     start no further row once the batch has cost this much
--dry-run              estimate the tokens and the cost, and show the first request

--system, -o, --after, --schema and --raw are as in %ai_text, and --approve is as in
%ai_agent.
"""

import re
from dataclasses import replace
from functools import partial
from typing import Any

from IPython.display import display

from telo_jupyter.api.batch.batch import Batch
from telo_jupyter.api.batch.results import BatchResults
from telo_jupyter.api.inputs import declared_inputs, has_named_inputs
from telo_jupyter.modules.ai.chat.resource import ChatResource
from telo_jupyter.modules.ai.prompt.kind import PromptResource
from telo_jupyter.modules.ai.session import calling_with
from telo_jupyter.notebook import latest
from telo_jupyter.notebook.magics.context import MagicContext, Output, warn
from telo_jupyter.notebook.magics.shared.ask import approves_all
from telo_jupyter.notebook.magics.shared.named_inputs import named_inputs, typed_inputs
from telo_jupyter.notebook.magics.shared.prompts import INPUT_OF_OPTION, prompt_text
from telo_jupyter.notebook.magics.shared.tables import (
    BATCH_OPTIONS,
    batch_options,
    chat_keywords,
    columns_read,
    refuse_column_names,
    rows_of,
    runs_on_rows,
)
from telo_jupyter.notebook.syntax import Line, Syntax, read_line, usage_error, variable_name
from telo_jupyter.notebook.views.batch import saved
from telo_jupyter.notebook.views.batch.estimate import estimate_html, estimate_plain
from telo_jupyter.notebook.views.batch.facts import BatchFacts, secrets_in_row
from telo_jupyter.notebook.views.batch.running import open_view
from telo_jupyter.notebook.views.request import request_html, request_plain
from telo_jupyter.plugin import Resource
from telo_jupyter.runtime.execute.threads.progress import run_with_view

SYNTAX = Syntax(
    "ai_map",
    {**BATCH_OPTIONS, "--resume": "code", "--join": "flag", "--max-total-tokens": "text"},
    positional=2,
    accepts=runs_on_rows,
)
_USAGE = "%%ai_map NAME EXPR [options], with the prompt below it"


def run(text: str, cell: str | None, context: MagicContext) -> Any:
    line = read_line(text, SYNTAX)
    if len(line.positional) < 2:
        form = _USAGE if cell else "%ai_map NAME EXPR [options]"
        raise usage_error(f"Write {form}. NAME is who answers, and EXPR is the table.")
    if cell and line.prompt:
        raise usage_error(f"Write {_USAGE}. Put an EXPR that has spaces in parentheses.")
    name, source = line.positional
    runtime, into = context.telo.runtime, variable_name(line.get("--into"))
    resource = runtime.named(name).resource
    _check_form(resource, line, cell)
    options = batch_options(line)
    rows, inputs = rows_of(source, context), chat_keywords(line, cell, context)
    inputs |= named_inputs(resource, line, context, for_rows=True)
    options = replace(options, resume=_earlier(line, into, context))
    batch = Batch(runtime, name, rows, inputs, options)
    refuse_column_names(line, batch.rows)
    if "--dry-run" in line.options:
        return _dry_run(batch, resource)
    results = batch.results
    fed = declared_inputs(resource).keys() - typed_inputs(line).keys()
    facts = BatchFacts(
        name,
        batch.rows,
        results,
        read=columns_read(f"{text}\n{cell or ''}", batch.rows, fed),
        protected=lambda: runtime.environment.protected,
        is_recording=resource.instance.is_recording,
        can_resume=isinstance(resource, ChatResource),
        is_joined=options.join,
    )
    try:
        with calling_with(approve_all=approves_all(line)):
            run_with_view(partial(open_view, facts), batch.run)
    except BaseException:
        if results.answered:
            table = batch.table()
            if into:
                _bind(into, table, results, context)
            _show(table, facts, into)
        raise
    table = batch.table()
    if into and (results.has_answers or not results.outcomes or into not in context.shell.user_ns):
        _bind(into, table, results, context)
    elif into:
        warn(f"No row was answered, so {into} is left as it was.")
        into = None
    _show(table, facts, into)
    context.show_once.mark_shown(table)
    for warning in results.warnings():
        warn(warning)
    return table


def _check_form(resource: Resource, line: Line, cell: str | None) -> None:
    if not has_named_inputs(resource):
        if not prompt_text(line, cell):
            raise usage_error(
                f"{resource.label} has no template. Write {_USAGE}, "
                "as in: Summarise ${{ row.text }}"
            )
    elif isinstance(resource, PromptResource):
        text = prompt_text(line, cell)
        if text and "--after" not in line.options and not re.search(r"\brow\b", text):
            raise usage_error(
                f"The text after the options would be an input of {resource.name}, and it does "
                "not read the row. Leave it out. Put an EXPR that has spaces in parentheses, "
                "and an option's value that has them in quotes."
            )
    else:
        if prompt_text(line, cell):
            raise usage_error(
                f"{resource.label} takes no prompt. Write %ai_map {' '.join(line.positional)} "
                "on one line, which feeds columns to its inputs by name."
            )
        if unfit := [option for option in INPUT_OF_OPTION if option in line.options]:
            raise usage_error(f"{resource.label} is no model, so it takes no {unfit[0]}.")


def _show(table: Any, facts: BatchFacts, into: str | None) -> None:
    bundle = saved.bundle(facts, into)
    latest.remember(table, shown_as=bundle)
    display(bundle, raw=True)


def _bind(into: str, table: Any, results: BatchResults, context: MagicContext) -> None:
    """The variable may hold the only copy of edits that the new table lacks."""
    names = context.shell.user_ns
    if results.lost_edits and into in names:
        spare = f"{into}_before"
        while spare in names:
            spare += "_"
        names[spare] = names[into]
        warn(f"What {into} held is now in {spare}.")
    names[into] = table


def _dry_run(batch: Batch, resource: Resource) -> Output:
    # A replay must save the same output as the run that recorded it.
    is_stable = resource.instance.is_recording
    estimate = batch.estimate(counts_stored=not is_stable)
    html, plain = estimate_html(estimate, is_stable), estimate_plain(estimate, is_stable)
    if first := batch.first_request():
        row, request = first
        secrets = secrets_in_row(row, batch.rows)
        html += request_html(request, secrets)
        plain += f"\n\n{request_plain(request, secrets)}"
    return Output(html, plain)


def _earlier(line: Line, into: str | None, context: MagicContext) -> Any:
    code = line.get("--resume")
    # With `--into labels --resume labels`, one cell serves for the first run and for each next.
    if code is None or (code == into and into not in context.names):
        return None
    return context.evaluate(code, f"--resume {code}")
