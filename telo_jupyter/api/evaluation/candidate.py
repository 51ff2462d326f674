"""One candidate of an evaluation: its batch, its answers and their scores."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from statistics import fmean
from typing import Any

from telo_jupyter.api.batch.batch import Batch
from telo_jupyter.api.batch.provenance import confidence_column
from telo_jupyter.api.batch.results import NOT_RUN, BatchResults, Outcome
from telo_jupyter.api.batch.resuming.cells import plain
from telo_jupyter.api.batch.rows import Rows
from telo_jupyter.api.evaluation.cases import Cases
from telo_jupyter.api.evaluation.classes import Confusion, NoLabel
from telo_jupyter.api.evaluation.inputs import repeats_an_example
from telo_jupyter.api.evaluation.matching import Target, is_same
from telo_jupyter.api.evaluation.significance import interval
from telo_jupyter.api.evaluation.thresholds import Curve
from telo_jupyter.errors import InvokeError, did_you_mean
from telo_jupyter.modules.ai.chat.answer_type import AnswerType
from telo_jupyter.modules.ai.chat.confidence import choice_fields
from telo_jupyter.modules.ai.chat.resource import ChatResource
from telo_jupyter.plugin import Json, Resource
from telo_jupyter.plugin.calls.cost import Charges, Pricing
from telo_jupyter.runtime.execute import bridge

#: With no schema to say so, expected values are labels if they repeat and are no more than this.
_MOST_LABELS = 50


@dataclass(frozen=True, slots=True)
class Grade:
    """What became of one row. A failed one has an error, and scores 0."""

    answer: Any
    score: float
    error: str | None = None
    confidence: float | None = None


@dataclass(frozen=True)
class Judging:
    """A judge's batch over one candidate's answers."""

    rows: Rows
    results: BatchResults
    #: The case of each of its rows.
    cases: list[int]


class Candidate:
    def __init__(self, name: str, resource: Resource, batch: Batch, given: Json, cases: Cases):
        self.name = name
        self.resource = resource
        self.batch = batch
        self.results = batch.results
        self.cases = cases
        self.answer_type = answer_type_of(resource, given)
        self._whole_answer = answer_reader(resource, self.answer_type)
        #: The field that is scored. `None` for the whole answer.
        self.field: str | None = None
        self.target = Target(None, {})
        #: As its schema spells them. `None` unless equality is the score.
        self.expected: list[Any] | None = None
        #: By case, in order. A row that was not run has none.
        self.grades: dict[int, Grade] = {}
        self.seconds = 0.0
        self.pricings: list[Pricing] = []
        #: The cases that are also its examples.
        self.examples: list[int] = []
        self.judging: Judging | None = None

    def __getstate__(self) -> dict[str, Any]:
        """What it found, without what it needed to run."""
        return vars(self) | dict.fromkeys(["resource", "batch", "answer_type"])

    def plan(self) -> None:
        requests = self.batch.plan()
        if isinstance(self.resource, ChatResource):
            self.examples = [case for case, each in requests.items() if repeats_an_example(each)]

    def run(self) -> None:
        started = time.monotonic()
        try:
            self.batch.run()
        finally:
            self.seconds = time.monotonic() - started

    def choose_field(self, wanted: str | None, *, by_equality: bool) -> None:
        """A kind that is no chat shows its fields only in its answers, so call this again then."""
        fields, column = self._fields(), self.cases.column
        if fields and wanted is not None and wanted not in fields:
            hint = did_you_mean(wanted, fields) or f" Its fields are {', '.join(fields)}."
            message = f"The answer of {self.name} has no field '{wanted}'.{hint}"
            raise InvokeError("ERR_INVALID_INPUT", message)
        self.field = wanted if fields else None
        expects_records = all(isinstance(each, dict) for each in self.cases.expected or ())
        if fields and wanted is None and by_equality and not expects_records:
            if len(fields) > 1 and column not in fields:
                raise _which_field(self.name, fields, "is to be scored")
            self.field = column if column in fields else fields[0]

    def expect(self, expected: list[Any]) -> None:
        if answer_type := self.answer_type:
            own = answer_type.field_schema(self.field) if self.field else answer_type.schema
            self.target = Target(own, answer_type.schema)
        self.expected = self.target.as_answers(expected, self.name)

    def require_a_confidence(self) -> None:
        if self.answer_type is None:
            message = f"{self.resource.label} is no model, so its answers have no confidence."
            raise InvokeError("ERR_INVALID_INPUT", message)
        choices = list(choice_fields(self.answer_type).values())
        if self.field is None and None not in choices and len(choices) > 1:
            raise _which_field(self.name, list(map(str, choices)), "has the confidence to plot")
        if self.field is not None and self.field not in choices:
            message = f"The field '{self.field}' of {self.name} is no choice, so it has no "
            raise InvokeError("ERR_INVALID_INPUT", message + "confidence.")

    def finished(self) -> dict[int, Outcome]:
        outcomes = enumerate(self.results.outcomes)
        return {case: outcome for case, outcome in outcomes if outcome.code != NOT_RUN}

    def answer_in(self, outcome: Outcome) -> Any:
        answer = self._whole_answer(outcome)
        return answer.get(self.field) if self.field and isinstance(answer, dict) else answer

    def grade(self, case: int, score: float, error: str | None = None) -> None:
        outcome = self.results.outcomes[case]
        if outcome.code:
            self.grades[case] = Grade(None, 0.0, outcome.error)
            return
        cells = {} if error else outcome.confidence or {}
        confidence = cells.get(confidence_column(self.field), next(iter(cells.values()), None))
        self.grades[case] = Grade(self.answer_in(outcome), score, error, confidence)

    @property
    def is_complete(self) -> bool:
        return len(self.grades) == len(self.cases)

    @property
    def scores(self) -> list[float]:
        return [grade.score for grade in self.grades.values()]

    @property
    def score(self) -> float | None:
        return fmean(self.scores) if self.grades else None

    @property
    def interval(self) -> tuple[float, float] | None:
        return interval(self.scores)

    @property
    def failed(self) -> int:
        return sum(grade.error is not None for grade in self.grades.values())

    @property
    def used_a_model(self) -> bool:
        totals = self.results.totals
        return bool(totals.calls or totals.cached_calls or totals.replayed_calls)

    @property
    def total_tokens(self) -> int | None:
        """Those of reused answers too, or a candidate that ran before would look the leanest."""
        if not self.used_a_model:
            return 0
        counts = [each.usage.total_tokens for each in self.results.outcomes]
        return sum(filter(None, counts)) if any(each is not None for each in counts) else None

    @cached_property
    def cost(self) -> float | None:
        """What its answers cost, whenever they were paid for."""
        results, totals = self.results, self.results.totals
        if not (totals.cached_calls or totals.replayed_calls):
            return results.estimate.total if self.used_a_model else 0.0
        if self.pricings and all(pricing.is_free for pricing in self.pricings):
            return 0.0
        # Today's price serves where one model gave all. A row's usage lacks its tools' calls.
        if len(self.pricings) != 1 or totals.usage_with_reused.total_tokens != self.total_tokens:
            return totals.cost_with_reused
        used = (
            each.usage for each in results.outcomes if each.code is None or each.usage.to_dict()
        )
        return Charges((self.pricings[0], usage) for usage in used).estimate().total

    @cached_property
    def curve(self) -> Curve:
        grades = self.grades.values()
        return Curve((m.confidence, m.score == 1) for m in grades if m.confidence is not None)

    @cached_property
    def confusion(self) -> Confusion | None:
        """`None` unless the answers are labels."""
        if self.expected is None or not self.grades:
            return None
        if not all(isinstance(each, str | int | float) for each in self.expected):
            return None
        labels = self.target.choices or _labels_among(self.expected)
        if not labels:
            return None
        known: dict[Any, Any] = {each: each for each in labels if not isinstance(each, list | dict)}

        def label_of(value: Any) -> Any:
            if isinstance(value, list | dict) or value is None:
                return NoLabel.OTHER
            if value not in known:
                known[value] = next((x for x in labels if is_same(value, x)), NoLabel.OTHER)
            return known[value]

        return Confusion(
            (label_of(self.expected[case]), NoLabel.FAILED if m.error else label_of(m.answer))
            for case, m in self.grades.items()
        )

    def _fields(self) -> list[str]:
        if isinstance(self.resource, ChatResource):
            return self.answer_type.fields if self.answer_type else []
        values = (each.value for each in self.results.outcomes)
        return list(dict.fromkeys(n for each in values if isinstance(each, dict) for n in each))


def answer_type_of(resource: Resource, given: Json) -> AnswerType | None:
    if not isinstance(resource, ChatResource):
        return None
    schema = given.get("schema")
    if schema is None:
        schema = bridge.run(resource.chat).fields.get("schema")
    return None if schema is None else AnswerType.of(schema)


def answer_reader(resource: Resource, answer_type: AnswerType | None) -> Callable[[Outcome], Any]:
    """It gives a row's whole answer, in JSON form."""
    if not isinstance(resource, ChatResource):
        return _output
    if answer_type is None:
        return attrgetter("text")
    return attrgetter("value") if answer_type.fields else _only_value


def _output(outcome: Outcome) -> Any:
    return plain(outcome.value)


def _only_value(outcome: Outcome) -> Any:
    return outcome.value["value"]


def _labels_among(expected: list[Any]) -> list[Any]:
    """Of the spellings of one label, the commonest."""
    labels: list[Any] = []
    for value, _ in Counter(expected).most_common():
        if not any(is_same(value, label) for label in labels):
            labels.append(value)
        if len(labels) > min(_MOST_LABELS, len(expected) / 2):
            return []
    return labels


def _which_field(name: str, fields: list[str], purpose: str) -> InvokeError:
    return InvokeError(
        "ERR_INVALID_INPUT",
        f"The answer of {name} has the fields {', '.join(fields)}. Say which {purpose}, as in "
        f"--field {fields[0]}. In Python, give field='{fields[0]}'.",
    )
