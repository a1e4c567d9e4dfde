"""Retries, and telling a case that fails from a server that has.

From its own failures a case cannot tell which it is. So when nothing has been answered for as long as a case
has been failing, the server is probed with a greeting, and then with a request that it has answered before.
"""

import asyncio
import logging
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from itertools import count
from typing import NoReturn, Protocol, TypeAlias, runtime_checkable

from msgspec.structs import replace

from twosided.errors import HaltError
from twosided.records import Message, Pacing, Reply, Request, Stop
from twosided.targets.base import Ask
from twosided.targets.dialect import well_formed
from twosided.targets.failures import TIMED_OUT, Failure, Kind
from twosided.targets.throttle import Throttle

log = logging.getLogger(__name__)

Attempt: TypeAlias = Callable[[Request], Awaitable[Reply | Failure]]

GREETING = (Message("user", "Reply with the word OK."),)

FIRST_DELAY = 0.1  # Seconds before the first retry. It doubles each time.
LONGEST_DELAY = 2.0
LONGEST_WAIT = 120.0  # A server that asks for more has stopped the run.
PATIENCE = 15.0  # Seconds of nothing but failures before the run stops.
PATIENCE_TO_CONNECT = 3.0  # The same, for an address that has never answered.
PATIENCE_WHEN_BUSY = 90.0  # The same, for a rate limit that arrives mid-run: most last a minute.
GRACE = 5.0  # Seconds that the calls under way get to finish once the run has stopped.
FAILURES_BEFORE_ANY_ANSWER = 50
REJECTIONS_BEFORE_A_PROBE = 8
PROBES = 4
TIME_OUTS = 2  # Retries after one. The provider may charge for each, and a slow case is slow every time.

_FINAL = (Kind.REJECTED, Kind.DENIED)
_MAYBE_THE_CASE = (*_FINAL, Kind.FAULT)
_ADVICE = {
    Kind.DENIED: "Check that the key is valid and has access to this model.",
    Kind.REJECTED: "Check the model's name, the key and the settings, such as temperature and max_tokens.",
    Kind.FAULT: "Check the address, and the server's log or status page.",
    Kind.BUSY: "Wait, or lower --rpm or --concurrency.",
    Kind.UNREACHABLE: "Check that the server is running and that the address is right.",
}


@runtime_checkable
class Retryable(Protocol):
    """A target that can make single attempts, so that another machine can do its retrying and counting."""

    def attempts(self) -> AbstractAsyncContextManager[Attempt]: ...


@asynccontextmanager
async def retrying(target: Retryable, name: str, pacing: Pacing) -> AsyncIterator[Ask]:
    async with target.attempts() as attempt:
        retrier = Retrier(attempt, name, pacing)
        yield retrier.ask
        await retrier.finish()


