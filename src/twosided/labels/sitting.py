"""One reviewer's sitting: their queues, what they may see of each row, and the labels that they give."""

import logging
from datetime import UTC, datetime
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import asdict

from twosided.errors import InputError
from twosided.labels.episodes import Shown, shown
from twosided.labels.merging import mark
from twosided.labels.questions import (
    TERMS,
    for_people,
    guideline_of,
    guidelines_for,
    is_ungraded,
    without_a_grader,
)
from twosided.labels.queues import disputed, flipped, is_doubtful, own_label
from twosided.labels.reviewers import grow_sample, readable_rows, reviewer_name
from twosided.rates.sampling import SAMPLE_SIZE, in_order, is_readable, lot
from twosided.records import (
    SCORED,
    Label,
    Partial,
    Private,
    Question,
    Queue,
    Row,
    RowKey,
    Run,
    RunInfo,
    Said,
    Side,
    Source,
    agreed_labels,
)
from twosided.runs.loading import RunRef, load_run, load_stored
from twosided.store import labels, reviews, runs
from twosided.store.database import Database, transaction
from twosided.store.reviews import Draft, Sighting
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
    question: Question
    warning: str  # What the labels cannot do in this run.


class Vote(Private, frozen=True):
    reviewer: str
    outcome: Said
    note: str


class Scored(Private, frozen=True):
    """What could sway a reviewer, and is withheld until they have given their label."""

    run: str
    side: Side
    outcome: Said | None  # None where nothing graded it.
    source: Source
    explanation: str


