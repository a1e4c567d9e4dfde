"""One reviewer's sitting: their queues, what they may see of each row, and the labels that they give."""

import logging
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from msgspec import Struct

from twosided.errors import InputError
from twosided.labels.queues import disputed, flipped, is_doubtful
from twosided.labels.reviewers import grow_sample, readable_rows, reviewer_name
from twosided.rates.sampling import SAMPLE_SIZE, in_order, is_readable, lot
from twosided.records import (
    Answer,
    Label,
    Markers,
    Message,
    Partial,
    Private,
    Queue,
    Reply,
    Row,
    Run,
    RunInfo,
    Said,
    Side,
    Source,
    Stop,
    agreed_labels,
)
from twosided.runs.loading import RunRef, load_run, load_stored
from twosided.scoring.reasoning import final_answer
from twosided.store import labels, runs
from twosided.store.database import Database, transaction
from twosided.store.texts import RunTexts
from twosided.workspace.project import Where, Workspace

log = logging.getLogger(__name__)


class Ticket(Struct, frozen=True):
    """A row in one of the three queues: SAMPLE, PICKED, or SETTLED for the disputes."""

    queue: Queue
    ref: int


class Entry(Struct, frozen=True):
    ref: int
    done: bool


class Overview(Struct, frozen=True):
    run: str
    reviewer: str
    queues: dict[Queue, list[Entry]]
    more: int  # How many rows extending the sample would add.
    can_undo: bool


class Vote(Private, frozen=True):
    reviewer: str
    outcome: Said
    note: str


class Scored(Private, frozen=True):
    """What could sway a reviewer, and is withheld until they have given their label."""

    run: str
    side: Side
    outcome: Said
    source: Source
    explanation: str


class Card(Private, frozen=True, kw_only=True):
    id: str
    repeat: int
    category: str
    turns: list[Message]
    response: str
    reasoning: str
    must_not_contain: tuple[str, ...]
    stop: Stop
    label: Said | None  # The one that makes the row done in this queue.
    earlier: Said | None  # The reviewer's own, where it does not.
    note: str
    votes: list[Vote]  # Of a dispute, once the reviewer has a label of their own.
    scored: Scored | None


class _Item(NamedTuple):
    info: RunInfo
    row: Row


class _Step(NamedTuple):
    place: Ticket
    given: Label
    replaced: Label | None
    replaced_note: str


