"""Everything that two runs show about each other, before any rule is applied to it."""

from datetime import UTC, date, datetime
from enum import StrEnum
from typing import NamedTuple

from msgspec.structs import replace

from twosided.config import GateConfig, Waiver
from twosided.gate.changes import Change, changes_of, with_repeats
from twosided.gate.confirmation import Reruns
from twosided.gate.fresh import fresh_answers
from twosided.gate.mending import Gaps
from twosided.gate.pairing import Pairing, Unpaired
from twosided.records import SPARES, Run, is_unfinished


class Step(StrEnum):
    """What confirming asks for, in order. Each step's answers decide what the next one needs."""

    GAPS = "gaps"
    GAPS_LEFT = "gaps left"
    CHANGED_CASES = "changed cases"
    SECOND_LOOK = "second look"


class Wanted(NamedTuple):
    """How many fresh answers each version should have, by case."""

    old: dict[str, int]
    new: dict[str, int]


class Examination:
    def __init__(
        self, base: Run, new: Run, config: GateConfig = GateConfig(), today: date | None = None
    ) -> None:
        self.base, self.new, self.config = base, new, config
        self.today = today or datetime.now(UTC).date()
        first = Pairing(base, new, config.partial)
        self.fresh, self.gaps = fresh_answers(base, new, first, config.partial), Gaps(base, new, first)
        mended_base, self.mended, self.stood_in = self.gaps.filled(self.fresh)
        self.pairing = Pairing(mended_base, self.mended, config.partial) if self.stood_in else first
        self.comparable = not self.pairing.unpaired[Unpaired.OTHER_SCORER]
        self.pairs = self.pairing.pairs if self.comparable else []
        self.unfinished = {row.id for row in new.rows if is_unfinished(row)} if new.info.model else set()
        self._apply_waivers()

        self.tested = (
            [pair for pair in self.pairs if pair.id not in self.waived] if self.waived else self.pairs
        )
        changes, self.tests = changes_of(self.pairs, (pair for pair in self.pairs if pair.id in self.waived))
        if min(base.info.repeats, new.info.repeats) > 1:
            changes = with_repeats(changes, self.tested)
        self.reruns = Reruns(self.tested, {c.group for c in changes if c.fell}, self.fresh, config.partial)
        self.changes = [replace(change, rerun=self.reruns.findings.get(change.group)) for change in changes]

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
