"""The saved form of an evaluation: static HTML, and plain text."""

from telo_jupyter.api.evaluation.candidate import Candidate
from telo_jupyter.api.evaluation.report import Evaluation
from telo_jupyter.notebook.views.batch import blocks
from telo_jupyter.notebook.views.evaluation.facts import EvaluationFacts, Grid
from telo_jupyter.notebook.views.evaluation.plot import plot
from telo_jupyter.notebook.views.html.markup import clean, div, phrase, span, text
from telo_jupyter.notebook.views.html.style import standalone
from telo_jupyter.notebook.views.html.tables import table, table_plain

_THRESHOLDS = (
    "A threshold that fits these rows may owe that to luck. One for new rows holds 95 times in "
    "100, and takes more rows to prove."
)


def html(evaluation: Evaluation) -> str:
    return standalone(body(evaluation))


def body(evaluation: Evaluation) -> str:
    facts = EvaluationFacts(evaluation)
    is_whole = evaluation.is_complete and not any(each.failed for each in facts.candidates)
    verdict = (
        facts.verdict() and f"<b>{text(facts.verdict())}</b>{div('quiet', text(facts.test()))}"
    )
    parts = [
        title(span("green", "✓") if is_whole else span("amber", "<b>!</b>"), facts),
        summary(facts, facts.candidates),
        div("answer", verdict),
        *(div("warning", text(each)) for each in evaluation.cautions()),
        blocks.failures(facts.failures(), with_advice=True),
        _confidence(facts),
        div("panels", "".join(_classes(facts, each) for each in facts.detailed)),
        _misses(facts),
        div("footer", text(_footer(facts))),
    ]
    return "".join(parts)


def plain(evaluation: Evaluation) -> str:
    facts = EvaluationFacts(evaluation)
    parts = [
        "Evaluation: " + " · ".join(facts.title()),
        _as_text(facts.summary(facts.candidates)),
        "\n".join(filter(None, [facts.verdict(), facts.test(), *evaluation.cautions()])),
        *(f"{f.rows}: {f.code}. {f.advice}\n  {f.example}".rstrip() for f in facts.failures()),
        f"{_as_text(facts.thresholds())}\n{_THRESHOLDS}" if facts.plotted else "",
    ]
    for candidate in facts.detailed:
        if classes := facts.classes(candidate):
            parts.append(f"{candidate.name}\n{_as_text(classes[0])}")
    caption, headers, misses = facts.misses(50)
    rows = [[each.label, *each.cells, *(answer for answer, _ in each.answers)] for each in misses]
    parts += [caption and f"{caption}\n{table_plain(headers, rows)}", _footer(facts)]
    return clean("\n\n".join(filter(None, parts)))


def title(mark: str, facts: EvaluationFacts) -> str:
    rows, *others = facts.title()
    notes = span("quiet", text(" · ".join(others)))
    return div("title", f"{mark} <b>Evaluation</b>&ensp;{text(rows)}&ensp; {notes}")


def summary(facts: EvaluationFacts, candidates: list[Candidate]) -> str:
    grid = facts.summary(candidates)
    highs = [each.interval[1] for each in candidates if each.interval]
    scale = 1 if facts.is_right_or_wrong else max(highs, default=0) or 1
    rows = []
    for candidate, (name, score, interval, *others) in zip(candidates, grid.rows, strict=True):
        cells = [_cell(text(name)), _figure(f"<b>{score}</b>")]
        cells.append(_cell(div("row", _range(candidate, scale) + span("meta", interval))))
        for header, cell in zip(grid.headers[3:], others, strict=True):
            is_bad = header == "failed" and candidate.failed
            cells.append(_figure(span("red", f"<b>{cell}</b>") if is_bad else text(cell)))
        rows.append(cells)
    return _table(grid.headers, rows, left={0, 2})


def _range(candidate: Candidate, scale: float) -> str:
    """The interval as a band on a track, with a notch at the score."""
    if candidate.interval is None or candidate.score is None:
        return ""
    low, high = (max(0, 100 * each / scale) for each in candidate.interval)
    score = 100 * candidate.score / scale
    pieces = [
        f'<span style="width:{low:.1f}%"></span>',
        f'<span class="telo-band" style="width:{score - low:.1f}%"></span>',
        '<span class="telo-notch"></span>',
        f'<span class="telo-band" style="width:{high - score:.1f}%"></span>',
    ]
    return span("range", "".join(pieces))


def _confidence(facts: EvaluationFacts) -> str:
    if not facts.plotted:
        return ""
    grid = facts.thresholds()
    thresholds = table(grid.headers, grid.rows) + div("quiet", _THRESHOLDS)
    return div("panels", div("panel", plot(facts.plotted)) + div("panel-rest", thresholds))


def _classes(facts: EvaluationFacts, candidate: Candidate) -> str:
    if (classes := facts.classes(candidate)) is None:
        return ""
    (grid, is_matrix), rows = classes, []
    for line, (label, *counts, precision, recall) in enumerate(grid.rows):
        numbers = [int(count.replace(",", "")) for count in counts]
        cells = [_cell(phrase(label))]
        for column, (count, number) in enumerate(zip(counts, numbers, strict=True)):
            hue = "46,155,79" if column == line else "229,83,75"
            is_tinted = is_matrix and number
            tint = f"background:rgba({hue},{0.1 + 0.4 * number / (sum(numbers) or 1):.2f})"
            cells.append(f'<td style="{tint}">{count}</td>' if is_tinted else _figure(count))
        rows.append([*cells, _figure(precision), _figure(recall)])
    name = div("quiet", f"<b>{text(candidate.name)}</b>")
    return div("panel", name + _table(grid.headers, rows, left={0}))


def _misses(facts: EvaluationFacts) -> str:
    caption, headers, misses = facts.misses(240)
    rows = []
    for miss in misses:
        cells = [_figure(span("faint", text(miss.label)))]
        cells += [_cell(phrase(each)) for each in miss.cells]
        for answer, is_right in miss.answers:
            mark = {True: span("green", "✓"), False: span("red", "✗"), None: ""}[is_right]
            cells.append(_cell(f"{mark}&nbsp;{phrase(answer)}" if mark else phrase(answer)))
        rows.append(cells)
    listed = _table(headers, rows, left={*range(len(headers))}, style="sample")
    return div("panels", div("quiet", text(caption))) + listed if rows else ""


def _footer(facts: EvaluationFacts) -> str:
    name = facts.evaluation.variable or ""
    held = f"The figures are in {name}.summary, and every answer is in {name}.rows."
    return " ".join(filter(None, [facts.spending(), held]))


def _table(headers: list[str], rows: list[list[str]], left: set[int], style: str = "table") -> str:
    """`rows` are of whole cells. A notebook aligns those to the right unless told otherwise."""
    heads = "".join(
        f'<th class="telo-left">{phrase(name)}</th>' if n in left else f"<th>{phrase(name)}</th>"
        for n, name in enumerate(headers)
    )
    lines = "".join(f"<tr>{''.join(cells)}</tr>" for cells in rows)
    inside = f"<thead><tr>{heads}</tr></thead><tbody>{lines}</tbody>"
    return div("wide", f'<table class="telo-{style}">{inside}</table>')


def _cell(markup: str) -> str:
    return f'<td class="telo-left">{markup}</td>'


def _figure(markup: str) -> str:
    return f"<td>{markup}</td>"


def _as_text(grid: Grid) -> str:
    return table_plain(grid.headers, grid.rows)
