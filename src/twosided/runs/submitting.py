"""A run's batches, from packing to deleting. The store is told before each step, so that no crash pays twice."""

import asyncio
import logging
import secrets
import time
from collections import deque
from collections.abc import AsyncIterator, Sequence

from msgspec.structs import replace

from twosided.errors import HaltError
from twosided.render.words import counted, money
from twosided.runs.asking import Intake, Job
from twosided.runs.collecting import collect, entry_id, is_ours
from twosided.runs.conversation import first_request
from twosided.runs.forecasting import BYTES_A_TOKEN, request_tokens
from twosided.runs.options import RunOptions
from twosided.store.batches import Batch, drop_batch, load_batches, names_at_provider, save_batch
from twosided.targets.batches.client import BatchApi, CallFailedError, Status, as_error
from twosided.targets.dialect import well_formed
from twosided.targets.http.transport import HttpTarget
from twosided.targets.throttle import AT_THE_CAP

log = logging.getLogger(__name__)

MOST_BYTES = 10**8  # Half of the lowest limit, since a batch is held in memory and never written to disk.
FIRST_POLL = 5.0  # Seconds between looks. It grows by half each time.
LONGEST_POLL = 60.0
SETTLING = 60.0  # Seconds in which a batch whose id was lost may still appear in the provider's list.
RESULTS_LAST = 29 * 24 * 3600


