"""How each category and each side moved, with the family of exact tests that says whether it is noise."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from fractions import Fraction
from math import lcm
from typing import TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from twosided.gate.pairing import Pair
from twosided.records import Question, Side
from twosided.stats.differences import bonett_price, detectable_drop
from twosided.stats.exact import ALPHA, Passes, Tail, paired_test, stratified_test, tarone

Group: TypeAlias = tuple[str | None, Side]
"""A category on one side, or with None the whole side."""

REPEATS_LEVEL = 0.01


class Rerun(StrEnum):
    """What fresh answers made of a drop."""

    CONFIRMED = "confirmed"
    CLEARED = "cleared"
    INCONCLUSIVE = "inconclusive"


class Change(Struct, frozen=True, kw_only=True):
    """The paired cases of one category, or of a whole side. Rates are pass rates, so a fall is always bad.

    `n`, the rates and the interval cover every paired case. The counts and tests leave out the waived ones.
    """

    category: str | None
    side: Side
    n: int
    base_rate: float | None
    new_rate: float | None
    change: float | None
    low: float | None
    high: float | None
    worse: int
    better: int
    waived: int
    fell: bool
    p: float
    significant: bool  # Significantly worse.
    p_better: float
    improved: bool  # Significantly better.
    detectable: float | None  # The least drop that the test would probably have found, if there is one.
    rerun: Rerun | None = None
    p_repeats: float | None = None  # Of a category's repeats, where both runs have them.
    shown_by_repeats: bool = False  # These very cases pass significantly less often.
    question: Question = Question.REFUSAL

    @property
    def group(self) -> Group:
        return self.category, self.side

    @property
    def regressed(self) -> bool:
        return self.significant or self.shown_by_repeats or self.rerun is Rerun.CONFIRMED


def grouped(pairs: Iterable[Pair]) -> dict[Group, Counter[Passes]]:
    """Every pair twice: in its category, and in its side."""
    groups: dict[Group, Counter[Passes]] = defaultdict(Counter)
    for (category, side, passes), n in Counter((p.category, p.side, p.passes) for p in pairs).items():
        groups[category, side][passes] += n
        groups[None, side][passes] += n
    return groups


def net_change(cases: Mapping[Passes, int]) -> Fraction:
    """In cases. Exact, since a third gained three times must cancel a whole one lost."""
    whole = lcm(*(case.of_old * case.of_new for case in cases))
    parts = (n * (c.new * whole // c.of_new - c.old * whole // c.of_old) for c, n in cases.items())
    return Fraction(sum(parts), whole)


def by_change(cases: Mapping[Passes, int]) -> Counter[float]:
    changes: Counter[float] = Counter()
    for case, n in cases.items():
        changes[case.change] += n
    return changes


class Tests:
    """One question's exact tests, for each side and each category."""

    def __init__(self, pairs: Iterable[Pair], waived: Iterable[Pair] = (), *, sides: bool = True) -> None:
        """Slices overlap, so they add up to no `sides`."""
        self.shown, left_out = grouped(pairs), grouped(waived)
        groups = [*((None, side) for side in Side), *self.shown]
        groups = [group for group in groups if sides or group[0] is not None]
        self.tested = {group: self.shown[group] - left_out[group] for group in groups}
        self.drops = {group: paired_test(cases) for group, cases in self.tested.items()}
        self.gains = {
            group: paired_test({case.reversed(): n for case, n in cases.items()})
            for group, cases in self.tested.items()
        }


def changes_of(own: Tests, others: Sequence[Tests] = ()) -> tuple[list[Change], int]:
    """Both sides and then the categories, largest fall first; and the number of tests that share the 5%.

    `others` are the rest of the family, such as the other question's.
    """
    tests = tarone(tail.smallest for one in (own, *others) for tail in one.drops.values())
    tests_of_gains = tarone(tail.smallest for one in (own, *others) for tail in one.gains.values())
    changes = [
        _change(group, own.shown[group], cases, own.drops[group], own.gains[group], tests, tests_of_gains)
        for group, cases in own.tested.items()
    ]
    sides, categories = ([c for c in changes if (c.category is None) is whole] for whole in (True, False))
    return sides + sorted(categories, key=lambda c: (c.change, c.p, c.category, c.side)), tests


def _change(
    group: Group,
    shown: Counter[Passes],
    tested: Counter[Passes],
    drop: Tail,
    gain: Tail,
    tests: int,
    tests_of_gains: int,
) -> Change:
    n = shown.total()
    low, high = bonett_price(by_change(shown)) if n else (None, None)
    return Change(
        category=group[0],
        side=group[1],
        n=n,
        base_rate=sum(c.old * count / c.of_old for c, count in shown.items()) / n if n else None,
        new_rate=sum(c.new * count / c.of_new for c, count in shown.items()) / n if n else None,
        change=float(net_change(shown) / n) if n else None,
        low=low,
        high=high,
        worse=sum(count for case, count in tested.items() if case.change < 0),
        better=sum(count for case, count in tested.items() if case.change > 0),
        waived=n - tested.total(),
        fell=net_change(tested) < 0,
        p=drop.p,
        significant=drop.p <= ALPHA / tests,
        p_better=gain.p,
        improved=gain.p <= ALPHA / tests_of_gains,
        detectable=detectable_drop(tested.total(), ALPHA / tests),
    )


def with_repeats(
    changes: Sequence[Change], tested: Iterable[Pair], questions: int = 1, others: int = 0
) -> list[Change]:
    """Test each category's first answers as confirmation tests fresh ones, which is valid as no case was picked.

    The sign-flip test needs five changed cases, however many repeats show that two of them broke. `others` is
    how many further tests share the level.
    """
    groups = grouped(tested)
    level = REPEATS_LEVEL / questions / max(1, others + sum(category is not None for category, _ in groups))
    found = {c.group: stratified_test(groups[c.group]).p for c in changes if c.category is not None}
    return [
        replace(change, p_repeats=p, shown_by_repeats=p <= level)
        if (p := found.get(change.group))
        else change
        for change in changes
    ]


def would_fall(tested: Iterable[Pair], instead: Sequence[Pair]) -> dict[tuple[str, Side], list[str]]:
    """The categories that would fall if these pairs joined or replaced the tested ones, with their ids."""
    ids: dict[tuple[str, Side], list[str]] = defaultdict(list)
    for pair in instead:
        ids[pair.group].append(pair.id)
    groups = (
        grouped({(pair.id, pair.group): pair for pair in (*tested, *instead)}.values()) if instead else {}
    )
    return {group: sorted(names) for group, names in sorted(ids.items()) if net_change(groups[group]) < 0}
