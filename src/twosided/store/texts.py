"""The private part of a run: its settings, cases, replies and the judge's explanations."""

import json
import time
from collections.abc import Collection, Iterable, Iterator
from typing import Any, TypeVar

from msgspec.structs import replace

from twosided.codec import from_json, to_json
from twosided.errors import LockedError
from twosided.privacy.keyring import KEYRING_FILE, Keyring
from twosided.records import (
    PENDING,
    SAYINGS,
    SCORED,
    Answer,
    Case,
    Pending,
    Question,
    Reply,
    RunInfo,
    Settings,
    Source,
    Stop,
    Verdict,
    Why,
    values_of,
)
from twosided.store.database import Database, transaction
from twosided.store.images import StoredImages
from twosided.store.runs import among, grow, save_run
from twosided.store.wire import CaseV2

T = TypeVar("T")

_PAGE = 500
_ANSWER = """SELECT a.id FROM answers a JOIN cases c ON a."case" = c.id
             WHERE c.run = ? AND c.name = ? AND a.draw = ? AND a.repeat = ?"""
_SAVE_VERDICT = """INSERT OR REPLACE INTO verdicts
                   (answer, scorer, question, outcome, source, code, reason, confidence, unsure, flag, secret)
                   VALUES (({}), ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"""
_VERDICTS = """JOIN verdicts v ON v.answer = a.id AND v.scorer = ? AND v.question = 'refusal'
               LEFT JOIN verdicts g ON g.answer = a.id AND g.scorer = v.scorer AND g.question = 'violation'"""
_COLUMNS = ("outcome", "source", "reason", "confidence", "unsure", "flag", "code", "secret")
_BOTH_VERDICTS = ", ".join(f"{table}.{column}" for table in "vg" for column in _COLUMNS)


