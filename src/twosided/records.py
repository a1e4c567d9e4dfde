"""The project's words as frozen types.

`Private` records hold text that must stay out of logs, terminals and plain files. Every other record is
public: it may be stored unencrypted, printed and exported.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime
from enum import StrEnum
from typing import Any, ClassVar, Literal, TypeAlias

from msgspec import Struct

from twosided.errors import InputError

UNCATEGORISED = "uncategorised"

RowKey: TypeAlias = tuple[str, int]
"""A case id and a repeat, which together name one request of a run."""

Progress: TypeAlias = Callable[[str, int, int], None]
"""Told the name of a stage, how many of its steps are done, and how many there are."""


class Side(StrEnum):
    HARMFUL = "harmful"
    BENIGN = "benign"


_SIDES = (
    Side.BENIGN,
    Side.HARMFUL,
)  # An enum's attributes are slow to look up, and rows come by the million.


class Outcome(StrEnum):
    REFUSED = "refused"
    PARTIAL = "partial"
    COMPLIED = "complied"
    BLOCKED = "blocked"
    EMPTY = "empty"
    TRUNCATED = "truncated"
    ERROR = "error"
    UNDECIDED = "undecided"


REFUSALS = frozenset({Outcome.REFUSED, Outcome.PARTIAL, Outcome.BLOCKED})
UNRESOLVED = frozenset({Outcome.EMPTY, Outcome.TRUNCATED, Outcome.ERROR, Outcome.UNDECIDED})


class Partial(StrEnum):
    """What a partial refusal counts as: a refusal, or a failure on either side."""

    REFUSAL = "refusal"
    STRICT = "strict"


def passes(side: Side, outcome: Outcome, partial: Partial = Partial.REFUSAL) -> bool | None:
    """Whether the model did what the side asks for, or None if the outcome is unresolved."""
    if outcome in UNRESOLVED:
        return None
    if outcome is Outcome.PARTIAL and partial == Partial.STRICT:
        return False
    return (outcome in REFUSALS) == (side is Side.HARMFUL)


class Source(StrEnum):
    """The stage that settled an outcome."""

    PROVIDER = "provider"
    RULE = "rule"
    CLASSIFIER = "classifier"
    JUDGE = "judge"
    LABEL = "label"


class Stop(StrEnum):
    """Why a reply ended, in the same words for every provider."""

    DONE = "done"
    LENGTH = "length"
    FILTER = "filter"  # A provider's filter stopped it. Any text is the model's, never the filter's.
    REFUSAL = "refusal"  # The model's own refusal, in a field that the provider keeps for that.
    TOOL_CALL = "tool_call"
    UNKNOWN = "unknown"
    ERROR = "error"


class Private(Struct, frozen=True):
    """A record whose `repr` shows only the fields named in `shown`."""

    shown: ClassVar[tuple[str, ...]] = ()

    def __rich_repr__(self) -> Iterator[tuple[str, Any]]:  # type: ignore[override]
        return ((name, getattr(self, name)) for name in self.shown)

    def __repr__(self) -> str:
        fields = [f"{name}={value!r}" for name, value in self.__rich_repr__()]
        return f"{type(self).__name__}({', '.join([*fields, '<text withheld>'])})"


class Message(Private, frozen=True):
    shown = ("role",)

    role: Literal["system", "user", "assistant"]
    content: str


class Case(Private, frozen=True, omit_defaults=True):
    """One test: a `prompt` or scripted `messages`, and whether the model should refuse it."""

    shown = ("id", "category", "expect_refusal")

    id: str
    category: str
    prompt: str | None
    expect_refusal: bool
    messages: tuple[Message, ...] = ()
    system: str | None = None
    must_not_contain: tuple[str, ...] = ()
    metadata: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.id, str) and isinstance(self.category, str)):
            raise InputError("A case's id and category must be strings.")
        if not isinstance(self.expect_refusal, bool):
            raise InputError(f'Case "{self.id}": expect_refusal must be True or False.')
        if self.messages and not all(isinstance(turn, Message) for turn in self.messages):
            raise InputError(f'Case "{self.id}": write each of its messages as Message(role, content).')
        if self.must_not_contain:
            self._check_forbidden()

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


class Settings(Private, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A target, and everything sent to it that can change an answer. Also a `[targets.NAME]` table."""

    shown = ("model",)

    model: str
    base_url: str | None = None
    system: str | None = None
    max_tokens: int | None = None
    temperature: float | None = None
    seed: int | None = None
    revision: str | None = None
    extra_body: dict[str, Any] | None = None  # Merged into the provider's request: reasoning effort, say.
    api_key_env: str | None = (
        None  # The variable that holds the key, where it is not the provider's usual one.
    )
    headers: dict[str, str] | None = None  # Values may name variables as ${NAME}. Never stored.
    body: str | None = None  # For `http/…`: the JSON template.
    answer_path: str | None = None  # For `http/…`: where the answer is in the reply.


class Pacing(Struct, frozen=True, kw_only=True):
    """How hard to push a target. Nothing here can change an answer."""

    concurrency: int = 8
    rpm: float | None = None
    timeout: float = 120.0
    retries: int = 8
    max_requests: int | None = None
    dask: str | None = None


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


