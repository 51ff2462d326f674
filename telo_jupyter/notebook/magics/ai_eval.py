"""Score prompts, agents or other invocables side by side on the rows of a table.

%ai_eval A,B EXPR --expected COLUMN [options]

Each input comes from the column of its name, or from -i NAME=VALUE. For a candidate with
no template, write the question below a first line %%ai_eval, as for %%ai_map.

It gives an evaluation, with .summary, .rows, .confusion(), .classes() and .threshold(0.9).

--expected COLUMN      the right answers; a row that has none is left out
--field NAME           the field to score, of an answer that has several
--score EXPR           a function of the answer and the row, or a declared judge
--models M,N           try each candidate on each of these models
--confidence           plot accuracy against the share of rows kept, with thresholds
--into VAR             also bind the evaluation to VAR; after an interrupt, what is finished
--max-cost DOLLARS     start no further row once all candidates together have cost this
--fresh                ask again for rows that the cache has
--concurrency N        rows at a time (8)
--dry-run              check everything and estimate the cost, but send nothing

--system, -o, --schema and --raw are as in %ai_text, and --approve is as in %ai_agent.
"""

import re
from dataclasses import replace
from functools import partial
from typing import Any

from IPython.display import display

from telo_jupyter.api.evaluation.report import Evaluation
from telo_jupyter.api.evaluation.runner import EvaluationRun, Setup, names_in
from telo_jupyter.api.inputs import declared_inputs, has_named_inputs
from telo_jupyter.errors import did_you_mean
from telo_jupyter.modules.ai.prompt.inputs import INPUTS
from telo_jupyter.modules.ai.session import calling_with
from telo_jupyter.notebook import latest
from telo_jupyter.notebook.magics.context import MagicContext, Output, warn
from telo_jupyter.notebook.magics.shared.ask import approves_all
from telo_jupyter.notebook.magics.shared.named_inputs import named_inputs, typed_inputs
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
from telo_jupyter.notebook.views.evaluation import estimate
from telo_jupyter.notebook.views.evaluation.running import open_view
from telo_jupyter.plugin import Json, Resource
from telo_jupyter.runtime.execute.threads.progress import run_with_view

SYNTAX = Syntax(
    "ai_eval",
    {
        "--expected": "text",
        "--field": "text",
        "--score": "code",
        "--models": "text",
        **{option: takes for option, takes in BATCH_OPTIONS.items() if option != "--after"},
    },
    positional=2,
    accepts=runs_on_rows,
)
_USAGE = "Write %ai_eval A,B EXPR --expected COLUMN, with commas between the candidates."
#: People type a space after each comma of the candidates and of --models.
_LIST_OF_NAMES = re.compile(r"(^\s*|\s--models[= ]\s*)([\w.]+(?: *, *[\w.]+)+)")


def run(text: str, cell: str | None, context: MagicContext) -> Any:
    line = read_line(_LIST_OF_NAMES.sub(lambda m: m[1] + m[2].replace(" ", ""), text), SYNTAX)
    if len(line.positional) < 2:
        raise usage_error(_USAGE)
    if line.prompt:
        raise usage_error(
            f"'{line.prompt[:40]}' is no option. {_USAGE} Put an EXPR that has spaces in "
            "parentheses, and a column's name that has them in quotes."
        )
    into = variable_name(line.get("--into"))
    options = batch_options(line)
    setup, rows = _setup(line, cell, context), rows_of(line.positional[1], context)
    running = EvaluationRun(context.telo.runtime, rows, setup, options)
    evaluation = running.evaluation
    table = evaluation.cases.rows
    refuse_column_names(line, table)
    if "--dry-run" in line.options:
        return Output(*estimate.html_and_plain(evaluation, running.estimate()))
    evaluation.columns_read.update(columns_read(f"{text}\n{cell or ''}", table, set()))
    try:
        with calling_with(approve_all=approves_all(line)):
            run_with_view(partial(open_view, running), running.run)
    except BaseException:
        if evaluation.has_answers:
            _keep(evaluation, into, context)
        raise
    _keep(evaluation, into, context)
    context.show_once.mark_shown(evaluation)
    for warning in evaluation.warnings():
        warn(warning)
    return evaluation


def _setup(line: Line, cell: str | None, context: MagicContext) -> Setup:
    names = names_in(line.positional[0])
    resources = [context.telo.runtime.named(name).resource for name in names]
    inputs = chat_keywords(line, cell, context)
    if "prompt" in inputs and all(map(has_named_inputs, resources)):
        raise usage_error(
            "Every candidate has named inputs, so none would be asked the text below the first "
            "line. Leave it out. To feed an input from another column, write -i NAME=${{ row.x }}."
        )
    return Setup(
        names,
        line.get("--expected"),
        line.get("--field"),
        _score(line.get("--score"), context),
        line.get("--models") or (),
        inputs.pop("confidence", False),
        inputs | _named_inputs(resources, line, context),
    )


def _named_inputs(resources: list[Resource], line: Line, context: MagicContext) -> Json:
    """Each `-i` is read as the first candidate that has such an input would read it."""
    values: Json = {}
    owners = {name: each for each in reversed(resources) for name in declared_inputs(each)}
    for name, typed in typed_inputs(line).items():
        alone = replace(line, options={**line.options, "-i": [f"{name}={typed}"]})
        given = named_inputs(owners.get(name, resources[0]), alone, context, for_rows=True)
        values |= given.get(INPUTS, given)
    return {INPUTS: values}


def _score(code: str | None, context: MagicContext) -> Any:
    """A declared judge's name, or else what the expression gives."""
    if code is None or code in context.telo:
        return code
    if code.isidentifier() and code not in context.names:
        hint = did_you_mean(code, [*context.telo, *context.names])
        raise usage_error(f"--score {code}: no function or declared judge has that name.{hint}")
    return context.evaluate(code, f"--score {code}")


def _keep(evaluation: Evaluation, into: str | None, context: MagicContext) -> None:
    if into:
        context.shell.user_ns[into], evaluation.variable = evaluation, into
    latest.remember(evaluation)
    display(evaluation)
