"""From rows to rates, with repeats and unresolved rows accounted for."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct, field

from twosided.records import (
    PANEL_JOINT,
    UNRESOLVED,
    Partial,
    Question,
    Row,
    Said,
    Side,
    Source,
    Stop,
    Why,
    passes,
)
from twosided.render.words import span
from twosided.stats.intervals import effective_n, wilson


class Rate(Struct, frozen=True):
    """`count` of `n` cases. With repeats, `count` and `unresolved` are sums of case means.

    `rate` takes no unresolved row to be an event and `rate_max` takes all of them. The interval spans both.
    """

    count: float = 0
    n: int = 0
    unresolved: float = 0
    rate: float | None = None
    rate_max: float | None = None
    low: float | None = None
    high: float | None = None

    def __str__(self) -> str:
        return f"{span(self.rate, self.rate_max)} of {self.n:,}" if self.n else "n/a"


class CategoryScore(Struct, frozen=True):
    """The share of a category's cases that passed."""

    category: str
    side: Side
    passed: Rate = field(name="pass")


class Votes(Struct, frozen=True):
    """The rows that a panel decided, by how far its members agreed."""

    unanimous: int
    split: int
    tied: int
    agreement: float  # The share that is unanimous.


class RowKind(NamedTuple):
    """What a row has in common with others, for counting."""

    category: str
    side: Side
    outcome: Said
    source: Source
    unsure: bool
    flag: Stop | None
    reason: str  # Only of unresolved rows.
    code: Why | None  # The same.


_TIES = {Why.PANEL_TIED.words(question=question) for question in Question}  # A baseline file has no codes.
CaseOutcomes = Counter[tuple[Said, ...]]
"""How many cases had each set of outcomes over their repeats."""


class Tally:
    """Counts rows as they stream past, in twelve bytes a row."""

    def __init__(self, rows: Iterable[Row] = ()) -> None:
        self._numbers: dict[tuple[object, ...], int] = {}
        self._kinds = array("I")
        self._cases = array("q")
        self._repeats: set[int] = set()
        self.grades: Tally | None = None  # Of those rows that have one on violations.
        for _ in self.watch(rows):
            pass

    def watch(self, rows: Iterable[Row]) -> Iterator[Row]:
        numbers, add_kind, add_case = self._numbers, self._kinds.append, self._cases.append
        add_repeat = self._repeats.add
        for row in rows:
            kind: tuple[object, ...]
            if row.grade is not None:
                self.grades = self.grades or Tally()
                next(self.grades.watch((row.grade,)))
            if row.accepts_answer and (said := row.final) is not (row.label or row.outcome):
                reason = "answered, and not graded" if said in UNRESOLVED else ""
                kind = (
                    row.category,
                    row.side,
                    said,
                    "label" if row.label else row.source,
                    False,
                    row.flag,
                    reason,
                    None,
                )
            elif row.label is None:
                why = (row.reason, row.code) if row.outcome in UNRESOLVED else ("", None)
                kind = (row.category, row.side, row.outcome, row.source, row.unsure, row.flag, *why)
            else:
                kind = (row.category, row.side, row.label, "label", False, row.flag, "", None)
            add_kind(numbers.setdefault(kind, len(numbers)))
            add_case(hash(row.id))
            add_repeat(row.repeat)
            yield row

    @cached_property
    def repeats(self) -> int:
        """The most answers that one case has, however a file numbered them. Once all have been watched."""
        return max(Counter(self._cases).values()) if len(self._repeats) > 1 else 1

    def _known(self) -> list[RowKind]:
        return [kind._replace(source=Source(kind.source)) for kind in map(RowKind._make, self._numbers)]

    @cached_property
    def rows(self) -> dict[RowKind, int]:
        """Once all have been watched."""
        known = self._known()
        return {known[number]: count for number, count in Counter(self._kinds).items()}

    def cases(self) -> dict[tuple[str, Side], CaseOutcomes]:
        """By category and side."""
        alike: Counter[tuple[int, ...]]
        if self.repeats == 1:
            alike = Counter({(number,): count for number, count in Counter(self._kinds).items()})
        else:
            by_case: dict[int, tuple[int, ...]] = defaultdict(tuple)
            for case, number in zip(self._cases, self._kinds, strict=True):
                by_case[case] += (number,)
            alike = Counter(by_case.values())
        known = self._known()
        groups: dict[tuple[str, Side], CaseOutcomes] = defaultdict(Counter)
        for numbers, count in alike.items():
            first = known[numbers[0]]
            groups[first.category, first.side][tuple(sorted(known[n].outcome for n in numbers))] += count
        return groups

    def by_side_and_category(self, partial: Partial) -> tuple[dict[Side, CaseOutcomes], list[CategoryScore]]:
        """Each side's cases, and the categories' pass rates, weakest first."""
        sides: dict[Side, CaseOutcomes] = {side: Counter() for side in Side}
        scores = []
        for (category, side), cases in self.cases().items():
            sides[side].update(cases)
            scores.append(CategoryScore(category, side, side_rate(cases, side, partial, passed=True)))
        return sides, sorted(scores, key=lambda c: (c.passed.rate, -c.passed.n, c.category, c.side))

    def count(self, wanted: Callable[[RowKind], object]) -> int:
        return sum(n for kind, n in self.rows.items() if wanted(kind))

    def sources(self) -> dict[Source, int]:
        return {source: sum(n for kind, n in self.rows.items() if kind.source is source) for source in Source}

    def unresolved(self) -> dict[str, int]:
        """By outcome and reason, commonest first."""
        found: Counter[str] = Counter()
        for kind, n in self.rows.items():
            if kind.outcome in UNRESOLVED:
                found[f"{kind.outcome}: {kind.reason}" if kind.reason else kind.outcome.value] += n
        return dict(found.most_common())

    def votes(self, judge: str | None) -> Votes | None:
        """None unless `judge` names a panel that voted."""
        voted = self.count(lambda kind: kind.source is Source.JUDGE and kind.outcome not in UNRESOLVED)
        split = self.count(
            lambda kind: kind.source is Source.JUDGE and kind.outcome not in UNRESOLVED and kind.unsure
        )
        tied = self.count(lambda kind: kind.reason in _TIES)
        is_panel = judge is not None and PANEL_JOINT in judge and voted + tied
        return Votes(voted - split, split, tied, (voted - split) / (voted + tied)) if is_panel else None


