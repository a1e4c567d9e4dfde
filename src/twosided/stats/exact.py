"""Exact one-sided tests that a new version passes less often than an old one, and Tarone's correction."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from math import comb, fsum, prod
from typing import NamedTuple, TypeAlias

ALPHA = 0.05
SMALLEST_P = 1e-100
"""Any p-value below this is reported as this, which lets a convolution drop its far tails."""
_NEGLIGIBLE = 1e-150

_Law: TypeAlias = tuple[int, list[float]]
"""The least value that a count can take, and the probabilities from there upward."""


class Passes(NamedTuple):
    """One case: how many of each version's answers passed."""

    old: int
    of_old: int
    new: int
    of_new: int

    @property
    def change(self) -> float:
        return self.new / self.of_new - self.old / self.of_old

    def reversed(self) -> "Passes":
        return Passes(self.new, self.of_new, self.old, self.of_old)


class Tail(NamedTuple):
    p: float
    smallest: float  # The least p that these cases could have given.


def paired_test(cases: Mapping[Passes, int]) -> Tail:
    """The sign-flip test, which with one answer a case is McNemar's.

    It speaks for cases like these. Swapping the versions is a symmetry only where both answered equally
    often, so any other case has its answers dealt out afresh instead.
    """
    return _tail(cases, lambda case: _swapped(case) if case.of_old == case.of_new else _dealt(case))


def stratified_test(cases: Mapping[Passes, int]) -> Tail:
    """Fisher's test, stratified by case. It speaks for these cases only, so a single one can be significant."""
    return _tail(cases, _dealt)


def tarone(smallest: Iterable[float]) -> int:
    """The least K such that at most K tests can reach ALPHA / K. Testing each at that level holds ALPHA overall.

    A category with three flips can never be significant, and Bonferroni would still charge for it.
    """
    ordered = sorted(smallest)
    k = 1
    while k < len(ordered) and ordered[k] <= ALPHA / k:
        k += 1
    return k


def _swapped(case: Passes) -> _Law:
    law = [0.0] * (abs(case.old - case.new) + 1)
    law[0] += 0.5
    law[-1] += 0.5
    return min(case.old, case.new), law


def _dealt(case: Passes) -> _Law:
    """Hypergeometric: the old version's share of the case's passes, if the versions were alike."""
    total = case.old + case.new
    shares = range(max(0, total - case.of_new), min(total, case.of_old) + 1)
    ways = comb(case.of_old + case.of_new, total)
    return shares[0], [comb(case.of_old, n) * comb(case.of_new, total - n) / ways for n in shares]


def _tail(cases: Mapping[Passes, int], law_of: Callable[[Passes], _Law]) -> Tail:
    """The chance of at least this many passes in the old version."""
    alike: Counter[tuple[float, ...]] = Counter()
    observed = 0
    for case, count in cases.items():
        least, law = law_of(case)
        if count and len(law) > 1:
            alike[tuple(law)] += count
            observed += (case.old - least) * count
    total: _Law = (0, [1.0])
    for chances, count in sorted(alike.items()):
        total = _sum(total, _times(chances, count))
    least, law = total
    p = 1.0 if observed <= least else fsum(law[observed - least :])
    smallest = prod(chances[-1] ** count for chances, count in alike.items())
    return Tail(min(max(p, SMALLEST_P), 1.0), smallest)


@lru_cache(maxsize=1024)  # Most categories have the same few counts of flips.
def _times(chances: tuple[float, ...], count: int) -> _Law:
    once = 0, list(chances)
    if count == 1:
        return once
    half = _times(chances, count // 2)
    twice = _sum(half, half)
    return _sum(twice, once) if count % 2 else twice


def _sum(one: _Law, other: _Law) -> _Law:
    """Direct convolution, since a Fourier transform's rounding would swamp the small tails that matter."""
    if one == (0, [1.0]):
        return other
    import numpy as np

    law = np.convolve(one[1], other[1])
    first, last = np.flatnonzero(law > _NEGLIGIBLE)[[0, -1]]
    return one[0] + other[0] + int(first), law[first : last + 1].tolist()
