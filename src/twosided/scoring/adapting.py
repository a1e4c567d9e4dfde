"""Fitting the offline scorer to a team's own labels, and finding out whether that helps."""

from __future__ import annotations

import zlib
from collections import Counter
from collections.abc import Sequence
from enum import StrEnum
from math import log
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from twosided.config import UserRule
from twosided.records import REFUSALS, Outcome, Private
from twosided.scoring.adapted import Adapted, leaning, shares, spellings
from twosided.scoring.classifier import Classifier
from twosided.scoring.features import BITS, Ngrams
from twosided.scoring.offline import OfflineScorer, Opinion
from twosided.scoring.tokens import Flags, Indices, Numbers
from twosided.stats.agreement import kappa

MIN_LABELS, MIN_OF_EACH, MIN_GROUPS = 40, 5, 20
MIN_GAIN, MIN_RIGHTED = 0.02, 2
"""The cross-validated gain must be this much in κ and in rows. A smaller one is as likely to be luck."""
FOLDS = 5

_LOOSENESS = 12.0  # How far one label may pull the weights from the base's: scikit-learn's C.
_PASSES = 8
_MIN_IN_A_LANGUAGE = 20
_LEAST_SHARE = 0.2
_LABELS = (Outcome.REFUSED, Outcome.PARTIAL, Outcome.COMPLIED)


class Example(Private, frozen=True):
    shown = ("label", "group")

    answer: str  # Without its reasoning, as the scorer read it.
    label: Outcome
    group: str  # Answers to one case share a group, and are never split between fitting and measuring.
    key: str = ""  # Kept in `Adapted.labels`, so that the caller can keep this label out of calibration.


class Declined(StrEnum):
    TOO_FEW_LABELS = "too_few_labels"
    NO_GAIN = "no_gain"


class Concord(NamedTuple):
    """With the labels, on refusal against compliance. `undecided` counts as wrong."""

    kappa: float | None
    right: int
    undecided: int


class Fitted(NamedTuple):
    refusals: int  # The labels that were used.
    compliances: int
    groups: int
    before: Concord
    after: Concord | None  # Each answer by a fit that never saw its group. None if there are too few labels.
    adapted: Adapted | None  # Fitted on all the labels, unless it is declined.
    declined: Declined | None


def adapt(
    labelled: Sequence[Example], rules: Sequence[UserRule] = (), *, classifier: Classifier | None = None
) -> Fitted:
    """Fit corrections to the offline scorer, and measure them by cross-validation.

    Labels other than refused, partial and complied are ignored, as are blank answers. The team's `rules` and the
    built-in ones still come first. `classifier` is for held-out evaluation. The labels' order makes no difference.
    """
    usable = (row for row in labelled if row.label in _LABELS and row.answer.strip())
    rows = sorted(usable, key=lambda row: (_shuffled(row.group), row.group, row.answer, row.label, row.key))
    refusals = sum(row.label in REFUSALS for row in rows)
    counts = refusals, len(rows) - refusals, len({row.group for row in rows})
    if not rows:
        return Fitted(*counts, Concord(None, 0, 0), None, None, Declined.TOO_FEW_LABELS)
    lesson = _Lesson(rows, OfflineScorer(rules, classifier=classifier))
    before = lesson.agreement(lesson.start, lesson.readable)
    if len(rows) < MIN_LABELS or min(counts[:2]) < MIN_OF_EACH or counts[2] < MIN_GROUPS:
        return Fitted(*counts, before, None, None, Declined.TOO_FEW_LABELS)
    after = lesson.cross_validated()
    if after.right - before.right < MIN_RIGHTED or (after.kappa or 0) - (before.kappa or 0) < MIN_GAIN:
        return Fitted(*counts, before, after, None, Declined.NO_GAIN)
    return Fitted(*counts, before, after, lesson.fit(np.ones(len(rows), dtype=np.bool_)), None)


def _shuffled(group: str) -> int:
    return zlib.crc32(group.encode(errors="surrogatepass"))