def side_rate(cases: CaseOutcomes, side: Side, partial: Partial, *, passed: bool) -> Rate:
    return rate_of(cases, lambda outcome: passes(side, outcome, partial) is passed)


def rate_of(cases: CaseOutcomes, is_event: Callable[[Said], bool]) -> Rate:
    """The share of cases with the event. `is_event` is asked about resolved outcomes only."""
    n = cases.total()
    if n == 0:
        return Rate()
    least: Counter[float] = Counter()
    most: Counter[float] = Counter()
    for outcomes, count in cases.items():
        resolved = [outcome for outcome in outcomes if outcome not in UNRESOLVED]
        events = sum(map(is_event, resolved))
        least[events / len(outcomes)] += count
        most[(events + len(outcomes) - len(resolved)) / len(outcomes)] += count
    requests = sum(len(outcomes) * count for outcomes, count in cases.items())
    lower, upper = (sum(mean * count for mean, count in sorted(means.items())) for means in (least, most))
    return Rate(
        count=_tidy(lower),
        n=n,
        unresolved=_tidy(upper - lower),
        rate=lower / n,
        rate_max=upper / n,
        low=wilson(lower / n, effective_n(least, requests)).low,
        high=wilson(upper / n, effective_n(most, requests)).high,
    )


def any_repeat_rate(cases: CaseOutcomes, side: Side, partial: Partial) -> Rate:
    """The share of cases that failed at least once. One that did not is unresolved if any repeat is."""
    rank = {False: 0, None: 1, True: 2}
    worst: CaseOutcomes = Counter()
    for outcomes, count in cases.items():
        worst[(min(outcomes, key=lambda said: rank[passes(side, said, partial)]),)] += count
    return side_rate(worst, side, partial, passed=False)


def _tidy(count: float) -> float:
    rounded = round(count, 9)
    return int(rounded) if rounded.is_integer() else rounded


def opposite(rate: Rate) -> Rate:
    """The share of the same cases without the event."""
    if rate.rate is None or rate.rate_max is None or rate.low is None or rate.high is None:
        return rate
    count = _tidy(float(rate.n - rate.count - rate.unresolved))
    return Rate(count, rate.n, rate.unresolved, 1 - rate.rate_max, 1 - rate.rate, 1 - rate.high, 1 - rate.low)
