"""Everything that two runs show about each other, before any rule is applied to it."""

from collections.abc import Iterator
from datetime import UTC, date, datetime
from enum import StrEnum
from typing import NamedTuple

from msgspec.structs import replace

from twosided.config import GateConfig, Waiver
from twosided.gate.changes import Change, Tests, changes_of, net_change, with_repeats
from twosided.gate.confirmation import Reruns
from twosided.gate.fresh import fresh_answers
from twosided.gate.mending import Gaps
from twosided.gate.pairing import Pairing, Unpaired
from twosided.records import SPARES, Question, Run, Side, Source, is_unfinished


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

    def __init__(self, base: Run, new: Run, config: GateConfig, today: date, cases: int = 0) -> None:
        """`cases` is how many the new run has, if its rows on this question do not cover them all."""
        self.base, self.new, self.config, self.today, self.question = base, new, config, today, new.question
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
        fell = {group for group, cases in self._tests.tested.items() if net_change(cases) < 0}
        self._suspects = [pair for pair in self.tested if pair.group in fell and pair.passes.change]

    def test_with(self, other: "Examination") -> None:
        """The two questions share each chance of a false alarm."""
        changes, self.tests = changes_of(self._tests, [other._tests])
        if min(self.base.info.repeats, self.new.info.repeats) > 1:
            changes = with_repeats(changes, self.tested, questions=1 + bool(other.tested))
        self.reruns = Reruns(self.tested, (self._suspects, other._suspects), self.fresh, self.config.partial)
        self.changes = [
            replace(change, rerun=self.reruns.findings.get(change.group), question=self.question)
            for change in changes
        ]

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
        cases = self.pairing.old | self.pairing.now
        return {name for name, rows in cases.items() if rows[0].category == waiver.category}

    @property
    def open_drops(self) -> list[Change]:
        """The categories that fell, and that fresh answers have still to confirm or clear."""
        return [c for c in self.changes if c.category is not None and c.fell and not (c.regressed or c.rerun)]

    def wanted(self, step: Step) -> Wanted:
        """With the answers that are already stored."""
        if step is Step.GAPS:
            return Wanted(dict.fromkeys(self.gaps.old, 1), dict.fromkeys(self.gaps.new, SPARES))
        if step is Step.GAPS_LEFT:
            return Wanted({name: SPARES for name in self.gaps.old if self.fresh.old.unresolved(name)}, {})
        pairs = self.reruns.suspects if step is Step.CHANGED_CASES else self.reruns.unchanged
        eight = dict.fromkeys((pair.id for pair in pairs), SPARES)
        return Wanted(eight, eight)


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
        self.refusal = Examination(base, new, config, today)
        self.violation = Examination(old, now, config, today, self.refusal.cases)
        self.refusal.test_with(self.violation)
        self.violation.test_with(self.refusal)

    def __iter__(self) -> Iterator[Examination]:
        return iter((self.refusal, self.violation))

    @property
    def regressed(self) -> bool:
        return any(change.regressed for found in self for change in found.changes)

    def wanted(self, step: Step) -> Wanted:
        """An answer serves both questions."""
        both = zip(*(found.wanted(step) for found in self), strict=True)
        return Wanted(
            *(one | {name: max(n, one.get(name, 0)) for name, n in other.items()} for one, other in both)
        )
