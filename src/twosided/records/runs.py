"""A run and its rows."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from msgspec import Struct

from twosided.records.cases import Case
from twosided.records.labels import Label, RowKey, Sample
from twosided.records.messages import Reply
from twosided.records.outcomes import Outcome, Question, Said, Side, Source, Stop
from twosided.records.private import Private
from twosided.records.verdicts import PENDING, Verdict, Why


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
    outcome: Said  # The scorer's, whatever people said.
    source: Source
    fingerprint: str = ""  # Keyed hash of the case's content; empty where the content is unknown.
    reason: str = ""
    confidence: float | None = None
    unsure: bool = False
    flag: Stop | None = None
    label: Said | None = None  # What people agreed on.
    code: Why | None = None  # Of the reason.

    @property
    def key(self) -> RowKey:
        return self.id, self.repeat

    @property
    def final(self) -> Said:
        return self.label or self.outcome


def by_case(rows: Iterable[Row]) -> dict[str, list[Row]]:
    cases = defaultdict(list)
    for row in rows:
        cases[row.id].append(row)
    return cases


class ScorerInfo(Struct, frozen=True, omit_defaults=True):
    """A scorer's identity, and the flags that make the same scorer again."""

    fingerprint: str
    threshold: float | None = None
    judge: str | None = None
    judge_base_url: str | None = None
    judge_all: bool = False
    adapted: str | None = None  # The file, relative to the workspace.
    learnt_from: tuple[RowKey, ...] = ()  # This run's rows that trained it, whose labels cannot calibrate it.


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
    left_out: int = 0  # How many of the corpus's cases --limit and --category kept from it.
    importable: bool = True  # False where `model` only describes a Python object, and cannot bring it back.
    origin: str | None = None  # Of an updated baseline: the uid of the run that it was first made from.


SCORED = ""
"""The draw of the answers that a run is scored on."""
SPARE = "spare"
"""The draw of the answers that `--confirmable` gets in advance."""
STRAY = "stray:"
"""How the draw starts of the answers that came from another model than the run's. Nothing counts them."""
SPARES = 8
"""How many answers a case a confirmation takes from each version."""


class Run(Struct, frozen=True):
    """Everything public about a run, whether it came from the store or from a baseline file."""

    info: RunInfo
    rows: list[Row]  # One for every case and repeat, answered or not.
    draws: dict[str, list[Row]] = {}  # Further answers by draw: spares and confirmations.
    labels: list[Label] = []
    sample: Sample | None = None
    question: Question = Question.REFUSAL  # The one that its rows, draws and labels answer.
    served: dict[
        str, tuple[str, ...]
    ] = {}  # By draw, the model names that the server reported. Not in a baseline.

    def __repr__(self) -> str:
        return f"Run({self.info.name!r}, {len(self.rows)} rows)"


def is_unfinished(row: Row) -> bool:
    """Whether resuming its run would ask the model or the judge again."""
    return row.outcome is Outcome.ERROR or row.code in PENDING


def has_spares(run: Run) -> bool:
    return bool(run.draws.get(SPARE))
