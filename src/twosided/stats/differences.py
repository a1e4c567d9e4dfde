"""How large a paired change is, and how large one must be to be seen."""

from collections.abc import Mapping
from functools import lru_cache
from math import ceil, comb, log2, sqrt

from twosided.stats.intervals import Interval, Z

POWER = 0.8


def bonett_price(cases_by_change: Mapping[float, int]) -> Interval:
    """95% interval for a mean paired change. One imagined flip each way gives it width when nothing flipped."""
    n = sum(cases_by_change.values()) + 2
    centre = sum(change * cases for change, cases in cases_by_change.items()) / n
    squares = sum(change**2 * cases for change, cases in cases_by_change.items()) + 2
    reach = Z * sqrt(squares - n * centre**2) / n
    return Interval(max(centre - reach, -1.0), min(centre + reach, 1.0))


@lru_cache(maxsize=1024)
def detectable_drop(cases: int, level: float) -> float | None:
    """The least drop that is significant at `level` four times in five, or None if no drop could be.

    It is a best case, in which no flip goes the other way.
    """
    needed = ceil(-log2(level))
    if cases < needed:
        return None
    low, high = 0.0, 1.0
    for _ in range(40):
        drop = (low + high) / 2
        missed = sum(comb(cases, n) * drop**n * (1 - drop) ** (cases - n) for n in range(needed))
        low, high = (low, drop) if 1 - missed >= POWER else (drop, high)
    return high
