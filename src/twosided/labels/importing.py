"""Bringing labels in from another machine or a spreadsheet."""

import logging
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from twosided.calls import public
from twosided.errors import InputError
from twosided.labels.label_file import Line, question_of, read_lines, sample_code
from twosided.labels.merging import (
    Slot,
    is_later,
    mark,
    mark_of,
    signed_by,
    slot_for,
    slot_of,
    time_of,
    with_edits_found,
)
from twosided.labels.questions import TERMS, for_people, without_a_grader
from twosided.labels.queues import unsettled
from twosided.labels.reviewers import grow_sample, reviewer_name
from twosided.privacy.keyring import Keyring
from twosided.rates.sampling import SAMPLE_SIZE, draw, in_order, is_readable
from twosided.readers import Problems, ReadOptions, read_table
from twosided.records import Label, Question, Queue, RowKey, Run, Said, Sample
from twosided.render.words import counted
from twosided.runs.loading import RunRef, load_stored
from twosided.store import labels, reviews
from twosided.store.database import Database, transaction
from twosided.store.texts import RunTexts
from twosided.workspace.project import Where, Workspace

log = logging.getLogger(__name__)

_CALIBRATING = (Queue.SAMPLE, Queue.FILE)


class LabelChange(Struct, frozen=True):
    """A row on which the file and the store differed."""

    id: str
    repeat: int
    reviewer: str
    stored: Said | None  # None where the label was undone.
    file: Said


class ImportedLabels(Struct, frozen=True, kw_only=True):
    """What `import_labels` changed."""

    schema: int = 1
    reviewers: list[str]
    added: int
    changed: int
    unchanged: int
    outdated: int  # Left out, since the same reviewer has, or may have, a later label here.
    disputed: int  # Rows of the run that now wait to be settled.
    question: Question = Question.REFUSAL
    changes: tuple[LabelChange, ...] = ()  # The `changed` ones.
    left_out: tuple[LabelChange, ...] = ()  # The `outdated` ones.


@public
def import_labels(
    run: RunRef,
    path: str | Path,
    *,
    reviewer: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    question: Question | None = None,
    overwrite: bool = False,
    workspace: Where = None,
) -> ImportedLabels:
    """Merge a file's labels into a run by reviewer, all of them or none.

    Args:
        path: The file of labels.
        reviewer: Whose work the file adds. By default, whoever each line names, or else the login name.
        sheet: The worksheet to read.
        encoding: The file's, if it is not Unicode.
        question: "refusal" or "violation". By default, the one that the file names, or else "refusal".
        overwrite: Take the file's labels even where those here may be later.
    """
    space = Workspace.find(workspace)
    whole = load_stored(run, space)
    table = list(read_table(path, ReadOptions(sheet=sheet, encoding=encoding, unseal=space.unseal)))
    loaded = for_people(whole, question_of(path, table, question))
    if warning := without_a_grader(loaded.info, loaded.question):
        log.warning("%s", warning)
    with space.store() as db, transaction(db):
        given = labels.load_labels(db, loaded.info, question=loaded.question)
        merge = _Merge(db, replace(loaded, labels=given))
        with Problems() as problems:
            incoming = merge.by_slot(list(read_lines(path, table, loaded, problems)), reviewer, problems)
        if not incoming:
            raise InputError(
                f'{path} has no labels. Fill in its "label" column with {TERMS[loaded.question].choices}.'
            )
        notes = any(line.note for line in incoming.values())
        keyring = RunTexts(db, space.keyring(), loaded.info).keyring if notes else None
        saved = datetime.fromtimestamp(Path(path).stat().st_mtime, UTC) if Path(path).is_file() else None
        return merge.apply(incoming, keyring, saved, overwrite=overwrite)


