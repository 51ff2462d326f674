"""The three ways to score an answer: equality, a function, and a declared judge."""

import inspect
import math
from collections.abc import Callable
from typing import Any, Protocol

from telo_jupyter.api.batch.batch import Batch
from telo_jupyter.api.batch.estimate.result import BatchEstimate
from telo_jupyter.api.batch.results import NOT_RUN
from telo_jupyter.api.batch.resuming.cells import plain, types_of
from telo_jupyter.api.evaluation.candidate import Candidate, Judging, answer_reader, answer_type_of
from telo_jupyter.api.evaluation.cases import Cases
from telo_jupyter.api.inputs import declared_inputs
from telo_jupyter.errors import InvokeError
from telo_jupyter.modules.ai.chat.resource import ChatResource
from telo_jupyter.plugin import Resource

_AN_ANSWER = "An answer."
_NONE_CACHED = BatchEstimate(
    notes=("Each answer counts as one to judge, though the cache may have its verdict.",)
)
_A_SCORE = "A score is true or false, or a number of 0 or more, where more is better."


class Scorer(Protocol):
    def check(self, candidate: Candidate) -> None:
        """Refuse, before any call, what could not be scored."""

    def score(self, candidate: Candidate, *, may_call: bool) -> None:
        """Grade the rows that it has finished. After a Stop, no judge may be called for that."""


class Equality:
    def check(self, candidate: Candidate) -> None:
        assert candidate.cases.expected is not None
        candidate.expect(candidate.cases.expected)

    def score(self, candidate: Candidate, *, may_call: bool) -> None:
        assert candidate.expected is not None
        for case, outcome in candidate.finished().items():
            is_right = not outcome.code and candidate.target.is_right(
                candidate.answer_in(outcome), candidate.expected[case]
            )
            candidate.grade(case, float(is_right))


class Fields(dict[str, Any]):
    """An answer with fields, for a scoring function: `answer["mood"]` or `answer.mood`."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"The answer has no field '{name}'.")
        return self[name]


class Function:
    def __init__(self, function: Callable[[Any, Any], Any], redact: Callable[[str], str]) -> None:
        self._function = function
        self._redact = redact

    def check(self, candidate: Candidate) -> None:
        try:
            inspect.signature(self._function).bind("answer", "row")
        except TypeError:
            message = "A scoring function takes the answer and the row: def score(answer, row)."
            raise InvokeError("ERR_INVALID_INPUT", message) from None
        except ValueError:
            pass  # A built-in function may have no signature.

    def score(self, candidate: Candidate, *, may_call: bool) -> None:
        for case, outcome in candidate.finished().items():
            candidate.grade(case, 0.0 if outcome.code else self._score_of(candidate, case))

    def _score_of(self, candidate: Candidate, case: int) -> float:
        answer = candidate.answer_in(candidate.results.outcomes[case])
        answer = Fields(answer) if isinstance(answer, dict) else answer
        try:
            given = self._function(answer, candidate.cases.rows.items[case])
        except Exception as error:
            fault = f"raised {type(error).__name__}: {error}"
        else:
            if (score := _as_score(given)) is not None:
                return score
            fault = f"gave {repr(given)[:100]}. {_A_SCORE}"
        place = f"row {candidate.cases.label(case)!r} of {candidate.name}"
        message = f"For {place}, whose answer is {repr(answer)[:100]}, the scoring function {fault}"
        raise InvokeError("ERR_SCORING_FAILED", self._redact(message))


class Judge:
    """It is given `answer`, `expected` and the row's columns, each if it has such an input."""

    def __init__(self, resource: Resource, batch_over: Callable[[Any], Batch]) -> None:
        self.resource = resource
        self._batch_over = batch_over
        if "answer" not in declared_inputs(resource):
            raise InvokeError(
                "ERR_INVALID_INPUT",
                f"A judge needs the input 'answer', and {resource.label} has none. Declare an "
                "Ai.Prompt whose template reads ${{ inputs.answer }}.",
            )
        self._answer_type = answer_type_of(resource, {})
        self._field = self._verdict_field() if isinstance(resource, ChatResource) else None

    def check(self, candidate: Candidate) -> None:
        """Only for its inputs and its price. Its template may need a real answer."""
        try:
            self._batch_over([_to_judge(candidate.cases, 0, _AN_ANSWER)]).plan()
        except InvokeError as error:
            if error.code not in ("ERR_PROMPT_EXPRESSION", "ERR_MISSING_VALUE"):
                raise

    def estimate(self, cases: Cases) -> BatchEstimate:
        """For one candidate, whose answers are taken to be as long as the expected ones."""
        answers = cases.expected or [_AN_ANSWER] * len(cases)
        rows = [_to_judge(cases, case, answer) for case, answer in enumerate(answers)]
        return self._batch_over(rows).estimate(counts_stored=False) + _NONE_CACHED

    def score(self, candidate: Candidate, *, may_call: bool) -> None:
        if not may_call:
            return
        answered = {case: each for case, each in candidate.finished().items() if not each.code}
        rows = [_to_judge(candidate.cases, n, candidate.answer_in(x)) for n, x in answered.items()]
        batch = self._batch_over(rows)
        candidate.judging = Judging(batch.rows, batch.results, list(answered))
        try:
            batch.run()
        finally:
            self._grade(candidate, dict(zip(answered, batch.results.outcomes, strict=True)))

    def _grade(self, candidate: Candidate, verdicts: dict[int, Any]) -> None:
        for case in candidate.finished():
            if (verdict := verdicts.get(case)) is None:
                candidate.grade(case, 0.0)
            elif verdict.code is None:
                candidate.grade(case, *self._read(verdict))
            elif verdict.code != NOT_RUN:
                candidate.grade(case, 0.0, f"The judge failed. {verdict.error}")

    def _read(self, verdict: Any) -> tuple[float, str | None]:
        given = answer_reader(self.resource, self._answer_type)(verdict)
        if isinstance(given, dict):
            given = given.get(self._field or "score", next(iter(given.values()), None))
        if (score := _as_score(given)) is None:
            return 0.0, f"The judge failed. It gave {repr(given)[:100]}. {_A_SCORE}"
        return score, None

    def _verdict_field(self) -> str | None:
        """`score`, or else the one field that could be a score."""
        fit = []
        if answer_type := self._answer_type:
            for name in answer_type.fields or [""]:
                types = types_of(answer_type.field_schema(name), answer_type.schema)
                if types and types <= {"boolean", "integer", "number"}:
                    fit.append(name)
        if "score" in fit or len(fit) == 1:
            return "score" if "score" in fit else fit[0]
        raise InvokeError(
            "ERR_INVALID_SCHEMA",
            f"To be a judge, {self.resource.label} needs a schema such as {{type: boolean}}: a "
            "boolean or a number, or an object with one in its field 'score'.",
        )


def _to_judge(cases: Cases, case: int, answer: Any) -> dict[Any, Any]:
    expected = {} if cases.expected is None else {"expected": cases.expected[case]}
    return cases.cells(case) | expected | {"answer": answer}


def _as_score(given: Any) -> float | None:
    """None below 0, where a failed row's 0 would be a good score."""
    value = plain(given)
    return float(value) if isinstance(value, int | float) and 0 <= value < math.inf else None
