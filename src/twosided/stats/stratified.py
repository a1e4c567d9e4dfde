"""A rate estimated from a random sample of each stratum."""

from collections.abc import Sequence
from math import fsum, sqrt
from typing import NamedTuple

from twosided.stats.intervals import Interval, wilson


class StratumRate(NamedTuple):
    """One stratum: `labelled` of its `size` rows showed `rate`. With none labelled, `rate` is a guess."""

    size: int
    labelled: int
    rate: float
    weight: float  # Its part in the whole, in any unit.


def stratified_wilson(parts: Sequence[StratumRate], n: float) -> tuple[float, Interval]:
    """The rate on cases like these `n`, and its interval.

    Two errors add in quadrature on each side: that of having only `n` cases, and that of labelling only some
    of each stratum. Only the second shrinks with labelling, so labelling everything gives plain Wilson. Wilson's
    limits stand in for variances because a stratum in which every label agrees is still uncertain.
    """
    total = fsum(part.weight for part in parts)
    rate = fsum(part.weight * part.rate for part in parts) / total
    low, high = wilson(rate, n)
    below, above = (rate - low) ** 2, (high - rate) ** 2
    for part in parts:
        low, high = wilson(part.rate, part.labelled) if part.labelled else (0.0, 1.0)
        unseen = (part.weight / total) ** 2 * (1 - part.labelled / part.size)
        below += unseen * (part.rate - low) ** 2
        above += unseen * (high - part.rate) ** 2
    return rate, Interval(max(0.0, rate - sqrt(below)), min(1.0, rate + sqrt(above)))
