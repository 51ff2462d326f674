"""What there is to say of a batch, as texts with no secret in them. Each is of bounded size."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from telo_jupyter.api.batch.inputs.gaps import MISSING
from telo_jupyter.api.batch.results import BANDS, NOT_RUN, BatchResults
from telo_jupyter.api.batch.rows import Row, Rows, joined_names
from telo_jupyter.errors import counted
from telo_jupyter.modules.ai.content.frames import is_missing
from telo_jupyter.notebook.views.captions import probability
from telo_jupyter.notebook.views.html.markup import one_line
from telo_jupyter.secrets.masking import REDACTED
from telo_jupyter.secrets.plain_text import is_secret_value, without_secrets

_INPUT_COLUMNS, _ANSWER_COLUMNS, _CHARTS, _BARS, _CAUSES = 3, 6, 4, 8, 5
_PROVENANCE_COLUMNS = 3
_LONGEST_LABEL = 60
#: Of a longer text only the start is searched for secrets, and far less is shown.
_SEARCHED = 8000
_ADVICE = {
    "ERR_TRUNCATED": "Allow longer answers, as with -o maxTokens=2000, or ask for shorter ones.",
    "ERR_SCHEMA_MISMATCH": "Say in the prompt what each field means, or loosen the schema.",
    "ERR_CONTEXT_LENGTH": "Send less of each row, as in ${{ row.text[:2000] }}.",
    "ERR_CONTENT_FILTER": "Reword the prompt, or use another model for these rows.",
    "ERR_NO_ANSWER": "Reword the prompt, or raise the limit that was reached.",
    "ERR_AGENT_MAX_STEPS": "Raise the agent's maxSteps.",
    "ERR_MISSING_VALUE": "Fill in the gaps, or leave these rows out.",
    "ERR_PROMPT_EXPRESSION": "Mend the prompt's expression, or these rows.",
    "ERR_RATE_LIMITED": "Lower --concurrency, or give the model a rateLimit.",
    "ERR_TIMEOUT": "Lower --concurrency, or raise the model's timeout.",
}


@dataclass
class Chart:
    column: str
    #: Each label with its count.
    bars: list[tuple[str, int]]


@dataclass(frozen=True)
class Failure:
    rows: str
    code: str
    #: The error of the topmost of these rows.
    example: str
    advice: str


@dataclass
class ShownRow:
    label: str
    inputs: list[str]
    answers: list[str]
    #: Of the error, which stands in place of the answers.
    code: str | None


@dataclass
class Sample:
    headers: list[str]
    rows: list[ShownRow]


@dataclass
class BatchFacts:
    name: str
    rows: Rows
    results: BatchResults
    #: The columns that the prompt is known to read. The others stay out of the notebook.
    read: list[Any]
    protected: Callable[[], Sequence[str]]
    is_recording: bool
    #: What to call a row, by its position, where the rows are picked from a larger table.
    label_of: Callable[[int], Any] | None = None
    #: False for a function or a sequence.
    can_resume: bool = True
    is_joined: bool = False

    def renamed_answers(self) -> list[str]:
        """What the table calls those of the answers shown whose names the input has taken."""
        fields = list(self.results.tally.labels)[:_ANSWER_COLUMNS] if self.is_joined else []
        names = joined_names(fields, list(self.rows.names))
        return [one_line(new, 40) for old, new in names.items() if new != old]

    def spending(self, *, live: bool) -> list[str]:
        results = self.results
        # A recorded notebook must save the same output when it is replayed, which spends nothing.
        is_stable = self.is_recording and not live
        reused = results.reused if is_stable else results.reused + results.cached
        facts = [f"{reused:,} reused" if reused else ""]
        if not is_stable:
            facts += [results.tokens_used() if results.tokens else "", str(results.estimate)]
        return [fact for fact in facts if fact]

    def charts(self) -> list[Chart]:
        charts = self._label_charts()
        for column, growing in self._provenance().items():
            counts = dict(growing)
            order = [*BANDS.values(), *sorted(counts.keys() - BANDS.values())]
            bars = [(one_line(name, 40), counts[name]) for name in order if counts.get(name)]
            if bars:
                charts.append(Chart(one_line(column, 40), bars[:_BARS]))
        return charts

    def _provenance(self) -> dict[str, Counter[str]]:
        """The last few, among which is the one that says who answered."""
        return dict(list(self.results.tally.provenance.items())[-_PROVENANCE_COLUMNS:])

    def _label_charts(self) -> list[Chart]:
        """For the columns whose answers are short and repeat."""
        charts = []
        for column, growing in list(self.results.tally.labels.items()):
            groups = dict(growing or {})
            counts = {label: group.count for label, group in groups.items() if group.count}
            if not counts or 2 * len(counts) > sum(counts.values()):
                continue
            labels = sorted(counts, key=lambda label: (-counts[label], str(label)))
            if len(str(labels[0])) > _LONGEST_LABEL:
                continue
            top = labels if len(labels) <= _BARS else labels[: _BARS - 1]
            if all(type(label) is int for label in top):
                top = sorted(top, key=lambda label: int(label or 0))
            bars = []
            for label in top:
                known = self._secrets_of(groups[label].first)
                bars.append((_shown(label, 40, known, column) or "(none)", counts[label]))
            if others := labels[len(top) :]:
                bars.append((f"{len(others):,} others", sum(counts[each] for each in others)))
            charts.append(Chart(one_line(_title(column), 40), bars))
            if len(charts) == _CHARTS:
                break
        return charts

    def failures(self) -> list[Failure]:
        causes = sorted(dict(self.results.tally.causes).items(), key=lambda c: (-c[1].count, c[0]))
        failures = []
        for (code, is_cut), cause in causes[:_CAUSES]:
            known = self._secrets_of(cause.first)
            error = str(self.results.outcomes[cause.first].error).removeprefix(f"{code}: ")
            message = _shown(re.split("\nIts text: |Its raw text is kept", error)[0], 240, known)
            advice = _ADVICE.get("ERR_TRUNCATED" if is_cut else code, "")
            example = f"Row {self._label(cause.first, known)}: {message}"
            rows = counted(cause.count, "row")
            failures.append(Failure(rows, one_line(code, 60), example, advice))
        if others := causes[_CAUSES:]:
            rows = counted(sum(cause.count for _, cause in others), "row")
            failures.append(Failure(rows, counted(len(others), "other cause"), "", ""))
        return failures

    def first_finished(self, count: int) -> list[int]:
        finished = (n for n, each in enumerate(self.results.outcomes) if each.code != NOT_RUN)
        return list(islice(finished, count))

    def sample(self, positions: Iterable[int], width: int) -> Sample:
        """These rows' inputs beside their answers, in about `width` characters a side."""
        inputs = {position: self._inputs(position) for position in positions}
        names = list(next(iter(inputs.values()), {}))
        fields = list(self.results.tally.labels)[:_ANSWER_COLUMNS]
        provenance = list(self._provenance())
        input_width, answer_width = (max(40, width // (len(each) or 1)) for each in (names, fields))
        rows = []
        for position, cells in inputs.items():
            outcome, known = self.results.outcomes[position], self._secrets_of(position)
            asked = [_shown(cells.get(n), input_width, known, n, MISSING) for n in names]
            answers = [_shown(outcome.answer.get(f), answer_width, known, f) for f in fields]
            answers += [_provenance_cell(outcome.provenance.get(name)) for name in provenance]
            rows.append(ShownRow(self._label(position, known), asked, answers, outcome.code))
        answered = [*map(_title, fields or ["text"]), *provenance]
        return Sample([one_line(str(name), 40) for name in ["", *names, *answered]], rows)

    def shown(self, position: int, cell: Any, limit: int, column: Any = "") -> str:
        """A value that belongs to that row, on one line."""
        return _shown(cell, limit, self._secrets_of(position), column)

    def _inputs(self, position: int) -> dict[Any, Any]:
        item = self.rows.items[position]
        if not isinstance(item, Row | dict):
            return {next(iter(self.rows.names), "") or "row": item}
        names = (name for name in item if name in self.read or not self.read)
        return {name: item[name] for name in islice(names, _INPUT_COLUMNS)}

    def _label(self, position: int, known: Sequence[str]) -> str:
        index = self.rows.index
        label = position if index is None else index[position : position + 1].tolist()[0]
        label = self.label_of(position) if self.label_of else label
        return _shown(label, 30, known, getattr(index, "name", ""))

    def _secrets_of(self, position: int) -> list[str]:
        return [*self.protected(), *secrets_in_row(self.rows.items[position], self.rows)]


def secrets_in_row(item: Any, rows: Rows) -> list[str]:
    """A prompt, an answer or an error may repeat what a column such as `password` holds."""
    row = item if isinstance(item, Row | dict) else {next(iter(rows.names), "row"): item}
    texts = ((str(name), row[name]) for name in row if isinstance(row[name], str))
    return [text for name, text in texts if len(text) > 3 and is_secret_value(name, text)]


def _provenance_cell(cell: str | float | None) -> str:
    if isinstance(cell, str | None):
        return one_line(cell or "", 40)
    return probability(cell)


def _title(column: str) -> str:
    """The input may have a `text` of its own."""
    return "answer" if column == "text" else column


def _shown(cell: Any, limit: int, known: Sequence[str], column: Any = "", gap: str = "") -> str:
    if is_missing(cell):
        return gap
    return one_line(without_secrets(_unless_secret(column, cell), known), limit)


def _unless_secret(name: Any, cell: Any) -> str:
    text = _as_text(cell)[:_SEARCHED]
    return REDACTED if is_secret_value(str(name), text) else text


def _as_text(cell: Any) -> str:
    """With no memory address, which would differ from run to run."""
    if isinstance(cell, list | tuple):
        return ", ".join(map(_as_text, cell[:100]))
    if isinstance(cell, dict):
        members = islice(cell.items(), 100)
        return ", ".join(f"{name}: {_unless_secret(name, each)}" for name, each in members)
    if isinstance(cell, str):
        return cell
    text = "" if isinstance(cell, bytes) else str(cell)
    return text if text and " at 0x" not in text else f"<{type(cell).__name__}>"
