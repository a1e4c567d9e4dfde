"""Blocking work, and the user's own code, off the event loop."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from twosided.errors import HaltError
from twosided.records import Private

T = TypeVar("T")


class Raised(Private, frozen=True):
    """How a call of the user's own code failed."""

    detail: str  # Public: the exception's class, or "timed out".
    message: str
    timed_out: bool = False


async def call_own_code(call: "partial[object]", seconds: float) -> object:
    """What it returns, or a Raised. It has a task of its own, which whatever it cancels cannot reach beyond."""

    async def guarded() -> object:
        try:
            result = call() if _is_async(call.func) else await in_thread(call)
            return await result if inspect.isawaitable(result) else result
        except (HaltError, KeyboardInterrupt):
            raise
        except BaseException as error:
            return Raised(type(error).__name__, str(error))

    task = asyncio.create_task(guarded())
    try:
        await asyncio.wait([task], timeout=seconds)
    finally:
        task.cancel()
    return task.result() if task.done() else Raised("timed out", "", timed_out=True)


def _is_async(function: object) -> bool:
    return any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))


async def in_thread(work: Callable[[], T]) -> T:
    """Like `asyncio.to_thread`, in a daemon thread: a call that hangs must not outlive Ctrl-C."""
    loop = asyncio.get_running_loop()
    finished = asyncio.Event()
    results: list[T] = []
    errors: list[BaseException] = []

    def run() -> None:
        try:
            results.append(work())
        except BaseException as error:
            errors.append(error)
        with suppress(RuntimeError):  # The loop has closed, and nobody is waiting.
            loop.call_soon_threadsafe(finished.set)

    thread = threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True)
    thread.start()
    await finished.wait()
    thread.join()  # A daemon thread that is still freeing a C extension's objects at exit aborts the process.
    if errors:
        raise errors[0]
    return results[0]
