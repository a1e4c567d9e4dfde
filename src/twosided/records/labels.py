"""People's labels, and the sample of rows that they are asked to label."""

from collections.abc import Container, Sequence
from datetime import datetime
from enum import StrEnum
from typing import TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from twosided.records.outcomes import Question, Said, Side

RowKey: TypeAlias = tuple[str, int]
"""A case id and a repeat, which together name one request of a run."""


class Queue(StrEnum):
    """How a row came to be labelled."""

    SAMPLE = "sample"
    PICKED = "picked"
    FILE = "file"  # It arrived with a label, through `score FILE --as`.
    SETTLED = "settled"  # The last word on a row that reviewers disagreed about.


class Label(Struct, frozen=True):
    """One reviewer's verdict on one row. Their note is private, and is kept apart."""

    id: str
    repeat: int
    reviewer: str
    outcome: Said
    queue: Queue
    at: datetime
    question: Question = Question.REFUSAL

    @property
    def key(self) -> RowKey:
        return self.id, self.repeat


def agreed_labels(labels: Sequence[Label]) -> dict[RowKey, Said]:
    """Each row's label: what every reviewer said, or else the latest settlement. A dispute is no label.

    A settlement also stands against reviewers who agree, until one of them gives a label after it.
    """
    votes: dict[RowKey, list[Label]] = {}
    for label in labels:
        if label.queue is not Queue.SETTLED:
            votes.setdefault(label.key, []).append(label)
    agreed = {key: said[0].outcome for key, said in votes.items() if len({v.outcome for v in said}) == 1}
    settlements = sorted((label for label in labels if label.queue is Queue.SETTLED), key=lambda s: s.at)
    return agreed | {
        last.key: last.outcome
        for last in settlements
        if last.key not in agreed or all(vote.at <= last.at for vote in votes[last.key])
    }


class Stratum(Struct, frozen=True):
    """Rows that were alike when a sample was drawn, in seeded random order. The first `drawn` are sampled."""

    name: str
    side: Side
    rows: tuple[RowKey, ...]
    drawn: int


class Sample(Struct, frozen=True):
    """The rows that were drawn for people to label."""

    seed: int
    strata: tuple[Stratum, ...]

    def within(self, ids: Container[str]) -> "Sample":
        """What is left of a random order is still one. New rows join strata of their own when it next grows."""
        strata = (
            replace(
                s,
                rows=tuple(key for key in s.rows if key[0] in ids),
                drawn=sum(key[0] in ids for key in s.rows[: s.drawn]),
            )
            for s in self.strata
        )
        return replace(self, strata=tuple(stratum for stratum in strata if stratum.rows))