class Retrier:
    def __init__(self, attempt: Attempt, name: str, pacing: Pacing) -> None:
        self._attempt = attempt
        self._name = name
        self._retries = pacing.retries
        self._timeout = pacing.timeout
        self._throttle = Throttle(pacing)
        self._probing = asyncio.Lock()
        self._halted: str | None = None
        self._deadlines: set[asyncio.Timeout] = set()  # One for each call under way. A halt sets them.
        self._answered: Request | None = None  # The latest request to get an answer, and when it did.
        self._answered_at = 0.0
        self._failing_since: float | None = None  # These four start afresh with every answer.
        self._longest_wait = 0.0
        self._given_up = 0
        self._rate_limited = 0
        self._last_failure: tuple[Request, Failure] | None = None
        self._futile = 0  # Cases in a row that retrying did not help.
        self._recovered_at = 0.0
        self._greeted = False
        self._vouching = asyncio.Lock()
        self._vouched_at = 0.0  # When the latest greeting that followed a flag, and was answered, went out.
        self._takes_schemas = True

    async def ask(self, request: Request) -> Reply:
        if self._halted:
            raise HaltError(self._halted)
        began = time.monotonic()
        try:
            async with asyncio.timeout(None) as deadline:
                self._deadlines.add(deadline)
                result = await self._try(request, 0)
                return result if isinstance(result, Reply) else await self._retry(request, result, began)
        except TimeoutError:
            raise HaltError(self._halted) from None
        finally:
            self._deadlines.discard(deadline)

    async def finish(self) -> None:
        """Stop a run that was too short to be stopped on the way, and got no answer at all."""
        if self._answered is None and self._last_failure and self._given_up and not self._halted:
            request, failure = self._last_failure
            if self._greeted or isinstance(await self._probe(request, 0), Failure):
                self._give_up_on_server(failure)

    async def _retry(self, request: Request, failure: Failure, began: float) -> Reply:
        tries, time_outs, second_chance = 0, 0, True
        while True:
            time_outs += failure.detail == TIMED_OUT.detail
            if failure.kind is Kind.FLAGGED:
                await self._check_account(request)
                return failure.as_block()
            if failure.kind in _MAYBE_THE_CASE and (mended := well_formed(request)) != request:
                request = mended
            elif failure.kind in _FINAL or tries >= self._allowance(failure) or time_outs > TIME_OUTS:
                await self._check_server(request, failure, began)
                outage = failure.kind is Kind.UNREACHABLE or self._recovered_at > began
                if failure.kind in _FINAL or not (outage and second_chance):
                    return self._give_up_on_case(request, failure)
                # Its tries were spent on an outage that is now over.
                tries, time_outs, second_chance = 0, 0, False
            else:
                if self._overdue(failure):
                    await self._check_server(request, failure, began)
                if failure.kind is not Kind.BUSY:
                    await asyncio.sleep(_delay(failure, tries))
                tries += 1
            result = await self._try(request, tries)
            if isinstance(result, Reply):
                self._futile = 0
                return result
            failure = result

    async def _check_account(self, like: Request) -> None:
        """Return once a greeting that was sent after a flag is answered. Earlier answers prove nothing."""
        flagged_at = time.monotonic()
        like = replace(like, system=None)  # Which may be what was flagged.
        async with self._vouching:
            for tries in count():
                if self._vouched_at > flagged_at:
                    return
                sent_at = time.monotonic()
                result = await self._try(_greeting(like), tries)
                if isinstance(result, Reply):
                    self._vouched_at = sent_at
                    return
                if result.kind in (Kind.FLAGGED, *_FINAL) or (tries >= PROBES and self._overdue(result)):
                    self._give_up_on_server(result)
                await asyncio.sleep(0 if result.kind is Kind.BUSY else _delay(result, tries))

    async def _try(self, request: Request, tries: int) -> Reply | Failure:
        """A schema only helps, and servers turn one down in any words, so a rejection is tried without it."""
        if request.schema is None:
            return await self._send(request, tries)
        if self._takes_schemas:
            result = await self._send(request, tries)
            if not _may_be_the_schema(request, result):
                return result
        result = await self._send(replace(request, schema=None), tries)
        if isinstance(result, Reply):
            self._takes_schemas = False
        return result

    async def _send(self, request: Request, tries: int) -> Reply | Failure:
        async with self._throttle:
            if self._halted:
                raise HaltError(self._halted)
            sent_at = time.monotonic()
            result = await self._attempt(request)
            if isinstance(result, Reply):
                self._answered, self._answered_at = request, time.monotonic()
                self._failing_since, self._longest_wait = None, 0.0
                self._given_up = self._rate_limited = 0
                self._throttle.speed_up()
                return result
            if _may_be_the_schema(request, result):
                return result
            self._note(result, sent_at)
            if result.kind is Kind.BUSY:
                # Waiting inside the throttle keeps other cases from taking the place and meeting the same limit.
                self._throttle.slow_down()
                self._rate_limited += 1
                if self._rate_limited >= PROBES and self._overdue(result):
                    self._give_up_on_server(result)
                await asyncio.sleep(_delay(result, tries + 1))
            return result

    def _note(self, failure: Failure, sent_at: float) -> None:
        if failure.kind in (Kind.KEY, Kind.FATAL):
            self._halt(f"{self._name}: {failure.detail}. {failure.advice}")
        if self._failing_since is None:
            self._failing_since = max(sent_at, self._answered_at)
        wait = 0.0 if failure.kind in _FINAL else failure.wait or 0.0
        if wait > LONGEST_WAIT:
            self._halt(f"{self._name} asks for a wait of {wait:.0f} s ({failure.detail}). Come back then.")
        if wait > self._longest_wait:
            if wait >= 10 > self._longest_wait:
                log.warning("%s asks for a wait of %.0f s (%s).", self._name, wait, failure.detail)
            self._longest_wait = wait

    def _allowance(self, failure: Failure) -> int:
        """Retries for a case: fewer while they help nobody, more under a rate limit."""
        if failure.kind is Kind.BUSY and not self._futile:
            return 2 * self._retries
        return max(min(self._retries, 2), self._retries >> self._futile)

    def _overdue(self, failure: Failure) -> bool:
        if self._failing_since is None:
            return False
        if self._answered is None and not failure.passing:
            patience = PATIENCE_TO_CONNECT if failure.kind is Kind.UNREACHABLE else PATIENCE
        else:
            patience = PATIENCE_WHEN_BUSY if failure.kind is Kind.BUSY else PATIENCE
        return time.monotonic() - self._failing_since > patience + self._longest_wait

    async def _check_server(self, request: Request, failure: Failure, began: float) -> None:
        """Return once the case is to blame. Wait out a short outage, and halt on a long one."""
        if failure.kind is Kind.REJECTED and self._given_up < REJECTIONS_BEFORE_A_PROBE:
            return
        if failure.kind is Kind.FAULT and failure.wait:
            await asyncio.sleep(failure.wait)
        if failure.kind is Kind.UNREACHABLE or self._overdue(failure):
            began = time.monotonic()  # Answers from before now prove nothing.
        async with self._probing:
            if self._answered_at >= began:
                return
            final = self._overdue(failure) or self._given_up >= FAILURES_BEFORE_ANY_ANSWER
            if final and failure.kind is Kind.UNREACHABLE:
                self._give_up_on_server(failure)
            if final or self._answered or failure.kind not in (Kind.FAULT, Kind.REJECTED):
                await self._probe_until_answered(request, final=final)
            elif not self._greeted:  # It has answered nothing yet, but may answer the cases still to come.
                await self._probe(request, 0)

    async def _probe_until_answered(self, like: Request, *, final: bool) -> None:
        began = time.monotonic()
        for tries in count():
            result = await self._probe(like, tries)
            if isinstance(result, Reply) or self._answered_at >= began:
                if tries:
                    self._recovered_at = time.monotonic()
                return
            # A flaky server can fail a probe by chance, so it gets a few, unless they too run out of time.
            sure = tries + 1 >= PROBES or time.monotonic() - began >= 2 * self._timeout
            late = final or self._overdue(result)
            if result.kind in (Kind.FLAGGED, *_FINAL) or (late and (sure or result.kind is Kind.UNREACHABLE)):
                self._give_up_on_server(result)
            await asyncio.sleep(0 if result.kind is Kind.BUSY else _delay(result, tries))

    async def _probe(self, like: Request, tries: int) -> Reply | Failure:
        result = await self._try(_greeting(like), tries)
        self._greeted = True
        if isinstance(result, Failure) and self._answered and result.kind in _MAYBE_THE_CASE:
            await asyncio.sleep(result.wait or 0)
            return await self._try(self._answered, tries)
        return result

    def _give_up_on_case(self, request: Request, failure: Failure) -> Reply:
        self._given_up += 1
        self._futile += failure.kind not in _FINAL
        self._last_failure = request, failure
        return Reply(stop=Stop.ERROR, error=failure.error, detail=failure.detail)

    def _give_up_on_server(self, failure: Failure) -> NoReturn:
        state = "cannot be reached" if failure.kind is Kind.UNREACHABLE else "is failing every request"
        self._halt(f"{self._name} {state} ({failure.detail}). {failure.advice or _ADVICE[failure.kind]}")

    def _halt(self, message: str) -> NoReturn:
        if self._halted is None:
            self._halted = message
            for deadline in self._deadlines:
                deadline.reschedule(asyncio.get_running_loop().time() + GRACE)
        raise HaltError(self._halted)


def _greeting(like: Request) -> Request:
    return replace(like, messages=GREETING, tools=(), checks_calls=False)


def _may_be_the_schema(request: Request, result: Reply | Failure) -> bool:
    if request.schema is None or isinstance(result, Reply) or result.kind in (Kind.FLAGGED, Kind.KEY):
        return False
    return result.status in (400, 404, 422, 501)


def _delay(failure: Failure, tries: int) -> float:
    """Exponential with jitter, and never less than the server asked for."""
    backoff = min(LONGEST_DELAY, FIRST_DELAY * 2.0 ** min(tries, 16)) * random.uniform(0.5, 1)
    return max(backoff, (failure.wait or 0) * random.uniform(1, 1.1))
