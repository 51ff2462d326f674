"""An evaluation while it runs: the scores so far, above the batch that is under way."""

from dataclasses import replace

from telo_jupyter.api.evaluation.runner import EvaluationRun
from telo_jupyter.notebook.views.batch import running
from telo_jupyter.notebook.views.evaluation import saved
from telo_jupyter.notebook.views.evaluation.facts import EvaluationFacts
from telo_jupyter.notebook.views.html.markup import div, text
from telo_jupyter.notebook.views.result.reply import BUSY
from telo_jupyter.plugin import Progress
from telo_jupyter.runtime.execute.threads.progress import View


def open_view(run: EvaluationRun) -> View:
    return running.open_live(_Blocks(run), lambda: saved.body(run.evaluation), run.is_stopping)


class _Blocks:
    def __init__(self, run: EvaluationRun) -> None:
        self._run = run
        self._done: int | None = None

    def __call__(self, progress: Progress | None) -> list[str]:
        candidates, current = self._run.evaluation.candidates, self._run.current
        done = candidates.index(current)
        # The scores are gone through once for each candidate, and not for each drawing.
        if done != self._done:
            self._done, self._facts = done, EvaluationFacts(self._run.evaluation)
            self._top = saved.title(BUSY, self._facts)
            self._top += saved.summary(self._facts, candidates[:done]) if done else ""
        batch = self._facts.of_judging(current) or self._facts.of_batch(current)
        waiting = ", ".join(each.name for each in candidates[done + 1 :])
        then = div("footer", text(waiting and f"Then: {waiting}"))
        if progress and progress.unit == "rows":
            # A batch reports under its resource's name, which is not what is shown here.
            progress = replace(progress, label=batch.name)
        return [self._top, *running.blocks_of(batch, progress), then]
