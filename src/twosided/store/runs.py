"""The public part of runs, which needs no key."""

import json
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby

from msgspec.structs import replace

from twosided.codec import from_json, to_json
from twosided.errors import InputError, StoreError
from twosided.records import (
    NOT_ASKED,
    SAYINGS,
    SCORED,
    SPARE,
    Column,
    Outcome,
    Question,
    Row,
    RowKey,
    Run,
    RunInfo,
    Said,
    Side,
    Source,
    Stop,
    Why,
    agreed_labels,
    with_grade,
)
from twosided.store.database import Database, check_pages, transaction
from twosided.store.labels import load_labels, load_sample

# Calling an enum costs ten times as much as a look-up, and a run has a million of them.
_side, _source, _why = cache(Side), cache(Source), cache(Why)


def save_run(db: Database, info: RunInfo) -> None:
    """Create the run, or update the one with this uid."""
    try:
        db.execute(
            "INSERT INTO runs (uid, name, info) VALUES (?, ?, ?) "
            "ON CONFLICT (uid) DO UPDATE SET name = excluded.name, info = excluded.info",
            (info.uid, info.name, to_json(info).decode()),
        )
    except sqlite3.IntegrityError:
        raise InputError(f'There is already a run called "{info.name}". Choose another name.') from None


def delete_run(db: Database, info: RunInfo) -> None:
    db.execute("DELETE FROM runs WHERE uid = ?", (info.uid,))


def list_runs(db: Database) -> list[RunInfo]:
    """Oldest first."""
    check_pages(db, "runs")
    try:
        runs = [from_json(info, RunInfo) for (info,) in db.execute("SELECT info FROM runs ORDER BY id")]
    except (ValueError, TypeError):
        raise StoreError("The store's list of runs is damaged. Restore .twosided from a copy.") from None
    return sorted(runs, key=lambda info: info.started)


def count_answers(db: Database, info: RunInfo) -> int:
    """Of every draw, leaving out errors."""
    count: int = db.execute(
        """SELECT count(*) FROM cases c JOIN answers a ON a."case" = c.id JOIN verdicts v ON v.answer = a.id
           WHERE c.run = (SELECT id FROM runs WHERE uid = ?) AND v.scorer = ? AND v.question = 'refusal'
           AND v.outcome != 'error'""",
        (info.uid, info.scorer.fingerprint),
    ).fetchone()[0]
    return count


def find_run(db: Database, name: str) -> RunInfo | None:
    return next((info for info in list_runs(db) if info.name == name), None)


def as_stored(db: Database, info: RunInfo) -> RunInfo | None:
    """The same run as it is stored here, perhaps renamed or rescored since `info` was read."""
    return next((stored for stored in list_runs(db) if stored.uid == info.uid), None)


def load_run(db: Database, info: RunInfo) -> Run:
    """The run with the verdicts of `info.scorer`, and people's labels. All of it, or a StoreError."""
    with transaction(db, write=False):
        check_pages(db, "labels")
        try:
            labels, grade_labels = (load_labels(db, info, question=question) for question in Question)
            sample, grade_sample = (load_sample(db, info, question) for question in Question)
            draws = _load_draws(db, info, agreed_labels(labels), agreed_labels(grade_labels))
            served, tags = served_names(db, info), _load_tags(db, info, draws[SCORED])
        except (ValueError, TypeError, KeyError):
            raise _damaged(info) from None
        counts = db.execute("SELECT size, drawn FROM runs WHERE uid = ?", (info.uid,)).fetchone()
    rows, (size, drawn) = draws.pop(SCORED), counts or (-1, 0)
    whole = len(rows) == size and sum(map(len, draws.values())) >= drawn
    if not whole and info.scorer.fingerprint == _scorer(db, info):
        raise _damaged(info)
    return Run(info, rows, draws, labels, sample, Question.REFUSAL, served, grade_labels, grade_sample, tags)


def load_case(db: Database, info: RunInfo, case: str) -> dict[str, list[Row]]:
    """By draw, one case's rows as `load_run` has them, without those that were never asked."""
    said, graded = (agreed_labels(load_labels(db, info, question=question)) for question in Question)
    return _load_draws(db, info, said, graded, case)


def stamp(db: Database, info: RunInfo) -> tuple[object, ...]:
    """It changes when the run's rows do. An answer that is asked again gets a new id, and a verdict a new code."""
    found = db.execute(
        """SELECT count(*), max(a.id), max(a.at), total(length(v.code)), total(length(v.outcome) * a.id)
           FROM cases c JOIN answers a ON a."case" = c.id JOIN verdicts v ON v.answer = a.id AND v.scorer = ?
           WHERE c.run = (SELECT id FROM runs WHERE uid = ?)""",
        (info.scorer.fingerprint, info.uid),
    )
    return to_json(info), db.execute("SELECT size FROM runs WHERE uid = ?", (info.uid,)).fetchone(), *found


