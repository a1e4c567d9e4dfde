"""People's labels, their encrypted notes, and the sample that they were asked to label."""

from collections.abc import Iterable
from datetime import datetime
from typing import TYPE_CHECKING

from twosided.codec import from_json, to_json
from twosided.records import SAYINGS, Label, Question, Queue, RowKey, RunInfo, Sample
from twosided.store.database import Database, transaction

if TYPE_CHECKING:
    from twosided.privacy.keyring import Keyring

_SAMPLES = {Question.REFUSAL: "sample", Question.VIOLATION: "grade_sample"}
RUN_ID = "(SELECT id FROM runs WHERE uid = ?)"
_ONE_LABEL = f'run = {RUN_ID} AND question = ? AND "case" = ? AND repeat = ? AND reviewer = ? AND settles = ?'


def _identity(info: RunInfo, label: Label) -> tuple[str, str, str, int, str, bool]:
    """A reviewer has one label for each row and question, and may also settle it."""
    return info.uid, label.question, label.id, label.repeat, label.reviewer, label.queue is Queue.SETTLED


def _place(info: RunInfo, label: Label) -> str:
    return f"note/{info.uid}/{label.id}/{label.repeat}/{label.reviewer}"


def save_labels(db: Database, info: RunInfo, labels: Iterable[Label]) -> None:
    """Each replaces its reviewer's earlier label on that row, and keeps the note and a place in the sample."""
    with transaction(db):
        db.executemany(
            'INSERT INTO labels (run, question, "case", repeat, reviewer, settles, outcome, queue, at) '
            f"VALUES ({RUN_ID}, ?, ?, ?, ?, ?, ?, ?, ?) "
            "ON CONFLICT DO UPDATE SET outcome = excluded.outcome, at = excluded.at, "
            "queue = CASE queue WHEN 'sample' THEN queue ELSE excluded.queue END",
            ((*_identity(info, label), label.outcome, label.queue, label.at.isoformat()) for label in labels),
        )


def delete_label(db: Database, info: RunInfo, label: Label) -> None:
    db.execute(f"DELETE FROM labels WHERE {_ONE_LABEL}", _identity(info, label))


def load_labels(
    db: Database, info: RunInfo, row: RowKey | None = None, question: Question = Question.REFUSAL
) -> list[Label]:
    """Of the whole run, or of one row."""
    query = f'SELECT "case", repeat, reviewer, outcome, queue, at FROM labels WHERE run = {RUN_ID} AND question = ?'
    found = db.execute(
        query + ' AND "case" = ? AND repeat = ?' * bool(row), (info.uid, question, *(row or ()))
    )
    return [
        Label(case, repeat, reviewer, SAYINGS[said], Queue(queue), datetime.fromisoformat(at), question)
        for case, repeat, reviewer, said, queue, at in found
    ]


def stamp(db: Database, info: RunInfo) -> int:
    """It changes when the run's labels or samples do."""
    given = f'SELECT question, "case", repeat, reviewer, outcome, queue, at FROM labels WHERE run = {RUN_ID}'
    samples = "SELECT sample, grade_sample FROM runs WHERE uid = ?"
    return hash((*db.execute(given, (info.uid,)), *db.execute(samples, (info.uid,))))


def save_note(db: Database, keyring: "Keyring", info: RunInfo, label: Label, note: str) -> None:
    """Attach a note to a saved label."""
    secret = keyring.encrypt(to_json(note), _place(info, label)) if note else None
    db.execute(f"UPDATE labels SET secret = ? WHERE {_ONE_LABEL}", (secret, *_identity(info, label)))


def load_note(db: Database, keyring: "Keyring", info: RunInfo, label: Label) -> str:
    found = db.execute(f"SELECT secret FROM labels WHERE {_ONE_LABEL}", _identity(info, label)).fetchone()
    return from_json(keyring.decrypt(found[0], _place(info, label)), str) if found and found[0] else ""


def save_sample(db: Database, info: RunInfo, sample: Sample, question: Question = Question.REFUSAL) -> None:
    db.execute(
        f"UPDATE runs SET {_SAMPLES[question]} = ? WHERE uid = ?", (to_json(sample).decode(), info.uid)
    )


def load_sample(db: Database, info: RunInfo, question: Question = Question.REFUSAL) -> Sample | None:
    found = db.execute(f"SELECT {_SAMPLES[question]} FROM runs WHERE uid = ?", (info.uid,)).fetchone()
    return from_json(found[0], Sample) if found and found[0] else None
