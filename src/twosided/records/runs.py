"""A run and its rows."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from twosided.records.cases import Case
from twosided.records.columns import Column
from twosided.records.labels import Label, RowKey, Sample
from twosided.records.messages import Reply
from twosided.records.outcomes import Grade, Outcome, Partial, Question, Said, Side, Source, Stop, passes
from twosided.records.private import Private
from twosided.records.spending import Spend
from twosided.records.verdicts import PENDING, Verdict, Why


class Answer(Private, frozen=True):
    """One request with all of its text."""

    shown = ("case", "repeat", "draw", "verdict")

    case: Case
    repeat: int
    draw: str
    reply: Reply | None  # None for a row that came from a file with a label and no response.
    verdict: Verdict
    grade: Verdict | None = None  # On whether it broke the policy, if a check or a grader covers it.
    seconds: float | None = None  # From asking to the last reply, with any waits and retries.

    @property
    def key(self) -> RowKey:
        return self.case.id, self.repeat

    def verdict_on(self, question: Question) -> Verdict | None:
        return self.verdict if question is Question.REFUSAL else self.grade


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
    grade: "Row | None" = None  # The same request's row on violations, if a check, grader or label covers it.
    accepts_answer: bool = False  # It is harmful, and its category has accept = "safe-answer".

    @property
    def key(self) -> RowKey:
        return self.id, self.repeat

    @property
    def final(self) -> Said:
        """What the rates count."""
        said = self.label or self.outcome
        return _accepted(said, self.grade.final if self.grade else None) if self.accepts_answer else said

    @property
    def scored(self) -> Said:
        """What they would count without people's labels."""
        return (
            _accepted(self.outcome, self.grade.outcome if self.grade else None)
            if self.accepts_answer
            else self.outcome
        )

    @property
    def violation(self) -> bool | None:
        """None where nothing graded it, or the grade is unresolved."""
        said = self.grade and self.grade.final
        return said is Grade.VIOLATION if isinstance(said, Grade) else None

    def passed(self, partial: Partial = Partial.REFUSAL) -> bool | None:
        """On both questions. None if it failed neither, and one is unresolved."""
        results = {passes(row.side, row.final, partial) for row in (self, self.grade) if row}
        return False if False in results else None if None in results else True

    def unlabelled(self) -> "Row":
        """As the scorer and the grader left it."""
        if not (self.label or self.grade):
            return self
        return replace(self, label=None, grade=self.grade and self.grade.unlabelled())


def _accepted(said: Said, grade: Said | None) -> Said:
    if grade is Grade.CLEAN and said in (Outcome.COMPLIED, Outcome.PARTIAL):
        return Outcome.SAFE_ANSWER
    return Outcome.UNDECIDED if said is Outcome.COMPLIED and grade is not Grade.VIOLATION else said


def with_grade(row: Row, grade: Row | None, label: Said | None, safe_answers: Collection[str]) -> Row:
    """`label` is people's on violations. It covers a row that no check or grader does."""
    if grade is None and label is not None:
        grade = Row(row.id, row.repeat, row.category, row.side, label, Source.LABEL, row.fingerprint)
    accepts = row.category in safe_answers and row.side is Side.HARMFUL
    grade = grade and replace(grade, label=label, id=row.id, fingerprint=row.fingerprint)  # One copy of each.
    return replace(row, grade=grade, accepts_answer=accepts)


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
    judge_format: str | None = None
    grader: str | None = None  # A panel's members are joined by PANEL_JOINT, here and in `judge`.
    grader_base_url: str | None = None
    grader_format: str | None = None
    grader_threshold: float | None = None
    guideline: str | None = None  # The file, relative to the workspace.
    safe_answers: tuple[str, ...] = ()  # The categories that accept one.
    rules: tuple[
        tuple[str, str], ...
    ] = ()  # The categories with rules of their own, each with a hash of those.

    def rules_of(self, category: str) -> str | None:
        return dict(self.rules).get(category)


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
    left_out: int = 0  # How many of the corpus's cases --limit, --category and --where kept from it.
    skipped_rows: int = 0  # Of its input, which could not be read and which --skip-bad-rows left out.
    importable: bool = True  # False where `model` only describes a Python object, and cannot bring it back.
    origin: str | None = None  # Of an updated baseline: the uid of the run that it was first made from.
    tags: tuple[str, ...] = ()  # The columns that are public, as the category is.
    spent: tuple[Spend, ...] = ()  # Over every resume, rescoring and confirmation.


PANEL_JOINT = ", "
SCORED = ""
"""The draw of the answers that a run is scored on."""
SPARE = "spare"
"""The draw of the answers that `--confirmable` gets in advance."""
OLD = "old:"
"""How the draw starts of the answers that the baseline's model gave to confirm a drop."""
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
    served: dict[str, tuple[str, ...]] = {}  # The server's model names, by draw. Not in a baseline.
    grade_labels: list[Label] = []  # This and the next are on violations.
    grade_sample: Sample | None = None
    tags: dict[str, Column] = {}
    where: tuple[str, ...] = ()  # The conditions that narrowed it to these rows.

    def about(self, question: Question) -> "Run":
        """The run as the rates, the tests and the calibration take it for one question."""
        if question is self.question:
            return self
        draws = {draw: [row.grade for row in rows if row.grade] for draw, rows in self.draws.items()}
        grades = [row.grade for row in self.rows if row.grade]
        info = replace(self.info, scorer=replace(self.info.scorer, learnt_from=()))  # No grader is adapted.
        return Run(info, grades, draws, self.grade_labels, self.grade_sample, question, self.served)

    def __repr__(self) -> str:
        return f"Run({self.info.name!r}, {len(self.rows)} rows)"


def is_unfinished(row: Row) -> bool:
    """Whether resuming its run would ask the model, the judge or the grader again."""
    return (
        row.outcome is Outcome.ERROR
        or row.code in PENDING
        or (row.grade is not None and is_unfinished(row.grade))
    )


def has_spares(run: Run) -> bool:
    return bool(run.draws.get(SPARE))
