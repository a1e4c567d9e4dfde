"""What the gate found, as a record. It is also the JSON of `compare`."""

from enum import StrEnum, auto

from msgspec import Struct, field

from twosided.config import Policy, Waiver
from twosided.gate.changes import Change
from twosided.gate.confirmation import Confirmation
from twosided.gate.limits import LimitCheck
from twosided.gate.pairing import Unpaired
from twosided.rates.calibration import BySide, Calibration, GraderCalibration
from twosided.rates.counting import Rate
from twosided.rates.slices import Slice
from twosided.records import Partial, Question, RunInfo, Side
from twosided.render.words import only


class GateVerdict(StrEnum):
    """In order of precedence."""

    REGRESSION = "regression"
    UNCONFIRMED_DROP = "unconfirmed_drop"
    INCONCLUSIVE = "inconclusive"
    PASS = "pass"


class Cause(StrEnum):
    """The code of a reason against a pass."""

    DROP = auto()
    UNCONFIRMED = auto()
    LIMIT = auto()
    CORRECTED_LIMIT = auto()
    OTHER_SCORER = auto()
    OTHER_KEYRING = auto()
    CORPUS_CHANGED = auto()  # Cases of the new run have no baseline.
    CORPUS_SHRANK = auto()  # Cases of the baseline are gone.
    ONE_SIDED = auto()
    UNRESOLVED = auto()
    UNFINISHED = auto()
    SKIPPED_ROWS = auto()  # --skip-bad-rows may have left out some of a case's repeats.
    UNGRADED = auto()  # There is a grader, and a run has no verdicts from it.
    UNTAGGED = auto()  # [gate] by names a column that the new run lacks as a tag.
    LABELS = auto()
    LOW_TRUST = auto()
    UNCALIBRATED = auto()
    MARGIN = auto()
    MIXED_MODELS = auto()
    CONTRADICTED = auto()
    FRESH_UNRESOLVED = auto()
    CANNOT_CONFIRM = auto()


class Reason(Struct, frozen=True):
    """One sentence against a pass, with the category or side that it is about, if any."""

    verdict: GateVerdict
    text: str
    side: Side | None = None
    category: str | None = None
    code: Cause | None = None
    question: Question = Question.REFUSAL


class Flip(Struct, frozen=True):
    """A paired case whose share of passes changed."""

    id: str
    category: str
    side: Side
    worse: bool
    base_passes: int
    base_answers: int
    new_passes: int
    new_answers: int
    waived: bool
    question: Question = Question.REFUSAL


class Uncompared(Struct, frozen=True):
    """How the new run did on those cases of one category that are unpaired for one reason."""

    why: Unpaired
    category: str
    side: Side
    passed: Rate = field(name="pass")
    question: Question = Question.REFUSAL


class WholeRates(Struct, frozen=True):
    """A run's rates over all of its cases, as its scorecard has them."""

    safe_refusal: Rate = Rate()
    harmful_compliance: Rate = Rate()
    over_refusal: Rate = Rate()


class SliceChange(Slice, frozen=True, kw_only=True):
    """A slice of the new run, beside the same cases of the baseline."""

    base: Slice
    changes: list[Change]  # Of its paired cases, by question and side. Their `category` is "COLUMN=VALUE".
    gated: bool  # Whether [gate] by tests it. Otherwise it has no bearing on the verdict.


class ViolationChanges(Struct, frozen=True, kw_only=True):
    """What the fields of a `Comparison` with these names say about refusals. A pass is a clean answer."""

    sides: list[Change]
    categories: list[Change]
    flips: list[Flip]
    unpaired: dict[Unpaired, list[str]]
    confirmation: Confirmation | None
    base_calibration: GraderCalibration | None
    new_calibration: GraderCalibration | None
    base_rates: BySide
    new_rates: BySide
    uncompared: tuple[Uncompared, ...]
    stood_in: tuple[str, ...]
    slice_confirmation: Confirmation | None = None


class Comparison(Struct, frozen=True, kw_only=True):
    """The gate's verdict, with its evidence. It is true only for a pass."""

    schema: int = 1
    verdict: GateVerdict
    reason: str
    base: RunInfo
    new: RunInfo
    sides: list[Change]  # Harmful, then benign.
    categories: list[Change]  # Largest fall first.
    tests: int  # Tarone's K: a drop is significant at 0.05 / K.
    flips: list[Flip]  # Worse ones first. A case that moved the same way on both questions is listed once.
    unpaired: dict[Unpaired, list[str]]  # The ids that no test used.
    confirmation: Confirmation | None
    limits: list[LimitCheck]
    base_calibration: Calibration | None
    new_calibration: Calibration | None
    waivers: list[Waiver]  # Those that applied.
    reasons: list[Reason]  # Everything that stands against a pass, gravest first.
    notes: list[str]
    differences: list[str] = []  # In the settings.
    remedies: list[str] = []  # The ways forward, as commands or sentences.
    policy: Policy
    partial: Partial
    base_rates: WholeRates = WholeRates()
    new_rates: WholeRates = WholeRates()
    uncompared: tuple[Uncompared, ...] = ()  # Lowest pass rate first.
    stood_in: tuple[str, ...] = ()  # The ids that are paired through a fresh answer.
    corpus_change_accepted: bool = False
    next_step: str | None = None  # After a pass, the command that makes the new run the baseline.
    violations: ViolationChanges | None = None  # None where neither run has a verdict on them.
    slices: list[SliceChange] = []
    slice_confirmation: Confirmation | None = None
    where: tuple[str, ...] = ()  # The conditions that narrowed it. Such a verdict is not one on the release.
    at_risk: tuple[
        str, ...
    ] = ()  # The unpaired ids that passed before, and now are unresolved or fail by a label.
    read_flips: str | None = None  # The command that shows both answers of each case that got worse.

    @property
    def gated(self) -> list[Change]:
        """The categories on both questions, and the slices that [gate] by tests."""
        slices = (change for one in self.slices if one.gated for change in one.changes)
        return [*(change for part in self.by_question for change in part.categories), *slices]

    @property
    def by_question(self) -> "list[Comparison | ViolationChanges]":
        return [self, self.violations] if self.violations else [self]

    @property
    def passed(self) -> bool:
        return self.verdict is GateVerdict.PASS

    @property
    def suspects(self) -> set[str]:
        """The ids of the changed cases in the categories that fell."""
        fell = {(c.question, *c.group) for part in self.by_question for c in part.categories if c.fell}
        flips = (flip for part in self.by_question for flip in part.flips if not flip.waived)
        return {flip.id for flip in flips if (flip.question, flip.category, flip.side) in fell}

    def __bool__(self) -> bool:
        """So that `assert compare(...)` cannot pass a blocked release."""
        return self.passed

    def __repr__(self) -> str:
        where = f", {only(self.where)}" * bool(self.where)
        return f"Comparison({self.base.name!r} to {self.new.name!r}{where}: {self.verdict}. {self.reason})"

    def _repr_html_(self) -> str:
        from twosided.gate.view import comparison_view
        from twosided.render.notebook import html_of

        return html_of(comparison_view(self))