class Card(Shown, frozen=True, kw_only=True):
    id: str
    repeat: int
    category: str
    guideline: str
    seen: bool  # The reviewer was shown its verdict before they had a label, so theirs cannot calibrate.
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
        question: Question = Question.REFUSAL,
        workspace: Where = None,
    ) -> None:
        self.reviewer = reviewer_name(reviewer)
        self._space = Workspace.find(workspace)
        self._steps: list[_Step] = []
        self._items: list[_Item] = []  # Only the rows that were ever queued. A row's ref is its place here.
        self._ref_of: dict[tuple[str, RowKey], int] = {}
        self.question, whole = question, load_stored(run, self._space)
        self._info, asked = whole.info, for_people(whole, question)
        self._infos = {whole.info.uid: whole.info}
        self.warning = without_a_grader(whole.info, question)
        self._guidelines = guidelines_for(whole.info, self._space, question)
        with self._space.store() as db:
            rows, self._keyring = readable_rows(asked), self._space.keyring()
            RunTexts(db, self._keyring, whole.info)  # A wrong key fails here, before the page opens.
            base = load_run(baseline, workspace=self._space) if baseline else None
            self._flips, old = self._against(db, base, whole, partial) if base else (set(), [])
            self._grow(db, asked, size)
        new = (
            _Item(whole.info, row)
            for row in rows
            if row.id in self._flips or (is_doubtful(row, partial) and not is_ungraded(row, question))
        )
        self._picked = [self._ref(item) for item in sorted([*new, *old], key=self._shuffled)]

    def _against(self, db: Database, base: Run, new: Run, partial: Partial) -> tuple[set[str], list[_Item]]:
        """The ids of the cases that flipped, and their rows in the baseline."""
        if base.info.uid == new.info.uid:
            raise InputError("The baseline is the run itself. Name the version that came before it.")
        flips = flipped(base.about(self.question), new.about(self.question), partial)
        stored = runs.as_stored(db, base.info)
        if stored is None:
            log.warning(
                'The baseline "%s" is not stored here and has no text, so only the new row of each flip can '
                "be labelled. The gate uses labels that both rows have: `twosided import` that run.",
                base.info.name,
            )
            return flips, []
        RunTexts(db, self._keyring, stored)
        self._infos[stored.uid] = stored
        rows = for_people(base if base.info == stored else runs.load_run(db, stored), self.question).rows
        return flips, [_Item(stored, row) for row in rows if row.id in flips and is_readable(row)]

    def _ref(self, item: _Item) -> int:
        ref = self._ref_of.setdefault((item.info.uid, item.row.key), len(self._items))
        if ref == len(self._items):
            self._items.append(item)
        return ref

    def _shuffled(self, item: _Item) -> tuple[float, float]:
        """The rows of a case stay together, in an order that does not say which version is which."""
        return lot(self._info.uid, item.row.id), lot(item.info.uid, *item.row.key)

    def _grow(self, db: Database, run: Run, size: int) -> None:
        rows, drawn = readable_rows(run), dict.fromkeys(in_order(grow_sample(db, run, size)))
        found = {row.key: _Item(run.info, row) for row in rows if row.key in drawn}
        self._readable, self._sample = len(rows), [self._ref(found[key]) for key in drawn if key in found]

    def extend(self) -> None:
        run = for_people(load_stored(self._info, self._space), self.question)
        with self._space.store() as db:
            self._grow(db, run, len(self._sample) + SAMPLE_SIZE)

    def _disputes(self, db: Database, info: RunInfo, given: list[Label]) -> dict[int, bool]:
        """By ref, whether each is settled. Of a baseline, only the flips are this sitting's business."""
        keys = {key for key in disputed(given) if info.uid == self._info.uid or key[0] in self._flips}
        for case in {key[0] for key in keys if (info.uid, key) not in self._ref_of}:
            run = Run(info, runs.load_case(db, info, case)[SCORED])
            for row in filter(is_readable, for_people(run, self.question).rows):
                self._ref(_Item(info, row))
        agreed = agreed_labels(given)
        return {self._ref_of[info.uid, key]: key in agreed for key in keys if (info.uid, key) in self._ref_of}

    def overview(self) -> Overview:
        mine: dict[int | None, Label] = {}
        settled: dict[int, bool] = {}
        with self._space.store() as db:
            for uid, info in self._infos.items():
                given = labels.load_labels(db, info, question=self.question)
                settled |= self._disputes(db, info, given)
                mine |= {self._ref_of.get((uid, one.key)): one for one in given if self._own_label([one])}
            drawn = {self._items[ref].row.key: ref for ref in self._sample}
            seen = reviews.load_sightings(db, self._info, self.question, self.reviewer, drawn)
        queues = {
            Queue.SAMPLE: [
                Entry(ref, _is_sampled(mine.get(ref), seen.get(key))) for key, ref in drawn.items()
            ],
            Queue.PICKED: [Entry(ref, ref in mine) for ref in self._picked],
            Queue.SETTLED: [
                Entry(ref, settled[ref])
                for ref in sorted(settled, key=lambda n: self._shuffled(self._items[n]))
            ],
        }
        more = min(SAMPLE_SIZE, self._readable - len(self._sample))
        return Overview(
            self._info.name, self.reviewer, queues, more, bool(self._steps), self.question, self.warning
        )

    def card(self, place: Ticket) -> Card:
        info, row = self._item(place)
        with self._space.store() as db:
            texts = RunTexts(db, self._keyring, info)
            answer = next(answer for answer in texts.answers({row.id}) if answer.key == row.key)
            given, sighting = self._given(db, place), self._sighting(db, place)
            notes = {label: labels.load_note(db, self._keyring, info, label) for label in given}
            own, done = self._own_label(given), self._closing_label(place.queue, given, sighting)
            votes = [
                Vote(said.reviewer, said.outcome, self._notes_on_a_dispute(db, place, said, notes[said]))
                for said in (given if place.queue is Queue.SETTLED and own else ())
                if said.queue is not Queue.SETTLED
            ]
            if own and own.queue is not Queue.SAMPLE and (done or votes) and not sighting:
                reviews.save_sightings(db, info, self.question, self.reviewer, [row.key], own.outcome)
            noted = self._editable(place.queue, given)
            note = (noted and notes[noted]) or reviews.load_draft(db, self._keyring, self._draft(place))
            settings = texts.settings()
        verdict = answer.verdict_on(self.question)
        said, why = (row.outcome, verdict.explanation) if verdict else (None, "")
        return Card(
            **asdict(shown(answer, settings.system if settings else None, self._space.config)),
            id=row.id,
            repeat=row.repeat,
            category=row.category,
            guideline=guideline_of(self._guidelines, row.category),
            seen=bool(sighting and not sighting.said and not (own and own.queue is Queue.SAMPLE)),
            label=done.outcome if done else None,
            earlier=own.outcome if own and not done else None,
            note=note,
            votes=votes,
            scored=Scored(info.name, row.side, said, row.source, why) if done else None,
        )

    def _notes_on_a_dispute(self, db: Database, place: Ticket, vote: Label, note: str) -> str:
        later = reviews.load_draft(db, self._keyring, self._draft(place)._replace(reviewer=vote.reviewer))
        return " ".join(filter(None, (note, later)))

    def label(self, place: Ticket, outcome: Said, note: str = "") -> None:
        """In the disputes, a reviewer first gives their own label, blind, and only then the last word."""
        if outcome not in TERMS[self.question].answers:
            raise InputError(f"A label here is {TERMS[self.question].choices}.")
        info, row = self._item(place)
        with self._space.store() as db, transaction(db):
            given, sighting = self._given(db, place), self._sighting(db, place)
            first = place.queue is Queue.SETTLED and not self._own_label(given)
            swayed = place.queue is Queue.SAMPLE and sighting and sighting.said is not outcome
            queue = Queue.PICKED if first or swayed else place.queue
            label = Label(*row.key, self.reviewer, outcome, queue, datetime.now(UTC), self.question)
            replaced = self._editable(place.queue, given)
            replaced_note = labels.load_note(db, self._keyring, info, label)
            labels.save_labels(db, info, [label])
            labels.save_note(db, self._keyring, info, label, note)
            reviews.save_draft(db, self._keyring, self._draft(place), "")
            if replaced:
                reviews.extend_trails(db, info, [(replaced, mark(replaced.outcome, replaced.at))])
        self._steps.append(_Step(place, label, replaced, replaced_note))

    def note(self, place: Ticket, note: str) -> None:
        """Change the note on the reviewer's label, or keep it for the label to come."""
        with self._space.store() as db, transaction(db):
            label = self._editable(place.queue, self._given(db, place))
            reviews.save_draft(db, self._keyring, self._draft(place), "" if label else note)
            if label:
                labels.save_note(db, self._keyring, self._item(place).info, label, note)

    def undo(self) -> tuple[Ticket, str] | None:
        """Take back this sitting's latest label. Returns its place and its note."""
        if not self._steps:
            return None
        place, given, replaced, replaced_note = self._steps[-1]
        info = self._items[place.ref].info
        with self._space.store() as db, transaction(db):
            if not any(said.at == given.at for said in self._given(db, place)):
                self._steps.pop()
                raise InputError("That label has been changed elsewhere since, so it is not taken back.")
            note = labels.load_note(db, self._keyring, info, given)
            labels.delete_label(db, info, given)
            reviews.extend_trails(db, info, [(given, mark(given.outcome, given.at))])
            if replaced:
                labels.save_labels(db, info, [replaced])
                labels.save_note(db, self._keyring, info, replaced, replaced_note)
            else:
                reviews.save_draft(db, self._keyring, self._draft(place), note)
        self._steps.pop()
        return place, note

    def _given(self, db: Database, place: Ticket) -> list[Label]:
        info, row = self._item(place)
        return labels.load_labels(db, info, row.key, self.question)

    def _sighting(self, db: Database, place: Ticket) -> Sighting | None:
        info, row = self._item(place)
        return reviews.load_sightings(db, info, self.question, self.reviewer, {row.key}).get(row.key)

    def _draft(self, place: Ticket) -> Draft:
        info, row = self._item(place)
        return Draft(info.uid, self.question, *row.key, self.reviewer, place.queue is Queue.SETTLED)

    def _item(self, place: Ticket) -> _Item:
        known = {
            Queue.SAMPLE: self._sample,
            Queue.PICKED: self._picked,
            Queue.SETTLED: range(len(self._items)),
        }
        if place.ref not in known.get(place.queue, ()):
            raise InputError("That row is not in this queue. Reload the page.")
        return self._items[place.ref]

    def _own_label(self, given: list[Label]) -> Label | None:
        return own_label(given, self.reviewer)

    def _editable(self, queue: Queue, given: list[Label]) -> Label | None:
        """The reviewer's label that another one given in this queue would replace."""
        if queue is not Queue.SETTLED:
            return self._own_label(given)
        return next((said for said in given if said.reviewer == self.reviewer and said.queue is queue), None)

    def _closing_label(self, queue: Queue, given: list[Label], sighting: Sighting | None) -> Label | None:
        """The label that makes a row done."""
        own = self._own_label(given)
        if queue is Queue.SETTLED:
            settlements = [said for said in given if said.queue is queue]
            return max(settlements, key=lambda said: said.at, default=None) if own else None
        return own if queue is Queue.PICKED or _is_sampled(own, sighting) else None


def _is_sampled(own: Label | None, sighting: Sighting | None) -> bool:
    """A label from the second queue must be given again in the sample, unless it is too late for it to be blind."""
    return own is not None and (
        own.queue is Queue.SAMPLE or bool(sighting and sighting.said is not own.outcome)
    )
