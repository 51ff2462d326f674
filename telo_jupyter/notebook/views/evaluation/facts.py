"""What there is to say of an evaluation, as texts with no secret in them. Each is bounded."""

from dataclasses import dataclass, replace
from heapq import nsmallest
from typing import Any

from telo_jupyter.api.evaluation.candidate import Candidate, Grade
from telo_jupyter.api.evaluation.classes import NoLabel
from telo_jupyter.api.evaluation.report import Evaluation
from telo_jupyter.api.evaluation.significance import RISK
from telo_jupyter.api.evaluation.thresholds import Cutoff
from telo_jupyter.errors import counted
from telo_jupyter.notebook.views.batch.facts import BatchFacts, Failure
from telo_jupyter.plugin.calls.cost import Estimate

_DETAILED, _LABELS, _ROWS = 6, 10, 10
_ACCURACIES = (0.8, 0.9, 0.95)


@dataclass
class Grid:
    headers: list[str]
    rows: list[list[str]]


@dataclass
class Miss:
    """A row that some candidate got wrong, or on which they differ."""

    label: str
    #: Its inputs, and then the expected value.
    cells: list[str]
    #: Of each detailed candidate, with whether it is right where that can be said.
    answers: list[tuple[str, bool | None]]


class EvaluationFacts:
    def __init__(self, evaluation: Evaluation) -> None:
        self.evaluation = evaluation
        self.candidates = evaluation.candidates
        scored = [each for each in self.candidates if each.grades]
        highest = nsmallest(_DETAILED, scored, key=lambda each: -(each.score or 0))
        #: Those that get more than their line in the summary.
        self.detailed = [each for each in scored if each in highest]
        self.is_right_or_wrong = evaluation.is_right_or_wrong

    def of_batch(self, candidate: Candidate) -> BatchFacts:
        evaluation, rows = self.evaluation, candidate.cases.rows
        others = [name for name in rows.names if name != evaluation.cases.column]
        read = [name for name in others if name in evaluation.columns_read]
        return BatchFacts(
            candidate.name,
            rows,
            candidate.results,
            read or others,
            evaluation.protected,
            evaluation.is_recording,
            label_of=evaluation.cases.label,
        )

    def of_judging(self, candidate: Candidate) -> BatchFacts | None:
        if (judging := candidate.judging) is None:
            return None
        return replace(
            self.of_batch(candidate),
            name=f"Judging {candidate.name}",
            rows=judging.rows,
            results=judging.results,
            read=["answer"],
            label_of=lambda position: candidate.cases.label(judging.cases[position]),
        )

    def title(self) -> list[str]:
        evaluation = self.evaluation
        left_out = f"{evaluation.left_out:,} with no expected value left out"
        rows = counted(len(evaluation.cases), "row")
        return [f"{rows} {evaluation.method}", *([left_out] if evaluation.left_out else [])]

    def summary(self, candidates: list[Candidate]) -> Grid:
        """A recorded notebook must save the same output when it is replayed."""
        headers = ["candidate", "score", "95% interval", "rows", "failed", "tokens", "cost", "time"]
        rows = [self._summary_row(each) for each in candidates]
        hidden = {"cost", "time"} if self.evaluation.is_recording else set()
        hidden |= {"rows"} if all(each.is_complete for each in candidates) else set()
        kept = [n for n, name in enumerate(headers) if name not in hidden]
        return Grid([headers[n] for n in kept], [[row[n] for n in kept] for row in rows])

    def _summary_row(self, candidate: Candidate) -> list[str]:
        if candidate.score is None:
            return [candidate.name, "", "not scored", "0", "", "", "", ""]
        tokens, cached = candidate.total_tokens, candidate.results.cached
        return [
            candidate.name,
            self.number(candidate.score),
            " to ".join(self.number(max(0, end)) for end in candidate.interval or ()),
            f"{len(candidate.grades):,}",
            f"{candidate.failed:,}",
            "unknown" if tokens is None else f"{tokens:,}",
            "" if self.evaluation.is_recording else _cost_of(candidate),
            f"{candidate.seconds:,.1f} s" + (f", {cached:,} reused" if cached else ""),
        ]

    def number(self, score: float) -> str:
        if self.is_right_or_wrong:
            return percent(score, places=1)
        return f"{score:,.0f}" if abs(score) >= 1000 else f"{score:.3g}"

    def verdict(self) -> str:
        evaluation = self.evaluation
        if not evaluation.p_values:
            return ""
        best = evaluation.named(None)
        others = sorted(evaluation.p_values, key=lambda name: -(evaluation.named(name).score or 0))
        level = [name for name in others if evaluation.named(name).score == best.score]
        close = [n for n in others if n not in level and evaluation.p_values[n] >= RISK]
        beaten = [name for name in others if name not in level + close]

        def listed(names: list[str]) -> str:
            return _and([f"{name} ({_p(evaluation.p_values[name])})" for name in names])

        sentences = []
        if level:
            sentences.append(f"{_and([best.name, *level])} have the same score.")
        if beaten:
            sentences.append(f"{best.name} is really ahead of {listed(beaten)}.")
        if close:
            whose = "Its" if beaten else f"{best.name} scores highest, but its"
            sentences.append(f"{whose} lead over {listed(close)} may be luck.")
        return " ".join(sentences)

    def test(self) -> str:
        """What the verdict rests on."""
        if not self.evaluation.p_values:
            return ""
        if len(self.candidates) > 2:
            return f"Paired tests, allowing for the pick of the best of {len(self.candidates)}."
        if not self.is_right_or_wrong:
            return "A paired test on the rows' scores."
        first, second = self.candidates
        gaps = [a - b for a, b in zip(first.scores, second.scores, strict=True)]
        if not any(gaps):
            return "They are right on the same rows."
        return (
            f"A paired test: only {first.name} is right on {counted(gaps.count(1), 'row')}, "
            f"and only {second.name} on {gaps.count(-1):,}."
        )

    def classes(self, candidate: Candidate) -> tuple[Grid, bool] | None:
        """With whether it holds the confusion matrix. Of many labels it has the weakest."""
        if (confusion := candidate.confusion) is None:
            return None
        is_matrix = len(confusion.labels) <= _LABELS
        figures = list(map(confusion.figures, confusion.labels))
        answers = confusion.answers if is_matrix else []
        batch, rows = self.of_batch(candidate), []

        def named(label: Any) -> str:
            return label.value if isinstance(label, NoLabel) else batch.shown(0, label, 24)

        for each in figures if is_matrix else nsmallest(_LABELS, figures, key=lambda f: f.f1):
            counts = [confusion.counts[each.label, given] for given in answers] or [each.n]
            shares = [percent(each.precision), percent(each.recall)]
            rows.append([named(each.label), *(f"{count:,}" for count in counts), *shares])
        corner = "expected ↓ given →" if is_matrix else f"weakest of {len(figures):,} labels"
        middle = list(map(named, answers)) or ["rows"]
        return Grid([corner, *middle, "precision", "recall"], rows), is_matrix

    @property
    def plotted(self) -> list[Candidate]:
        return [each for each in self.detailed if self.is_right_or_wrong and each.curve.cutoffs]

    def thresholds(self) -> Grid:
        def described(cutoff: Cutoff | None, total: int, otherwise: str) -> str:
            if cutoff is None:
                return otherwise
            return f"≥ {cutoff.threshold} keeps {percent(cutoff.kept / total)} ({cutoff.kept:,})"

        rows = []
        for each in self.plotted:
            for accuracy in _ACCURACIES:
                seen, total = each.curve.seen(accuracy), len(each.grades)
                proven = described(each.curve.proven(accuracy), total, "not proven" if seen else "")
                name = each.name if accuracy == _ACCURACIES[0] else ""
                rows.append([name, percent(accuracy), described(seen, total, "never"), proven])
        return Grid(["candidate", "to be right", "on these rows", "on new rows"], rows)

    def misses(self, width: int) -> tuple[str, list[str], list[Miss]]:
        """A caption, the headers and the first rows. Those that tell candidates apart lead."""
        grades = [each.grades for each in self.detailed]
        scores = {
            case: [each[case].score for each in grades if case in each]
            for case in range(len(self.evaluation.cases))
            if any(case in each for each in grades)
        }
        top = 1 if self.is_right_or_wrong else max(map(max, scores.values()))
        missed = [case for case, each in scores.items() if min(each) < top]
        if not missed:
            return "", [], []
        split = {case for case in missed if len(set(scores[case])) > 1}
        if self.is_right_or_wrong:
            caption = f"{counted(len(missed), 'row')} with a wrong answer"
        else:
            caption = f"{counted(len(missed), 'row')} with a score below {self.number(top)}"
        caption += f". The candidates disagree on {len(split):,}" if split else ""
        caption += f". Here are {_ROWS}." if len(missed) > _ROWS else "."
        shown = nsmallest(_ROWS, missed, key=lambda case: (case not in split, min(scores[case])))
        return caption, *self._missed_rows(shown, width)

    def _missed_rows(self, cases: list[int], width: int) -> tuple[list[str], list[Miss]]:
        batch, expected = self.of_batch(self.detailed[0]), self.evaluation.cases.expected
        sample, misses = batch.sample(cases, width), []
        for case, row in zip(cases, sample.rows, strict=True):
            cells = row.inputs
            if expected:
                cells.append(batch.shown(case, expected[case], 60, self.evaluation.cases.column))
            answers = [self._answer(batch, case, each) for each in self.detailed]
            misses.append(Miss(row.label, cells, answers))
        inputs = sample.headers[: 1 + len(misses[0].cells) - bool(expected)]
        names = [each.name for each in self.detailed]
        return [*inputs, *(["expected"] if expected else []), *names], misses

    def _answer(self, batch: BatchFacts, case: int, who: Candidate) -> tuple[str, bool | None]:
        grade: Grade | None = who.grades.get(case)
        if grade is None:
            return "", None
        if grade.error:
            return NoLabel.FAILED.value, False
        answer = batch.shown(case, grade.answer, 80, who.field or "") or "(none)"
        if not self.is_right_or_wrong:
            return f"{self.number(grade.score)}: {answer}", None
        sureness = "" if grade.confidence is None else f" ({percent(grade.confidence)} sure)"
        return answer + sureness, grade.score == 1

    def failures(self) -> list[Failure]:
        """One that is the table's fault is every candidate's, and is said once."""
        names: dict[Failure, list[str]] = {}
        for each in self.detailed:
            for facts in filter(None, [self.of_batch(each), self.of_judging(each)]):
                for failure in facts.failures():
                    names.setdefault(failure, []).append(facts.name)
        return [replace(each, rows=f"{_and(who)}: {each.rows}") for each, who in names.items()]

    def spending(self) -> str:
        """Of this run alone, with the judge's calls."""
        results = self.evaluation.results()
        tokens = sum(each.tokens for each in results)
        if self.evaluation.is_recording or not any(each.totals.calls for each in results):
            return ""
        estimate = sum((each.estimate for each in results), Estimate())
        return f"This run used {tokens:,} tokens ({estimate})."


def percent(share: float | None, places: int = 0) -> str:
    """Only all of something reads as 100%."""
    if share is None:
        return ""
    return f"{share if share == 1 else min(share, 1 - 10 ** -(places + 2)):.{places}%}"


def _cost_of(candidate: Candidate) -> str:
    if not candidate.used_a_model:
        return "no model"  # Not "free": a function may pay for a service that we do not see.
    if not (cost := candidate.cost):
        return "unknown" if cost is None else "free"
    return str(Estimate(cost, priced_calls=1)).removeprefix("about ")


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.{3 if value < 0.1 else 2}f}"


def _and(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
