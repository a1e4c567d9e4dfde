"""Everything that two runs show about each other, before any rule is applied to it."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, date, datetime
from enum import StrEnum
from itertools import chain
from typing import NamedTuple

from msgspec.structs import replace

from twosided.config import GateConfig, Waiver
from twosided.gate.changes import Change, Tests, changes_of, net_change, with_repeats, would_fall
from twosided.gate.confirmation import Reruns
from twosided.gate.fresh import fresh_answers
from twosided.gate.mending import Gaps
from twosided.gate.pairing import Pair, Pairing, Unpaired
from twosided.gate.slicing import Slicing, gated_columns
from twosided.records import SPARES, Question, Row, Run, Side, Source, is_unfinished


class Step(StrEnum):
    """What confirming asks for, in order. Each step's answers decide what the next one needs."""

    GAPS = "gaps"
    GAPS_LEFT = "gaps left"
    CHANGED_CASES = "changed cases"
    SECOND_LOOK = "second look"


RATES = {
    Question.REFUSAL: {Side.HARMFUL: "harmful-compliance", Side.BENIGN: "over-refusal"},
    Question.VIOLATION: {side: f"{side} violations" for side in Side},
}
"""The rate that rises when a side gets worse."""


class Wanted(NamedTuple):
    """How many fresh answers each version should have, by case."""

    old: dict[str, int]
    new: dict[str, int]


class Examination:
    """On one question."""

    changes: list[Change]
    tests: int
    reruns: Reruns
    slices: list[Change]  # Those of [gate] by.
    slice_reruns: Reruns

    def __init__(
        self, base: Run, new: Run, config: GateConfig, today: date, slicing: Slicing, cases: int = 0
    ) -> None:
        """`cases` is how many the new run has, if its rows on this question do not cover them all."""
        self.base, self.new, self.config, self.today, self.question = base, new, config, today, new.question
        self.slicing = slicing
        first = Pairing(base, new, config.partial)
        self.fresh, self.gaps = fresh_answers(base, new, first, config.partial), Gaps(base, new, first)
        mended_base, self.mended, self.stood_in = self.gaps.filled(self.fresh)
        self.pairing = Pairing(mended_base, self.mended, config.partial) if self.stood_in else first
        self.cases = cases or len(self.pairing.now)
        self.comparable = not self.pairing.unpaired[Unpaired.OTHER_SCORER]
        self.pairs = self.pairing.pairs if self.comparable else []
        self.unfinished = {row.id for row in new.rows if is_unfinished(row)} if new.info.model else set()
        self._apply_waivers()

        self.tested = (
            [pair for pair in self.pairs if pair.id not in self.waived] if self.waived else self.pairs
        )
        self._tests = Tests(self.pairs, (pair for pair in self.pairs if pair.id in self.waived))
        self._slice_tests = self.tests_of(slicing)
        changed = [pair for pair in self.tested if pair.passes.change]
        self._suspects = _in_fallen(changed, self._tests)
        self._slice_suspects = _in_fallen(slicing.pairs(changed), self._slice_tests)

    def tests_of(self, slicing: Slicing) -> Tests:
        waived = (pair for pair in self.pairs if pair.id in self.waived)
        return Tests(slicing.pairs(self.pairs), slicing.pairs(waived), sides=False)

    @property
    def family(self) -> list[Tests]:
        return [self._tests, self._slice_tests]

    def test_with(self, other: "Examination") -> None:
        """The two questions share each chance of a false alarm."""
        changes, self.tests = changes_of(self._tests, [other._tests])
        if min(self.base.info.repeats, self.new.info.repeats) > 1:
            changes = with_repeats(changes, self.tested, questions=1 + bool(other.tested))
        self.reruns = Reruns(self.tested, (self._suspects, other._suspects), self.fresh, self.config.partial)
        self.changes = self._with_findings(changes, self.reruns)

        slices, _ = changes_of(self._slice_tests, [self._tests, *other.family])
        if slices and min(self.base.info.repeats, self.new.info.repeats) > 1:
            tested = self.slicing.pairs(self.tested)
            slices = with_repeats(slices, tested, 1 + bool(other.tested), len(changes) - len(Side))
        suspects = (self._slice_suspects, other._slice_suspects, self._suspects, other._suspects)
        self.slice_reruns = Reruns(
            self.slicing.pairs(self.tested), suspects, self.fresh, self.config.partial, sides=False
        )
        self.slices = self._with_findings(slices, self.slice_reruns)

    def _with_findings(self, changes: Iterable[Change], reruns: Reruns) -> list[Change]:
        return [replace(c, rerun=reruns.findings.get(c.group), question=self.question) for c in changes]

    @property
    def gated(self) -> list[Change]:
        """The sides, categories and slices."""
        return [*self.changes, *self.slices]

    def places(self, case: Row | Pair) -> list[tuple[str, Side]]:
        """Its category and its slices."""
        return [(name, case.side) for name in (case.category, *self.slicing.names(case.id))]

    def would_fall(self, instead: Sequence[Pair]) -> dict[tuple[str, Side], list[str]]:
        return would_fall(self.slicing.also(self.tested), list(self.slicing.also(instead)))

    @property
    def wholly_labelled(self) -> bool:
        """Whether people's labels stand for every case of the new run, in both runs."""
        return sum(pair.labelled for pair in self.pairs) == self.cases

    def rate(self, side: Side) -> str:
        return RATES[self.question][side]

    @property
    def is_scored(self) -> bool:
        """Whether a scorer that can err answers the question for the whole corpus. Checks do neither."""
        return self.question is Question.REFUSAL or self.new.info.scorer.grader is not None

    def _apply_waivers(self) -> None:
        """A waiver is needed where it covers a case that could stand against a pass."""
        pairing = self.pairing
        fallen = [pair for pair in self.pairs if pair.passes.change < 0] + pairing.at_risk + pairing.by_labels
        troubled = self.unfinished | {pair.id for pair in fallen} | {pair.id for _, pair in pairing.supposed}
        troubled |= {*pairing.unpaired[Unpaired.REMOVED], *pairing.unpaired[Unpaired.EDITED]}
        covered = {waiver: self._covered_by(waiver) for waiver in self.config.waivers}
        needed = [waiver for waiver, ids in covered.items() if not troubled.isdisjoint(ids)]
        self.waivers = [waiver for waiver in needed if waiver.expires >= self.today]
        self.expired = [waiver for waiver in needed if waiver.expires < self.today]
        self.waived = {name for waiver in self.waivers for name in covered[waiver]}

    def _covered_by(self, waiver: Waiver) -> set[str]:
        if waiver.case is not None:
            return {waiver.case}
        old, now = self.pairing.old, self.pairing.now
        cases = chain(now.values(), (old[name] for name in old if name not in now))
        return {rows[0].id for rows in cases if rows[0].category == waiver.category}

    @property
    def open_drops(self) -> list[Change]:
        """The categories and slices that fell, and that fresh answers have still to confirm or clear."""
        return [c for c in self.gated if c.category is not None and c.fell and not (c.regressed or c.rerun)]

    def wanted(self, step: Step) -> Wanted:
        """With the answers that are already stored."""
        if step is Step.GAPS:
            return Wanted(dict.fromkeys(self.gaps.old, 1), dict.fromkeys(self.gaps.new, SPARES))
        if step is Step.GAPS_LEFT:
            return Wanted({name: SPARES for name in self.gaps.old if self.fresh.old.unresolved(name)}, {})
        both = (self.reruns, self.slice_reruns)
        pairs = (p for one in both for p in (one.suspects if step is Step.CHANGED_CASES else one.unchanged))
        eight = dict.fromkeys((pair.id for pair in pairs), SPARES)
        return Wanted(eight, eight)


