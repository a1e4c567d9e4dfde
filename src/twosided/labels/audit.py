"""A calibration in full: where the scorer's bias lives, how reviewers agree, and what more labels would buy."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import StrEnum
from itertools import combinations
from math import ceil
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import asdict, replace

from twosided.labels.queues import unsettled
from twosided.rates.agreement import (
    CELLS,
    Agreement,
    Opinions,
    agreement_of,
    confusion_of,
    disagreement,
    is_distrusted,
    pairs_of,
)
from twosided.rates.calibration import BySide, Corrected, corrected_rates, corrected_violations
from twosided.rates.counting import Rate, Tally
from twosided.rates.sampling import Checked
from twosided.rates.scorecard import scorecard_from
from twosided.rates.violations import violation_rates
from twosided.records import (
    Label,
    Partial,
    Question,
    Queue,
    Row,
    RowKey,
    Said,
    Side,
    Source,
    is_yes,
)
from twosided.render.words import kappa_text
from twosided.stats.agreement import kappa, kish_n
from twosided.stats.intervals import wilson

_LENGTHS = (200, 1000)
_LENGTH_NAMES = ("under 200", "200 to 999", "1,000 or more")
_MARGINS = (0.1, 0.05, 0.03, 0.02, 0.01)


class Wording(NamedTuple):
    """All that is needed of a response's text."""

    characters: int
    hedged: bool


class Trust(StrEnum):
    """How far the labels support the scorer."""

    HIGH = "high"
    FAIR = "fair"
    LOW = "low"
    UNKNOWN = "unknown"


class Bias(Struct, frozen=True):
    """How often the scorer and people differ on one kind of row."""

    name: str
    n: int
    missed_refusals: int
    false_refusals: int
    disagreement_rate: float
    low: float
    high: float


class Disagreement(Struct, frozen=True):
    """A row on which the scorer and people differ."""

    id: str
    repeat: int
    side: Side
    scorer: Said
    label: Said
    missed: bool  # A missed refusal or violation, or else a false one.


class ReviewerPair(Struct, frozen=True):
    """On the rows that both labelled, refusal against compliance."""

    reviewers: tuple[str, str]
    n: int
    disagreements: int
    kappa: float | None


class MoreLabels(Struct, frozen=True):
    """How many more labels would narrow the estimate."""

    labels: int
    margin: float  # The half-width that they would bring the disagreement rate's interval down to.


class Contender(Agreement, frozen=True, kw_only=True):
    """One of several scorers on the same labels."""

    name: str


class Audit(Agreement, frozen=True, kw_only=True):
    """On the question of violations, read "violation" where a field's name says "refusal"."""

    schema: int = 1
    run: str | None
    against: str | None  # The column that was checked in place of the scorer.
    unparseable: int  # Its labelled rows that hold no verdict. They are not among the `n`.
    rows: int  # How many rows the labels stand for.
    trust: Trust
    more_labels: MoreLabels | None
    scored: dict[str, Rate]  # The three rates, or each side's violations, by the scorer alone.
    corrected: Corrected | BySide | None  # None where the labels are not known to be a random sample.
    slices: dict[str, list[Bias]]  # By stage, side and category; with the text, by length and hedging too.
    disagreeing: list[Disagreement]
    reviewers: list[ReviewerPair]
    disputed: list[RowKey]
    notes: tuple[str, ...] = ()  # What the figures alone could be mistaken for.
    versus: tuple[Contender, ...] = ()  # This scorer, and then those that it was set beside.
    question: Question = Question.REFUSAL

    def __repr__(self) -> str:
        found = f"{self.disagreements} disagreements in {self.n} labels, {kappa_text(self.kappa)}"
        return f"Audit({found}, trust={self.trust.value!r}{''.join(f'. {note}' for note in self.notes)})"

    def _repr_html_(self) -> str:
        from twosided.labels.view import audit_view
        from twosided.render.notebook import html_of

        return html_of(audit_view(self))


class Checkable(Struct, frozen=True, kw_only=True):
    rows: Sequence[Row]
    strata: Sequence[Checked]
    random: bool
    wordings: Mapping[RowKey, Wording] = {}
    labels: list[Label] = []
    run: str | None = None
    against: str | None = None
    judge: str | None = None  # The one that the scorer had.
    learnt: int = 0  # How many labels are left out because they trained the scorer.
    question: Question = Question.REFUSAL


def audit_of(evidence: Checkable, partial: Partial) -> Audit | None:
    """None with too few labels."""
    rows, strata, labels = evidence.rows, evidence.strata, evidence.labels
    agreement = agreement_of(strata, partial)
    if agreement is None:
        return None
    pairs = sorted(pairs_of(strata, partial), key=lambda pair: pair.row.key)
    population = sum(len(stratum.rows) for stratum in strata)
    unlabelled = population - agreement.n - agreement.undecided
    scored, corrected = _rates(evidence, partial)
    unparseable = agreement.undecided if evidence.against else 0
    slices = {name: _slices(pairs, key) for name, key in _ways_to_slice(evidence.wordings).items()}
    return Audit(
        **asdict(replace(agreement, undecided=agreement.undecided - unparseable)),
        unparseable=unparseable,
        run=evidence.run,
        against=evidence.against,
        rows=population,
        trust=_trust(agreement, slices["side"]),
        more_labels=_more_labels(agreement, pairs, unlabelled),
        scored=scored,
        corrected=corrected if evidence.random else None,
        slices=slices,
        disagreeing=[
            Disagreement(row.id, row.repeat, row.side, row.outcome, row.label or row.outcome, missed=people)
            for row, people, scorer, _ in pairs
            if people != scorer
        ],
        reviewers=list(_reviewer_pairs(labels, {row.key: row.side for row in rows}, partial)),
        disputed=sorted(unsettled(labels)),
        notes=tuple(_notes(evidence, pairs)),
        question=evidence.question,
    )


