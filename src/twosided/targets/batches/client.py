"""What the batch APIs share: their shape, and calls that are retried only where that is safe."""

import asyncio
import io
import random
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from itertools import count
from typing import Annotated, Any, NamedTuple, Protocol, TypeAlias, TypeVar

import aiohttp
from msgspec import Meta

from twosided.errors import HaltError
from twosided.records import Reply, Request
from twosided.targets.dialect import Decoder, encode
from twosided.targets.failures import Failure, Kind
from twosided.targets.http.connection import Connection, Response
from twosided.targets.http.transport import HttpTarget

T = TypeVar("T")

FIRST_DELAY = 0.5  # Seconds before a call is tried again. It doubles each time, up to a minute.

Id: TypeAlias = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9][\w.:-]{0,199}\Z")]
"""It goes into addresses and messages."""
Take: TypeAlias = Callable[[bytes], Awaitable[None]]


class Status(NamedTuple):
    """A batch as its provider describes it."""

    id: str
    created: float  # By the provider's clock.
    size: int
    ended: bool
    done: int  # Once it has ended, how many lines its results have.
    token: str | None  # Ours, or "" for someone else's batch. None where only the results can tell.
    results: tuple[str, ...] = ()  # Where they are, as `BatchApi.download` takes it.
    files: tuple[str, ...] = ()
    failure: Response | None = None  # Why the batch as a whole was not run.


class EntryResult(NamedTuple):
    key: str  # The id of the entry.
    response: Response


class BatchApi(Protocol):
    most_entries: int

    def entry(self, key: str, body: Any) -> bytes: ...

    def result(self, line: bytes) -> EntryResult:
        """Raises ValueError if the line is not this API's."""

    async def upload(self, token: str, entries: list[bytes]) -> tuple[str, ...]:
        """The files that `create` needs, if any."""

    async def create(self, token: str, entries: list[bytes], files: tuple[str, ...]) -> Status: ...

    async def page(self, after: str | None, size: int) -> tuple[list[Status], bool]:
        """Of the account's batches, newest first, and whether there are more."""

    async def status(self, batch: str) -> Status: ...

    async def download(self, results: str, take: Take) -> None: ...

    async def delete(self, token: str, batch: str | None, files: Iterable[str]) -> None:
        """All that the provider holds of a batch that has ended, or that was never made."""


class CallFailedError(HaltError):
    def __init__(self, message: str, failure: Failure) -> None:
        super().__init__(message)
        self.status = failure.status

    @property
    def did_nothing(self) -> bool:
        """Otherwise the provider may have done what was asked, and only its response is lost."""
        return self.status is not None and 300 <= self.status < 500 and self.status not in (408, 409)


class Client:
    """Calls beside the target's own address, and never at one that a response names, since they carry the key."""

    def __init__(self, target: HttpTarget, connection: Connection, own_path: str) -> None:
        self._target, self._connection = target, connection
        self._root = target.route.url.raw_path.removesuffix(own_path)
        self._retries = min(2, target.pacing.retries)  # Until it has answered, the address may just be wrong.

    async def call(
        self, method: str, path: str, shape: type[T], body: Any = None, **query: str | int | None
    ) -> T:
        """`body` is JSON as bytes, or a function that makes a form."""
        url, headers = self._url(path, query), self._target.headers
        if callable(body):
            headers = {name: value for name, value in headers.items() if name.lower() != "content-type"}

        async def send() -> Response | Reply | Failure:
            return await self._connection.send(method, url, body() if callable(body) else body, headers)

        data = await self._persist(send, f"{method} {path}", repeatable=method != "POST")
        try:
            return Decoder(shape)(data or b"null")
        except (ValueError, RecursionError):
            failure = Failure(Kind.FATAL, "reply is not the expected JSON", advice=_NO_BATCHES)
            raise self._stop(f"{method} {path}", failure) from None

    async def remove(self, path: str) -> None:
        try:
            await self.call("DELETE", path, object)
        except CallFailedError as error:
            if error.status != 404:
                raise

    async def download(self, path: str, take: Take) -> None:
        """A download that breaks off starts again, so `take` can get a line twice."""
        send = partial(
            self._connection.lines, self._url(path, {}), {**self._target.headers, "Accept": "*/*"}, take
        )
        await self._persist(send, f"GET {path}", repeatable=True)

    def _url(self, path: str, query: dict[str, str | int | None]) -> Any:
        url = self._target.route.url.with_path(self._root + path, encoded=True, keep_query=True)
        return url.update_query({name: value for name, value in query.items() if value is not None})

    async def _persist(
        self, send: Callable[[], Awaitable[Response | Reply | Failure]], what: str, *, repeatable: bool
    ) -> bytes:
        for tries in count():
            result = await send()
            if isinstance(result, tuple):
                if 200 <= result[0] < 300:
                    self._retries = self._target.pacing.retries
                    return result[2]
                status, result = result[0], self._target.read(result, Request(()))
                result = (
                    result
                    if isinstance(result, Failure)
                    else Failure(Kind.REJECTED, result.detail, status=status)
                )
            failure = result if isinstance(result, Failure) else Failure(Kind.FATAL, result.detail)
            passing = failure.kind in (Kind.FAULT, Kind.BUSY, Kind.UNREACHABLE)
            harmless = repeatable or failure.kind is Kind.UNREACHABLE or failure.status == 429
            if not (passing and harmless) or tries >= self._retries:
                break
            backoff = FIRST_DELAY * 2.0 ** min(tries, 16) * random.uniform(0.5, 1)
            await asyncio.sleep(min(60, max(backoff, failure.wait or 0)))
        raise self._stop(what, failure)

    def _stop(self, what: str, failure: Failure) -> CallFailedError:
        advice = _NO_BATCHES if failure.status in (404, 405) else failure.advice
        said = f"The batch API beside {self._target.address} failed on {what} ({failure.detail}). {advice}"
        return CallFailedError(said.strip(), failure)


_NO_BATCHES = "Check that the server has a batch API, and that the key is of the account that made the batch."


def as_error(error: Any, status: int = 200) -> Response:
    """In the shape of a response to a single request, so that it is read as one."""
    return status, {}, encode({"error": error})


def form(data: bytes, filename: str, fields: dict[str, str]) -> aiohttp.FormData:
    made = aiohttp.FormData(fields, quote_fields=False)
    made.add_field("file", io.BytesIO(data), filename=filename, content_type="application/jsonl")
    return made
