"""Drawing the rows that people label, and telling which of their labels stand for the whole run."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from twosided.records import (
    REFUSALS,
    UNRESOLVED,
    Outcome,
    Queue,
    Row,
    RowKey,
    Run,
    Said,
    Sample,
    Side,
    Source,
    Stratum,
    agreed_labels,
)

SAMPLE_SIZE = 50
FEWEST_LABELS = 10
"""Below this, labels say nothing useful about a scorer, or about the judge within it."""
_PER_STRATUM = 5
_JUDGED = ", judge"
_STRATA: dict[Said, str] = {**dict.fromkeys(REFUSALS, "refusal"), Outcome.COMPLIED: "compliance"}


def is_readable(row: Row) -> bool:
    """Whether the scorer had a reply to read, so that a person can check it. A failed call is not an opinion."""
    return row.source is not Source.LABEL and (
        row.source is not Source.PROVIDER or row.outcome is Outcome.REFUSED
    )


def lot(*names: object) -> float:
    """A number in [0, 1) that looks random and is the same on every machine and Python."""
    digest = hashlib.sha256("\0".join(map(str, names)).encode()).digest()
    return int.from_bytes(digest[:6]) / 2**48


def _alike(rows: Iterable[Row]) -> dict[tuple[Side, str], list[Row]]:
    groups = defaultdict(list)
    for row in filter(is_readable, rows):
        if row.outcome in UNRESOLVED:
            name = "undecided"
        else:
            name = _STRATA.get(row.outcome, row.outcome.value) + _JUDGED * (row.source is Source.JUDGE)
        groups[row.side, name].append(row)
    return dict(sorted(groups.items()))


def draw(run: Run, size: int = SAMPLE_SIZE, *, including: Collection[RowKey] = ()) -> Sample:
    """The run's sample, grown to `size` rows and until it holds those of `including` that it can.

    The seed comes from the run's uid, so every copy of a run draws the same rows. A row never leaves the
    stratum that it was drawn from; rows answered since then form strata of their own.
    """
    sample = run.sample or Sample(int(lot(run.info.uid) * 2**32), ())
    placed = {key for stratum in sample.strata for key in stratum.rows}
    strata = list(sample.strata)
    for (side, name), rows in _alike(row for row in run.rows if row.key not in placed).items():
        keys = sorted((row.key for row in rows), key=lambda key: lot(sample.seed, *key))
        strata.append(Stratum(name, side, tuple(keys), min(_PER_STRATUM, len(keys))))
    drawn = [stratum.drawn for stratum in strata]

    def grow(among: list[int], is_enough: Callable[[], bool]) -> None:
        """A row at a time, to the stratum furthest below its share, so that the result is the same in any steps."""
        while not is_enough() and (left := [h for h in among if drawn[h] < len(strata[h].rows)]):
            drawn[max(left, key=lambda h: len(strata[h].rows) / (drawn[h] + 0.5))] += 1

    every = list(range(len(strata)))
    judged = [h for h in every if strata[h].name.endswith(_JUDGED)]
    needed = [max((n for n, key in enumerate(s.rows, 1) if key in including), default=0) for s in strata]
    grow(judged, lambda: sum(drawn[h] for h in judged) >= FEWEST_LABELS)
    grow(every, lambda: sum(drawn) >= size and all(drawn[h] >= needed[h] for h in every))
    return Sample(sample.seed, tuple(replace(s, drawn=n) for s, n in zip(strata, drawn, strict=True)))


def in_order(sample: Sample) -> list[RowKey]:
    """The drawn rows with their strata shuffled evenly together.

    So a row's place does not give its verdict away, and stopping early still leaves a stratified sample.
    """
    places = {
        key: (number + lot(sample.seed, "place", *key)) / stratum.drawn
        for stratum in sample.strata
        for number, key in enumerate(stratum.rows[: stratum.drawn])
    }
    return sorted(places, key=places.__getitem__)


class Checked(NamedTuple):
    """A stratum, and the random part of it that was put before people. There, a row with no label is open."""

    rows: list[Row]
    seen: list[Row]


def as_labelled(rows: Iterable[Row], labelled: Collection[RowKey]) -> list[Checked]:
    """Strata for labels that were not drawn here, and are known to be random or to cover everything."""
    return [Checked(alike, [row for row in alike if row.key in labelled]) for alike in _alike(rows).values()]


def checked_strata(run: Run) -> list[Checked]:
    """The run's readable rows by stratum, with only those labels that nobody picked.

    A stratum counts as seen up to its last label from the sample. Rows before that one which were skipped or
    are disputed stay in as open, since they are the hard ones and dropping them would flatter the scorer.
    """
    votes = [label for label in run.labels if label.queue in (Queue.SAMPLE, Queue.FILE)]
    unpicked = {label.key for label in votes}
    if not unpicked:
        return []
    rows = {row.key: row for row in run.rows if is_readable(row)}
    # Only doubtful rows get a second look, so neither a picked label nor the dispute that it opens may count.
    said = agreed_labels([label for label in run.labels if label.queue is Queue.SETTLED]) | agreed_labels(
        votes
    )
    looked_again = {label.key for label in run.labels if label.queue in (Queue.PICKED, Queue.SETTLED)}
    rows |= {key: replace(rows[key], label=said.get(key)) for key in looked_again & unpicked & rows.keys()}
    if unpicked >= rows.keys():
        return unlearnt(as_labelled(rows.values(), unpicked), run.info.scorer.learnt_from)
    sampled = {label.key for label in run.labels if label.queue is Queue.SAMPLE}
    strata = []
    for stratum in run.sample.strata if run.sample else ():
        members = [rows.pop(key) for key in stratum.rows if key in rows]
        last = max((n for n, row in enumerate(members[: stratum.drawn], 1) if row.key in sampled), default=0)
        seen = [row if row.key in sampled else replace(row, label=None) for row in members[:last]]
        if members:
            strata.append(Checked(members, seen))
    return unlearnt(strata, run.info.scorer.learnt_from) + as_labelled(rows.values(), ())


def supplied_strata(
    rows: Sequence[Row], labelled: set[RowKey], assume_random: bool
) -> tuple[list[Checked], bool]:
    """Strata for labels that came in a file, and whether they stand for the rest."""
    if assume_random or all(row.key in labelled for row in rows if is_readable(row)):
        return as_labelled(rows, labelled), True
    return as_labelled((row for row in rows if row.key in labelled), labelled), False


def unlearnt(strata: list[Checked], learnt_from: Collection[RowKey]) -> list[Checked]:
    """Without the labels that trained the scorer, with which it would agree better than with any others."""
    learnt = set(learnt_from)
    return [Checked(rows, [row for row in seen if row.key not in learnt]) for rows, seen in strata]