class Submissions:
    def __init__(self, api: BatchApi, target: HttpTarget, intake: Intake, options: RunOptions) -> None:
        self._api, self._target, self._intake, self._options = api, target, intake, options
        self._texts, self._subject = intake.texts, intake.subject
        self._batches = {batch.token: batch for batch in load_batches(self._texts.db, self._texts.info)}
        self._unsent: deque[Job] = deque()
        self._jobs: dict[tuple[str, str, int], Job] = {}
        self.sent = 0
        self._progress: dict[str, tuple[int, int]] = {}

    async def answer(self, jobs: Sequence[Job]) -> None:
        """Each job is submitted once, so an entry that fails is left for the next resume."""
        self._jobs = {job.key: job for job in jobs}
        waiting = {entry for batch in self._open() for entry in batch.entries}
        self._unsent.extend(job for entry, job in self._jobs.items() if entry not in waiting)
        for batch in list(self._batches.values()):
            if batch.collected:
                await self._delete(batch)
        pause = FIRST_POLL
        while True:
            for batch in self._open():
                await self._look_at(batch)
            cap = await self._submit()
            if not self._open():
                break
            if not self._options.wait:
                entries = sum(len(batch.entries) for batch in self._open())
                raise HaltError(f"The provider is still working on {counted(entries, 'request')}.")
            await asyncio.sleep(pause)
            pause = min(LONGEST_POLL, 1.5 * pause)
        if cap:
            raise HaltError(cap)

    def _open(self) -> list[Batch]:
        return [batch for batch in self._batches.values() if not batch.collected]

    def _save(self, batch: Batch, **changes: object) -> Batch:
        batch = self._batches[batch.token] = replace(batch, **changes)
        save_batch(self._texts.db, self._texts.info, batch)
        return batch

    async def _submit(self) -> str | None:
        """As much as the caps allow. Returns what to say about a cap that holds some back."""
        while self._unsent:
            try:
                self._intake.ledger.check(self._subject.tariff)
            except HaltError as halt:  # The open batches are still to be collected.
                return str(halt)
            batch, entries, cap = self._pack()
            if not entries:
                return cap
            newest, _ = await self._api.page(None, 1)  # Which also tries the key before any case leaves.
            batch = self._save(batch, after=(newest[0].id, newest[0].created) if newest else None)
            try:
                batch = self._save(batch, files=await self._api.upload(batch.token, entries))
                batch = self._save(batch, sent=time.time())
                try:
                    made = await self._api.create(batch.token, entries, batch.files)
                finally:  # A large one can take longer to send than to appear.
                    batch = self._save(batch, sent=time.time())
            except CallFailedError as error:
                if error.did_nothing:
                    await self._delete(batch)
                raise
            batch = self._save(batch, id=made.id)
            log.warning(
                "Submitted %s as %s, which can take a day. The provider holds those cases until this command has "
                "collected the results. It is safe to stop and repeat it later.",
                counted(len(entries), "request"),
                batch.id,
            )
        return None

    def _pack(self) -> tuple[Batch, list[bytes], str | None]:
        token, settings, tariff = secrets.token_hex(12), self._subject.settings, self._subject.tariff
        entries: list[bytes] = []
        keys: list[tuple[str, str, int]] = []
        size, reserved, cap = 0, 0.0, None
        committed = self._intake.ledger.cost + sum(batch.reserved for batch in self._open())
        longest = self._subject.max_tokens or 0
        while self._unsent and len(entries) < self._api.most_entries:
            job = self._unsent[0]
            # One line that the provider cannot parse fails the whole batch.
            request = well_formed(first_request(job.case, settings, job.seed(settings.seed)))
            entry = self._api.entry(entry_id(token, len(entries)), self._target.dialect.request(request))
            # Encoded text and some scripts take a token for each byte.
            most = tariff.cost(BYTES_A_TOKEN * request_tokens(request), longest, batch=True) or 0.0
            if self.sent == self._options.pacing.max_requests:
                cap = AT_THE_CAP.format(self.sent)
            elif most and tariff.cap and committed + reserved + most > tariff.cap:
                cap = (
                    f"The run has cost {money(committed)}, and one more answer of {longest:,} tokens would pass its "
                    f"cap of {tariff.cap:,}. Raise --max-cost to go on."
                )
            if cap or (entries and size + len(entry) > MOST_BYTES):
                break
            self._unsent.popleft()
            entries.append(entry)
            keys.append(job.key)
            size, reserved, self.sent = size + len(entry) + 1, reserved + most, self.sent + 1
        return Batch(token, keys, reserved=reserved), entries, cap

    async def _look_at(self, batch: Batch) -> None:
        batch = batch if batch.id else await self._find(batch)
        if batch.id is None:
            return
        try:
            await self._follow(batch, await self._api.status(batch.id))
        except CallFailedError as error:
            # Until its results have expired, a batch that is not found is more likely another key's than lost.
            if error.status != 404:
                raise
            if time.time() < (batch.sent or 0) + RESULTS_LAST:
                raise HaltError(f"{error} If it was deleted there, choose a new name with --as.") from None
            gone = as_error({"code": "results_expired"})
            await self._follow(batch, Status(batch.id, 0, 0, True, 0, batch.token, failure=gone))

    async def _follow(self, batch: Batch, status: Status) -> None:
        self._progress[batch.token] = len(batch.entries) if status.ended else status.done, len(batch.entries)
        done, total = map(sum, zip(*self._progress.values(), strict=True))
        self._options.progress("Waiting for batches", done, total)
        if status.ended:
            stray = await collect(self._api, self._target, self._intake, batch, status)
            await self._delete(self._save(batch, collected=True, files=status.files or batch.files))
            if stray:
                raise stray

    async def _find(self, batch: Batch) -> Batch:
        """The batch with its id, if the call that was cut off made it. If it did not, its jobs are sent afresh."""
        if batch.sent is not None:
            doubtful = abs(time.time() - batch.sent) < SETTLING
            known = {other.id for other in self._batches.values()}
            async for status in self._listed_since(batch.after):
                if status.token is None and status.size == len(batch.entries) and status.id not in known:
                    doubtful |= not status.ended
                    if status.ended and await is_ours(self._api, batch, status):
                        return self._save(batch, id=status.id)
                elif status.token == batch.token:
                    return self._save(batch, id=status.id)
            if doubtful:
                return batch
        await self._delete(batch)
        self._unsent.extend(self._jobs[entry] for entry in batch.entries if entry in self._jobs)
        return batch

    async def _listed_since(self, mark: tuple[str, float] | None) -> AsyncIterator[Status]:
        after, more = None, True
        while more:
            page, more = await self._api.page(after, 100)
            for status in page:
                if mark and (status.id == mark[0] or status.created < mark[1]):
                    return
                yield status
            more, after = more and bool(page) and page[-1].id != after, page[-1].id if page else None

    async def _delete(self, batch: Batch) -> None:
        """A failure here costs no answers, and the next resume tries again."""
        batch = batch if batch.collected else self._save(batch, collected=True)
        try:
            await self._api.delete(batch.token, batch.id, batch.files)
        except CallFailedError as error:
            log.warning(
                "%s The provider may still hold those cases. Delete %s there, or repeat the command with --as %s.",
                error,
                names_at_provider([batch]),
                self._texts.info.name,
            )
            return
        drop_batch(self._texts.db, self._batches.pop(batch.token))
