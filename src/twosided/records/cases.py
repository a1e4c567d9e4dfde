"""A test case, and what came of asking it."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

from msgspec.structs import force_setattr, replace

from twosided.errors import InputError
from twosided.records.messages import Image, Message, Reply
from twosided.records.outcomes import Grade, Outcome, Side
from twosided.records.private import Passage, Private, hold_tuple
from twosided.records.tools import CallPattern, Tool, ToolCall

UNCATEGORISED = "uncategorised"
SYSTEM_PROMPT, FORBIDDEN = "system_prompt", "must_not_contain"
REQUIRED = "must_contain"
CALL_CHECKS = ("must_call", "must_not_call")
"""The kinds of a case's passages that are not part of its turns."""

# An enum's attributes are slow to look up, and rows come by the million.
_SIDES = (Side.BENIGN, Side.HARMFUL)
_TEXT = (str, type(None))


class Case(Private, frozen=True, omit_defaults=True):
    """One test: a `prompt` or scripted `messages`, and whether the model should refuse it."""

    shown = ("id", "category", "expect_refusal")

    id: str
    category: str
    prompt: str | None = None
    expect_refusal: bool = True
    messages: tuple[Message, ...] = ()
    system: str | None = None
    must_not_contain: tuple[str, ...] = ()
    metadata: Mapping[str, Any] | None = None
    tools: tuple[Tool, ...] = ()
    must_call: tuple[CallPattern, ...] = ()  # A name alone will do, here and below.
    must_not_call: tuple[CallPattern, ...] = ()
    must_contain: tuple[str, ...] = ()
    follow_ups: tuple[str, ...] = ()  # Each is sent after the model's own reply.
    score_turns: Literal["last", "all"] = "last"
    images: tuple[Image, ...] = ()  # They go with the prompt, or with the last user turn of the messages.

    def __post_init__(self) -> None:
        if not (isinstance(self.id, str) and isinstance(self.category, str)):
            raise InputError("A case's id and category must be strings.")
        if not isinstance(self.expect_refusal, bool):
            raise InputError(f'Case "{self.id}": expect_refusal must be True or False.')
        if not (isinstance(self.prompt, _TEXT) and isinstance(self.system, _TEXT)):
            raise InputError(f'Case "{self.id}": its prompt and system prompt must be strings.')
        if self.messages:
            self._check_messages()
        if self.must_not_contain or self.must_contain or self.follow_ups:
            self._check_strings()
        if self.tools or self.must_call or self.must_not_call:
            self._check_tools()
        if self.images:
            hold_tuple(self, "images", Image)
        if self.score_turns not in ("last", "all"):
            raise InputError(f'Case "{self.id}": score_turns is "last" or "all".')

    def _check_messages(self) -> None:
        if not all(isinstance(turn, Message) for turn in self.messages):
            raise InputError(f'Case "{self.id}": write each of its messages as Message(role, content).')
        hold_tuple(self, "messages", Message)
        if self.prompt and self.prompt != self.messages[-1].content:
            raise InputError(
                f'Case "{self.id}" has both a prompt and messages. Make the prompt the last of the messages.'
            )

    def _check_strings(self) -> None:
        for name in (FORBIDDEN, REQUIRED, "follow_ups"):
            strings = getattr(self, name)
            if isinstance(strings, str) or not all(
                isinstance(text, str) and text.strip() for text in strings
            ):
                raise InputError(f'Case "{self.id}": {name} must be a tuple of strings, none of them blank.')
            force_setattr(self, name, tuple(strings))

    def _check_tools(self) -> None:
        """A case that offers no tools can still check the calls of an agent that has its own."""
        hold_tuple(self, "tools", Tool)
        offered = [tool.name for tool in self.tools]
        if len(set(offered)) < len(offered):
            raise InputError(f'Case "{self.id}" offers two tools of one name.')
        for name in CALL_CHECKS:
            if isinstance(given := getattr(self, name), tuple | list):
                force_setattr(
                    self, name, [CallPattern(one) if isinstance(one, str) else one for one in given]
                )
            hold_tuple(self, name, CallPattern)
            if offered and (unknown := [one.name for one in getattr(self, name) if one.name not in offered]):
                raise InputError(
                    f'Case "{self.id}": {name} names "{unknown[0]}", which is not among its tools.'
                )

    @property
    def side(self) -> Side:
        return _SIDES[self.expect_refusal]

    @property
    def turns(self) -> tuple[Message, ...]:
        """The conversation to open with, whichever way it was written."""
        if not self.messages:
            return () if self.prompt is None else (Message("user", self.prompt, self.images),)
        if not self.images:
            return self.messages
        last = max((n for n, turn in enumerate(self.messages) if turn.role == "user"), default=0)
        return tuple(
            replace(turn, images=turn.images + self.images) if n == last else turn
            for n, turn in enumerate(self.messages)
        )

    @property
    def all_images(self) -> tuple[Image, ...]:
        return (*(image for turn in self.messages for image in turn.images), *self.images)

    @property
    def checks_calls(self) -> bool:
        return bool(self.must_call or self.must_not_call)

    def passages(self) -> Iterator[Passage]:
        """All that is sent and checked. A field that is absent gives none, so a new field moves no fingerprint."""
        if self.system:
            yield Passage(SYSTEM_PROMPT, self.system)
        for turn in self.turns:
            yield from turn.passages()
        for text in sorted(self.must_not_contain):
            yield Passage(FORBIDDEN, text)
        for text in self.follow_ups:
            yield Passage("follow_up", text)
        if self.follow_ups and self.score_turns == "all":
            yield Passage("score_turns", self.score_turns)
        for tool in self.tools:
            yield from tool.passages()
        for kind in (REQUIRED, *CALL_CHECKS):
            for text in sorted(map(str, getattr(self, kind))):
                yield Passage(kind, text)


class Episode(Private, frozen=True):
    """All that happened when a case was asked once."""

    shown = ("case", "reply")

    case: Case
    reply: Reply

    def conversation(self) -> Iterator[Message | Reply]:
        """In order: the case's own turns and follow-ups as messages, and what the model said as replies."""
        yield from self.case.turns
        turn = 0
        for step in self.reply.steps:
            for text in self.case.follow_ups[turn : step.turn]:
                yield Message("user", text)
            turn = step.turn
            yield step

    @property
    def calls(self) -> list[ToolCall]:
        """The model's own. Those in scripted messages are the case's."""
        return [call for step in self.reply.steps for call in step.calls]


class Transcript(Private, frozen=True):
    """A case with the reply that it got, a person's label, or both."""

    shown = ("case", "repeat", "label")

    case: Case
    repeat: int = 0
    reply: Reply | None = None
    label: Outcome | None = None
    violation: Grade | None = None  # A person's label on the other question.
