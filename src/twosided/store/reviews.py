"""What this machine remembers of reviewers' work besides their labels. None of it is exported."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from typing import TYPE_CHECKING, NamedTuple

from twosided.codec import from_json, to_json
from twosided.records import SAYINGS, Label, Question, Queue, RowKey, RunInfo, Said
from twosided.store.database import Database, transaction
from twosided.store.labels import RUN_ID

if TYPE_CHECKING:
    from twosided.privacy.keyring import Keyring


class Sighting(NamedTuple):
    """The first time that a reviewer was shown a row's verdict."""

    at: datetime
    said: Said | None  # The label that they had given it blind.


def save_sightings(
    db: Database,
    info: RunInfo,
    question: Question,
    reviewer: str,
    rows: Iterable[RowKey],
    said: Said | None = None,
) -> None:
    now = datetime.now(UTC).isoformat()
    with transaction(db):
        db.executemany(
            'INSERT OR IGNORE INTO sightings (run, question, reviewer, "case", repeat, at, said) '
            f"VALUES ({RUN_ID}, ?, ?, ?, ?, ?, ?)",
            ((info.uid, question, reviewer, *key, now, said) for key in rows),
        )


def load_sightings(
    db: Database, info: RunInfo, question: Question, reviewer: str, rows: Collection[RowKey]
) -> dict[RowKey, Sighting]:
    found = db.execute(
        f"""SELECT "case", repeat, at, said FROM sightings WHERE run = {RUN_ID} AND question = ? AND reviewer = ?
            AND "case" IN (SELECT value FROM json_each(?))""",
        (info.uid, question, reviewer, json.dumps([case for case, _ in rows])),
    )
    return {
        (case, n): Sighting(datetime.fromisoformat(at), SAYINGS.get(said))
        for case, n, at, said in found
        if (case, n) in rows
    }


def extend_trails(db: Database, info: RunInfo, marks: Iterable[tuple[Label, str]]) -> None:
    """Each mark goes to the trail of its label's reviewer and row."""
    db.executemany(
        'INSERT OR IGNORE INTO trails (run, question, "case", repeat, reviewer, settles, mark) '
        f"VALUES ({RUN_ID}, ?, ?, ?, ?, ?, ?)",
        (
            (info.uid, one.question, *one.key, one.reviewer, one.queue is Queue.SETTLED, mark)
            for one, mark in marks
        ),
    )


def load_trails(db: Database, info: RunInfo, question: Question) -> dict[tuple[RowKey, str, bool], set[str]]:
    """By row, reviewer and whether they settle it. Any that is asked for is there, if only empty."""
    trails = defaultdict(set)
    for case, repeat, reviewer, settles, mark in db.execute(
        f'SELECT "case", repeat, reviewer, settles, mark FROM trails WHERE run = {RUN_ID} AND question = ?',
        (info.uid, question),
    ):
        trails[(case, repeat), reviewer, bool(settles)].add(mark)
    return trails


class Draft(NamedTuple):
    """The place of a note that has no label to go with yet."""

    uid: str
    question: Question
    id: str
    repeat: int
    reviewer: str
    settles: bool


_DRAFT = f'run = {RUN_ID} AND question = ? AND "case" = ? AND repeat = ? AND reviewer = ? AND settles = ?'


def save_draft(db: Database, keyring: "Keyring", draft: Draft, note: str) -> None:
    db.execute(f"DELETE FROM drafts WHERE {_DRAFT}", draft)
    if note:
        db.execute(
            'INSERT INTO drafts (run, question, "case", repeat, reviewer, settles, secret) '
            f"VALUES ({RUN_ID}, ?, ?, ?, ?, ?, ?)",
            (*draft, keyring.encrypt(to_json(note), _place(draft))),
        )


def load_draft(db: Database, keyring: "Keyring", draft: Draft) -> str:
    found = db.execute(f"SELECT secret FROM drafts WHERE {_DRAFT}", draft).fetchone()
    return from_json(keyring.decrypt(found[0], _place(draft)), str) if found else ""


def _place(draft: Draft) -> str:
    return "/".join(map(str, ("draft", *draft)))
