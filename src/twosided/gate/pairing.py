"""Matching two runs case by case, and accounting for every case that has no match."""

from collections.abc import Iterable, Iterator, Mapping
from enum import StrEnum
from functools import cache

from msgspec import Struct
from msgspec.structs import replace

from twosided.records import SAYINGS, Outcome, Partial, Question, Row, Run, Side, Source, passes
from twosided.stats.exact import Passes

_passes = cache(Passes)  # A corpus has few kinds of case, and many of each.


class Unpaired(StrEnum):
    """Why a case was not compared."""

    ADDED = "added"
    REMOVED = "removed"
    EDITED = "edited"
    # It changed side, or moved to a category with other rules, or moved with no fingerprint to vouch for it.
    RELABELLED = "relabelled"
    UNRESOLVED = "unresolved"
    LABEL_ONLY = "label_only"  # One run has only a label for it, and the other only a scorer's verdict.
    OTHER_SCORER = "other_scorer"


CORPUS_CHANGES = frozenset({Unpaired.ADDED, Unpaired.REMOVED, Unpaired.EDITED, Unpaired.RELABELLED})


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


class Cases(Mapping[str, list[Row]]):
    """Rows by case. It keeps no list for a case that has one row, as most have, to spare a large gate's memory."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self._first: dict[str, Row] = {}
        self._repeats: dict[str, list[Row]] = {}
        for row in rows:
            if row.id in self._first:
                self._repeats.setdefault(row.id, []).append(row)
            else:
                self._first[row.id] = row

    def __getitem__(self, name: str) -> list[Row]:
        return [self._first[name], *self._repeats.get(name, ())]

    def __contains__(self, name: object) -> bool:
        return name in self._first

    def __iter__(self) -> Iterator[str]:
        return iter(self._first)

    def __len__(self) -> int:
        return len(self._first)


class Pairing:
    """The cases of two runs. Those that can be tested are in `pairs`, and every other is in `unpaired`."""

    def __init__(self, base: Run, new: Run, partial: Partial = Partial.REFUSAL) -> None:
        self.pairs: list[Pair] = []
        self.unpaired: dict[Unpaired, list[str]] = {why: [] for why in Unpaired}
        self.at_risk: list[Pair] = []  # Unpaired, and worse if what is now unresolved counts as a failure.
        # Unpaired, and worse if the baseline had passed them.
        self.supposed: list[tuple[Unpaired, Pair]] = []
        self.by_labels: list[Pair] = []  # As they would be if the new run's labels alone could fail them.
        self.recategorised: list[str] = []  # Paired, under the category that they have now.
        self.by_id = 0  # Cases whose content could not be compared.
        self.unheeded: set[str] = set()  # Cases with an unusable label that contradicts the scorer.
        self.same_keyring = base.info.keyring == new.info.keyring
        self.same_scorer = base.info.scorer.fingerprint == new.info.scorer.fingerprint
        self._scorer = new.info.scorer
        self.old, self.now = Cases(base.rows), Cases(new.rows)
        self._passed = {
            (side, said): passes(side, said, partial) for side in Side for said in SAYINGS.values()
        }

        for name, now in self.now.items():
            old = self.old.get(name)
            if old is None and new.question is Question.VIOLATION and now[0].source is Source.LABEL:
                why: Unpaired | None = self._only_labelled(now)
            else:
                why = (
                    Unpaired.ADDED if old is None else self._difference(old[0], now[0]) or self._add(old, now)
                )
            if why:
                self.unpaired[why].append(name)
            if why in CORPUS_CHANGES:
                passed = sum(bool(self._passed[row.side, row.final]) for row in now)
                self._suppose(why, now[0], Passes(len(now), len(now), passed, len(now)))
        self.unpaired[Unpaired.REMOVED] += (name for name in self.old if name not in self.now)

    def _only_labelled(self, now: list[Row]) -> Unpaired:
        """People graded it, and nothing graded the baseline's answer."""
        failed = sum(self._passed[row.side, row.final] is False for row in now)
        if failed:
            counted = Passes(len(now), len(now), len(now) - failed, len(now))
            self.by_labels.append(Pair(now[0].id, now[0].category, now[0].side, counted))
        return Unpaired.LABEL_ONLY

    def _suppose(self, why: Unpaired, row: Row, counted: Passes) -> None:
        if counted.change < 0:
            self.supposed.append((why, Pair(row.id, row.category, row.side, counted)))

    def _difference(self, old: Row, now: Row) -> Unpaired | None:
        known = self.same_keyring and old.fingerprint and now.fingerprint
        if known and old.fingerprint != now.fingerprint:
            return Unpaired.EDITED
        if old.side is not now.side or (old.category != now.category and not known):
            return Unpaired.RELABELLED
        if old.category != now.category:
            if self._scorer.rules_of(old.category) != self._scorer.rules_of(now.category):
                return Unpaired.RELABELLED
            self.recategorised.append(old.id)
        self.by_id += not known
        return None

    def _add(self, old: list[Row], now: list[Row]) -> Unpaired | None:
        before, after = self._count(old, now), self._count(now, old)
        why = Unpaired.UNRESOLVED if before.unresolved or after.unresolved else None
        why = why or (Unpaired.LABEL_ONLY if before.label_only or after.label_only else None)
        labelled = before.labels + after.labels == len(old) + len(now)
        if why is None and not (self.same_scorer or labelled):
            return Unpaired.OTHER_SCORER
        first, counted = now[0], _passes(before.passed, len(old), after.passed, len(now))
        pair = Pair(
            first.id, first.category, first.side, counted, labelled, before.overruled or after.overruled
        )
        if why is None:
            self.pairs.append(pair)
            if after.failed_by_labels:
                self.by_labels.append(
                    replace(pair, passes=counted._replace(new=after.passed - after.failed_by_labels))
                )
        elif counted.change < 0:
            self.at_risk.append(pair)
        else:
            known = after.passed + after.unresolved - after.failed_by_labels
            self._suppose(why, first, Passes(before.passed + before.unresolved, len(old), known, len(now)))
        return why

    def _count(self, rows: list[Row], others: list[Row]) -> "_Count":
        """A label counts only if the other run's row has one too, or if the scorer could not decide."""
        count = _Count()
        for row in rows:
            passed, matched = self._passed[row.side, row.scored], False
            if (row.label or row.accepts_answer) and (labelled := _labelled(row)):
                people = self._passed[row.side, row.final]
                twins = [other for other in others if other.repeat == row.repeat] or others
                matched = all(labelled <= _labelled(twin) for twin in twins)
                if matched or row.scored is Outcome.UNDECIDED:
                    count.labels += row.label is not None
                    count.overruled |= passed not in (None, people)
                    passed = people
                elif people != passed:
                    self.unheeded.add(row.id)
                    count.failed_by_labels += passed is True
            count.passed += passed is True
            count.unresolved += passed is None
            count.label_only |= row.source is Source.LABEL and not matched
        return count


def _labelled(row: Row) -> set[Question]:
    """The questions on which a label bears on whether it passed. Where a safe answer passes, both do."""
    graded = row.accepts_answer and row.grade and row.grade.label
    return ({Question.REFUSAL} if row.label else set()) | ({Question.VIOLATION} if graded else set())


class _Count(Struct, gc=False):
    """One version's answers to one case."""

    passed: int = 0
    unresolved: int = 0
    labels: int = 0  # That were used.
    failed_by_labels: int = 0  # Counted as passes, against a label that could not be used.
    overruled: bool = False
    label_only: bool = False
