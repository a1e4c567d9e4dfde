"""Asking a model for answers, and committing each one before its worker asks for another."""

import asyncio
import time
import zlib
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from twosided.errors import HaltError
from twosided.readers.problems import list_names
from twosided.records import SCORED, STRAY, Answer, Case, Episode, Progress, no_progress
from twosided.runs.concurrency import work_through
from twosided.runs.conversation import converse
from twosided.runs.judging import judge_stored
from twosided.runs.subjects import Subject
from twosided.scoring.cascade import Scorer
from twosided.store import runs
from twosided.store.texts import RunTexts, stored_name

_BATCH = 32  # Enough to share the cost of scoring. More would keep the first workers waiting for the last.


class Job(NamedTuple):
    case: Case
    draw: str
    repeat: int

    def seed(self, first: int | None) -> int | None:
        """One seed for every repeat would give the same answer each time, and make noise look like certainty."""
        offset = 0 if self.draw == SCORED else zlib.crc32(self.draw.encode())
        return None if first is None else (first + offset + self.repeat) % 2**31


class OtherModelError(HaltError):
    """The server names another model than it did for the answers that these were to join."""


def missing_jobs(texts: RunTexts, cases: Iterable[Case], draw: str, repeats: int) -> list[Job]:
    """The requests of a draw that have no answer yet, or only an error."""
    done = runs.answered(texts.db, texts.info, draw)
    return [Job(case, draw, n) for case in cases for n in range(repeats) if (case.id, n) not in done]


async def ask_and_score(
    texts: RunTexts,
    subject: Subject,
    scorer: Scorer,
    jobs: Sequence[Job],
    *,
    served: Collection[str],
    workers: int,
    progress: Progress = no_progress,
) -> None:
    """Store an answer and a verdict for each job. `scorer` is the run's own, and the caller holds its lock.

    `served` are the names that the server gave this version before, if any. Another name stops the asking.
    """
    subject.check_needs(job.case for job in jobs)
    started = time.monotonic()
    try:
        if jobs:
            await _ask(texts, subject, scorer, jobs, served, workers, progress)
        await judge_stored(texts, scorer, workers, progress)
    finally:
        if jobs:
            _record_usage(texts, time.monotonic() - started)


async def _ask(
    texts: RunTexts,
    subject: Subject,
    scorer: Scorer,
    jobs: Sequence[Job],
    served: Collection[str],
    workers: int,
    progress: Progress,
) -> None:
    arrived: list[tuple[Job, Episode, float]] = []
    settings = subject.settings
    done = 0

    def commit() -> None:
        nonlocal arrived, done
        batch, arrived = arrived[:_BATCH], arrived[_BATCH:]
        done += len(batch)
        verdicts = scorer.screen([episode for _, episode, _ in batch])
        texts.save_answers(
            [
                Answer(job.case, job.repeat, job.draw, episode.reply, verdict, scorer.grade(episode), took)
                for (job, episode, took), verdict in zip(batch, verdicts, strict=True)
            ]
        )
        progress("Asking", done, len(jobs))

    async with subject.target.connect() as ask:

        async def handle(job: Job) -> None:
            started = time.monotonic()
            episode = await converse(ask, job.case, settings, job.seed(settings.seed))
            took = round(time.monotonic() - started, 3)
            names = (stored_name(step) for step in episode.reply.steps)
            stray = next((name for name in names if served and name and name not in served), None)
            arrived.append((job._replace(draw=STRAY + job.draw) if stray else job, episode, took))
            place = done + len(arrived)
            try:
                await asyncio.sleep(0)  # Replies that arrived together share one scoring pass and one commit.
            finally:
                while done < place:
                    commit()
            if stray:
                raise OtherModelError(
                    f"The server now reports the model {list_names([stray])}, and it was {list_names(sorted(served))}. "
                    "Its answers are saved apart, since one run cannot mix two versions."
                )

        progress("Asking", 0, len(jobs))
        # While the first requests are on their way.
        asyncio.get_running_loop().call_later(0.1, scorer.warm_up)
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