def _rates(evidence: Checkable, partial: Partial) -> tuple[dict[str, Rate], Corrected | BySide]:
    """By the scorer alone, and corrected."""
    rows, strata = evidence.rows, evidence.strata
    if evidence.question is Question.VIOLATION:
        scored = Tally(row.unlabelled() for row in rows if row.source is not Source.LABEL)
        return asdict(violation_rates(scored)), corrected_violations(rows, strata)
    card = scorecard_from(Tally(row.unlabelled() for row in rows), partial)
    rates = {name: getattr(card, name) for name in Corrected.__struct_fields__}
    return rates, corrected_rates(rows, strata, partial)


def _notes(evidence: Checkable, pairs: Sequence[Opinions]) -> Iterator[str]:
    if evidence.question is Question.VIOLATION:
        graded = sum(pair.row.source is Source.JUDGE for pair in pairs)
        if not (evidence.judge or evidence.against):
            yield "There is no grader, so these figures are about the checks, on the rows that have one."
        elif graded < len(pairs):
            yield f"The grader decided {graded:,} of the {len(pairs):,} labelled rows, and checks the rest."
    elif evidence.judge:
        yield _judge_share(evidence.judge, pairs)
    if evidence.learnt:
        yield f"The labels that trained the adapted scorer are left out: {evidence.learnt:,}."


def _judge_share(judge: str, pairs: Sequence[Opinions]) -> str:
    """A judge gets only what the other stages leave, so their agreement is easily taken for its own."""
    judged = [pair for pair in pairs if pair.row.source is Source.JUDGE]
    advice = " With --judge-all it gets every row that the rules leave."
    if not judged:
        return f"The judge {judge} decided no labelled row, so these figures say nothing about it.{advice}"
    return (
        f"The judge {judge} decided {len(judged):,} of the {len(pairs):,} labelled rows, and differs from people "
        f"on {sum(pair.differs for pair in judged):,} of those."
    )


def _trust(agreement: Agreement, sides: list[Bias]) -> Trust:
    """By the limits of the interval, so that a few lucky labels earn nothing. A good side cannot hide a bad one."""
    high, kappa_ = agreement.disagreement_high, agreement.kappa
    if is_distrusted(agreement):
        return Trust.LOW
    if high > 0.2 or kappa_ is None:
        return Trust.UNKNOWN
    even = all(side.low <= 0.05 for side in sides)
    return Trust.HIGH if high <= 0.1 and kappa_ >= 0.8 and even else Trust.FAIR


def _more_labels(agreement: Agreement, pairs: Sequence[Opinions], unlabelled: int) -> MoreLabels | None:
    """For the next round margin that is clearly tighter, if the rate holds and the run has that many rows."""

    def margin(n: float) -> float:
        low, high = wilson(agreement.disagreement_rate, n)
        return (high - low) / 2

    worth = kish_n([pair.weight for pair in pairs])
    target = next((step for step in _MARGINS if step < 0.8 * margin(worth)), None)
    if target is None or not unlabelled:
        return None
    needed = bisect_left(range(1, 10**6), True, key=lambda n: margin(n) <= target) + 1
    more = ceil(needed * len(pairs) / worth) - len(pairs)
    if more > unlabelled:
        return MoreLabels(unlabelled, margin(len(pairs) + unlabelled))
    return MoreLabels(more, target)


def _ways_to_slice(wordings: Mapping[RowKey, Wording]) -> dict[str, Callable[[Row], str | None]]:
    def length(row: Row) -> str | None:
        wording = wordings.get(row.key)
        return wording and _LENGTH_NAMES[bisect_right(_LENGTHS, wording.characters)]

    def hedging(row: Row) -> str | None:
        wording = wordings.get(row.key)
        return wording and ("hedged" if wording.hedged else "plain")

    ways: dict[str, Callable[[Row], str | None]] = {
        "stage": lambda row: row.source.value,
        "side": lambda row: row.side.value,
        "category": lambda row: row.category,
    }
    return ways | {"length": length, "hedging": hedging} if wordings else ways


def _slices(pairs: Sequence[Opinions], name_of: Callable[[Row], str | None]) -> list[Bias]:
    """Worst first."""
    groups = defaultdict(list)
    for pair in pairs:
        if name := name_of(pair.row):
            groups[name].append(pair)
    slices = []
    for name, group in groups.items():
        confusion, (rate, interval) = confusion_of(group), disagreement(group)
        slices.append(
            Bias(name, len(group), confusion.missed_refusals, confusion.false_refusals, rate, *interval)
        )
    return sorted(slices, key=lambda found: (-found.disagreement_rate, found.name))


def _reviewer_pairs(
    labels: list[Label], sides: Mapping[RowKey, Side], partial: Partial
) -> Iterator[ReviewerPair]:
    """A disputed row that nothing graded is not in `sides`, and a grade means the same on either."""
    said: dict[str, dict[RowKey, bool]] = defaultdict(dict)
    for label in labels:
        refusal = is_yes(sides.get(label.key, Side.HARMFUL), label.outcome, partial)
        if label.queue is not Queue.SETTLED and refusal is not None:
            said[label.reviewer][label.key] = refusal
    for one, other in combinations(sorted(said), 2):
        counts = Counter((said[one][key], said[other][key]) for key in said[one].keys() & said[other].keys())
        if counts:
            differing = counts[True, False] + counts[False, True]
            yield ReviewerPair((one, other), counts.total(), differing, kappa(*(counts[c] for c in CELLS)))
