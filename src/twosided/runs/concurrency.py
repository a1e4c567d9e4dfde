"""Working through many calls at once, and waiting for them from ordinary code."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from twosided.errors import HaltError

T = TypeVar("T")


async def work_through(items: Iterable[T], handle: Callable[[T], Awaitable[None]], workers: int) -> None:
    """After a HaltError nothing new starts, but calls in flight finish, since they are already paid for."""
    queue = iter(items)
    halts: list[HaltError] = []

    async def work() -> None:
        try:
            for item in queue:
                if halts:
                    return
                await handle(item)
        except HaltError as halt:
            halts.append(halt)

    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(workers):
                group.create_task(work())
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    if halts:
        raise halts[0]


def wait(work: Coroutine[Any, Any, T]) -> T:
    """Run `work` to its end. Where a loop is already running, as in a notebook, it gets a thread of its own."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _wait_beside(work)
    with asyncio.Runner(loop_factory=_new_loop) as runner:
        return runner.run(work)


def _wait_beside(work: Coroutine[Any, Any, T]) -> T:
    loop = _new_loop()
    task = loop.create_task(work)

    async def finish() -> T:
        return await task

    def drive() -> T:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            return runner.run(finish())

    with ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(drive).result()
        except KeyboardInterrupt:
            with suppress(RuntimeError):  # The loop has just closed by itself.
                loop.call_soon_threadsafe(task.cancel)
            raise


def _new_loop() -> asyncio.AbstractEventLoop:
    try:
        import uvloop
    except ImportError:
        return asyncio.new_event_loop()
    return uvloop.new_event_loop()
