"""The HTML that a running batch and a finished one share."""

from telo_jupyter.api.batch.results import BatchResults
from telo_jupyter.notebook.views.batch.facts import Chart, Failure, Sample, ShownRow
from telo_jupyter.notebook.views.html.markup import div, phrase, span, text


def heading(mark: str, name: str, count: str, facts: list[str], results: BatchResults) -> str:
    title = f"{mark} <b>{text(name)}</b>&ensp;{text(count)}&ensp; "
    total = len(results.outcomes) or 1
    answered = _share("model", (results.answered + results.reused) / total)
    meter = div("meter", answered + _share("lost", results.failed / total) or " ")
    return div("title", title + span("quiet", text(" · ".join(facts)))) + meter


def charts(all_charts: list[Chart]) -> str:
    return "".join(map(_chart, all_charts))


def _chart(chart: Chart) -> str:
    counts, lines = [count for _, count in chart.bars], []
    for label, count in chart.bars:
        cells = span("label", text(label)) + span("gauge", _share("fill", count / max(counts)))
        lines.append(div("row", cells + span("count", f"{count:,} · {count / sum(counts):.0%}")))
    return div("chart", div("quiet", f"<b>{text(chart.column)}</b>") + "".join(lines))


def _share(style: str, share: float) -> str:
    """One row in 100,000 still shows."""
    width = max(100 * share, 0.5)
    return f'<span class="telo-{style}" style="width:{width:.1f}%"></span>' if share else ""


def failures(all_failures: list[Failure], *, with_advice: bool) -> str:
    notes = []
    for failure in all_failures:
        lines = f"<b>{failure.rows}</b>&ensp;{text(failure.code)}"
        lines += div("quiet", text(failure.example))
        notes.append(div("error", lines + text(failure.advice) if with_advice else lines))
    return "".join(notes)


def table(sample: Sample, *, live: bool) -> str:
    """While rows come and go, each keeps to one line, so that the page stays still."""
    if not sample.rows:
        return ""
    inputs = len(sample.rows[0].inputs)
    fields = len(sample.headers) - 1 - inputs
    are_short = all(len(each) < 30 for row in sample.rows for each in row.answers)
    answer_width = min(18, max(11, 42 // fields)) if are_short else 60 // fields
    input_width = (99 - fields * answer_width) // max(inputs, 1)
    widths = [1, *([input_width] * inputs), *([answer_width] * fields)]
    headers = "".join(
        f'<th class="telo-cell" style="width:{width}%">{text(name)}</th>'
        for name, width in zip(sample.headers, widths, strict=True)
    )
    style = "clipped" if live else "cell"
    body = "".join(f"<tr>{_cells(row, style)}</tr>" for row in sample.rows)
    inside = f"<thead><tr>{headers}</tr></thead><tbody>{body}</tbody>"
    return div("wide", f'<table class="telo-sample">{inside}</table>')


def _cells(row: ShownRow, style: str) -> str:
    def cell(markup: str, columns: int = 1) -> str:
        wide = f' colspan="{columns}"' if columns > 1 else ""
        return f'<td class="telo-{style}"{wide}>{markup}</td>'

    asked = f'<td class="telo-index">{text(row.label)}</td>'
    asked += "".join(cell(phrase(each)) for each in row.inputs)
    if row.code:
        return asked + cell(span("red", span("state", text(row.code))), len(row.answers))
    return asked + "".join(cell(phrase(each)) for each in row.answers)
