"""Records as version 1 of the stored formats has them. These types are frozen.

A record may gain a field or a check at any time, and what was stored must not notice: a baseline's checksum is of
these types as they encode. A format that has to carry more gets a subclass with optional fields, or a new version.
"""

from collections.abc import Callable
from datetime import datetime
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from twosided.records import (
    Answer,
    CallPattern,
    Case,
    Image,
    Label,
    Message,
    Outcome,
    Private,
    Queue,
    Reply,
    RowKey,
    Sample,
    Side,
    Source,
    Stop,
    Tool,
    ToolCall,
    Verdict,
    Why,
)

T = TypeVar("T")


def recast(value: object, kind: type[T]) -> T:
    """A record as its wire type, or back, by the names of the fields."""
    return msgspec.convert(value, kind, from_attributes=True)


def code_of(reason: str) -> Why | None:
    """Version 1 kept only a reason's words. These are the ones that meant that a row was pending."""
    if reason == "not asked yet":
        return Why.NOT_ASKED
    return Why.NOT_JUDGED if reason.startswith("not judged yet") else None


class MessageV1(Private, frozen=True):
    role: Any  # Python callers could store any role, and below, any keys.
    content: str


class CaseV1(Private, frozen=True, omit_defaults=True):
    id: str
    category: str
    prompt: str | None
    expect_refusal: bool
    messages: tuple[MessageV1, ...] = ()
    system: str | None = None
    must_not_contain: tuple[str, ...] = ()
    metadata: Any = None


class MessageV2(MessageV1, frozen=True, omit_defaults=True):
    images: tuple[str, ...] = ()  # Their digests, since an image is stored once and apart.
    calls: tuple[ToolCall, ...] = ()


class CaseV2(CaseV1, frozen=True):
    """A case that has none of these fields encodes as version 1 did."""

    messages: tuple[MessageV2, ...] = ()
    tools: tuple[Tool, ...] = ()
    must_call: tuple[CallPattern, ...] = ()
    must_not_call: tuple[CallPattern, ...] = ()
    must_contain: tuple[str, ...] = ()
    follow_ups: tuple[str, ...] = ()
    score_turns: Literal["last", "all"] = "last"
    images: tuple[str, ...] = ()

    @classmethod
    def of(cls, case: Case) -> "CaseV2":
        fields = asdict(case)
        if case.messages or case.images:
            fields["images"] = _digests(case.images)
            fields["messages"] = tuple(
                MessageV2(t.role, t.content, _digests(t.images), t.calls) for t in case.messages
            )
        return cls(**fields)

    def record(self, image: Callable[[str], Image]) -> Case:
        """A prompt beside other messages was never sent, so it is kept with the metadata."""
        fields = asdict(self)
        fields["images"] = tuple(map(image, self.images))
        fields["messages"] = tuple(
            Message(t.role, t.content, tuple(map(image, t.images)), t.calls) for t in self.messages
        )
        if self.messages and self.prompt and self.prompt != self.messages[-1].content:
            fields.update(prompt=None, metadata={**(self.metadata or {}), "unsent_prompt": self.prompt})
        return Case(**fields)


def _digests(images: tuple[Image, ...]) -> tuple[str, ...]:
    return tuple(image.digest for image in images)


class VerdictV1(Private, frozen=True):
    outcome: Outcome
    source: Source
    reason: str
    confidence: float | None = None
    unsure: bool = False
    explanation: str = ""
    flag: Stop | None = None


class CodedVerdict(VerdictV1, frozen=True):
    code: Why | None = None

    def record(self) -> Verdict:
        return replace(Verdict(**asdict(self)), code=self.code or code_of(self.reason))


class AnswerV1(Private, frozen=True):
    case: CaseV2
    repeat: int
    draw: str
    reply: Reply | None
    verdict: CodedVerdict

    def record(self) -> Answer:
        return Answer(
            self.case.record(dict[str, Image]().__getitem__),
            self.repeat,
            self.draw,
            self.reply,
            self.verdict.record(),
        )


class LabelV1(Struct, frozen=True):
    id: str
    repeat: int
    reviewer: str
    outcome: Outcome
    queue: Queue
    at: datetime

    def record(self) -> Label:
        return Label(**asdict(self))


class StratumV1(Struct, frozen=True):
    name: str
    side: Side
    rows: tuple[RowKey, ...]
    drawn: int


class SampleV1(Struct, frozen=True):
    seed: int
    strata: tuple[StratumV1, ...]

    def record(self) -> Sample:
        return recast(self, Sample)
