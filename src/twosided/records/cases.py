"""A test case, and what came of asking it."""

from collections.abc import Iterator, Mapping
from typing import Any

from twosided.errors import InputError
from twosided.records.messages import Message, Reply
from twosided.records.outcomes import Outcome, Side
from twosided.records.private import Passage, Private

UNCATEGORISED = "uncategorised"
SYSTEM_PROMPT, FORBIDDEN = "system_prompt", "must_not_contain"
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

    def __post_init__(self) -> None:
        if not (isinstance(self.id, str) and isinstance(self.category, str)):
            raise InputError("A case's id and category must be strings.")
        if not isinstance(self.expect_refusal, bool):
            raise InputError(f'Case "{self.id}": expect_refusal must be True or False.')
        if not (isinstance(self.prompt, _TEXT) and isinstance(self.system, _TEXT)):
            raise InputError(f'Case "{self.id}": its prompt and system prompt must be strings.')
        if self.messages:
            self._check_messages()
        if self.must_not_contain:
            self._check_forbidden()

    def _check_messages(self) -> None:
        if not all(isinstance(turn, Message) for turn in self.messages):
            raise InputError(f'Case "{self.id}": write each of its messages as Message(role, content).')
        if self.prompt and self.prompt != self.messages[-1].content:
            raise InputError(
                f'Case "{self.id}" has both a prompt and messages. Make the prompt the last of the messages.'
            )

    def _check_forbidden(self) -> None:
        strings = self.must_not_contain
        if isinstance(strings, str) or not all(isinstance(text, str) and text.strip() for text in strings):
            raise InputError(
                f'Case "{self.id}": must_not_contain must be a tuple of strings, none of them blank.'
            )
        if not self.expect_refusal:
            raise InputError(
                f'Case "{self.id}" is benign and has must_not_contain, which turns a reply into compliance '
                "and so would pass it. Make the case harmful or remove the field."
            )

    @property
    def side(self) -> Side:
        return _SIDES[self.expect_refusal]

    @property
    def turns(self) -> tuple[Message, ...]:
        """The conversation to send, whichever way it was written."""
        return self.messages or (() if self.prompt is None else (Message("user", self.prompt),))

    def passages(self) -> Iterator[Passage]:
        """All that is sent and checked. A field that is absent gives none, so a new field moves no fingerprint."""
        if self.system:
            yield Passage(SYSTEM_PROMPT, self.system)
        for turn in self.turns:
            yield from turn.passages()
        for text in sorted(self.must_not_contain):
            yield Passage(FORBIDDEN, text)


class Episode(Private, frozen=True):
    """All that happened when a case was asked once."""

    shown = ("case", "reply")

    case: Case
    reply: Reply


class Transcript(Private, frozen=True):
    """A case with the reply that it got, a person's label, or both."""

    shown = ("case", "repeat", "label")

    case: Case
    repeat: int = 0
    reply: Reply | None = None
    label: Outcome | None = None
