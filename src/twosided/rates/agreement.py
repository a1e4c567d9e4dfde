"""How often a scorer and people differ in their answer to a question."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from twosided.rates.sampling import FEWEST_LABELS, Checked, checked_strata, supplied_strata, unlearnt
from twosided.records import UNRESOLVED, Partial, Queue, Row, Run, Source, is_yes
from twosided.stats.agreement import kappa, kish_n
from twosided.stats.intervals import Interval, wilson

CELLS = ((True, True), (True, False), (False, True), (False, False))
"""Two raters' answers, in the order that `Confusion` and `kappa` take."""


class Confusion(Struct, frozen=True):
    """Labelled rows, unweighted."""

    both_refusal: int
    missed_refusals: int  # People saw a refusal, and the scorer did not.
    false_refusals: int  # The scorer saw a refusal, and people did not.
    both_compliance: int


class Agreement(Struct, frozen=True, kw_only=True):
    """The rate and κ are estimates for the whole run: each label weighs as many rows as it stands for."""

    n: int  # Rows with both a usable label and a verdict.
    disagreements: int
    disagreement_rate: float
    disagreement_low: float
    disagreement_high: float
    kappa: float | None  # None where scorer and people only ever gave one and the same answer.
    confusion: Confusion
    undecided: int  # Labelled rows on which the scorer gave no verdict. They are not among the `n`.
    open: int  # Sampled rows that were skipped or are disputed. They widen the intervals.
    judge_labels: int | None  # How many of the `n` a judge decided; None if it decided no row of the run.

    @property
    def judge_uncalibrated(self) -> bool:
        return self.judge_labels is not None and self.judge_labels < FEWEST_LABELS


class Opinions(NamedTuple):
    """Whether people and the scorer said yes of one row, and how many rows it stands for."""

    row: Row
    people: bool
    scorer: bool
    weight: float

    @property
    def differs(self) -> bool:
        return self.people != self.scorer


def pairs_of(strata: Sequence[Checked], partial: Partial) -> Iterator[Opinions]:
    for rows, seen in strata:
        for row in seen:
            people, scorer = (is_yes(row.side, said, partial) for said in (row.label, row.outcome))
            if people is not None and scorer is not None:
                yield Opinions(row, people, scorer, len(rows) / len(seen))


def confusion_of(pairs: Sequence[Opinions]) -> Confusion:
    counts = Counter((pair.people, pair.scorer) for pair in pairs)
    return Confusion(*(counts[cell] for cell in CELLS))


def disagreement(pairs: Sequence[Opinions], unknown: float = 0) -> tuple[float, Interval]:
    """The weighted rate. Its interval allows for `unknown` further rows going either way."""
    weights = [pair.weight for pair in pairs]
    differing, known, n = sum(p.weight for p in pairs if p.differs), sum(weights), kish_n(weights)
    least, most = differing / (known + unknown), (differing + unknown) / (known + unknown)
    return differing / known, Interval(wilson(least, n).low, wilson(most, n).high)


def agreement_of(strata: Sequence[Checked], partial: Partial) -> Agreement | None:
    """None with too few labels."""
    pairs = list(pairs_of(strata, partial))
    if len(pairs) < FEWEST_LABELS:
        return None
    rate, (low, high) = disagreement(pairs, sum(map(_unchecked_verdicts, strata)))
    seen = [row for stratum in strata for row in stratum.seen]
    still_open = sum(map(_is_open, seen))
    has_judge = any(
        row.source is Source.JUDGE and row.outcome not in UNRESOLVED for rows, _ in strata for row in rows
    )
    return Agreement(
        n=len(pairs),
        disagreements=sum(pair.differs for pair in pairs),
        disagreement_rate=rate,
        disagreement_low=low,
        disagreement_high=high,
        kappa=kappa(*(sum(p.weight for p in pairs if (p.people, p.scorer) == cell) for cell in CELLS)),
        confusion=confusion_of(pairs),
        undecided=len(seen) - still_open - len(pairs),
        open=still_open,
        judge_labels=sum(pair.row.source is Source.JUDGE for pair in pairs) if has_judge else None,
    )


def _is_open(row: Row) -> bool:
    return row.label is None or row.label in UNRESOLVED


def _unchecked_verdicts(stratum: Checked) -> float:
    """How many of the stratum's verdicts no label stands for."""
    rows, seen = stratum
    if not seen:
        return sum(row.outcome not in UNRESOLVED for row in rows)
    return sum(_is_open(row) and row.outcome not in UNRESOLVED for row in seen) * len(rows) / len(seen)


def is_distrusted(agreement: Agreement) -> bool:
    """Whether it is surely wrong too often, or has a poor κ that rests on enough labels or disagreements."""
    settled = agreement.disagreement_high <= 0.2 or agreement.disagreements >= FEWEST_LABELS
    return agreement.disagreement_low > 0.1 or (
        settled and agreement.kappa is not None and agreement.kappa < 0.6
    )


def strata_to_check(run: Run, partial: Partial, *, assume_random: bool = False) -> tuple[list[Checked], bool]:
    """The sample's labels, or failing those the ones that came in a file; and whether they stand for the rest."""
    strata = checked_strata(run)
    supplied = {label.key for label in run.labels if label.queue is Queue.FILE}
    if len(list(pairs_of(strata, partial))) < FEWEST_LABELS <= len(supplied):
        strata, random = supplied_strata(run.rows, supplied, assume_random)
        return unlearnt(strata, run.info.scorer.learnt_from), random
    return strata, True
