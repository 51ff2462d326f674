"""A batch's estimate, for `--dry-run`. While recording, it `is_stable` and holds no price."""

from dataclasses import replace

from telo_jupyter.api.batch.estimate.result import BatchEstimate
from telo_jupyter.notebook.views.html.markup import clean, div, text
from telo_jupyter.notebook.views.html.style import standalone

_WHILE_RECORDING = "Recording is on, so the cost and the stored answers are left out."


def estimate_html(estimate: BatchEstimate, is_stable: bool) -> str:
    figures = (
        div("figure", div("quiet", label) + f"<b>{text(figure)}</b>" + div("quiet", text(aside)))
        for label, figure, aside in estimate.facts(with_cost=not is_stable)
    )
    notes = (div("quiet", text(note)) for note in _shown(estimate, is_stable).notes)
    return standalone(div("estimate", "".join([*figures, *notes])))


def estimate_plain(estimate: BatchEstimate, is_stable: bool) -> str:
    return clean(_shown(estimate, is_stable).as_text(with_cost=not is_stable))


def _shown(estimate: BatchEstimate, is_stable: bool) -> BatchEstimate:
    return replace(estimate, notes=(_WHILE_RECORDING,)) if is_stable else estimate
