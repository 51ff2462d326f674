"""The saved form of a batch: static HTML, and plain text."""

from telo_jupyter.api.batch.options import OPTION_OF_LIMIT
from telo_jupyter.errors import counted
from telo_jupyter.notebook.views.batch import blocks
from telo_jupyter.notebook.views.batch.facts import BatchFacts
from telo_jupyter.notebook.views.html import markup
from telo_jupyter.notebook.views.html.style import standalone
from telo_jupyter.notebook.views.html.tables import table_plain

_ROWS = 10


def bundle(facts: BatchFacts, into: str | None) -> dict[str, str]:
    """`into` is the variable that holds the table, if one does."""
    return {"text/html": standalone(body(facts, into)), "text/plain": _plain(facts, into)}


def body(facts: BatchFacts, into: str | None) -> str:
    results = facts.results
    is_whole = results.answered + results.reused == len(results.outcomes)
    mark = markup.span("green", "✓") if is_whole else markup.span("amber", "<b>!</b>")
    parts = [
        blocks.heading(mark, facts.name, _count(facts), facts.spending(live=False), results),
        blocks.charts(facts.charts()),
        blocks.table(facts.sample(facts.first_finished(_ROWS), 240), live=False),
        blocks.failures(facts.failures(), with_advice=True),
        markup.div("warning", markup.text(_not_run(facts))),
        markup.div("footer", markup.text(_footer(facts, into))),
    ]
    return "".join(parts)


def _plain(facts: BatchFacts, into: str | None) -> str:
    top = [" · ".join([f"{facts.name}: {_count(facts)}", *facts.spending(live=False)])]
    for chart in facts.charts():
        top.append(f"{chart.column}: " + ", ".join(f"{name} {n:,}" for name, n in chart.bars))
    sample = facts.sample(facts.first_finished(_ROWS), 50)
    rows = []
    for row in sample.rows:
        cells = [row.label, *row.inputs, *([row.code] if row.code else row.answers)]
        rows.append(cells + [""] * (len(sample.headers) - len(cells)))
    bottom = []
    for failure in facts.failures():
        bottom.append(f"{failure.rows}: {failure.code}. {failure.advice}".rstrip())
        bottom.append(failure.example and f"  {failure.example}")
    bottom += [_not_run(facts), _footer(facts, into)]
    table = table_plain(sample.headers, rows) if rows else ""
    return "\n\n".join(filter(None, ["\n".join(top), table, "\n".join(filter(None, bottom))]))


def _count(facts: BatchFacts) -> str:
    results = facts.results
    return f"{results.answered + results.reused:,} of {len(results.outcomes):,} rows answered"


def _not_run(facts: BatchFacts) -> str:
    results = facts.results
    if not (left := len(results.outcomes) - results.done):
        return ""
    why = f"reached its {OPTION_OF_LIMIT[results.stopped_by]}" if results.stopped_by else "stopped"
    return f"The batch {why} with {counted(left, 'row')} still to run."


def _footer(facts: BatchFacts, into: str | None) -> str:
    results, sentences = facts.results, []
    if results.done > _ROWS:
        sentences.append(f"{_ROWS} rows are shown.")
    if into:
        sentences.append(f"The whole table is in {into}.")
    if renamed := facts.renamed_answers():
        sentences.append(
            f"The input's columns keep their names, so the answers are in {', '.join(renamed)}."
        )
    if results.failed:
        sentences.append("Its 'error' column has each cause." if into else "")
    is_whole = results.answered + results.reused == len(results.outcomes)
    if facts.can_resume and results.has_answers and not is_whole:
        how = f"with --resume {into}" if into else "while the cache is on"
        sentences.append(f"To ask only for what is missing, run the cell again {how}.")
    return " ".join(filter(None, sentences))
