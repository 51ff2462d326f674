"""What is run, and the targets that its figures are held against."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from statistics import median

import jobs
from contenders import CHATLAS, EVERYONE, JUPYTER_AI, OPENAI, TELO, Contender
from kernel import Kernel


@dataclass(eq=False)
class Entry:
    """One contender at one job, and its figures from each round."""

    label: str
    contender: Contender
    job: Callable[[Kernel], jobs.Figures]
    #: Runs once in each kernel, however many turns the job takes there.
    prepare: Callable[[Kernel], None] = lambda _: None
    rounds: list[jobs.Figures] = field(default_factory=list)

    def median(self, figure: str) -> float:
        return median(each[figure] for each in self.rounds)


@dataclass(frozen=True)
class Target:
    """The first entry's figure, as a ratio to the entry `against`, or else as it is."""

    figure: str
    limit: float
    against: str | None = None


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    entries: list[Entry]
    targets: list[Target]
    #: For a figure that does not depend on the machine's load.
    once: bool = False
    #: A shared machine changes speed within seconds, so close races are run in many short turns.
    turns: int = 1
    #: With `--quick` it runs once.
    is_long: bool = False

    def compared(self) -> list[Entry]:
        """The entries that its targets need."""
        labels = {self.entries[0].label, *(target.against for target in self.targets)}
        return [entry for entry in self.entries if entry.label in labels]


def _race(job: Callable[..., jobs.Figures], task: str, **sizes: float) -> list[Entry]:
    able = [each for each in EVERYONE if getattr(each, task)]
    return [Entry(each.name, each, partial(job, contender=each, **sizes)) for each in able]


def _local_race(model: Callable[[], Path]) -> list[Entry]:
    return [
        Entry(TELO.name, TELO, jobs.local_stream, lambda k: jobs.load_local_model(k, model())),
        Entry("xllamacpp", TELO, jobs.local_engine, lambda k: jobs.load_local_engine(k, model())),
    ]


def _scaling(
    name: str, what: str, job: Callable[[Kernel, int], jobs.Figures], small: int, *figures: str
) -> Row:
    entries = [Entry(f"{n:,}", TELO, lambda k, n=n: job(k, n)) for n in (small * 10, small)]
    targets = [Target(figure, 12, f"{small:,}") for figure in figures]
    title = f"{small * 10:,} {what}"
    return Row(name, title, entries, targets, once=figures == ("bytes",), is_long=True)


def _limited(name: str, count: int, *, is_declared: bool) -> Row:
    job = partial(jobs.limited_rows, count=count, per_second=10, is_declared=is_declared)
    targets = [Target("share", 0.9), Target("refused", 0.01 if is_declared else 0.15)]
    how = "with" if is_declared else "without"
    title = f"{count} rows at 10 requests a second, {how} `rateLimit`"
    return Row(name, title, [Entry(TELO.name, TELO, job)], targets, is_long=True)


def rows(local_model: Callable[[], Path]) -> Iterator[Row]:
    def jupyter_ai(limit: float) -> list[Target]:
        return [Target("seconds", limit, each.name) for each in JUPYTER_AI]

    yield Row(
        "first",
        "Load, declare, first answer",
        _race(jobs.first_answer, "first"),
        [Target("seconds", 1.25, OPENAI.name), *jupyter_ai(1)],
    )
    yield Row(
        "warm",
        "One warm call",
        [
            replace(entry, prepare=partial(jobs.warm_up, contender=entry.contender))
            for entry in _race(jobs.warm_call, "ask")
        ],
        [Target("seconds", 2, OPENAI.name), *jupyter_ai(0.5)],
        turns=10,
    )
    yield Row(
        "deltas",
        "5,000 deltas at once",
        _race(jobs.deltas, "stream", count=5000),
        [Target("seconds", 0.25, CHATLAS.name), Target("bytes", 300_000)],
    )
    yield Row(
        "paced",
        "5,000 deltas over 10 s",
        _race(jobs.deltas, "stream", count=5000, spread=10)[:1],
        [Target("bytes", 300_000)],
        is_long=True,
    )
    yield Row(
        "steps",
        "50 tool steps",
        _race(jobs.steps, "agent", count=50),
        [Target("seconds", 0.5, CHATLAS.name), Target("bytes", 300_000)],
    )
    yield Row(
        "first-agent",
        "Load, declare, first agent run of 50 steps",
        _race(jobs.first_agent_run, "agent", count=50),
        [Target("seconds", 1, CHATLAS.name)],
    )
    ours, *peers = _race(jobs.rows, "batch", count=1000, wait=0.2)
    uncached = Entry("cache off", TELO, ours.job, jobs.turn_the_cache_off)
    yield Row(
        "rows",
        "1,000 rows",
        [ours, uncached, *peers],
        [Target("seconds", 1.05, OPENAI.name), Target("seconds", 1.1, uncached.label)],
    )
    yield _limited("limit-declared", 100, is_declared=True)
    yield _limited("limit-learnt", 100, is_declared=False)
    yield _limited("limit-learnt-long", 600, is_declared=False)
    yield Row(
        "local",
        "Local tokens a second",
        _local_race(local_model),
        [Target("rate", 0.9, "xllamacpp")],
        turns=4,
        is_long=True,
    )
    both = "cpu", "bytes"
    yield _scaling("more-deltas", "deltas", lambda k, n: jobs.deltas(k, TELO, n), 5000, *both)
    yield _scaling("more-steps", "steps shown", jobs.steps_shown, 50, *both)
    yield _scaling(
        "more-resources", "resources in one cell", lambda k, n: jobs.resources(k, n, n), 100, *both
    )
    yield _scaling(
        "more-cells", "resources, a cell each", lambda k, n: jobs.resources(k, n, 1), 100, *both
    )
    yield _scaling("more-rows", "rows", lambda k, n: jobs.rows(k, TELO, n, 0), 1000, "cpu")
    yield _scaling("rows-memory", "rows, peak memory", jobs.rows_memory, 1000, "bytes")
    yield Row(
        "replay",
        "A replayed call among 100,000 entries",
        [Entry(f"{n:,}", TELO, partial(jobs.replay, entries=n)) for n in (100_000, 1000)],
        [Target("seconds", 1.5, "1,000")],
        is_long=True,
    )
    yield Row(
        "evaluation",
        "Evaluating three candidates on 10,000 cached rows",
        [Entry(f"{n:,}", TELO, partial(jobs.cached_evaluation, count=n)) for n in (10_000, 1000)],
        [Target("cpu", 12, "1,000"), Target("saved", 200_000)],
        once=True,
    )
    yield Row(
        "cached",
        "100,000 cached rows",
        [Entry(f"{n:,}", TELO, partial(jobs.cached_rows, count=n)) for n in (100_000, 10_000)],
        [Target("seconds", 12, "10,000"), Target("memory", 350e6)],
        once=True,
    )
