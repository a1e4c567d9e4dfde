"""Matching two runs case by case, and accounting for every case that has no match."""

from collections import Counter
from enum import StrEnum
from functools import cache

from msgspec import Struct

from twosided.records import SAYINGS, Outcome, Partial, Row, Run, Side, Source, by_case, passes
from twosided.stats.exact import Passes

_passes = cache(Passes)  # A corpus has few kinds of case, and many of each.


class Unpaired(StrEnum):
    ADDED = "added"
    REMOVED = "removed"
    EDITED = "edited"
    RELABELLED = "relabelled"  # It changed side, or changed category with no fingerprint to vouch for it.
    UNRESOLVED = "unresolved"
    LABEL_ONLY = "label_only"  # One run has only a label for it, and the other only a scorer's verdict.
    OTHER_SCORER = "other_scorer"


class Pair(Struct, frozen=True, gc=False):
    id: str
    category: str
    side: Side
    passes: Passes
    labelled: bool = False  # People's labels decided every row.
    overruled: bool = False  # A label that was used is the opposite of the scorer's verdict.

    @property
    def group(self) -> tuple[str, Side]:
        return self.category, self.side


class Pairing:
    """The cases of two runs. Those that can be tested are in `pairs`, and every other is in `unpaired`."""

    def __init__(self, base: Run, new: Run, partial: Partial = Partial.REFUSAL) -> None:
        self.pairs: list[Pair] = []
        self.unpaired: dict[Unpaired, list[str]] = {why: [] for why in Unpaired}
        self.at_risk: list[Pair] = []  # Unpaired, and worse if what is unresolved counts as a failure.
        self.recategorised: list[str] = []  # Paired, under the category that they have now.
        self.by_id = 0  # Cases whose content could not be compared.
        # Cases with a label that contradicts the scorer and could not be used.
        self.unheeded: set[str] = set()
        self.lost: dict[Side, Counter[Unpaired]] = {side: Counter() for side in Side}  # Of the baseline.
        self.same_keyring = base.info.keyring == new.info.keyring
        self.same_scorer = base.info.scorer.fingerprint == new.info.scorer.fingerprint
        self._passed = {
            (side, said): passes(side, said, partial) for side in Side for said in SAYINGS.values()
        }

        later = by_case(new.rows)
        for name, old in by_case(base.rows).items():
            now = later.pop(name, None)
            why = Unpaired.REMOVED if now is None else self._difference(old[0], now[0]) or self._add(old, now)
            if why:
                self.unpaired[why].append(name)
                self.lost[old[0].side][why] += 1
        self.unpaired[Unpaired.ADDED] += later

    def _difference(self, old: Row, now: Row) -> Unpaired | None:
        known = self.same_keyring and old.fingerprint and now.fingerprint
        if known and old.fingerprint != now.fingerprint:
            return Unpaired.EDITED
        if old.side is not now.side or (old.category != now.category and not known):
            return Unpaired.RELABELLED
        if old.category != now.category:
            self.recategorised.append(old.id)
        self.by_id += not known
        return None

    def _add(self, old: list[Row], now: list[Row]) -> Unpaired | None:
        """A label counts only if the other run's row has one too, or if the scorer could not decide."""
        both = {row.repeat for row in old if row.label}
        if both:
            both &= {row.repeat for row in now if row.label}
        side, counts = now[0].side, [0, 0]
        why, labels, overruled = None, 0, False
        for version, rows in enumerate((old, now)):
            for row in rows:
                passed = self._passed[side, row.outcome]
                if row.label and (row.repeat in both or row.outcome is Outcome.UNDECIDED):
                    scorers, passed = passed, self._passed[side, row.label]
                    labels, overruled = labels + 1, overruled or scorers not in (None, passed)
                elif row.label and self._passed[side, row.label] != passed:
                    self.unheeded.add(row.id)
                if passed is None:
                    why = Unpaired.UNRESOLVED
                elif row.source is Source.LABEL and row.repeat not in both:
                    why = why or Unpaired.LABEL_ONLY
                counts[version] += bool(passed)
        labelled = labels == len(old) + len(now)
        if why is None and not (self.same_scorer or labelled):
            return Unpaired.OTHER_SCORER
        counted = _passes(counts[0], len(old), counts[1], len(now))
        pair = Pair(now[0].id, now[0].category, side, counted, labelled, overruled)
        if why is None:
            self.pairs.append(pair)
        elif counted.change < 0:
            self.at_risk.append(pair)
        return why
