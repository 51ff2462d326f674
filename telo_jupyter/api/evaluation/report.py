"""What an evaluation found."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import Any

from telo_jupyter.api.batch.results import BatchResults
from telo_jupyter.api.batch.rows import Columns
from telo_jupyter.api.evaluation.candidate import Candidate
from telo_jupyter.api.evaluation.cases import Cases
from telo_jupyter.api.evaluation.classes import Confusion, NoLabel
from telo_jupyter.api.evaluation.significance import is_right_or_wrong, p_against
from telo_jupyter.errors import InvokeError, counted, did_you_mean
from telo_jupyter.plugin import map_texts, well_formed

_TYPES: dict[str, type] = {
    **dict.fromkeys(["n", "failed", "total_tokens", "position"], int),
    **dict.fromkeys(["score", "low", "high", "cost", "seconds", "p_value", "confidence"], float),
    **dict.fromkeys(["precision", "recall", "f1"], float),
    **dict.fromkeys(["candidate", "error"], str),
}


@dataclass(repr=False, eq=False)
class Evaluation:
    """Its tables are of the library that the rows came in."""

    candidates: list[Candidate]
    cases: Cases
    #: How the answers were scored, in words.
    method: str
    has_confidence: bool
    #: For a view: the values that it must not show, and whether it must be the same on a replay.
    protected: Callable[[], Sequence[str]]
    is_recording: bool
    #: The columns that the candidates are known to read. The others stay out of the notebook.
    columns_read: set[Any] = field(default_factory=set)
    #: The variable of `--into`.
    variable: str | None = None

    def __getstate__(self) -> dict[str, Any]:
        """No secret goes into a pickle."""
        return vars(self) | {"protected": tuple}

    @property
    def left_out(self) -> int:
        """How many rows had no expected value."""
        return self.cases.left_out

    @property
    def has_answers(self) -> bool:
        return any(each.has_answers for each in self.results())

    @property
    def is_complete(self) -> bool:
        return all(each.is_complete for each in self.candidates)

    @property
    def is_right_or_wrong(self) -> bool:
        return all(is_right_or_wrong(each.scores) for each in self.candidates)

    @property
    def best(self) -> str | None:
        """The first with the highest score. Of a run that was stopped, none."""
        if not self.is_complete:
            return None
        return max(self.candidates, key=lambda each: each.score or 0).name

    @cached_property
    def p_values(self) -> dict[str, float]:
        """For each of the others, of the paired test against the best."""
        scores = {each.name: each.scores for each in self.candidates}
        return {} if self.best is None else p_against(self.best, dict(scores))

    @cached_property
    def summary(self) -> Any:
        """A row for each candidate, with its score and that score's 95% interval."""
        records = []
        for each in self.candidates:
            low, high = each.interval or (None, None)
            record = {"candidate": each.name, "n": len(each.grades), "score": each.score}
            record |= {"low": low, "high": high, "failed": each.failed}
            record |= {"total_tokens": each.total_tokens, "cost": each.cost}
            records.append(record | {"seconds": each.seconds})
            records[-1]["p_value"] = self.p_values.get(each.name)
        return self._table(_by_column(records), _TYPES, index="candidate")

    @cached_property
    def rows(self) -> Any:
        """A row for each candidate and finished row: its inputs, the answer and the score."""
        cases = self.cases
        done = [(each, *row) for each in self.candidates for row in each.finished().items()]
        order = [case for _, case, _ in done]
        # An answer that a Stop kept from being scored has none.
        grades = [each.grades.get(case) for each, case, _ in done]
        answers = [None if x.code else each.answer_in(x) for each, _, x in done]
        ours: Columns = {
            "expected": [cases.expected[case] for case in order] if cases.expected else None,
            "answer": map_texts(answers, well_formed),
            "score": [grade and grade.score for grade in grades],
            "confidence": [m and m.confidence for m in grades] if self.has_confidence else None,
            "error": map_texts([grade and grade.error for grade in grades], well_formed),
        }
        ours = {name: cells for name, cells in ours.items() if cells is not None}
        first: Columns = {"candidate": [each.name for each, *_ in done]}
        if cases.rows.index is None:
            first["position"] = [cases.positions[case] for case in order]
        theirs: Columns = {}
        for name, cells in _by_column(list(map(cases.cells, range(len(cases))))).items():
            if cases.column is None or name != cases.column:
                while name in first | ours | theirs:
                    name = f"{name}_input"
                theirs[name] = [cells[case] for case in order]
        index = None if cases.rows.index is None else cases.rows.index[order]
        types = {name: each for name, each in _TYPES.items() if name in first | ours}
        return replace(cases.rows, index=index).frame(first | theirs | ours, types)

    def classes(self, candidate: str | None = None) -> Any:
        """Each label's precision and recall. `candidate` is the best one, unless it is named."""
        confusion = self._confusion(candidate)
        records = [asdict(confusion.figures(label)) for label in confusion.labels]
        return self._table(_by_column(records), _TYPES, index="label")

    def confusion(self, candidate: str | None = None) -> Any:
        """A row for each expected label, and a column for each that was given."""
        confusion, corner = self._confusion(candidate), "expected"
        while corner in confusion.labels:
            corner += "_"
        columns: dict[Any, Any] = {corner: confusion.labels}
        for given in confusion.answers:
            counts = [confusion.counts[expected, given] for expected in confusion.labels]
            columns[given.value if isinstance(given, NoLabel) else given] = counts
        return self._table(columns, {}, index=corner)

    def threshold(
        self, accuracy: float, candidate: str | None = None, *, proven: bool = True
    ) -> float:
        """The confidence from which answers are right at least so often, as in `threshold(0.9)`.

        It holds on new rows of the same kind, 95 times in 100, and raises if these rows are too
        few to show that. With `proven=False` it only has to hold on these rows.
        """
        if not (isinstance(accuracy, Real) and 0 < accuracy < 1):
            message = "The accuracy is a number between 0 and 1, such as 0.9."
            raise InvokeError("ERR_INVALID_INPUT", message)
        if not (self.has_confidence and self.is_right_or_wrong):
            message = "A threshold needs an evaluation with --confidence, whose scores are right "
            raise InvokeError("ERR_INVALID_INPUT", message + "or wrong.")
        chosen = self.named(candidate)
        seen = chosen.curve.seen(accuracy)
        if cutoff := chosen.curve.proven(accuracy) if proven else seen:
            return cutoff.threshold
        wanted = f"{100 * accuracy:g}%"
        message = f"At no threshold is {chosen.name} {wanted} right on these rows."
        if seen:
            message = (
                f"These {len(chosen.grades):,} rows do not prove any threshold for {wanted}. From "
                f"{seen.threshold} up, {chosen.name} has {seen.right:,} of {seen.kept:,} right, "
                "which may be luck.\nLabel more rows, ask for less, or take that threshold with "
                "proven=False."
            )
        raise InvokeError("ERR_NO_THRESHOLD", message)

    def named(self, name: str | None) -> Candidate:
        by_name = {each.name: each for each in self.candidates}
        name = name or self.best or (self.candidates[0].name if len(by_name) == 1 else None)
        if name not in by_name:
            hint = did_you_mean(name or "", by_name)
            message = f"Name one of the candidates: {', '.join(by_name)}.{hint}"
            raise InvokeError("ERR_INVALID_INPUT", message)
        return by_name[name]

    def warnings(self) -> list[str]:
        """Those of its batches."""
        return list(dict.fromkeys(text for each in self.results() for text in each.warnings()))

    def flattered(self) -> list[str]:
        return [
            f"{each.name} has {counted(len(each.examples), 'row')} of this table among its "
            "examples, which flatters its score. Take them out of one or the other."
            for each in self.candidates
            if each.examples
        ]

    def cautions(self) -> list[str]:
        """Why a score may mislead."""
        sentences = self.flattered()
        if left := sum(len(self.cases) - len(each.grades) for each in self.candidates):
            is_out_of_money = any(each.stopped_by for each in self.results())
            why = "reached its cost limit" if is_out_of_money else "stopped"
            sentences.append(
                f"The evaluation {why} with {counted(left, 'answer')} still to score, so it ranks "
                "nobody. Run it again to go on from the cache."
            )
        return sentences

    def results(self) -> list[BatchResults]:
        """Of the candidates' batches, and the judge's."""
        judged = [each.judging.results for each in self.candidates if each.judging]
        return [each.results for each in self.candidates] + judged

    def __repr__(self) -> str:
        scores = (
            f"{each.name} {'not run' if each.score is None else format(each.score, '.3g')}"
            for each in self.candidates
        )
        return f"<Evaluation on {counted(len(self.cases), 'row')}: {', '.join(scores)}>"

    def _confusion(self, name: str | None) -> Confusion:
        candidate = self.named(name)
        if candidate.confusion is None:
            message = f"{candidate.name} has no answers that were compared with expected labels."
            raise InvokeError("ERR_INVALID_INPUT", message)
        return candidate.confusion

    def _table(self, columns: Columns, types: dict[str, type], index: str) -> Any:
        """Only pandas has an index. In another library's table it stays a column."""
        table = replace(self.cases.rows, index=None).frame(columns, types)
        return table.set_index(index) if self.cases.rows.backend is None else table


def _by_column(records: list[dict[Any, Any]]) -> Columns:
    names = dict.fromkeys(name for record in records for name in record)
    return {name: [record.get(name) for record in records] for name in names}
