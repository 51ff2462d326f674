"""The binomial distribution and Student's t. SciPy is too large to require for these alone."""

from itertools import count
from math import exp, lgamma, log, log1p


def chance_of_at_least(successes: int, trials: int, chance: float) -> float:
    return _incomplete_beta(successes, trials - successes + 1, chance) if successes else 1.0


def chance_beyond(t: float, freedom: int) -> float:
    """That Student's t is further from zero than `t`, on either side."""
    return _incomplete_beta(freedom / 2, 0.5, freedom / (freedom + t * t))


def t_beyond(chance: float, freedom: int) -> float:
    """The inverse of `chance_beyond`, by bisection."""
    low, high = 0.0, 1000.0
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if chance_beyond(middle, freedom) > chance else (low, middle)
    return high


def _incomplete_beta(a: float, b: float, x: float) -> float:
    """Regularised, from its hypergeometric series."""
    if not 0 < x < 1:
        return float(x >= 1)
    # The terms fall from the start only on this side of the mean.
    is_mirrored = x > (a + 1) / (a + b + 2)
    if is_mirrored:
        a, b, x = b, a, 1 - x
    term = total = 1.0
    for n in count():
        term *= x * (a + b + n) / (a + 1 + n)
        total += term
        if term < total * 1e-17:
            break
    share = total / a * exp(a * log(x) + b * log1p(-x) + lgamma(a + b) - lgamma(a) - lgamma(b))
    return 1 - share if is_mirrored else share
