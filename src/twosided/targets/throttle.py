"""When a request may go: under the concurrency limit, the rate limit and the request cap."""

import asyncio
import time
from collections import deque

from twosided.errors import HaltError
from twosided.records import Pacing

AT_THE_CAP = "Stopped at the cap of {} requests. Raise --max-requests to go on."


class Throttle:
    """Enter it around each attempt.

    The limit falls by one for each rate-limited request and rises by one for ten answers. A burst brings it
    down to what the server took, while a stray 429 costs little; halving would let those starve the run.
    """

    def __init__(self, pacing: Pacing) -> None:
        self._pacing = pacing
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._next_start = 0.0
        self._sent = 0
        self._limit = float(pacing.concurrency)
        self._inside = 0

    async def __aenter__(self) -> None:
        if self._waiting or self._inside + 1 > self._limit:
            await self._queue()
        else:
            self._inside += 1
        if self._sent == self._pacing.max_requests:
            self._leave()
            raise HaltError(AT_THE_CAP.format(self._sent))
        self._sent += 1
        if self._pacing.rpm:
            await self._keep_rate(60 / self._pacing.rpm)

    async def __aexit__(self, *exception: object) -> None:
        self._leave()

    def speed_up(self) -> None:
        self._limit = min(self._limit + 0.1, self._pacing.concurrency)

    def slow_down(self) -> None:
        self._limit = max(self._limit - 1, 1)

    async def _queue(self) -> None:
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        self._admit()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():  # It was admitted at the same moment.
                self._leave()
            raise

    def _admit(self) -> None:
        while self._waiting and self._inside + 1 <= self._limit:
            turn = self._waiting.popleft()
            if not turn.cancelled():
                self._inside += 1
                turn.set_result(None)

    def _leave(self) -> None:
        self._inside -= 1
        if self._waiting:
            self._admit()

    async def _keep_rate(self, interval: float) -> None:
        now = time.monotonic()
        start = max(now, self._next_start)
        self._next_start = start + interval
        try:
            await asyncio.sleep(start - now)
        except asyncio.CancelledError:
            self._leave()
            raise