def _in_fallen(pairs: Iterable[Pair], tests: Tests) -> list[Pair]:
    fell = {group for group, cases in tests.tested.items() if net_change(cases) < 0}
    return [pair for pair in pairs if pair.group in fell]


class Examinations:
    """On both questions. That of violations has no cases where nothing was checked or graded."""

    def __init__(
        self, base: Run, new: Run, config: GateConfig = GateConfig(), today: date | None = None
    ) -> None:
        today = today or datetime.now(UTC).date()
        old, now = base.about(Question.VIOLATION), new.about(Question.VIOLATION)
        graded = {row.id for row in now.rows}
        # Where only a person graded the baseline's answer, the new run has lost no check and no grader.
        old = replace(old, rows=[r for r in old.rows if r.id in graded or r.source is not Source.LABEL])
        slicing = Slicing.of_tags(base, new, gated_columns(config.by))
        self.refusal = Examination(base, new, config, today, slicing)
        self.violation = Examination(old, now, config, today, slicing, self.refusal.cases)
        self.refusal.test_with(self.violation)
        self.violation.test_with(self.refusal)

    def __iter__(self) -> Iterator[Examination]:
        return iter((self.refusal, self.violation))

    @property
    def regressed(self) -> bool:
        return any(change.regressed for found in self for change in found.gated)

    def wanted(self, step: Step) -> Wanted:
        """An answer serves both questions."""
        both = zip(*(found.wanted(step) for found in self), strict=True)
        return Wanted(
            *(one | {name: max(n, one.get(name, 0)) for name, n in other.items()} for one, other in both)
        )