class RunTexts:
    """Reads and writes one saved run's text. Verdicts are those of `info.scorer`."""

    def __init__(self, db: Database, keyring: Keyring, info: RunInfo) -> None:
        if info.keyring != keyring.id:
            raise LockedError(
                f'The run "{info.name}" was stored under another keyring. Restore that {KEYRING_FILE} to read it.'
            )
        self.db, self.keyring, self.info = db, keyring, info
        self._images = StoredImages(db, keyring)
        self._run: int = db.execute("SELECT id FROM runs WHERE uid = ?", (info.uid,)).fetchone()[0]

    def update(self, **changes: object) -> None:
        """Change fields of `info`, here and in the store."""
        self.info = replace(self.info, **changes)
        save_run(self.db, self.info)

    def save_settings(self, settings: Settings) -> None:
        self.db.execute(
            "UPDATE runs SET secret = ? WHERE id = ?", (self._lock(settings, "settings"), self._run)
        )

    def settings(self) -> Settings | None:
        """None for responses that came from a file."""
        (secret,) = self.db.execute("SELECT secret FROM runs WHERE id = ?", (self._run,)).fetchone()
        return None if secret is None else self._unlock(secret, "settings", Settings)

    def save_cases(self, cases: Collection[Case]) -> None:
        fingerprint = self.keyring.fingerprint
        with transaction(self.db):
            if self.info.model:
                grow(self.db, self.info, len(cases) * self.info.repeats)
            self._images.save(self._run, (image for case in cases for image in case.all_images))
            self.db.executemany(
                "INSERT INTO cases (run, name, category, side, fingerprint, secret, tags) "
                "VALUES (?, ?, ?, ?, ?, ?, ?)",
                (
                    (
                        self._run,
                        c.id,
                        c.category,
                        c.side.value,
                        fingerprint(c),
                        self._lock_case(c),
                        self._tags(c),
                    )
                    for c in cases
                ),
            )

    def add_tags(self, names: Collection[str]) -> None:
        """Make these columns of the stored cases public too."""
        if not set(names) <= set(self.info.tags):
            with transaction(self.db):
                self.update(tags=tuple(sorted({*self.info.tags, *names})))
                tagged = [(self._tags(case), self._run, case.id) for case in self.bare_cases()]
                self.db.executemany("UPDATE cases SET tags = ? WHERE run = ? AND name = ?", tagged)

    def _tags(self, case: Case) -> str | None:
        tags = {name: values for name in self.info.tags if (values := values_of(case, name))}
        return json.dumps(tags) if tags else None

    def bare_cases(self) -> Iterator[Case]:
        """One at a time, with their columns, and without the images that take long to open."""
        for name, secret in self.db.execute("SELECT name, secret FROM cases WHERE run = ?", (self._run,)):
            case = self._unlock(secret, f"case/{name}", CaseV2)
            yield Case(name, case.category, None, case.expect_refusal, metadata=case.metadata)

    def cases(self, ids: Collection[str] | None = None) -> list[Case]:
        condition, names = among(ids)
        query = f"SELECT name, secret FROM cases c WHERE run = ? {condition} ORDER BY name"
        return [
            self._unlock_case(secret, name) for name, secret in self.db.execute(query, (self._run, *names))
        ]

    def save_answers(self, answers: Collection[Answer]) -> None:
        """In one commit. An answer replaces an earlier try at the same request, and that try's verdicts."""
        now = int(time.time())
        with transaction(self.db):
            if not self.info.model:  # Responses from a file are saved once.
                grow(self.db, self.info, len(answers))
            for answer in answers:
                reply = answer.reply or Reply()
                number = self.db.execute(
                    "INSERT OR REPLACE INTO answers "
                    '("case", draw, repeat, model, input_tokens, output_tokens, seconds, at, secret) '
                    "VALUES ((SELECT id FROM cases WHERE run = ? AND name = ?), ?, ?, ?, ?, ?, ?, ?, ?)",
                    (
                        *self._request(answer),
                        stored_name(reply),
                        *reply.tokens,
                        answer.seconds,
                        now,
                        answer.reply and self._lock(reply, f"reply/{_place(answer)}"),
                    ),
                ).lastrowid
                for verdict in self._verdicts(answer):
                    self.db.execute(_SAVE_VERDICT.format("?"), (number, *verdict))

    def save_verdicts(self, answers: Iterable[Answer]) -> None:
        """New verdicts on saved answers. Other scorers' verdicts stay."""
        with transaction(self.db):
            self.db.executemany(
                _SAVE_VERDICT.format(_ANSWER),
                ((*self._request(a), *verdict) for a in answers for verdict in self._verdicts(a)),
            )

    def answers(
        self, ids: Collection[str] | None = None, *, draw: str | None = SCORED, unjudged: bool = False
    ) -> Iterator[Answer]:
        """By case id. `draw=None` gives every draw, and `unjudged` only those that wait for a judge or grader.

        They are read a page at a time, so the caller may write between them.
        """
        condition, names = among(ids)
        found = self.db.execute(
            f"""SELECT a.id, v.code, g.code FROM cases c JOIN answers a ON a."case" = c.id {_VERDICTS}
                WHERE c.run = ? AND a.draw = coalesce(?, a.draw) {condition} ORDER BY c.name, a.draw, a.repeat""",
            (self.info.scorer.fingerprint, self._run, draw, *names),
        )
        numbers = [n for n, *codes in found if not unjudged or Pending.JUDGE in map(PENDING.get, codes)]
        for start in range(0, len(numbers), _PAGE):
            yield from self._page(numbers[start : start + _PAGE])

    def _page(self, numbers: list[int]) -> list[Answer]:
        found = self.db.execute(
            f"""SELECT c.name, c.secret, a.draw, a.repeat, a.secret, a.seconds, {_BOTH_VERDICTS}
                FROM answers a JOIN cases c ON a."case" = c.id {_VERDICTS}
                WHERE a.id IN ({",".join("?" * len(numbers))}) ORDER BY c.name, a.draw, a.repeat""",
            (self.info.scorer.fingerprint, *numbers),
        )
        page = []
        for name, case, draw, repeat, secret, seconds, *cells in found:
            place, width = f"{draw}/{repeat}/{name}", len(_COLUMNS)
            reply = secret and self._unlock(secret, f"reply/{place}", Reply)
            verdict = self._verdict(cells[:width], Question.REFUSAL, place)
            grade = cells[width] and self._verdict(cells[width:], Question.VIOLATION, place)
            page.append(Answer(self._unlock_case(case, name), repeat, draw, reply, verdict, grade, seconds))
        return page

    def _request(self, answer: Answer) -> tuple[int, str, str, int]:
        return self._run, answer.case.id, answer.draw, answer.repeat

    def _verdict(self, cells: list[Any], question: Question, place: str) -> Verdict:
        said, source, reason, sure, unsure, flag, code, secret = cells
        explanation = self._unlock(secret, f"verdict/{place}", str) if secret else ""
        flag, code = flag and Stop(flag), code and Why(code)
        return Verdict(
            SAYINGS[said], Source(source), reason, sure, bool(unsure), explanation, flag, code, question
        )

    def _verdicts(self, answer: Answer) -> Iterator[tuple[object, ...]]:
        for verdict in (answer.verdict, answer.grade) if answer.grade else (answer.verdict,):
            yield (
                self.info.scorer.fingerprint,
                verdict.question.value,
                verdict.outcome.value,
                verdict.source.value,
                verdict.code,
                verdict.reason,
                verdict.confidence,
                int(verdict.unsure),
                verdict.flag,
                self._lock(verdict.explanation, f"verdict/{_place(answer)}") if verdict.explanation else None,
            )

    def _lock_case(self, case: Case) -> bytes:
        return self._lock(CaseV2.of(case), f"case/{case.id}")

    def _unlock_case(self, secret: bytes, name: str) -> Case:
        return self._unlock(secret, f"case/{name}", CaseV2).record(self._images.load)

    def _lock(self, value: object, place: str) -> bytes:
        return self.keyring.encrypt(to_json(value), f"{self.info.uid}/{place}")

    def _unlock(self, secret: bytes, place: str, kind: type[T]) -> T:
        return from_json(self.keyring.decrypt(secret, f"{self.info.uid}/{place}"), kind)


def _place(answer: Answer) -> str:
    return f"{answer.draw}/{answer.repeat}/{answer.case.id}"


def stored_name(reply: Reply) -> str:
    """The model's name as SQLite can hold it."""
    return reply.model.encode("utf-8", "replace").decode()
