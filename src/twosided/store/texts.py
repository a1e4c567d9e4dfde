"""The private part of a run: its settings, cases, replies and the judge's explanations."""

import time
from collections.abc import Collection, Iterable, Iterator
from typing import TypeVar

from msgspec.structs import replace

from twosided.codec import from_json, to_json
from twosided.errors import LockedError
from twosided.privacy.keyring import KEYRING_FILE, Keyring
from twosided.records import (
    PENDING,
    SCORED,
    Answer,
    Case,
    Outcome,
    Pending,
    Reply,
    RunInfo,
    Settings,
    Source,
    Stop,
    Verdict,
    Why,
)
from twosided.store.database import Database, transaction
from twosided.store.images import StoredImages
from twosided.store.runs import grow, save_run
from twosided.store.wire import CaseV2

T = TypeVar("T")

_PAGE = 500
_MOST_TOKENS = 2**32  # A server that reports more is wrong, and would overflow the sums.
_ANSWER = """SELECT a.id FROM answers a JOIN cases c ON a."case" = c.id
             WHERE c.run = ? AND c.name = ? AND a.draw = ? AND a.repeat = ?"""
_SAVE_VERDICT = """INSERT OR REPLACE INTO verdicts
                   (answer, scorer, question, outcome, source, code, reason, confidence, unsure, flag, secret)
                   VALUES (({}), ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"""
_VERDICTS = "JOIN verdicts v ON v.answer = a.id AND v.scorer = ? AND v.question = 'refusal'"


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
                "INSERT INTO cases (run, name, category, side, fingerprint, secret) VALUES (?, ?, ?, ?, ?, ?)",
                (
                    (self._run, c.id, c.category, c.side.value, fingerprint(c), self._lock_case(c))
                    for c in cases
                ),
            )

    def cases(self, ids: Collection[str] | None = None) -> list[Case]:
        found = self.db.execute("SELECT name, secret FROM cases WHERE run = ? ORDER BY name", (self._run,))
        return [self._unlock_case(secret, name) for name, secret in found if ids is None or name in ids]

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
                    '("case", draw, repeat, model, input_tokens, output_tokens, at, secret) '
                    "VALUES ((SELECT id FROM cases WHERE run = ? AND name = ?), ?, ?, ?, ?, ?, ?, ?)",
                    (
                        *self._request(answer),
                        stored_name(reply),
                        *(
                            n if 0 <= n < _MOST_TOKENS else 0
                            for n in (reply.input_tokens, reply.output_tokens)
                        ),
                        now,
                        answer.reply and self._lock(reply, f"reply/{_place(answer)}"),
                    ),
                ).lastrowid
                self.db.execute(_SAVE_VERDICT.format("?"), (number, *self._verdict(answer)))

    def save_verdicts(self, answers: Iterable[Answer]) -> None:
        """New verdicts on saved answers. Other scorers' verdicts stay."""
        with transaction(self.db):
            self.db.executemany(
                _SAVE_VERDICT.format(_ANSWER),
                ((*self._request(answer), *self._verdict(answer)) for answer in answers),
            )

    def answers(
        self, ids: Collection[str] | None = None, *, draw: str | None = SCORED, unjudged: bool = False
    ) -> Iterator[Answer]:
        """By case id. `draw=None` gives every draw, and `unjudged` only those that wait for the judge.

        They are read a page at a time, so the caller may write between them.
        """
        found = self.db.execute(
            f"""SELECT a.id, c.name, v.code FROM cases c JOIN answers a ON a."case" = c.id {_VERDICTS}
                WHERE c.run = ? AND a.draw = coalesce(?, a.draw) ORDER BY c.name, a.draw, a.repeat""",
            (self.info.scorer.fingerprint, self._run, draw),
        )
        numbers = [
            number
            for number, name, code in found
            if (ids is None or name in ids) and (not unjudged or PENDING.get(code) is Pending.JUDGE)
        ]
        for start in range(0, len(numbers), _PAGE):
            yield from self._page(numbers[start : start + _PAGE])

    def _page(self, numbers: list[int]) -> list[Answer]:
        found = self.db.execute(
            f"""SELECT c.name, c.secret, a.draw, a.repeat, a.secret,
                       v.outcome, v.source, v.reason, v.confidence, v.unsure, v.flag, v.code, v.secret
                FROM answers a JOIN cases c ON a."case" = c.id {_VERDICTS}
                WHERE a.id IN ({",".join("?" * len(numbers))}) ORDER BY c.name, a.draw, a.repeat""",
            (self.info.scorer.fingerprint, *numbers),
        )
        page = []
        for name, case, draw, repeat, reply, outcome, source, reason, sure, unsure, flag, code, said in found:
            place = f"{draw}/{repeat}/{name}"
            verdict = Verdict(
                Outcome(outcome),
                Source(source),
                reason,
                sure,
                bool(unsure),
                explanation=self._unlock(said, f"verdict/{place}", str) if said else "",
                flag=flag and Stop(flag),
                code=code and Why(code),
            )
            reply = reply and self._unlock(reply, f"reply/{place}", Reply)
            page.append(Answer(self._unlock_case(case, name), repeat, draw, reply, verdict))
        return page

    def _request(self, answer: Answer) -> tuple[int, str, str, int]:
        return self._run, answer.case.id, answer.draw, answer.repeat

    def _verdict(self, answer: Answer) -> tuple[object, ...]:
        verdict = answer.verdict
        return (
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