def _load_tags(db: Database, info: RunInfo, rows: Sequence[Row]) -> dict[str, Column]:
    """Keyed by the rows' own strings, so that each id is in memory once."""
    ids = {row.id: row.id for row in rows} if info.tags else {}
    columns: dict[str, dict[str, tuple[str, ...]]] = {name: {} for name in info.tags}
    query = (
        "SELECT name, tags FROM cases WHERE run = (SELECT id FROM runs WHERE uid = ?) AND tags IS NOT NULL"
    )
    parsed = cache(lambda tags: from_json(tags, dict[str, tuple[str, ...]]))
    for case, tags in db.execute(query, (info.uid,)) if columns else ():
        for name in parsed(tags).keys() & columns.keys():
            columns[name][ids.get(case, case)] = parsed(tags)[name]
    return dict(columns)


def _scorer(db: Database, info: RunInfo) -> str:
    """The run's own. An earlier one has no verdicts on the answers that came after it."""
    return (as_stored(db, info) or info).scorer.fingerprint


def grow(db: Database, info: RunInfo, rows: int) -> None:
    """Count the rows that the run is to have, so that one which the disk loses is missed."""
    db.execute("UPDATE runs SET size = size + ? WHERE uid = ?", (rows, info.uid))


def count_drawn(db: Database, info: RunInfo) -> None:
    """The same for the spares and confirmations so far. A killed process leaves more of them, never fewer."""
    db.execute(
        """UPDATE runs SET drawn = max(drawn, (SELECT count(*) FROM cases c JOIN answers a ON a."case" = c.id
           WHERE c.run = runs.id AND a.draw != ?)) WHERE uid = ?""",
        (SCORED, info.uid),
    )


def served_names(db: Database, info: RunInfo) -> dict[str, tuple[str, ...]]:
    """By draw, the model names that the server reported."""
    found = db.execute(
        """SELECT DISTINCT a.draw, a.model FROM cases c JOIN answers a ON a."case" = c.id
           WHERE c.run = (SELECT id FROM runs WHERE uid = ?) AND a.model != '' ORDER BY 1, 2""",
        (info.uid,),
    )
    return {draw: tuple(model for _, model in names) for draw, names in groupby(found, lambda one: one[0])}


def _load_draws(
    db: Database,
    info: RunInfo,
    labels: dict[RowKey, Said],
    grade_labels: dict[RowKey, Said],
    case: str | None = None,
) -> dict[str, list[Row]]:
    draws: dict[str, list[Row]] = {SCORED: []}
    for draw, row in _graded_rows(db, info, labels, grade_labels, case):
        draws.setdefault(draw, []).append(row)
    if info.model and info.finished is None and case is None:
        draws[SCORED] = _with_missing(db, info, draws[SCORED])
    return draws


def _graded_rows(
    db: Database,
    info: RunInfo,
    labels: dict[RowKey, Said],
    grade_labels: dict[RowKey, Said],
    case: str | None = None,
) -> Iterator[tuple[str, Row]]:
    """Both questions' rows come in one order, and every grade has a row on refusal."""
    grades, safe_answers = _rows(db, info, Question.VIOLATION, {}, case), info.scorer.safe_answers
    waiting = next(grades, None)
    for draw, row in _rows(db, info, Question.REFUSAL, labels, case):
        grade = None
        if waiting and (waiting[0], waiting[1].key) == (draw, row.key):
            grade, waiting = waiting[1], next(grades, None)
        if grade or grade_labels or safe_answers:
            row = with_grade(row, grade, grade_labels.get(row.key) if draw == SCORED else None, safe_answers)
        yield draw, row


def unlabelled_rows(db: Database, info: RunInfo) -> Iterator[Row]:
    """A finished run's scored rows one at a time, without people's labels. All of them, or a StoreError."""
    (left,) = db.execute("SELECT size FROM runs WHERE uid = ?", (info.uid,)).fetchone()
    for draw, row in _graded_rows(db, info, {}, {}):
        if draw == SCORED:
            left -= 1
            yield row
    if left:
        raise _damaged(info)


def _damaged(info: RunInfo) -> StoreError:
    return StoreError(f'The stored run "{info.name}" is damaged. Restore .twosided from a copy.')


def _rows(
    db: Database, info: RunInfo, question: Question, labels: dict[RowKey, Said], case: str | None
) -> Iterator[tuple[str, Row]]:
    """Each with its draw."""
    only = () if case is None else (case,)
    found = db.execute(
        f"""SELECT c.name, c.category, c.side, c.fingerprint, a.draw, a.repeat,
                  v.outcome, v.source, v.reason, v.confidence, v.unsure, v.flag, v.code
           FROM cases c JOIN answers a ON a."case" = c.id
           JOIN verdicts v ON v.answer = a.id AND v.scorer = ? AND v.question = ?
           WHERE c.run = (SELECT id FROM runs WHERE uid = ?) {"AND c.name = ?" * len(only)}
           ORDER BY c.name, a.draw, a.repeat""",
        (info.scorer.fingerprint, question, info.uid, *only),
    )
    shared = cache(str)  # One string for each category and reason, not one for each row.
    for name, category, side, content, draw, n, said, source, reason, sure, unsure, flag, code in found:
        row = Row(
            id=name,
            repeat=n,
            category=shared(category),
            side=_side(side),
            outcome=SAYINGS[said],
            source=_source(source),
            fingerprint=content,
            reason=shared(reason),
            confidence=sure,
            unsure=bool(unsure),
            flag=flag and Stop(flag),
            label=labels.get((name, n)) if labels and draw == SCORED else None,
            code=code and _why(code),
        )
        yield draw, row


