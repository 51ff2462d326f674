"""Running an evaluation: every check first, and then one candidate after another."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from telo_jupyter.api.batch.batch import Batch
from telo_jupyter.api.batch.estimate.result import BatchEstimate
from telo_jupyter.api.batch.options import BatchOptions
from telo_jupyter.api.evaluation.candidate import Candidate
from telo_jupyter.api.evaluation.cases import read_cases
from telo_jupyter.api.evaluation.inputs import shared_out
from telo_jupyter.api.evaluation.report import Evaluation
from telo_jupyter.api.evaluation.scoring import Equality, Function, Judge, Scorer
from telo_jupyter.api.handle import Handle, name_of
from telo_jupyter.api.inputs import declared_inputs
from telo_jupyter.api.prices import pricings_of
from telo_jupyter.errors import InvokeError, TeloError
from telo_jupyter.modules.ai.chat.model import Model
from telo_jupyter.modules.ai.chat.resource import ChatResource
from telo_jupyter.plugin import Json, Resource
from telo_jupyter.runtime.execute import bridge
from telo_jupyter.runtime.execute.runtime import Runtime
from telo_jupyter.runtime.execute.threads.interrupts import Interruptible

#: One text with commas between the names, or a list of names or handles.
Names = str | Handle | Sequence[str | Handle]


@dataclass(frozen=True)
class Setup:
    names: Names
    expected: Any = None
    scored_field: str | None = None
    #: A function of the answer and the row, or a judge by name or handle.
    score: Any = None
    models: Names = ()
    confidence: bool = False
    inputs: Json = field(default_factory=dict)


class EvaluationRun:
    """Whatever can be refused without a call is refused when this is made."""

    def __init__(self, runtime: Runtime, rows: Any, setup: Setup, options: BatchOptions) -> None:
        if setup.expected is None and setup.score is None:
            raise InvokeError(
                "ERR_INVALID_INPUT",
                "Say what a good answer is: --expected COLUMN, or --score with a function or a "
                "judge. In Python, give expected= or score=.",
            )
        self._runtime, self._setup = runtime, setup
        self._options = replace(options, is_repeatable=True)
        self._cases = cases = read_cases(rows, setup.expected)
        self.scorer, method = self._scorer()
        candidates = self._candidates()
        self.evaluation = Evaluation(
            candidates,
            cases,
            method,
            setup.confidence,
            protected=lambda: runtime.environment.protected,
            is_recording=candidates[0].resource.instance.is_recording,
            columns_read={name for each in candidates for name in declared_inputs(each.resource)},
        )
        for candidate in candidates:
            self._check(candidate)
        if setup.scored_field and all(_has_no_fields(each) for each in candidates):
            message = f"No candidate's answer has fields, so there is no '{setup.scored_field}'."
            raise InvokeError("ERR_INVALID_INPUT", message)
        #: The one that is answering or being judged.
        self.current = candidates[0]

    def run(self) -> Evaluation:
        """After a Stop or an error, `evaluation` holds what was scored."""
        for candidate in self.evaluation.candidates:
            self.current = candidate
            try:
                candidate.run()
            except BaseException:
                with suppress(TeloError):
                    self._score(candidate, may_call=False)
                raise
            self._score(candidate, may_call=True)
        return self.evaluation

    def estimate(self) -> dict[str, BatchEstimate]:
        """In place of `run`: for each candidate, and for the judge."""
        candidates = self.evaluation.candidates
        # A replay must save the same output as the run that recorded it.
        counts_stored = not self.evaluation.is_recording
        estimates = {x.name: x.batch.estimate(counts_stored=counts_stored) for x in candidates}
        if isinstance(judge := self.scorer, Judge):
            each = judge.estimate(self._cases)
            estimates[f"{judge.resource.name}, as judge"] = sum(
                [each] * len(candidates), BatchEstimate()
            )
        return estimates

    def is_stopping(self) -> bool:
        return any(each.is_stopping for each in self.evaluation.results())

    def _score(self, candidate: Candidate, *, may_call: bool) -> None:
        with Interruptible():
            self._choose_field(candidate)
            self.scorer.score(candidate, may_call=may_call)

    def _scorer(self) -> tuple[Scorer, str]:
        score = self._setup.score
        if score is None:
            return Equality(), f"against {self._cases.column}"
        if isinstance(score, str | Handle):
            name = _name(score)
            batch_over = partial(Batch, self._runtime, name, inputs={}, options=self._options)
            return Judge(self._resource(name), batch_over), f"judged by {name}"
        if not callable(score):
            message = f"A score is a function or a declared judge, not a {type(score).__name__}."
            raise InvokeError("ERR_INVALID_INPUT", message)
        name = getattr(score, "__name__", "")
        method = f"scored by {name if name.isidentifier() else 'a function'}"
        return Function(score, self._runtime.environment.redact), method

    def _candidates(self) -> list[Candidate]:
        setup, names = self._setup, names_in(self._setup.names)
        if not names:
            raise InvokeError("ERR_INVALID_INPUT", "Name at least one candidate.")
        resources = list(map(self._resource, names))
        models = {name: self._model(name) for name in names_in(setup.models)}
        shares = shared_out(setup.inputs, resources, self._cases)
        candidates = []
        for name, resource, given in zip(names, resources, shares, strict=True):
            is_chat = isinstance(resource, ChatResource)
            if models and not is_chat:
                message = f"{resource.label} has no model of its own for --models to replace."
                raise InvokeError("ERR_INVALID_INPUT", message)
            if setup.confidence and is_chat:
                given = {**given, "confidence": True}
            crossed: dict[str, Model | None] = {
                f"{name}@{each}": model for each, model in models.items()
            }
            for label, model in (crossed or {name: None}).items():
                options = replace(self._options, model=model)
                batch = Batch(self._runtime, name, self._cases.rows, given, options)
                candidates.append(Candidate(label, resource, batch, given, self._cases))
                pricings = bridge.run(partial(pricings_of, model or resource))
                candidates[-1].pricings = list(dict.fromkeys(pricings.values()))
        return candidates

    def _check(self, candidate: Candidate) -> None:
        candidate.plan()
        self._choose_field(candidate)
        self.scorer.check(candidate)
        if self._setup.confidence:
            candidate.require_a_confidence()

    def _choose_field(self, candidate: Candidate) -> None:
        candidate.choose_field(self._setup.scored_field, by_equality=self._setup.score is None)

    def _resource(self, name: str) -> Resource:
        return self._runtime.named(name).resource

    def _model(self, name: str) -> Model:
        if not isinstance(resource := self._resource(name), Model):
            message = f"--models takes models, and {resource.label} is none."
            raise InvokeError("ERR_INVALID_REFERENCE", message)
        return resource


def evaluate(runtime: Runtime, rows: Any, setup: Setup, options: BatchOptions) -> Evaluation:
    """For Python code, which has no view to say what is amiss."""
    with Interruptible():
        run = EvaluationRun(runtime, rows, setup, options)
    evaluation = run.evaluation
    try:
        run.run()
    except BaseException as error:
        error.partial = evaluation if evaluation.has_answers else None  # type: ignore[attr-defined]
        raise
    failures = [
        f"{each.failed:,} of {len(each.grades):,} rows of {each.name} failed, and score 0. "
        "See the 'error' column of .rows."
        for each in evaluation.candidates
        if each.failed
    ]
    for warning in [*evaluation.warnings(), *evaluation.cautions(), *failures]:
        warnings.warn_explicit(warning, UserWarning, "<evaluate>", 0)
    return evaluation


def names_in(given: Names) -> list[str]:
    if isinstance(given, str):
        given = [name.strip() for name in given.split(",") if name.strip()]
    names = list(map(_name, [given] if isinstance(given, Handle) else given))
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InvokeError("ERR_INVALID_INPUT", f"{repeated[0]} is named twice.")
    return names


def _name(given: str | Handle) -> str:
    return name_of(given) if isinstance(given, Handle) else str(given)


def _has_no_fields(candidate: Candidate) -> bool:
    return isinstance(candidate.resource, ChatResource) and candidate.field is None
