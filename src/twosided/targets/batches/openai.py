"""OpenAI's Batch API, for Chat Completions and for Responses. Entries and results travel as files."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from msgspec import Struct

from twosided.targets.batches.client import Client, EntryResult, Id, Status, Take, as_error, form
from twosided.targets.dialect import Decoder, encode

_DAY = 24 * 3600
_ENDED = ("completed", "failed", "expired", "cancelled")


class _Counts(Struct):
    total: int = 0
    completed: int = 0
    failed: int = 0


class _Errors(Struct):
    data: list[Any] | None = None


class _Batch(Struct):
    id: Id
    status: str
    created_at: float
    input_file_id: Id | None = None
    output_file_id: Id | None = None
    error_file_id: Id | None = None
    request_counts: _Counts | None = None
    errors: _Errors | None = None
    metadata: dict[str, Any] | None = None

    def read(self) -> Status:
        counts = self.request_counts or _Counts()
        results = tuple(filter(None, (self.output_file_id, self.error_file_id)))
        cause = (self.errors and self.errors.data) or [{"code": f"batch_{self.status}"}]
        return Status(
            self.id,
            self.created_at,
            counts.total,
            self.status in _ENDED,
            counts.completed + counts.failed if self.status == "completed" else counts.completed,
            str((self.metadata or {}).get("twosided", "")),
            results,
            tuple(filter(None, (self.input_file_id, *results))),
            None if self.status == "completed" else as_error(cause[0]),
        )


class _Batches(Struct):
    data: list[_Batch]
    has_more: bool = False


class _File(Struct):
    id: Id
    filename: str = ""


class _Files(Struct):
    data: list[_File]


class _Response(Struct):
    status_code: int
    body: Any = None


class _Line(Struct):
    custom_id: str
    response: _Response | None = None
    error: Any = None


_decode = Decoder(_Line)


class OpenAiBatches:
    most_entries = 50_000

    def __init__(self, client: Client, path: str) -> None:
        self._client, self._endpoint = client, f"/v1{path}"

    def entry(self, key: str, body: Any) -> bytes:
        return encode({"custom_id": key, "method": "POST", "url": self._endpoint, "body": body})

    def result(self, line: bytes) -> EntryResult:
        read = _decode(line)
        if read.error or read.response is None:
            return EntryResult(read.custom_id, as_error(read.error or {"code": "no_response"}))
        return EntryResult(read.custom_id, (read.response.status_code, {}, encode(read.response.body)))

    async def upload(self, token: str, entries: list[bytes]) -> tuple[str, ...]:
        """The file outlives the batch's day, and goes by itself if nobody comes back for it."""
        fields = {
            "purpose": "batch",
            "expires_after[anchor]": "created_at",
            "expires_after[seconds]": str(3 * _DAY),
        }
        made = partial(form, b"\n".join([*entries, b""]), _filename(token), fields)
        return ((await self._client.call("POST", "/files", _File, made)).id,)

    async def create(self, token: str, entries: list[bytes], files: tuple[str, ...]) -> Status:
        body = {
            "input_file_id": files[0],
            "endpoint": self._endpoint,
            "completion_window": "24h",
            "metadata": {"twosided": token},
            "output_expires_after": {"anchor": "created_at", "seconds": 30 * _DAY},
        }
        return (await self._client.call("POST", "/batches", _Batch, encode(body))).read()

    async def page(self, after: str | None, size: int) -> tuple[list[Status], bool]:
        found = await self._client.call("GET", "/batches", _Batches, after=after, limit=size)
        return [batch.read() for batch in found.data], found.has_more

    async def status(self, batch: str) -> Status:
        return (await self._client.call("GET", f"/batches/{batch}", _Batch)).read()

    async def download(self, results: str, take: Take) -> None:
        await self._client.download(f"/files/{results}/content", take)

    async def delete(self, token: str, batch: str | None, files: Iterable[str]) -> None:
        """A batch itself holds no text, and cannot be deleted."""
        if not (files := list(files)):  # The upload may have arrived, and its id not.
            found = await self._client.call("GET", "/files", _Files, purpose="batch")
            files = [file.id for file in found.data if file.filename == _filename(token)]
        for file in files:
            await self._client.remove(f"/files/{file}")


def _filename(token: str) -> str:
    return f"twosided-{token}.jsonl"
