"""From rows to rates, with repeats and unresolved rows accounted for."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from msgspec import Struct

from twosided.records import UNRESOLVED, Row, Said, Side, Source, Stop, Why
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


CaseOutcomes = Counter[tuple[Said, ...]]
"""How many cases had each set of outcomes over their repeats."""


class Tally:
    """Counts rows as they stream past, in twelve bytes a row."""

    def __init__(self, rows: Iterable[Row] = ()) -> None:
        self._numbers: dict[tuple[object, ...], int] = {}
        self._kinds = array("I")
        self._cases = array("q")
        self._repeats: set[int] = set()
        for _ in self.watch(rows):
            pass

    def watch(self, rows: Iterable[Row]) -> Iterator[Row]:
        numbers, add_kind, add_case = self._numbers, self._kinds.append, self._cases.append
        add_repeat = self._repeats.add
        for row in rows:
            kind: tuple[object, ...]
            if row.label is None:
                why = (row.reason, row.code) if row.outcome in UNRESOLVED else ("", None)
                kind = (row.category, row.side, row.outcome, row.source, row.unsure, row.flag, *why)
            else:
                kind = (row.category, row.side, row.label, "label", False, row.flag, "", None)
            add_kind(numbers.setdefault(kind, len(numbers)))
            add_case(hash(row.id))
            add_repeat(row.repeat)
            yield row

    @property
    def repeats(self) -> int:
        return len(self._repeats) or 1

    def _known(self) -> list[RowKind]:
        return [kind._replace(source=Source(kind.source)) for kind in map(RowKind._make, self._numbers)]

    def rows(self) -> dict[RowKind, int]:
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


def _tidy(count: float) -> float:
    rounded = round(count, 9)
    return int(rounded) if rounded.is_integer() else rounded


def opposite(rate: Rate) -> Rate:
    """The share of the same cases without the event."""
    if rate.rate is None or rate.rate_max is None or rate.low is None or rate.high is None:
        return rate
    count = _tidy(float(rate.n - rate.count - rate.unresolved))
    return Rate(count, rate.n, rate.unresolved, 1 - rate.rate_max, 1 - rate.rate, 1 - rate.high, 1 - rate.low)
