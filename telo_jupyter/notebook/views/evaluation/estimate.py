"""What an evaluation would use and cost, for `--dry-run`."""

from dataclasses import replace

from telo_jupyter.api.batch.estimate.result import BatchEstimate
from telo_jupyter.api.evaluation.report import Evaluation
from telo_jupyter.notebook.views.batch.estimate import estimate_html, estimate_plain
from telo_jupyter.notebook.views.html.markup import clean, div, text
from telo_jupyter.notebook.views.html.style import standalone
from telo_jupyter.notebook.views.html.tables import table, table_plain


def html_and_plain(evaluation: Evaluation, estimates: dict[str, BatchEstimate]) -> tuple[str, str]:
    """The sum, and below it a line for each candidate and for the judge."""
    total, is_stable = _total(estimates), evaluation.is_recording
    html, plain = [estimate_html(total, is_stable)], [estimate_plain(total, is_stable)]
    if len(estimates) > 1:
        headers = ["", *(label for label, _, _ in total.facts(with_cost=not is_stable))]
        rows = []
        for name, estimate in estimates.items():
            figures = [figure for _, figure, _ in estimate.facts(with_cost=not is_stable)]
            rows.append([name, *figures, *[""] * (len(headers) - 1 - len(figures))])
        html.append(table(headers, rows))
        plain.append(table_plain(headers, rows))
    cautions, footer = evaluation.flattered(), "Dry run: nothing was sent."
    html += [*(div("warning", text(each)) for each in cautions), div("footer", footer)]
    return standalone("".join(html)), clean("\n\n".join([*plain, *cautions, footer]))


def _total(estimates: dict[str, BatchEstimate]) -> BatchEstimate:
    """A function beside the prompts is not to hide what they cost."""
    total = sum(estimates.values(), BatchEstimate())
    unknown = [name for name, each in estimates.items() if each.input_tokens is None]
    if len(unknown) in (0, len(estimates)):
        return total
    known = sum((each for name, each in estimates.items() if name not in unknown), BatchEstimate())
    return replace(known, notes=(*total.notes, f"These totals leave out {', '.join(unknown)}."))
