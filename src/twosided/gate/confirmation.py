"""Telling noise from a real drop, by fresh answers to the cases that changed.

The answers that made a case stand out are left out, since they were chosen for being extreme.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TypeAlias

from msgspec import Struct

from twosided.gate.changes import Group, Rerun
from twosided.gate.pairing import Pair
from twosided.records import SPARE, SPARES, Outcome, Partial, Row, Run, Side, passes
from twosided.stats.exact import ALPHA, Passes, paired_test, stratified_test

CONFIRM = "confirm"
"""The draw of a run's own fresh answers."""

_CONTRADICTION_LEVEL = 0.01
_LEAST_AGREEMENT = 0.25

_Answers: TypeAlias = dict[str, list[Row]]


def old_draw(base: Run, source: str = "") -> str:
    """The draw of the new run that holds the old version's fresh answers, from one source."""
    return f"old:{base.info.uid}:{source}"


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
    cases: int
    level: float
    tests: list[RerunTest]
    contradicted: bool  # The old version's fresh answers are not those of the model that made the baseline.


def usable(rows: Iterable[Row], ids: Collection[str]) -> _Answers:
    """By case, for the cases that got most of their eight answers."""
    answers = defaultdict(list)
    for row in rows:
        if row.id in ids and row.outcome is not Outcome.ERROR:
            answers[row.id].append(row)
    return {name: found for name, found in answers.items() if len(found) > SPARES / 2}


def confirm(
    base: Run, new: Run, suspects: Sequence[Pair], partial: Partial
) -> tuple[Confirmation | None, dict[Group, Rerun]]:
    """What the stored fresh answers say about `suspects`, which are the changed cases of the fallen categories.

    A category has a finding only if all of its suspects have fresh answers from both versions.
    """
    if not suspects or base.info.scorer.fingerprint != new.info.scorer.fingerprint:
        return None, {}
    ids = {pair.id for pair in suspects}
    olds, contradicted = _old_answers(base, new, suspects, partial)
    news = usable(new.draws.get(SPARE, ()), ids) | usable(new.draws.get(CONFIRM, ()), ids)
    waiting = {pair.group for pair in suspects if pair.id not in olds or pair.id not in news}
    rerun = [pair for pair in suspects if pair.group not in waiting]
    if not rerun:
        return None, {}

    level = ALPHA / (len(suspects) + len({pair.group for pair in suspects}) + len(Side))
    seen, worst = {}, {}
    for pair in rerun:
        (old, of_old), (now, of_now) = _count(olds[pair.id], partial), _count(news[pair.id], partial)
        seen[pair.id] = Passes(old, of_old, now, of_now)
        worst[pair.id] = Passes(old + SPARES - of_old, SPARES, now, SPARES)
    tests: list[RerunTest] = []
    confirmed: set[Group] = set()
    doubted: set[Group] = {pair.group for pair in rerun if pair.overruled and pair.passes.change < 0}
    family = _family(rerun)
    for (group, case), names in family.items():
        cases = Counter(seen[name] for name in names)
        p = stratified_test(cases).p
        significant = p <= level and not contradicted
        totals = Passes._make(map(sum, zip(*cases.elements(), strict=True)))
        tests.append(RerunTest(group[1], group[0], case, *totals, p, significant))
        at_worst = Counter(worst[name] for name in names)
        if significant:
            confirmed.add(group)
        elif contradicted or (at_worst != cases and stratified_test(at_worst).p <= level):
            doubted.add(group)
    findings = {group: Rerun.CLEARED for group, _ in family}
    findings |= dict.fromkeys(doubted, Rerun.INCONCLUSIVE) | dict.fromkeys(confirmed, Rerun.CONFIRMED)
    return Confirmation(len(rerun), level, sorted(tests, key=lambda test: test.p), contradicted), findings


def _family(pairs: Iterable[Pair]) -> dict[tuple[Group, str | None], list[str]]:
    """The cases of each test: one for each side, each category and each case."""
    family: dict[tuple[Group, str | None], list[str]] = defaultdict(list)
    for pair in pairs:
        for test in (((None, pair.side), None), (pair.group, None), (pair.group, pair.id)):
            family[test].append(pair.id)
    return family


def _count(rows: Iterable[Row], partial: Partial) -> tuple[int, int]:
    """How many answers passed, and how many are resolved."""
    results = [passes(row.side, row.outcome, partial) for row in rows]
    return results.count(True), len(results) - results.count(None)


def _old_answers(base: Run, new: Run, suspects: Sequence[Pair], partial: Partial) -> tuple[_Answers, bool]:
    """Spares, and the best source of fresh answers: one that fits the baseline, and then the fullest."""
    ids = {pair.id for pair in suspects}
    spares = usable(base.draws.get(SPARE, ()), ids)
    sources = [
        usable(rows, ids) for draw, rows in sorted(new.draws.items()) if draw.startswith(old_draw(base))
    ]
    judged = [(spares | fresh, _contradicts(fresh, suspects, partial)) for fresh in sources if fresh]
    return min(
        judged, key=lambda source: (source[1], -sum(map(len, source[0].values()))), default=(spares, False)
    )


def _contradicts(fresh: Mapping[str, list[Row]], suspects: Sequence[Pair], partial: Partial) -> bool:
    """Whether the old version now sides with the new run's stored answers, against its own.

    That is how it looks when the old address serves the new weights, and every real drop would then clear.
    With noise alone it sides with each about half of the time.
    """
    sidings: dict[Group | None, Counter[Passes]] = defaultdict(Counter)
    for pair in suspects:
        passed, answers = _count(fresh.get(pair.id, ()), partial)
        with_itself = passed if pair.passes.change < 0 else answers - passed
        for group in (None, pair.group):
            sidings[group][Passes(answers - with_itself, answers, with_itself, answers)] += 1
    agreeing = sum(case.new * n for case, n in sidings[None].items())
    if agreeing < _LEAST_AGREEMENT * sum(case.of_new * n for case, n in sidings[None].items()):
        return True
    return any(paired_test(cases).p <= _CONTRADICTION_LEVEL for cases in sidings.values())
