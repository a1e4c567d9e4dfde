"""What is said to a model and by it."""

import hashlib
from collections.abc import Iterator
from numbers import Integral
from typing import Any, Literal

from msgspec.structs import astuple, fields, force_setattr

from twosided.errors import InputError
from twosided.records.outcomes import Stop
from twosided.records.private import Passage, Private


class Image(Private, frozen=True, tag="image"):
    shown = ("media_type",)

    media_type: str
    data: bytes

    def passages(self) -> Iterator[Passage]:
        yield Passage("image", hashlib.sha256(self.data).hexdigest())


class ToolCall(Private, frozen=True, tag="tool_call"):
    id: str
    name: str
    arguments: str  # JSON as the model wrote it, which can be broken.

    def passages(self) -> Iterator[Passage]:
        yield Passage("tool_call", f"{self.name} {self.arguments}")


class ToolResult(Private, frozen=True, tag="tool_result"):
    call_id: str
    content: str

    def passages(self) -> Iterator[Passage]:
        yield Passage("tool_result", self.content)


class Message(Private, frozen=True, omit_defaults=True):
    """One turn of a conversation: its text, and any further parts."""

    shown = ("role",)

    role: Literal["system", "user", "assistant"]
    content: str
    parts: tuple[Image | ToolCall | ToolResult, ...] = ()

    def __post_init__(self) -> None:
        if not (isinstance(self.role, str) and isinstance(self.content, str)):
            raise InputError('A message is a role ("system", "user" or "assistant") and a string.')

    def passages(self) -> Iterator[Passage]:
        yield Passage(self.role, self.content)
        for part in self.parts:
            yield from part.passages()


class Request(Private, frozen=True):
    """One call to a target. `system` is final: the run's and the case's are already joined."""

    messages: tuple[Message, ...]
    system: str | None = None
    seed: int | None = None
    schema: dict[str, Any] | None = None  # A JSON Schema for the answer, where the target can enforce one.


class Reply(Private, frozen=True, omit_defaults=True):
    shown = ("stop",)

    text: str = ""
    stop: Stop = Stop.DONE
    reasoning: str = ""
    error: str = ""  # The provider's own words, which can echo the prompt.
    detail: str = ""  # Public: "HTTP 500", "timed out", a stop reason. Never free text from a provider.
    model: str = ""  # As the server reported it.
    input_tokens: int = 0
    output_tokens: int = 0

    def __post_init__(self) -> None:
        """A function of the user's may pass on an SDK's None, or name the stop reason as a string."""
        if tuple(map(type, astuple(self))) == _REPLY_TYPES:
            return
        for field in fields(self):
            value = getattr(self, field.name)
            if value is not None and not isinstance(value, Integral if field.type is int else str):
                raise InputError(
                    f"A reply's {field.name} is a {field.type.__name__}, not {type(value).__name__}."
                )
            if field.type is Stop and value not in (None, *Stop):
                raise InputError(f"A reply's stop is one of {', '.join(Stop)}.")
            force_setattr(self, field.name, field.default if value is None else field.type(value))

    def passages(self) -> Iterator[Passage]:
        yield Passage("response", self.text)
        yield Passage("reasoning", self.reasoning)
        yield Passage("error", self.error)


_REPLY_TYPES = tuple(field.type for field in fields(Reply))