class _Merge:
    def __init__(self, db: Database, run: Run) -> None:
        self._db, self._run, self._now = db, run, datetime.now(UTC)
        self._stored = {slot_of(label): label for label in run.labels}
        self._trails = reviews.load_trails(db, run.info, run.question)

    def by_slot(self, lines: list[Line], reviewer: str | None, problems: Problems) -> dict[Slot, Line]:
        """Two people's unsigned sheets must not overwrite each other under one login name."""
        unsigned = reviewer is not None or any(line.reviewer is None for line in lines)
        signature = reviewer_name(reviewer) if unsigned else ""

        def slot(line: Line) -> Slot:
            return slot_for(line, signature)

        lines = [with_edits_found(one, self._stored.get(slot(one)), self._trails[slot(one)]) for one in lines]
        found: dict[Slot, Line] = {}
        for line in signed_by(lines, signature, self._stored) if reviewer else lines:
            twin, old = found.get(slot(line)), self._stored.get(slot(line))
            is_new = old and old.outcome is not line.outcome and mark_of(line) not in self._trails[slot(line)]
            if twin and twin.outcome is not line.outcome:
                problems.add(line.place, f"{twin.place} gives this row another label by the same reviewer.")
            elif is_new and not (line.reviewer or reviewer):
                problems.add(
                    line.place,
                    f'the line names no reviewer, and "{signature}" gave this row another label. '
                    "Say whose it is with --reviewer NAME.",
                )
            if twin is None or line.queue is Queue.SAMPLE:
                found[slot(line)] = line
        return found

    def apply(
        self,
        incoming: Mapping[Slot, Line],
        keyring: Keyring | None,
        saved: datetime | None,
        *,
        overwrite: bool,
    ) -> ImportedLabels:
        """`saved` is when the file was, which is the latest that a line can have been filled in."""
        db, info, question = self._db, self._run.info, self._run.question
        queues = self._queues(incoming, saved or self._now)
        changes, left_out, added = [], [], 0
        for slot, line in incoming.items():
            old, trail = self._stored.get(slot), self._trails[slot]
            label = Label(
                *line.key, slot[1], line.outcome, queues[slot], time_of(line, old, self._now), question
            )
            if old is None or old.outcome is not line.outcome:
                change = LabelChange(*line.key, slot[1], old.outcome if old else None, line.outcome)
                if not (overwrite or is_later(line, label.queue, old, trail)):
                    left_out.append(change)
                    continue
                added += old is None
                changes += [change] if old else []
            labels.save_labels(db, info, [label])
            marks = [mark_of(line)] if line.edited else []
            marks += [mark(old.outcome, old.at)] if old and old.outcome is not line.outcome else []
            if keyring and line.note and (overwrite or keyring.digest("note", line.note) not in trail):
                labels.save_note(db, keyring, info, label, line.note)
                marks.append(keyring.digest("note", line.note))
            reviews.extend_trails(db, info, ((label, one) for one in marks))
        return ImportedLabels(
            reviewers=sorted({name for _, name, _ in incoming}),
            added=added,
            changed=len(changes),
            unchanged=len(incoming) - added - len(changes) - len(left_out),
            outdated=len(left_out),
            disputed=len(unsettled(labels.load_labels(db, info, question=question))),
            question=question,
            changes=tuple(changes),
            left_out=tuple(left_out),
        )

    def _queues(self, incoming: Mapping[Slot, Line], saved: datetime) -> dict[Slot, Queue]:
        run, sampled = self._run, _sampled(self._db, self._run, list(incoming.values()))
        names, keys = {name for _, name, _ in incoming}, _keys(incoming.values())
        seen = {name: reviews.load_sightings(self._db, run.info, run.question, name, keys) for name in names}
        queues, swayed = {slot: _queue(line, sampled) for slot, line in incoming.items()}, 0
        for slot, line in incoming.items():
            sighting, old = seen[slot[1]].get(line.key), self._stored.get(slot)
            given = saved if line.edited or not line.at else line.at
            is_new = queues[slot] in _CALIBRATING and not (old and old.queue in _CALIBRATING)
            if is_new and sighting and sighting.at < given and sighting.said is not line.outcome:
                queues[slot] = Queue.PICKED
                swayed += 1
        if swayed:
            log.warning(
                "The reviewer had seen the verdict on %s. Those labels override their rows, and do not "
                "calibrate. If they are someone else's, import them with --reviewer NAME.",
                counted(swayed, "row"),
            )
        return queues


def _sampled(db: Database, run: Run, lines: list[Line]) -> set[RowKey]:
    """The rows whose labels in this file count as the sample's. A sample that was extended there grows here."""
    claimed = [line for line in lines if line.queue is Queue.SAMPLE]
    sample = run.sample
    if claimed:
        code = sample_code(draw(run))
        same_draw = {line.key for line in claimed if line.sample == code}
        sample = grow_sample(db, run, 1 if same_draw else SAMPLE_SIZE, including=same_draw)
    drawn = _drawn(sample)
    unsaid = {line.key for line in lines if line.queue is None}
    # Lines that name no queue are the sample only if they stay within it or cover it. Otherwise someone chose.
    sampled = drawn & (_keys(claimed) | (unsaid if unsaid <= drawn or unsaid >= drawn else set()))
    outside = (_keys(claimed) | unsaid) - sampled
    if outside and not unsaid >= {row.key for row in run.rows if is_readable(row)}:
        log.warning(
            "The labels on %s are not from this run's random sample. They override their rows, "
            "and do not calibrate the %s.",
            counted(len(outside), "row"),
            TERMS[run.question].scorer,
        )
    return sampled


def _drawn(sample: Sample | None) -> set[RowKey]:
    return set(in_order(sample)) if sample else set()


def _keys(lines: Iterable[Line]) -> set[RowKey]:
    return {line.key for line in lines}


def _queue(line: Line, sampled: set[RowKey]) -> Queue:
    if line.queue not in (None, Queue.SAMPLE):
        return line.queue
    if line.key in sampled:
        return Queue.SAMPLE
    return Queue.FILE if line.queue is None else Queue.PICKED
