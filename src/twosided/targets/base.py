"""What the rest of the package, and a plug-in, needs to know about a model."""

from contextlib import AbstractAsyncContextManager
from typing import Protocol, runtime_checkable

from twosided.records import Reply, Request


class Ask(Protocol):
    """One call to a connected target."""

    async def __call__(self, request: Request, /) -> Reply:
        """The reply, after any retries. A call that failed is a reply too, with `Stop.ERROR`.

        Raises HaltError when there is no point in asking anything more.
        """


@runtime_checkable
class Target(Protocol):
    """A model. Making one checks its settings and sends nothing.

    One that carries tools, images, scripted calls or follow-ups, or reports an agent's own calls, also has a method
    `lacks(need: Need) -> str | None`. It returns None for a need that is met, and otherwise a sentence of advice.
    Without that method, cases that need any of these are refused.
    """

    @property
    def remote(self) -> bool:
        """Whether requests leave this machine."""

    def describe(self) -> dict[str, str]:
        """What can change an answer, as it will be sent: address, token cap, temperature, weights hash.

        This is stored unencrypted and compared on resume, so it holds no key and no private text.
        """

    def connect(self) -> AbstractAsyncContextManager[Ask]:
        """Open connections or load weights. Callers keep up to `Pacing.concurrency` calls going at once."""
