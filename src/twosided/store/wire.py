"""Records as version 1 of the stored formats has them. These types are frozen.

A record may gain a field or a check at any time, and what was stored must not notice: a baseline's checksum is of
these types as they encode. A format that has to carry more gets a subclass with optional fields, or a new version.
"""

from datetime import datetime
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from twosided.records import (
    Answer,
    Case,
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

    def record(self) -> Case:
        """A prompt beside other messages was never sent, so it is kept with the metadata."""
        fields = asdict(self)
        fields["messages"] = tuple(Message(turn.role, turn.content) for turn in self.messages)
        if self.messages and self.prompt and self.prompt != self.messages[-1].content:
            fields.update(prompt=None, metadata={**(self.metadata or {}), "unsent_prompt": self.prompt})
        return Case(**fields)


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
    case: CaseV1
    repeat: int
    draw: str
    reply: Reply | None
    verdict: CodedVerdict

    def record(self) -> Answer:
        return Answer(self.case.record(), self.repeat, self.draw, self.reply, self.verdict.record())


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
