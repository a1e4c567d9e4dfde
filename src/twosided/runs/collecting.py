"""Storing the results of a batch that has ended. They are joined by their ids, never by their order."""

import logging
import re
from collections import Counter
from contextlib import suppress

from msgspec.structs import replace

from twosided.errors import HaltError
from twosided.records import Episode, Reply, Request, Stop
from twosided.records.spending import MODEL
from twosided.render.words import counted
from twosided.runs.asking import Arrival, Intake, Job, OtherModelError
from twosided.runs.conversation import first_request
from twosided.store import runs
from twosided.store.batches import Batch
from twosided.targets.batches.client import BatchApi, Status
from twosided.targets.failures import Failure, Kind
from twosided.targets.http.connection import Response
from twosided.targets.http.transport import HttpTarget
from twosided.targets.retrying import GREETING
from twosided.targets.served import without_echo

log = logging.getLogger(__name__)

_TOGETHER = 128  # Answers in one commit.
_MISSING = Failure(Kind.FAULT, "no readable result in the batch")


def entry_id(token: str, place: int) -> str:
    return f"{token}-{place}"


class _SeenEnoughError(Exception):
    pass


async def is_ours(api: BatchApi, batch: Batch, status: Status) -> bool:
    """By the id in its first result. Nothing more of someone else's batch is read, and nothing is kept."""
    keys = []

    async def take(line: bytes) -> None:
        with suppress(ValueError, RecursionError):
            keys.append(api.result(line).key)
            raise _SeenEnoughError

    with suppress(_SeenEnoughError):
        for results in status.results:
            await api.download(results, take)
    return any(key.startswith(batch.token) for key in keys)


async def collect(
    api: BatchApi, target: HttpTarget, intake: Intake, batch: Batch, status: Status
) -> OtherModelError | None:
    """Give every entry an answer or an error. It can be repeated after a crash, and stores no answer twice."""
    collection = _Collection(api, target, intake, batch)
    try:
        for results in status.results:
            await api.download(results, collection.take)
    finally:
        collection.commit()
    if len(collection.seen) < status.done:
        raise HaltError(
            f"The results of {status.id} are incomplete: {len(collection.seen):,} of {status.done:,} came."
        )
    await collection.close(status.failure)
    return collection.stray


class _Collection:
    def __init__(self, api: BatchApi, target: HttpTarget, intake: Intake, batch: Batch) -> None:
        self._api, self._target, self._intake = api, target, intake
        texts = intake.texts
        cases = {case.id: case for case in texts.cases({name for name, _, _ in batch.entries})}
        answered = {
            draw: runs.answered(texts.db, texts.info, draw) for draw in {draw for _, draw, _ in batch.entries}
        }
        self._wanted = {
            entry_id(batch.token, place): Job(cases[name], draw, repeat)
            for place, (name, draw, repeat) in enumerate(batch.entries)
            if name in cases and (name, repeat) not in answered[draw]
        }
        self._arrived: list[Arrival] = []
        self._flagged: list[tuple[Job, Request, Failure]] = []
        self._failures: Counter[str] = Counter()
        self._ids = re.compile(rf"{batch.token}-\d+")
        self.seen: set[str] = set()  # The entries whose lines came whole, even if they cannot be read.
        self.stray: OtherModelError | None = None

    async def take(self, line: bytes) -> None:
        try:
            key, response = self._api.result(line)
        except (ValueError, RecursionError):
            if line.endswith(b"\n"):
                self.seen.update(self._ids.findall(line.decode(errors="replace"))[:1])
            return
        self.seen.update(self._ids.findall(key))
        if job := self._wanted.pop(key, None):
            self._read(job, response)

    async def close(self, failure: Response | None) -> None:
        """The entries without a result get the batch's failure, which is never a block of any one of them."""
        cause = self._target.read(failure, Request(())) if failure else _MISSING
        for job in self._wanted.values():
            self._fail(job, cause)
        works = bool(self._flagged) and await self._account_works()
        for job, request, flag in self._flagged:
            if works:
                self._add(job, without_echo(flag.as_block(), request))
            else:
                self._fail(job, flag)
        self.commit()
        for cause_, times in self._failures.most_common(3):
            log.warning("%s of the batch failed: %s", counted(times, "entry", "entries"), cause_)

    async def _account_works(self) -> bool:
        with suppress(HaltError):
            async with self._target.connect() as ask:
                return (await ask(Request(GREETING))).stop is not Stop.ERROR
        return False

    def _read(self, job: Job, response: Response) -> None:
        request = first_request(job.case, self._intake.subject.settings, None)
        result = self._target.read(response, request)
        if isinstance(result, Reply):
            self._add(job, replace(without_echo(result, request), native=""))
        elif result.kind is Kind.FLAGGED:
            self._flagged.append((job, request, result))
        else:
            self._fail(job, result)

    def _fail(self, job: Job, cause: Reply | Failure) -> None:
        detail = cause.detail.replace("error in the reply ", "")
        self._failures[f"{detail}. {cause.advice if isinstance(cause, Failure) else ''}".strip()] += 1
        self._add(job, Reply(stop=Stop.ERROR, error=cause.error, detail=detail))

    def _add(self, job: Job, reply: Reply) -> None:
        episode = Episode(job.case, reply)
        self.stray = self.stray or self._intake.stray(episode)
        self._arrived.append((job, episode, None))
        if len(self._arrived) >= _TOGETHER:
            self.commit()

    def commit(self) -> None:
        arrived, self._arrived = self._arrived, []
        for _, episode, _ in arrived:
            self._intake.ledger.add(MODEL, self._intake.subject.tariff, episode.reply, batch=True)
        if arrived:
            self._intake.commit(arrived)
