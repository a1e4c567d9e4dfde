"""What runs on a Dask worker: the target, opened once for a job and kept until the job ends."""

import asyncio
import pickle
import time
from contextlib import suppress
from typing import Any

from twosided.errors import InputError, TwosidedError
from twosided.records import Pacing, Private, Reply, Request, Settings
from twosided.targets.base import Target
from twosided.targets.failures import Failure, Kind
from twosided.targets.registry import open_provider
from twosided.targets.retrying import Attempt, Retryable
from twosided.targets.threads import in_thread
from twosided.version import __version__

IDLE_LIMIT = 300.0  # Seconds until a worker frees the model of a client that never said goodbye.


class Assignment(Private, frozen=True):
    id: str
    version: str
    settings: Settings
    pacing: Pacing
    described: dict[str, str]


_hosts: dict[tuple[str, str], "_Host"] = {}


async def attempt(pickled_job: bytes, pickled_request: bytes, dask_worker: Any) -> bytes:
    """Never raises, since Dask would log the arguments, and they are private."""
    result: Reply | Failure
    try:
        job = pickle.loads(pickled_job)
        key = job.id, dask_worker.address
        if key not in _hosts:
            _hosts[key] = _Host(job, key)
        result = await _hosts[key].attempt(pickle.loads(pickled_request))
    except Exception as error:
        advice = str(error) if isinstance(error, TwosidedError) else f"It raised {type(error).__name__}."
        result = Failure(Kind.FATAL, f"the worker at {dask_worker.address} stopped", advice=advice)
    return pickle.dumps(result)


async def close(job_id: str, dask_worker: Any) -> None:
    if host := _hosts.get((job_id, dask_worker.address)):
        host.closing.set()


class _Host:
    def __init__(self, job: Assignment, key: tuple[str, str]) -> None:
        self.closing = asyncio.Event()
        self._opened: asyncio.Future[Attempt] = asyncio.get_running_loop().create_future()
        self._calls = 0
        self._last_call = time.monotonic()
        self._holding = asyncio.create_task(self._hold(job, key))

    async def attempt(self, request: Request) -> Reply | Failure:
        self._calls += 1
        try:
            return await (await asyncio.shield(self._opened))(request)
        finally:
            self._calls -= 1
            self._last_call = time.monotonic()

    async def _hold(self, job: Assignment, key: tuple[str, str]) -> None:
        try:
            target = await in_thread(lambda: _open(job))
            async with target.attempts() if isinstance(target, Retryable) else target.connect() as opened:
                self._opened.set_result(opened)
                while not self.closing.is_set() and (self._calls or self._idle() < IDLE_LIMIT):
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self.closing.wait(), IDLE_LIMIT / 10)
        except Exception as error:
            if not self._opened.done():
                self._opened.set_exception(error)
        finally:
            del _hosts[key]

    def _idle(self) -> float:
        return time.monotonic() - self._last_call


def _open(job: Assignment) -> Target:
    if job.version != __version__:
        raise InputError(f"It has twosided {__version__}. Install {job.version}, as on the client.")
    target = open_provider(job.settings, job.pacing)
    described = target.describe()
    if differing := sorted({name for name, _ in described.items() ^ job.described.items()}):
        raise InputError(
            f"Its target differs from the client's in {', '.join(differing)}. "
            "Give every machine the same files and variables."
        )
    return target
