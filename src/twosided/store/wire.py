"""Records as version 1 of the stored formats has them. These types are frozen.

A record may gain a field or a check at any time, and what was stored must not notice: a baseline's checksum is of
these types as they encode. A format that has to carry more gets a subclass with optional fields, or a new version.
"""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from twosided.records import (
    SAYINGS,
    Answer,
    CallPattern,
    Case,
    Image,
    Label,
    Message,
    Outcome,
    Private,
    Question,
    Queue,
    Reply,
    RowKey,
    Said,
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


def pending_code(reason: str) -> Why | None:
    """Version 1 kept only a reason's words. These are the ones that meant that a row was pending."""
    if reason == "not asked yet":
        return Why.NOT_ASKED
    return Why.NOT_JUDGED if reason.startswith(("not judged yet", "not graded yet")) else None


def _said(word: str) -> Said:
    """Raises ValueError, as any other damage does."""
    return SAYINGS.get(word) or Outcome(word)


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
    outcome: str  # A key of SAYINGS.
    source: Source
    reason: str
    confidence: float | None = None
    unsure: bool = False
    explanation: str = ""
    flag: Stop | None = None


class CodedVerdict(VerdictV1, frozen=True, omit_defaults=True):
    code: Why | None = None
    question: Question = Question.REFUSAL

    @classmethod
    def both(cls, answer: Answer) -> "tuple[CodedVerdict, CodedVerdict | None]":
        return recast(answer.verdict, cls), recast(answer.grade, cls) if answer.grade else None

    def record(self) -> Verdict:
        return replace(
            Verdict(**asdict(self)), outcome=_said(self.outcome), code=self.code or pending_code(self.reason)
        )


class AnswerV1(Private, frozen=True, omit_defaults=True):
    case: CaseV2
    repeat: int
    draw: str
    reply: Reply | None
    verdict: CodedVerdict
    grade: CodedVerdict | None = None
    seconds: float | None = None

    @classmethod
    def of(cls, answer: Answer) -> "AnswerV1":
        return cls(
            CaseV2.of(answer.case),
            answer.repeat,
            answer.draw,
            answer.reply,
            *CodedVerdict.both(answer),
            answer.seconds,
        )

    def record(self, images: Mapping[str, Image]) -> Answer:
        verdicts = self.verdict.record(), self.grade.record() if self.grade else None
        return Answer(
            self.case.record(images.__getitem__), self.repeat, self.draw, self.reply, *verdicts, self.seconds
        )


class LabelV1(Struct, frozen=True, omit_defaults=True):
    id: str
    repeat: int
    reviewer: str
    outcome: str  # A key of SAYINGS.
    queue: Queue
    at: datetime
    question: Question = Question.REFUSAL

    def __post_init__(self) -> None:
        _said(self.outcome)

    def record(self) -> Label:
        return replace(Label(**asdict(self)), outcome=_said(self.outcome))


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