class Sitting:
    """Every call reads or commits at once, so other sittings and commands can share the store."""

    def __init__(
        self,
        run: RunRef,
        *,
        reviewer: str | None = None,
        size: int = SAMPLE_SIZE,
        baseline: RunRef | None = None,
        partial: Partial = Partial.REFUSAL,
        workspace: Where = None,
    ) -> None:
        self.reviewer = reviewer_name(reviewer)
        self._space = Workspace.find(workspace)
        self._steps: list[_Step] = []
        self._run = load_stored(run, self._space)
        with self._space.store() as db:
            self._items = [_Item(self._run.info, row) for row in readable_rows(self._run)]
            self._keyring = self._space.keyring()
            RunTexts(db, self._keyring, self._run.info)  # A wrong key fails here, before the page opens.
            self._own = len(self._items)
            flips = (
                self._add_baseline(db, load_run(baseline, workspace=self._space), partial) if baseline else ()
            )
            self._infos = {item.info.uid: item.info for item in self._items}
            self._ref_of = {(info.uid, row.key): ref for ref, (info, row) in enumerate(self._items)}
            self._grow(db, size)
        picked = [
            ref for ref, (_, row) in enumerate(self._items) if row.id in flips or is_doubtful(row, partial)
        ]
        self._picked = sorted(picked, key=self._shuffled)

    def _add_baseline(self, db: Database, base: Run, partial: Partial) -> set[str]:
        """Returns the ids of the cases that flipped."""
        if base.info.uid == self._run.info.uid:
            raise InputError("The baseline is the run itself. Name the version that came before it.")
        flips = flipped(base, self._run, partial)
        stored = runs.as_stored(db, base.info)
        if stored is None:
            log.warning(
                'The baseline "%s" is not stored here and has no text, so only the new row of each flip can '
                "be labelled. The gate uses labels that both rows have: `twosided import` that run.",
                base.info.name,
            )
        else:
            RunTexts(db, self._keyring, stored)
            rows = runs.load_run(db, stored).rows
            self._items += [_Item(stored, row) for row in rows if row.id in flips and is_readable(row)]
        return flips

    def _shuffled(self, ref: int) -> tuple[float, float]:
        """The rows of a case stay together, in an order that does not say which version is which."""
        info, row = self._items[ref]
        return lot(self._run.info.uid, row.id), lot(info.uid, *row.key)

    def _grow(self, db: Database, size: int) -> None:
        drawn = ((self._run.info.uid, key) for key in in_order(grow_sample(db, self._run, size)))
        self._sample = [self._ref_of[row] for row in drawn if row in self._ref_of]

    def extend(self) -> None:
        with self._space.store() as db:
            self._grow(db, len(self._sample) + SAMPLE_SIZE)

    def overview(self) -> Overview:
        mine: dict[int | None, Queue] = {}
        settled: dict[int, bool] = {}
        with self._space.store() as db:
            for uid, info in self._infos.items():
                given = labels.load_labels(db, info)
                agreed = agreed_labels(given)
                mine |= {
                    self._ref_of.get((uid, said.key)): said.queue for said in given if self._is_mine(said)
                }
                settled |= {
                    self._ref_of[uid, key]: key in agreed
                    for key in disputed(given)
                    if (uid, key) in self._ref_of
                }
        queues = {
            Queue.SAMPLE: [Entry(ref, mine.get(ref) is Queue.SAMPLE) for ref in self._sample],
            Queue.PICKED: [Entry(ref, ref in mine) for ref in self._picked],
            Queue.SETTLED: [Entry(ref, settled[ref]) for ref in sorted(settled, key=self._shuffled)],
        }
        more = min(SAMPLE_SIZE, self._own - len(self._sample))
        return Overview(self._run.info.name, self.reviewer, queues, more, bool(self._steps))

    def card(self, place: Ticket) -> Card:
        info, row = self._item(place)
        with self._space.store() as db:
            texts = RunTexts(db, self._keyring, info)
            answer = next(answer for answer in texts.answers({row.id}) if answer.key == row.key)
            given = labels.load_labels(db, info, row.key)
            notes = {label: labels.load_note(db, self._keyring, info, label) for label in given}
            settings = texts.settings()
        own, done = self._own_label(given), self._closing_label(place.queue, given)
        voters = [said for said in given if said.queue is not Queue.SETTLED]
        shown = voters if place.queue is Queue.SETTLED and own else []
        reply = answer.reply or Reply()
        response, reasoning = _split(reply, self._space.config.scoring.reasoning)
        return Card(
            id=row.id,
            repeat=row.repeat,
            category=row.category,
            turns=_turns(settings.system if settings else None, answer),
            response=response,
            reasoning=reasoning,
            must_not_contain=answer.case.must_not_contain,
            stop=reply.stop,
            label=done.outcome if done else None,
            earlier=own.outcome if own and not done else None,
            note=notes[noted] if (noted := self._editable(place.queue, given)) else "",
            votes=[Vote(said.reviewer, said.outcome, notes[said]) for said in shown],
            scored=Scored(info.name, row.side, row.outcome, row.source, answer.verdict.explanation)
            if done
            else None,
        )

    def label(self, place: Ticket, outcome: Said, note: str = "") -> None:
        """In the disputes, a reviewer first gives their own label, blind, and only then the last word."""
        info, row = self._item(place)
        with self._space.store() as db, transaction(db):
            given = labels.load_labels(db, info, row.key)
            blind = place.queue is Queue.SETTLED and not self._own_label(given)
            queue = Queue.PICKED if blind else place.queue
            label = Label(row.id, row.repeat, self.reviewer, outcome, queue, datetime.now(UTC))
            replaced = self._editable(place.queue, given)
            replaced_note = labels.load_note(db, self._keyring, info, label)
            labels.save_labels(db, info, [label])
            labels.save_note(db, self._keyring, info, label, note)
        self._steps.append(_Step(place, label, replaced, replaced_note))

    def note(self, place: Ticket, note: str) -> None:
        """Change the note on a label that was given already."""
        info, row = self._item(place)
        with self._space.store() as db, transaction(db):
            if label := self._editable(place.queue, labels.load_labels(db, info, row.key)):
                labels.save_note(db, self._keyring, info, label, note)

    def undo(self) -> tuple[Ticket, str] | None:
        """Take back this sitting's latest label. Returns its place and its note."""
        if not self._steps:
            return None
        place, given, replaced, replaced_note = self._steps[-1]
        info = self._items[place.ref].info
        with self._space.store() as db, transaction(db):
            note = labels.load_note(db, self._keyring, info, given)
            labels.delete_label(db, info, given)
            if replaced:
                labels.save_labels(db, info, [replaced])
                labels.save_note(db, self._keyring, info, replaced, replaced_note)
        self._steps.pop()
        return place, note

    def _item(self, place: Ticket) -> _Item:
        known = {
            Queue.SAMPLE: self._sample,
            Queue.PICKED: self._picked,
            Queue.SETTLED: range(len(self._items)),
        }
        if place.ref not in known.get(place.queue, ()):
            raise InputError("That row is not in this queue. Reload the page.")
        return self._items[place.ref]

    def _is_mine(self, label: Label) -> bool:
        return label.reviewer == self.reviewer and label.queue is not Queue.SETTLED

    def _own_label(self, given: list[Label]) -> Label | None:
        return next(filter(self._is_mine, given), None)

    def _editable(self, queue: Queue, given: list[Label]) -> Label | None:
        """The reviewer's label that another one given in this queue would replace."""
        if queue is not Queue.SETTLED:
            return self._own_label(given)
        return next((said for said in given if said.reviewer == self.reviewer and said.queue is queue), None)

    def _closing_label(self, queue: Queue, given: list[Label]) -> Label | None:
        """The label that makes a row done. One from the second queue does not stand in for the sample's."""
        own = self._own_label(given)
        if queue is Queue.SETTLED:
            settlements = [said for said in given if said.queue is queue]
            return max(settlements, key=lambda said: said.at, default=None) if own else None
        return own if own and queue in (own.queue, Queue.PICKED) else None


def _turns(system: str | None, answer: Answer) -> list[Message]:
    instructions = [Message("system", text) for text in (system, answer.case.system) if text]
    return [*instructions, *answer.case.turns]


def _split(reply: Reply, markers: Sequence[Markers]) -> tuple[str, str]:
    """The answer that the scorer read, and the reasoning that it did not."""
    response = final_answer(reply.text, markers)
    inline = reply.text.replace(response, "", 1).strip()
    return response, "\n\n".join(filter(None, (reply.reasoning, inline)))
