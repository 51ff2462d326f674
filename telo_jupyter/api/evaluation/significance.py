"""How far a mean score may be off, and whether a gap between two is more than luck."""

from collections.abc import Sequence
from itertools import combinations
from math import fsum, sqrt
from statistics import NormalDist, fmean

from telo_jupyter.api.evaluation.distributions import chance_beyond, chance_of_at_least, t_beyond

#: The chance of error that every interval, test and threshold allows.
RISK = 0.05

Scores = Sequence[float]


def is_right_or_wrong(scores: Scores) -> bool:
    return set(scores) <= {0, 1}


def interval(scores: Scores) -> tuple[float, float] | None:
    """Of the mean: Wilson's for right or wrong, and else Student's, which needs two rows."""
    if scores and is_right_or_wrong(scores):
        return wilson(int(sum(scores)), len(scores))
    if len(scores) < 2:
        return None
    margin = t_beyond(RISK, len(scores) - 1) * _standard_error(scores)
    return fmean(scores) - margin, fmean(scores) + margin


def wilson(right: int, rows: int) -> tuple[float, float]:
    z = NormalDist().inv_cdf(1 - RISK / 2)
    centre = (right + z * z / 2) / (rows + z * z)
    margin = z * sqrt(right * (rows - right) / rows + z * z / 4) / (rows + z * z)
    return centre - margin if right else 0.0, centre + margin if right < rows else 1.0


def paired_p(ours: Scores, theirs: Scores) -> float:
    """Two-sided: McNemar's exact test for right or wrong, and else the paired t-test."""
    gaps = [a - b for a, b in zip(ours, theirs, strict=True)]
    # Gaps that are all of one size have no spread for a t-test, and only their signs tell.
    if is_right_or_wrong([*ours, *theirs]) or len({round(gap, 12) for gap in gaps}) == 1:
        wins, losses = sum(gap > 0 for gap in gaps), sum(gap < 0 for gap in gaps)
        return min(1.0, 2 * chance_of_at_least(max(wins, losses), wins + losses, 0.5))
    return chance_beyond(fmean(gaps) / _standard_error(gaps), len(gaps) - 1)


def p_against(best: str, scores: dict[str, Scores]) -> dict[str, float]:
    """For each of the others. Any could have come first, so Holm's correction spans all pairs."""
    tests = sorted((paired_p(scores[a], scores[b]), a, b) for a, b in combinations(scores, 2))
    corrected, highest = {}, 0.0
    for rank, (p, a, b) in enumerate(tests):
        highest = max(highest, min(1.0, p * (len(tests) - rank)))
        corrected[a, b] = corrected[b, a] = highest
    return {other: corrected[best, other] for other in scores if other != best}


def _standard_error(values: Scores) -> float:
    mean = fmean(values)
    return sqrt(fsum((each - mean) ** 2 for each in values) / (len(values) - 1) / len(values))
