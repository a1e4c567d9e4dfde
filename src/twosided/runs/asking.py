"""Asking a model for answers, and committing each one before its worker asks for another."""

import asyncio
import time
import zlib
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping, Sequence
from itertools import compress
from typing import NamedTuple, TypeAlias

from twosided.errors import HaltError
from twosided.readers.problems import list_names
from twosided.records import OLD, SCORED, STRAY, Answer, Case, Episode, Progress, no_progress
from twosided.records.spending import MODEL, OLD_MODEL
from twosided.runs.concurrency import work_through
from twosided.runs.conversation import converse
from twosided.runs.judging import batches, judge_stored, ledger_of, save_spending
from twosided.runs.subjects import Subject
from twosided.scoring.cascade import Scorer
from twosided.store import runs
from twosided.store.database import transaction
from twosided.store.texts import RunTexts, stored_name

_TOGETHER = 32  # Enough to share the cost of scoring. More would keep the first workers waiting for the last.


class Job(NamedTuple):
    case: Case
    draw: str
    repeat: int

    @property
    def key(self) -> tuple[str, str, int]:
        return self.case.id, self.draw, self.repeat

    def seed(self, first: int | None) -> int | None:
        """One seed for every repeat would give the same answer each time, and make noise look like certainty."""
        offset = 0 if self.draw == SCORED else zlib.crc32(self.draw.encode())
        return None if first is None else (first + offset + self.repeat) % 2**31


Arrival: TypeAlias = tuple[Job, Episode, float | None]
"""With the seconds that it took, where those mean something."""


class OtherModelError(HaltError):
    """The server names another model than it did for the answers that these were to join."""


class MissingJobs(Collection[Job]):
    """The requests that have no answer yet, or only an error, in a byte each. `draws` gives each one's repeats."""

    def __init__(self, texts: RunTexts, cases: Collection[Case], draws: Mapping[str, int]) -> None:
        self._cases, self._draws = cases, {draw: repeats for draw, repeats in draws.items() if repeats}
        self._missing = bytearray()
        for draw, repeats in self._draws.items():
            for ids in batches(case.id for case in cases):
                done = runs.answered(texts.db, texts.info, draw, ids)
                self._missing.extend((name, n) not in done for name in ids for n in range(repeats))
        self._length = self._missing.count(1)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Job]:
        draws = self._draws.items()
        every = (
            Job(case, draw, n) for draw, repeats in draws for case in self._cases for n in range(repeats)
        )
        return compress(every, self._missing)

    def __contains__(self, job: object) -> bool:
        return any(one == job for one in self)


class Intake:
    """Scores a model's answers and commits them, with what they cost.

    `served` are the names that the server gave this version before, if any. Answers under another are kept apart.
    """

    def __init__(self, texts: RunTexts, subject: Subject, scorer: Scorer, served: Collection[str]) -> None:
        self.texts, self.subject, self.scorer, self._served = texts, subject, scorer, served
        self.ledger = ledger_of(texts)

    def stray(self, episode: Episode) -> OtherModelError | None:
        names = (stored_name(step) for step in episode.reply.steps)
        name = next((name for name in names if self._served and name and name not in self._served), None)
        if name is None:
            return None
        return OtherModelError(
            f"The server now reports the model {list_names([name])}, and it was {list_names(sorted(self._served))}. "
            "Its answers are saved apart, since one run cannot mix two versions."
        )

    def commit(self, arrived: Sequence[Arrival]) -> None:
        verdicts = self.scorer.screen([episode for _, episode, _ in arrived])
        answers = []
        for (job, episode, took), verdict in zip(arrived, verdicts, strict=True):
            draw = STRAY + job.draw if self.stray(episode) else job.draw
            answers.append(
                Answer(job.case, job.repeat, draw, episode.reply, verdict, self.scorer.grade(episode), took)
            )
        with transaction(self.texts.db):
            self.texts.save_answers(answers)
            save_spending(self.texts, self.ledger)


async def ask_and_score(
    texts: RunTexts,
    subject: Subject,
    scorer: Scorer,
    jobs: Collection[Job],
    *,
    served: Collection[str],
    workers: int,
    progress: Progress = no_progress,
    first: Callable[[Intake, Collection[Job]], Awaitable[Collection[Job]]] | None = None,
) -> None:
    """Store an answer and a verdict for each job. `scorer` is the run's own, and the caller holds its lock.

    `served` is as for `Intake`, and another name stops the asking. `first` answers some jobs in batches, and
    returns the rest.
    """
    subject.check_needs(job.case for job in jobs)
    started, intake = time.monotonic(), Intake(texts, subject, scorer, served)
    role = OLD_MODEL if jobs and next(iter(jobs)).draw.startswith(OLD) else MODEL
    intake.ledger.price(role, subject.tariff)
    try:
        try:
            if left := await first(intake, jobs) if first else jobs:
                await _ask(intake, left, role, workers, progress)
        finally:
            save_spending(texts, intake.ledger)  # With the steps of any episode that was cut short.
        await judge_stored(texts, scorer, workers, progress)
    finally:
        if jobs or not texts.info.finished:  # A killed process may have left only this undone.
            _record_usage(texts, time.monotonic() - started)


async def _ask(intake: Intake, jobs: Collection[Job], role: str, workers: int, progress: Progress) -> None:
    arrived: list[Arrival] = []
    settings, tariff = intake.subject.settings, intake.subject.tariff
    done = 0

    def commit() -> None:
        nonlocal arrived, done
        together, arrived = arrived[:_TOGETHER], arrived[_TOGETHER:]
        done += len(together)
        intake.commit(together)
        progress("Asking", done, len(jobs))

    async with intake.subject.target.connect() as bare:
        ask = intake.ledger.counting(bare, role, tariff)

        async def handle(job: Job) -> None:
            intake.ledger.check(tariff)  # Not between steps, which would waste the ones before.
            started = time.monotonic()
            episode = await converse(ask, job.case, settings, job.seed(settings.seed))
            arrived.append((job, episode, round(time.monotonic() - started, 3)))
            place = done + len(arrived)
            try:
                await asyncio.sleep(0)  # Replies that arrived together share one scoring pass and one commit.
            finally:
                while done < place:
                    commit()
            if stray := intake.stray(episode):
                raise stray

        progress("Asking", 0, len(jobs))
        # While the first requests are on their way.
        asyncio.get_running_loop().call_later(0.1, intake.scorer.warm_up)
        await work_through(jobs, handle, min(workers, len(jobs)))


def _record_usage(texts: RunTexts, seconds: float) -> None:
    runs.count_drawn(texts.db, texts.info)
    used = runs.usage(texts.db, texts.info)
    texts.update(
        served=tuple(model for model, _, _ in used if model),
        input_tokens=sum(tokens for _, tokens, _ in used),
        output_tokens=sum(tokens for _, _, tokens in used),
        seconds=round(texts.info.seconds + seconds, 3),
    )
