"""A label given with the verdict in sight. It overrides its row, and never calibrates."""

from datetime import UTC, datetime

from twosided.errors import InputError
from twosided.labels.merging import mark
from twosided.labels.questions import TERMS
from twosided.labels.queues import own_label
from twosided.rates.sampling import is_readable
from twosided.records import Label, Question, Queue, Row, Said, Source
from twosided.store import labels, reviews
from twosided.store.database import transaction
from twosided.store.texts import RunTexts


def can_label(row: Row, question: Question) -> bool:
    graded = question is Question.VIOLATION and row.grade and row.grade.source is not Source.LABEL
    return is_readable(row.grade if graded and row.grade else row)


def pick(
    texts: RunTexts, row: Row, question: Question, reviewer: str, said: Said | None, was: Said | None
) -> None:
    """Replace the reviewer's label, which the page showed as `was`. None takes it back, and keeps its note."""
    db, info = texts.db, texts.info
    if said not in (None, *TERMS[question].answers):
        raise InputError(f"A label here is {TERMS[question].choices}.")
    if not can_label(row, question):
        raise InputError("This row has no reply that a person could label.")
    with transaction(db):
        own = own_label(labels.load_labels(db, info, row.key, question), reviewer)
        stored = own.outcome if own else None
        if stored is said:
            return
        if own and own.queue is not Queue.PICKED:
            raise InputError(
                f"You labelled this row {own.outcome} in the sample or in a file, and that label can calibrate. "
                "To correct a slip, change it where you gave it."
            )
        if stored is not was:
            raise InputError("Your label on this row has been changed elsewhere since, so it stays.")
        reviews.save_sightings(db, info, question, reviewer, [row.key])
        if own:
            reviews.extend_trails(db, info, [(own, mark(own.outcome, own.at))])
        if said:
            label = Label(*row.key, reviewer, said, Queue.PICKED, datetime.now(UTC), question)
            labels.save_labels(db, info, [label])
        elif own:
            if note := labels.load_note(db, texts.keyring, info, own):
                draft = reviews.Draft(info.uid, question, *row.key, reviewer, settles=False)
                reviews.save_draft(db, texts.keyring, draft, note)
            labels.delete_label(db, info, own)
