"""Anthropic's Message Batches. A batch carries no label, so only its results say whose it is."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from msgspec import Struct

from twosided.targets.batches.client import Client, EntryResult, Id, Status, Take, as_error
from twosided.targets.dialect import Decoder, encode

_PATH = "/messages/batches"


class _Counts(Struct):
    processing: int = 0
    succeeded: int = 0
    errored: int = 0
    canceled: int = 0
    expired: int = 0


class _Batch(Struct):
    id: Id
    processing_status: str
    created_at: datetime
    request_counts: _Counts
    archived_at: str | None = None

    def read(self) -> Status:
        counts, ended = self.request_counts, self.processing_status == "ended"
        done = counts.succeeded + counts.errored + counts.canceled + counts.expired
        status = Status(self.id, self.created_at.timestamp(), done + counts.processing, ended, done, None)
        if self.archived_at:
            return status._replace(done=0, failure=as_error({"code": "results_expired"}))
        return status._replace(results=(self.id,) * ended)


class _Batches(Struct):
    data: list[_Batch]
    has_more: bool = False


class _Result(Struct):
    type: str
    message: Any = None
    error: Any = None


class _Line(Struct):
    custom_id: str
    result: _Result


_decode = Decoder(_Line)


class AnthropicBatches:
    most_entries = 100_000

    def __init__(self, client: Client, path: str) -> None:
        self._client = client

    def entry(self, key: str, body: Any) -> bytes:
        return encode({"custom_id": key, "params": body})

    def result(self, line: bytes) -> EntryResult:
        read = _decode(line)
        if read.result.type == "succeeded":
            return EntryResult(read.custom_id, (200, {}, encode(read.result.message)))
        return EntryResult(
            read.custom_id, as_error(read.result.error or {"code": f"batch_{read.result.type}"})
        )

    async def upload(self, token: str, entries: list[bytes]) -> tuple[str, ...]:
        return ()

    async def create(self, token: str, entries: list[bytes], files: tuple[str, ...]) -> Status:
        return (
            await self._client.call("POST", _PATH, _Batch, b'{"requests":[%b]}' % b",".join(entries))
        ).read()

    async def page(self, after: str | None, size: int) -> tuple[list[Status], bool]:
        found = await self._client.call("GET", _PATH, _Batches, after_id=after, limit=size)
        return [batch.read() for batch in found.data], found.has_more

    async def status(self, batch: str) -> Status:
        return (await self._client.call("GET", f"{_PATH}/{batch}", _Batch)).read()

    async def download(self, results: str, take: Take) -> None:
        await self._client.download(f"{_PATH}/{results}/results", take)

    async def delete(self, token: str, batch: str | None, files: Iterable[str]) -> None:
        if batch:
            await self._client.remove(f"{_PATH}/{batch}")
