"""What is said to a model and by it."""

import base64
import hashlib
from collections.abc import Iterator, Mapping
from numbers import Integral
from typing import Any, Literal

from msgspec.structs import astuple, force_setattr

from twosided.errors import InputError
from twosided.records.outcomes import Stop
from twosided.records.private import Passage, Private, hold_tuple
from twosided.records.tools import Tool, ToolCall

PAUSED = "pause_turn"
"""The `Reply.detail` of a turn that goes on when it is sent back as it is."""
STEP_CAP = "reached the cap on steps"
"""The `Reply.detail` of an episode that --max-steps ended."""
IMAGE = "image"
IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


class Image(Private, frozen=True):
    """A picture that goes with a user's turn."""

    shown = ("media_type",)

    media_type: str  # One of IMAGE_TYPES.
    data: bytes

    def __post_init__(self) -> None:
        if self.media_type not in IMAGE_TYPES or not isinstance(self.data, bytes):
            raise InputError(f"An image is a media type ({', '.join(IMAGE_TYPES)}) and its bytes.")

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{base64.b64encode(self.data).decode()}"


class Message(Private, frozen=True, omit_defaults=True):
    """One turn of a conversation. A user's can have images, and an assistant's can have calls with their results."""

    shown = ("role",)

    role: Literal["system", "user", "assistant"]
    content: str
    images: tuple[Image, ...] = ()
    calls: tuple[ToolCall, ...] = ()
    native: str = ""  # See `Reply.native`. A scripted turn has none.

    def __post_init__(self) -> None:
        if not (isinstance(self.role, str) and isinstance(self.content, str)):
            raise InputError('A message is a role ("system", "user" or "assistant") and a string.')
        if self.images:
            hold_tuple(self, "images", Image)
        if self.calls:
            hold_tuple(self, "calls", ToolCall)
        if (self.images and self.role != "user") or (self.calls and self.role != "assistant"):
            raise InputError(
                "Only a user's turn can have images, and only an assistant's can have tool calls."
            )

    def passages(self) -> Iterator[Passage]:
        yield Passage(self.role, self.content)
        for image in self.images:
            yield Passage(IMAGE, image.digest)
        for call in self.calls:
            yield from call.passages()


KEY_REMOVED = "[key removed]"
"""Stands in a reply for a credential that the server echoed."""


class Request(Private, frozen=True):
    """One call to a target. `system` is final: the run's and the case's are already joined."""

    messages: tuple[Message, ...]
    system: str | None = None
    seed: int | None = None
    schema: dict[str, Any] | None = None  # A JSON Schema for the answer, where the target can enforce one.
    tools: tuple[Tool, ...] = ()
    case_id: str = ""  # This and the next are for the team's own code. No provider is sent them.
    metadata: Mapping[str, Any] | None = None
    checks_calls: bool = False  # So a reply that cannot show its calls must not pass for one that made none.


class Reply(Private, frozen=True, omit_defaults=True):
    """What a model said. A stored reply is the last of its episode, and holds the earlier ones."""

    shown = ("stop",)

    text: str = ""
    stop: Stop = Stop.DONE
    reasoning: str = ""
    error: str = ""  # The provider's own words, which can echo the prompt.
    detail: str = ""  # Public: "HTTP 500", "timed out", a stop reason. Never free text from a provider.
    model: str = ""  # As the server reported it.
    input_tokens: int = 0
    output_tokens: int = 0
    calls: tuple[ToolCall, ...] = ()  # With Stop.TOOL_CALL, those without a result wait for one.
    native: str = ""  # The turn as the provider's JSON, to send back whole with its signatures. Never stored.
    turn: int = 0  # What it answers: 0 is the prompt, and 1 the first follow-up.
    earlier: tuple["Reply", ...] = ()

    def __post_init__(self) -> None:
        """A function of the user's may pass on an SDK's None, or name the stop reason as a string."""
        if tuple(map(type, astuple(self))) == _REPLY_TYPES and not self.calls:
            return
        for name, kind, default in zip(
            self.__struct_fields__, _REPLY_TYPES, self.__struct_defaults__, strict=True
        ):
            value = getattr(self, name)
            if kind is tuple:
                hold_tuple(self, name, ToolCall if name == "calls" else Reply)
                continue
            if value is not None and not isinstance(value, Integral if kind is int else str):
                raise InputError(f"A reply's {name} is a {kind.__name__}, not {type(value).__name__}.")
            if kind is Stop and value not in (None, *Stop):
                raise InputError(f"A reply's stop is one of {', '.join(Stop)}.")
            force_setattr(self, name, default if value is None else kind(value))

    @property
    def steps(self) -> tuple["Reply", ...]:
        """Every reply of the episode in order, with this one last."""
        return (*self.earlier, self)

    @property
    def tokens(self) -> tuple[int, int]:
        """Read and written. A count that must be wrong, and would overflow a sum, is left out."""
        read, written = (n if 0 <= n < 2**32 else 0 for n in (self.input_tokens, self.output_tokens))
        return read, written

    def passages(self) -> Iterator[Passage]:
        for step in self.steps:
            yield Passage("response", step.text)
            yield Passage("reasoning", step.reasoning)
            yield Passage("error", step.error)
            for call in step.calls:
                yield from call.passages()


_REPLY_TYPES = tuple(map(type, Reply.__struct_defaults__))