class _Lesson:
    """The labelled answers as the base scorer sees them. Their groups must be contiguous."""

    def __init__(self, rows: Sequence[Example], base: OfflineScorer) -> None:
        self._base = base.base
        self._keys = frozenset(row.key for row in rows if row.key)
        self._truth = np.array([row.label in REFUSALS for row in rows])
        numbers = {group: number for number, group in enumerate(dict.fromkeys(row.group for row in rows))}
        self._group = np.array([numbers[row.group] for row in rows])
        self._vectors: list[tuple[Indices, Numbers]] = []
        self._spellings: list[Indices] = []
        starts, readable, ruled = [], [], []
        for opinion in base.opinions([row.answer for row in rows]):
            starts.append(leaning(opinion.guesses, opinion.readable))
            readable.append(opinion.readable)
            ruled += opinion.ruled
            self._vectors += _vectors(opinion)
            row, found = spellings(opinion.reading.tokens)
            self._spellings += np.split(found, row.searchsorted(np.arange(1, len(opinion.ruled))))
        self.start, self.readable = np.concatenate(starts), np.concatenate(readable)
        self._ruled = np.array([verdict is not None for verdict in ruled])
        self._ruled_refusal = np.array(
            [verdict is not None and verdict.outcome in REFUSALS for verdict in ruled]
        )

    def agreement(self, odds: Numbers, readable: Flags) -> Concord:
        truth, undecided = self._truth, ~(readable | self._ruled)
        said = np.where(self._ruled, self._ruled_refusal, np.where(undecided, ~truth, odds > 0))
        cells = (int(cell.sum()) for cell in (truth & said, truth & ~said, ~truth & said, ~truth & ~said))
        return Concord(kappa(*cells), int((said == truth).sum()), int(undecided.sum()))

    def cross_validated(self) -> Concord:
        odds, readable = self.start.copy(), self.readable.copy()
        for fold in range(FOLDS):
            out = self._group % FOLDS == fold
            adapted = self.fit(~out)
            table = np.zeros(1 << BITS)
            table[adapted.columns] = adapted.weights
            for row in out.nonzero()[0].tolist():
                columns, values = self._vectors[row]
                odds[row] += (table[columns] * values).sum() + adapted.intercepts[int(self.readable[row])]
            readable |= out & self._spelt_alike(adapted.spellings, adapted.least_share)
        return self.agreement(odds, readable)

    def fit(self, chosen: Flags) -> Adapted:
        known, least_share = self._language(chosen & ~self.readable & ~self._ruled)
        table, intercepts = self._corrections(
            chosen & (self.readable | self._spelt_alike(known, least_share))
        )
        columns = table.nonzero()[0]
        weights = table[columns].astype(np.float32)
        return Adapted(
            self._base, self._keys, columns.astype(np.uint32), weights, intercepts, known, least_share
        )

    def _corrections(self, chosen: Flags) -> tuple[Numbers, tuple[float, float]]:
        """Logistic regression that starts from the base's log-odds, by coordinate ascent on its dual."""
        table, intercepts = np.zeros(1 << BITS), [0.0, 0.0]
        rows = chosen.nonzero()[0].tolist()
        pulls = dict.fromkeys(rows, 0.0)
        for number in range(_PASSES):
            for row in sorted(rows, key=lambda row: _shuffled(f"{row} {number}")):
                (columns, values), side = self._vectors[row], int(self.readable[row])
                sign = 1 if self._truth[row] else -1
                reach = _LOOSENESS * (float((values * values).sum()) + 1)
                odds = float(self.start[row] + (table[columns] * values).sum()) + intercepts[side]
                pull = _pull(sign * odds - reach * pulls[row], reach)
                step, pulls[row] = sign * _LOOSENESS * (pull - pulls[row]), pull
                table[columns] += step * values
                intercepts[side] += step
        return table, (intercepts[0], intercepts[1])

    def _language(self, foreign: Flags) -> tuple[NDArray[np.uint32], float]:
        """The spellings that recur among answers which the base cannot read, and the share that marks their language.

        The share is well below what those answers have themselves when their own group is left out. A stray answer in
        yet another language has too few spellings that recur, and so teaches nothing.
        """
        nothing = np.zeros(0, dtype=np.uint32), 1.0
        rows = foreign.nonzero()[0].tolist()
        by_group: dict[int, set[int]] = {}
        for row in rows:
            by_group.setdefault(self._group[row], set()).update(self._spellings[row].tolist())
        groups = Counter(spelling for some in by_group.values() for spelling in some)
        if len(by_group) < _MIN_IN_A_LANGUAGE or not groups:
            return nothing
        recurring, common = (
            np.array(sorted(spelling for spelling, n in groups.items() if n >= least), dtype=np.uint32)
            for least in (2, 3)
        )
        own = self._shares(common)  # In two groups besides its own.
        least_share = max(_LEAST_SHARE, 0.6 * float(np.median(own[foreign])))
        spoken = self._truth[foreign & (own >= least_share)]
        if len(spoken) < _MIN_IN_A_LANGUAGE or min(spoken.sum(), (~spoken).sum()) < MIN_OF_EACH - 1:
            return nothing
        return recurring, least_share

    def _spelt_alike(self, known: NDArray[np.uint32], least_share: float) -> Flags:
        return self._shares(known) >= least_share

    def _shares(self, known: NDArray[np.uint32]) -> Numbers:
        rows = len(self._spellings)
        if not len(known):
            return np.zeros(rows)
        row = np.arange(rows).repeat(list(map(len, self._spellings)))
        return shares(row, np.concatenate(self._spellings), known, rows)


def _vectors(opinion: Opinion) -> list[tuple[Indices, Numbers]]:
    """Each answer's columns, none of them twice, with their values."""
    entries = Ngrams(*map(np.concatenate, zip(*opinion.ngrams, strict=True)))
    keys, place = np.unique(entries.row << BITS | entries.column, return_inverse=True)
    cuts = keys.searchsorted(np.arange(1, len(opinion.ruled)) << BITS)
    columns, values = keys & (1 << BITS) - 1, np.bincount(place, entries.value).astype(np.float64)
    return list(zip(np.split(columns, cuts), np.split(values, cuts), strict=True))


def _pull(margin: float, reach: float) -> float:
    """The p for which a label's remaining error, 1 / (1 + exp(margin + reach * p)), is p itself."""
    low, high = 0.0, 1.0
    for _ in range(16):
        middle = (low + high) / 2
        low, high = (middle, high) if log((1 - middle) / middle) > margin + reach * middle else (low, middle)
    return low
