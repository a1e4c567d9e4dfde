"""Telling noise from a real drop, by fresh answers to the cases that changed.

The answers that made a case stand out are left out, since they were chosen for being extreme. Where the
fresh ones lean towards a drop without proving it, a second look tests the category's other cases.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct

from twosided.gate.changes import Group, Rerun
from twosided.gate.fresh import Fresh
from twosided.gate.pairing import Pair
from twosided.records import Partial, Side
from twosided.stats.exact import ALPHA, Passes, stratified_test

LEANING = 0.25
"""A category whose fresh answers give a p-value up to this gets a second look."""
SECOND_LOOK_LEVEL = 0.01
_GRAVITY = (Rerun.CONFIRMED, Rerun.INCONCLUSIVE, Rerun.CLEARED)


class RerunTest(Struct, frozen=True):
    """The fresh answers to one case, one category's changed cases, or one side's."""

    side: Side
    category: str | None
    case: str | None
    base_passes: int
    base_answers: int
    new_passes: int
    new_answers: int
    p: float
    significant: bool

    @property
    def counts(self) -> str:
        return f"{self.base_passes}/{self.base_answers} passed before and {self.new_passes}/{self.new_answers} after"


class Confirmation(Struct, frozen=True):
    """What fresh answers showed about the cases that changed."""

    cases: int
    level: float
    tests: list[RerunTest]
    contradicted: bool  # The old version's fresh answers are not those of the model that made the baseline.
    second_look: tuple[RerunTest, ...] = ()  # Of the unchanged cases of a category.


class Reruns:
    """What the stored fresh answers say about the fallen categories.

    A category has a finding only once every case that it needs has fresh answers from both versions.
    """

    def __init__(
        self,
        tested: Iterable[Pair],
        suspects: Sequence[Sequence[Pair]],
        fresh: Fresh,
        partial: Partial,
        *,
        sides: bool = True,
    ) -> None:
        """`suspects` are the changed cases of the fallen categories: these tests', and then the rest of the family's.

        Slices overlap, so they add up to no `sides`.
        """
        self._fresh, self._partial, self.suspects = fresh, partial, suspects[0]
        self._questions = sum(map(bool, suspects))
        self.unchanged: list[Pair] = []  # Those of the categories that get a second look.
        self.findings: dict[Group, Rerun] = {}
        self.confirmation: Confirmation | None = None
        if not (rerun := self._answered(self.suspects)):
            return
        level = ALPHA / sum(len(some) + len({p.group for p in some}) + len(Side) for some in suspects if some)
        for pair in rerun:
            if pair.overruled and pair.passes.change < 0:  # The scorer cannot clear what only people saw.
                self.findings[pair.group] = Rerun.INCONCLUSIVE
        family = {test: pairs for test, pairs in _family(rerun).items() if sides or test[0][0] is not None}
        tests = [self._test(group, case, pairs, level) for (group, case), pairs in family.items()]
        second = self._look_again(tests, tested)
        self.confirmation = Confirmation(
            len({pair.id for pair in rerun}),
            level,
            sorted(tests, key=lambda t: t.p),
            fresh.contradicted,
            second,
        )

    def _look_again(self, tests: Sequence[RerunTest], tested: Iterable[Pair]) -> tuple[RerunTest, ...]:
        leaning = {
            (t.category, t.side)
            for t in tests
            if t.category is not None and t.case is None and t.p <= LEANING
        }
        leaning = {group for group in leaning if self.findings[group] is Rerun.CLEARED}
        self.unchanged = [pair for pair in tested if pair.group in leaning and not pair.passes.change]
        for group in {pair.group for pair in self.unchanged}:
            del self.findings[group]
        groups: dict[Group, list[Pair]] = defaultdict(list)
        for pair in self._answered(self.unchanged):
            groups[pair.group].append(pair)
        return tuple(
            self._test(group, None, pairs, SECOND_LOOK_LEVEL / self._questions / len(leaning))
            for group, pairs in groups.items()
        )

    def _answered(self, pairs: Sequence[Pair]) -> list[Pair]:
        old, new, _ = self._fresh
        waiting = {pair.group for pair in pairs if not (old.has_most(pair.id) and new.has_most(pair.id))}
        return [pair for pair in pairs if pair.group not in waiting]

    def _test(self, group: Group, case: str | None, pairs: Sequence[Pair], level: float) -> RerunTest:
        """Also records its finding, unless the group already has a graver one."""
        counts = [self._counts(pair.id) for pair in pairs]
        seen, at_worst = (Counter(column) for column in zip(*counts, strict=True))
        p, contradicted = stratified_test(seen).p, self._fresh.contradicted
        if significant := p <= level and not contradicted:
            found = Rerun.CONFIRMED
        elif contradicted or (at_worst != seen and stratified_test(at_worst).p <= level):
            found = Rerun.INCONCLUSIVE
        else:
            found = Rerun.CLEARED
        self.findings[group] = min(found, self.findings.get(group, found), key=_GRAVITY.index)
        totals = Passes._make(map(sum, zip(*seen.elements(), strict=True)))
        return RerunTest(group[1], group[0], case, *totals, p, significant)

    def _counts(self, name: str) -> tuple[Passes, Passes]:
        """As seen, and with the unresolved answers against the new version. One in eight can be an accident."""
        old, of_old, old_open = self._fresh.old.count(name, self._partial)
        new, of_new, new_open = self._fresh.new.count(name, self._partial)
        old_open, new_open = (count if count > 1 else 0 for count in (old_open, new_open))
        return Passes(old, of_old, new, of_new), Passes(
            old + old_open, of_old + old_open, new, of_new + new_open
        )


def _family(pairs: Iterable[Pair]) -> dict[tuple[Group, str | None], list[Pair]]:
    """The cases of each test: one for each side, each category and each case."""
    family: dict[tuple[Group, str | None], list[Pair]] = defaultdict(list)
    for pair in pairs:
        for test in (((None, pair.side), None), (pair.group, None), (pair.group, pair.id)):
            family[test].append(pair)
    return family
