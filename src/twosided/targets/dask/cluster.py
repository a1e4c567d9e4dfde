"""Any target, on the workers of an existing Dask cluster.

Calls are sent to a chosen worker rather than made tasks. Dask shows tasks on its dashboard, spills their
results to disk, and runs one a thread, which leaves a checkpoint nothing to batch. Workers make single
attempts; retries, pacing and the request cap are the client's, so they hold for the cluster as a whole.
"""

import asyncio
import logging
import pickle
import secrets
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import Any
from urllib.parse import SplitResult, urlsplit

from distributed import Client
from msgspec.structs import replace

from twosided.errors import HaltError, InputError
from twosided.records import Pacing, Reply, Request, Settings
from twosided.targets.addresses import host_of, is_loopback, public_url
from twosided.targets.base import Ask, Target
from twosided.targets.dask import worker
from twosided.targets.failures import Failure, Kind
from twosided.targets.needs import Need, lacks
from twosided.targets.retrying import Attempt, retrying
from twosided.version import __version__

log = logging.getLogger(__name__)

CONNECT_TIMEOUT = 10.0
ROLL_CALL = 0.5  # Seconds between looks at which workers there are.


class ClusterTarget:
    def __init__(self, target: Target, settings: Settings, pacing: Pacing, address: str) -> None:
        url = _split(address)
        self._target = target
        self._settings = settings
        self._pacing = pacing
        self._address = address
        self._name = f"The Dask cluster at {public_url(address)}"
        self.remote = target.remote or not is_loopback(host_of(url))
        if not is_loopback(host_of(url)) and url.scheme not in ("tls", "wss"):
            log.warning("%s gets prompts unencrypted. Prefer tls://.", self._name)

    def describe(self) -> dict[str, str]:
        return self._target.describe()

    def lacks(self, need: Need) -> str | None:
        return lacks(self._target, need)

    def connect(self) -> AbstractAsyncContextManager[Ask]:
        return retrying(self, f"{self._settings.model} on Dask", self._pacing)

    @asynccontextmanager
    async def attempts(self) -> AsyncIterator[Attempt]:
        pacing = replace(self._pacing, dask=None, rpm=None, max_requests=None)
        job = worker.Assignment(secrets.token_hex(8), __version__, self._settings, pacing, self.describe())
        try:
            async with asyncio.timeout(2 * CONNECT_TIMEOUT):
                client = await Client(
                    self._address, asynchronous=True, set_as_default=False, timeout=CONNECT_TIMEOUT
                )
        except Exception as error:
            raise HaltError(
                f"{self._name} cannot be reached ({type(error).__name__}). Check that its scheduler is "
                "running and, for tls://, that Dask's configuration names your certificates."
            ) from None
        workers = _Workers(client, job)
        await workers.call_roll()
        watching = asyncio.create_task(workers.watch())
        try:
            yield workers.attempt
        finally:
            watching.cancel()
            for farewell in (lambda: client.run(worker.close, job.id, on_error="ignore"), client.close):
                with suppress(Exception):  # The cluster may be gone. Workers also let go of an idle job.
                    await asyncio.wait_for(farewell(), CONNECT_TIMEOUT / 4)


class _Workers:
    def __init__(self, client: Any, job: worker.Assignment) -> None:
        self._client = client
        self._job = pickle.dumps(job)
        self._calls: dict[str, set[asyncio.Future[Any]]] = {}  # Those under way, by worker.

    async def watch(self) -> None:
        while True:
            await asyncio.sleep(ROLL_CALL)
            await self.call_roll()

    async def call_roll(self) -> None:
        """Take in new workers, and end the calls that wait on lost ones."""
        try:
            present = await asyncio.wait_for(self._client.nthreads(), CONNECT_TIMEOUT)
        except Exception:
            present = {}
        for address in self._calls.keys() - present:
            log.warning("The Dask worker at %s is gone.", address)
            for call in self._calls[address]:
                call.cancel()
        self._calls = {address: self._calls.get(address, set()) for address in present}

    async def attempt(self, request: Request) -> Reply | Failure:
        if not self._calls:
            return Failure(Kind.UNREACHABLE, "no workers", advice="Check the scheduler, and start a worker.")
        address, calls = min(self._calls.items(), key=lambda item: len(item[1]))
        self._calls[address] = self._calls.pop(address)  # To the back, so that idle workers take turns.
        call = asyncio.ensure_future(self._run(address, request))
        calls.add(call)
        try:
            await asyncio.wait([call])
        finally:
            call.cancel()
            calls.discard(call)
        if call.cancelled() or isinstance(call.exception(), OSError):
            return Failure(
                Kind.FAULT, "worker lost", advice="Check the workers' logs and their memory limit."
            )
        if error := call.exception():
            advice = "Install the same version of twosided on every worker."
            return Failure(Kind.FATAL, f"{type(error).__name__} on {address}", advice=advice)
        return call.result()

    async def _run(self, address: str, request: Request) -> Reply | Failure:
        # Both ways as bytes, since Dask's own encoding of a string fails on a lone surrogate.
        results = await self._client.run(worker.attempt, self._job, pickle.dumps(request), workers=[address])
        result: Reply | Failure = pickle.loads(results[address])
        return result


def _split(address: str) -> SplitResult:
    with suppress(ValueError):
        url = urlsplit(address if "://" in address else f"tcp://{address}")
        if url.hostname and url.port:
            return url
    raise InputError("--dask takes a scheduler's address, such as tls://scheduler:8786.")
