"""Blocking work off the event loop."""

import asyncio
import contextvars
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")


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