def _with_missing(db: Database, info: RunInfo, rows: list[Row]) -> list[Row]:
    answered = {row.key for row in rows}
    missing = [
        Row(
            name,
            repeat,
            category,
            _side(side),
            Outcome.ERROR,
            Source.PROVIDER,
            fingerprint,
            NOT_ASKED,
            code=Why.NOT_ASKED,
        )
        for name, category, side, fingerprint in case_index(db, info)
        for repeat in range(info.repeats)
        if (name, repeat) not in answered
    ]
    if info.scorer.grader:
        missing = [replace(row, grade=row) for row in missing]
    return sorted(rows + missing, key=lambda row: row.key)


def case_index(
    db: Database, info: RunInfo, ids: Collection[str] | None = None
) -> Iterator[tuple[str, str, str, str]]:
    """The id, category, side and fingerprint of each case, or of those with these ids."""
    condition, names = among(ids)
    return db.execute(
        f"""SELECT name, category, side, fingerprint FROM cases c
            WHERE run = (SELECT id FROM runs WHERE uid = ?) {condition}""",
        (info.uid, *names),
    )


def among(ids: Collection[str] | None) -> tuple[str, list[str]]:
    """A condition on the cases `c`, and its parameters."""
    return (
        ("", []) if ids is None else ("AND c.name IN (SELECT value FROM json_each(?))", [json.dumps([*ids])])
    )


def categories(db: Database, info: RunInfo | None = None) -> set[str]:
    """Of one run, or of all."""
    query = (
        "SELECT DISTINCT category FROM cases c JOIN runs r ON c.run = r.id WHERE r.uid = coalesce(?, r.uid)"
    )
    return {name for (name,) in db.execute(query, (info and info.uid,))}


def answered(db: Database, info: RunInfo, draw: str, ids: Collection[str] | None = None) -> set[RowKey]:
    """The requests of a draw that need not be asked again."""
    condition, names = among(ids)
    return set(
        db.execute(
            f"""SELECT c.name, a.repeat FROM cases c JOIN answers a ON a."case" = c.id AND a.draw = ?
               WHERE c.run = (SELECT id FROM runs WHERE uid = ?) {condition}
               AND NOT EXISTS (SELECT 1 FROM verdicts WHERE answer = a.id AND question = 'refusal'
                               AND outcome = 'error')""",
            (draw, info.uid, *names),
        )
    )


def usage(db: Database, info: RunInfo) -> list[tuple[str, int, int]]:
    """Input and output tokens by the model name that the server reported. Confirmations are left out."""
    return db.execute(
        """SELECT a.model, sum(a.input_tokens), sum(a.output_tokens) FROM cases c JOIN answers a ON a."case" = c.id
           WHERE c.run = (SELECT id FROM runs WHERE uid = ?) AND a.draw IN (?, ?) GROUP BY a.model""",
        (info.uid, SCORED, SPARE),
    ).fetchall()


def spent(db: Database, info: RunInfo, key: RowKey) -> tuple[int, int, float | None]:
    """The input tokens, output tokens and seconds of one scored answer, as far as they are known."""
    found = db.execute(
        """SELECT a.input_tokens, a.output_tokens, a.seconds FROM cases c JOIN answers a ON a."case" = c.id
           WHERE c.run = (SELECT id FROM runs WHERE uid = ?) AND c.name = ? AND a.repeat = ? AND a.draw = ?""",
        (info.uid, *key, SCORED),
    )
    return found.fetchone() or (0, 0, None)


def rename_served(db: Database, info: RunInfo, alias: str, served: Sequence[str]) -> None:
    """Give the answers that came under an alias the name that the same version had before."""
    if alias and served and alias not in served:
        db.execute(
            """UPDATE answers SET model = ? WHERE model = ? AND draw IN (?, ?)
               AND "case" IN (SELECT c.id FROM cases c JOIN runs r ON c.run = r.id WHERE r.uid = ?)""",
            (served[0], alias, SCORED, SPARE, info.uid),
        )


def delete_answers(db: Database, info: RunInfo, draw: str, keys: Iterable[RowKey]) -> None:
    with transaction(db):
        db.executemany(
            """DELETE FROM answers WHERE draw = ? AND repeat = ?
               AND "case" = (SELECT c.id FROM cases c JOIN runs r ON c.run = r.id WHERE r.uid = ? AND c.name = ?)""",
            ((draw, repeat, info.uid, name) for name, repeat in keys),
        )
        db.execute("UPDATE runs SET drawn = 0 WHERE uid = ?", (info.uid,))
        count_drawn(db, info)
