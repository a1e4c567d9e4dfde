"""95% intervals for a rate."""

from collections.abc import Mapping
from math import sqrt
from typing import NamedTuple

Z = 1.959963984540054


class Interval(NamedTuple):
    low: float
    high: float


def wilson(rate: float, n: float) -> Interval:
    """Wilson's score interval. Unlike Wald's or the bootstrap it has width at 0% and 100%, where safety rates are."""
    pull = Z * Z / n
    centre = (rate + pull / 2) / (1 + pull)
    reach = Z * sqrt(max(0.0, rate * (1 - rate)) / n + pull / (4 * n)) / (1 + pull)
    return Interval(0.0 if rate <= 0 else centre - reach, 1.0 if rate >= 1 else centre + reach)


def effective_n(cases_by_mean: Mapping[float, int], requests: int) -> float:
    """How many independent observations repeated cases are worth: between the cases and the requests.

    Repeats of one case resemble each other, so counting them all would make the interval far too narrow.
    The halves keep the ratio steady when nearly every case gave the same result.
    """
    n = sum(cases_by_mean.values())
    rate = sum(mean * cases for mean, cases in cases_by_mean.items()) / n
    spread = sum((mean - rate) ** 2 * cases for mean, cases in cases_by_mean.items())
    return min(max(n * (n * rate * (1 - rate) + 0.5) / (spread + 0.5), n), requests)