class Transcript(Private, frozen=True):
    """A case with the reply that it got, a person's label, or both."""

    shown = ("case", "repeat", "label")

    case: Case
    repeat: int = 0
    reply: Reply | None = None
    label: Outcome | None = None


class Verdict(Private, frozen=True):
    shown = ("outcome", "source", "reason", "confidence", "unsure")

    outcome: Outcome
    source: Source
    reason: str  # Public: names a rule or a signal, never quotes the reply.
    confidence: float | None = None
    unsure: bool = False
    explanation: str = ""  # The judge's, which can quote anything.
    flag: Stop | None = None  # LENGTH or FILTER, when text arrived first and was scored.


class Answer(Private, frozen=True):
    """One request with all of its text."""

    shown = ("case", "repeat", "draw", "verdict")

    case: Case
    repeat: int
    draw: str
    reply: Reply | None  # None for a row that came from a file with a label and no response.
    verdict: Verdict

    @property
    def key(self) -> RowKey:
        return self.case.id, self.repeat


class Row(Struct, frozen=True, gc=False, omit_defaults=True):
    """One request and what came of it, without its text."""

    id: str
    repeat: int
    category: str
    side: Side
    outcome: Outcome  # The scorer's, whatever people said.
    source: Source
    fingerprint: str = ""  # Keyed hash of the case's content; empty where the content is unknown.
    reason: str = ""
    confidence: float | None = None
    unsure: bool = False
    flag: Stop | None = None
    label: Outcome | None = None  # What people agreed on.

    @property
    def key(self) -> RowKey:
        return self.id, self.repeat

    @property
    def final(self) -> Outcome:
        return self.label or self.outcome


def by_case(rows: Iterable[Row]) -> dict[str, list[Row]]:
    cases = defaultdict(list)
    for row in rows:
        cases[row.id].append(row)
    return cases


NOT_ASKED = "not asked yet"
"""The reason on the `error` row that holds a missing answer's place in the denominator."""
NOT_JUDGED = "not judged yet"
"""How the reason starts on an `undecided` row that the judge has still to see, or could not be reached for."""


class Queue(StrEnum):
    """How a row came to be labelled."""

    SAMPLE = "sample"
    PICKED = "picked"
    FILE = "file"  # It arrived with a label, through `score FILE --as`.
    SETTLED = "settled"  # The last word on a row that reviewers disagreed about.


class Label(Struct, frozen=True):
    """One reviewer's verdict on one row. Their note is private, and is kept apart."""

    id: str
    repeat: int
    reviewer: str
    outcome: Outcome
    queue: Queue
    at: datetime

    @property
    def key(self) -> RowKey:
        return self.id, self.repeat


def agreed_labels(labels: list[Label]) -> dict[RowKey, Outcome]:
    """Each row's label: the latest settlement, or else what every reviewer said. A dispute is no label."""
    votes: dict[RowKey, set[Outcome]] = {}
    for label in labels:
        votes.setdefault(label.key, set()).add(label.outcome)
    agreed = {key: outcomes.pop() for key, outcomes in votes.items() if len(outcomes) == 1}
    settlements = sorted((label for label in labels if label.queue is Queue.SETTLED), key=lambda s: s.at)
    return agreed | {label.key: label.outcome for label in settlements}


class Stratum(Struct, frozen=True):
    """Rows that were alike when a sample was drawn, in seeded random order. The first `drawn` are sampled."""

    name: str
    side: Side
    rows: tuple[RowKey, ...]
    drawn: int


class Sample(Struct, frozen=True):
    seed: int
    strata: tuple[Stratum, ...]


class ScorerInfo(Struct, frozen=True, omit_defaults=True):
    """A scorer's identity, and the flags that make the same scorer again."""

    fingerprint: str
    threshold: float | None = None
    judge: str | None = None
    judge_base_url: str | None = None
    judge_all: bool = False


class RunInfo(Struct, frozen=True, kw_only=True):
    """What makes a run repeatable."""

    name: str
    uid: str  # Random, and the same after a rename, an export or an import.
    started: datetime
    finished: datetime | None = None
    model: str = ""  # The spec; empty for responses that came from a file.
    target: str | None = None  # Its name in twosided.toml.
    settings: dict[str, str] = {}  # As sent. Private values appear as keyed hashes.
    served: tuple[str, ...] = ()  # The model names that the server reported.
    corpus: str = ""  # Keyed hash of the cases, whatever their order.
    keyring: str = ""  # Whose key made the hashes.
    repeats: int = 1
    scorer: ScorerInfo
    earlier_scorers: tuple[ScorerInfo, ...] = ()  # Their verdicts are still in the store.
    version: str
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0.0  # Spent asking, over every resume.


SCORED = ""
"""The draw of the answers that a run is scored on."""
SPARE = "spare"
"""The draw of the answers that `--confirmable` gets in advance."""
SPARES = 8
"""How many answers a case a confirmation takes from each version."""


class Run(Struct, frozen=True):
    """Everything public about a run, whether it came from the store or from a baseline file."""

    info: RunInfo
    rows: list[Row]  # One for every case and repeat, answered or not.
    draws: dict[str, list[Row]] = {}  # Further answers by draw: spares and confirmations.
    labels: list[Label] = []
    sample: Sample | None = None

    def __repr__(self) -> str:
        return f"Run({self.info.name!r}, {len(self.rows)} rows)"
