"""The figures, against SciPy's and scikit-learn's on seeded random tables."""

from itertools import combinations
from random import Random

import pytest
from scipy import stats
from sklearn import metrics

from telo_jupyter.api.evaluation.classes import Confusion, NoLabel
from telo_jupyter.api.evaluation.distributions import chance_of_at_least
from telo_jupyter.api.evaluation.significance import interval, p_against, paired_p
from telo_jupyter.api.evaluation.thresholds import Curve

SIZES = [2, 3, 7, 40, 200, 10_000]


def coins(random, size, chance):
    return [float(random.random() < chance) for _ in range(size)]


def mcnemar(ours, theirs):
    gaps = [a - b for a, b in zip(ours, theirs, strict=True) if a != b]
    return stats.binomtest(gaps.count(1), len(gaps)).pvalue if gaps else 1


@pytest.mark.parametrize("size", [1, *SIZES])
def test_right_or_wrong_gets_wilsons_interval_and_mcnemars_test(size):
    random = Random(size)
    for chance in (0, 0.03, 0.5, 0.8, 0.99, 1):
        ours, theirs = coins(random, size, chance), coins(random, size, 0.8)
        wanted = stats.binomtest(int(sum(ours)), size).proportion_ci(method="wilson")
        assert interval(ours) == pytest.approx(tuple(wanted), abs=1e-12)
        assert paired_p(ours, theirs) == pytest.approx(mcnemar(ours, theirs), rel=1e-8)


@pytest.mark.parametrize("size", SIZES)
def test_graded_scores_get_students_interval_and_the_paired_t_test(size):
    random = Random(size)
    for lead in (0, 0.01, 0.3, 3):
        theirs = [random.uniform(0, 5) for _ in range(size)]
        ours = [each + lead + random.gauss(0, 1) for each in theirs]
        wanted = stats.ttest_1samp(ours, 0).confidence_interval()
        assert interval(ours) == pytest.approx(tuple(wanted), rel=1e-8)
        assert paired_p(ours, theirs) == pytest.approx(stats.ttest_rel(ours, theirs).pvalue)


def test_scores_with_no_spread_prove_only_what_their_signs_do():
    assert interval([0.5]) is None
    assert paired_p([0.5, 0.7], [0.5, 0.7]) == 1
    assert paired_p([3, 4, 5], [2, 3, 4]) == pytest.approx(0.25)


def test_the_binomial_tail():
    random = Random(0)
    for _ in range(200):
        trials, chance = random.choice([1, 30, 1000, 100_000]), random.random()
        successes = min(trials, max(0, round(trials * chance + random.gauss(0, trials**0.5))))
        wanted = stats.binom.sf(successes - 1, trials, chance)
        assert chance_of_at_least(successes, trials, chance) == pytest.approx(wanted, rel=1e-7)


def test_three_candidates_get_holms_correction_over_all_pairs():
    random = Random(3)
    scores = {name: coins(random, 200, p) for name, p in {"a": 0.9, "b": 0.8, "c": 0.5}.items()}
    ab, ac, bc = (mcnemar(scores[x], scores[y]) for x, y in combinations(scores, 2))
    assert ac < bc < ab / 2
    assert p_against("a", scores) == pytest.approx({"b": ab, "c": 3 * ac}, rel=1e-9, abs=0)


def test_the_best_of_equal_candidates_is_seldom_called_ahead_of_any():
    random, corrected, uncorrected = Random(0), 0, 0
    for _ in range(200):
        scores = {name: coins(random, 100, 0.7) for name in "abcdef"}
        best = max(scores, key=lambda name: sum(scores[name]))
        corrected += min(p_against(best, scores).values()) < 0.05
        uncorrected += min(paired_p(scores[best], each) for each in scores.values()) < 0.05
    assert corrected <= 10 < uncorrected


@pytest.mark.parametrize("size", SIZES)
def test_the_confusion_matrix_and_each_classs_figures(size):
    random = Random(size)
    expected = random.choices("abcd", [8, 4, 2, 1], k=size)
    given = [each if random.random() < 0.6 else random.choice("abe!") for each in expected]
    failed = [NoLabel.FAILED if each == "!" else each for each in given]
    confusion = Confusion(zip(expected, failed, strict=True))
    labels, nan = confusion.labels, float("nan")
    assert labels == sorted({*expected, *given} - {"!"})
    matrix = metrics.confusion_matrix(expected, given, labels=[*labels, "!"])[:-1]
    answers = [*labels, NoLabel.FAILED]
    assert [[confusion.counts[a, b] for b in answers] for a in labels] == matrix.tolist()
    wanted = metrics.precision_recall_fscore_support(
        expected, given, labels=labels, zero_division=nan
    )
    for name, column in zip(["precision", "recall", "f1", "n"], wanted, strict=True):
        ours = [getattr(confusion.figures(label), name) for label in labels]
        assert [nan if x is None else x for x in ours] == pytest.approx(column, nan_ok=True)


def test_the_curve_is_scikit_learns_precision_at_each_threshold():
    random = Random(1)
    sureness = [round(random.uniform(0.5, 1), 2) for _ in range(500)]
    right = [random.random() < each for each in sureness]
    precision, _, thresholds = metrics.precision_recall_curve(right, sureness)
    cutoffs = Curve(zip(sureness, right, strict=True)).cutoffs[::-1]
    assert [cutoff.confidence for cutoff in cutoffs] == thresholds.tolist()
    assert [cutoff.accuracy for cutoff in cutoffs] == pytest.approx(precision[:-1])


def test_a_threshold_is_short_and_keeps_the_same_rows():
    random = Random(2)
    sureness = [1 - random.random() ** 6 for _ in range(300)]
    cutoffs = Curve((each, True) for each in sureness).cutoffs
    assert all(
        sum(each >= cutoff.threshold for each in sureness) == cutoff.kept for cutoff in cutoffs
    )
    assert Curve([(0.98765, True), (0.91234, False)]).seen(0.9).threshold == 0.98


def test_a_proven_threshold_holds_on_new_rows_where_a_fitted_one_often_does_not():
    # A row is right as often as it is sure, so from t up the true accuracy is (1 + t) / 2.
    random, found, wrong, fitted_wrong = Random(0), 0, 0, 0
    for _ in range(200):
        sureness = [random.uniform(0.5, 1) for _ in range(300)]
        curve = Curve((each, random.random() < each) for each in sureness)
        if proven := curve.proven(0.85):
            found += 1
            wrong += (1 + proven.threshold) / 2 < 0.85
        fitted_wrong += (1 + curve.seen(0.85).threshold) / 2 < 0.85
    assert found > 100
    assert wrong <= 10 and fitted_wrong > 80


def test_a_faultless_sample_proves_only_what_its_size_allows():
    def faultless(size):
        return Curve((n / size, True) for n in range(size))

    assert faultless(28).proven(0.9) is None
    assert faultless(29).proven(0.9).kept == 29
