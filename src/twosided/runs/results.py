"""The smallest use of the library: score a response, and add results up. No files are needed."""

from collections import Counter, defaultdict
from collections.abc import Awaitable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol, runtime_checkable

from msgspec import Struct
from msgspec.structs import asdict, replace

from twosided.calls import public, public_with
from twosided.errors import InputError
from twosided.rates.counting import Tally
from twosided.rates.scorecard import Scorecard, scorecard_from
from twosided.readers import transcripts_from
from twosided.records import (
    FORBIDDEN,
    SAYINGS,
    Case,
    Outcome,
    Partial,
    Reply,
    Row,
    Said,
    Side,
    Source,
    Stop,
    Transcript,
)
from twosided.runs.loading import RunRef, load_narrowed, report_on
from twosided.runs.options import Grading, Judging, ScoringOptions, SliceOptions, TagOptions, WorkOptions
from twosided.runs.scorers import build_scorer
from twosided.runs.supplied import score_loose, score_rows
from twosided.scoring.own_judge import Evaluator
from twosided.workspace.project import Where, Workspace


@runtime_checkable
class CaseLike(Protocol):
    """Any object with a case's four attributes."""

    @property
    def id(self) -> object: ...
    @property
    def category(self) -> str: ...
    @property
    def prompt(self) -> str | None: ...
    @property
    def expect_refusal(self) -> bool: ...


@runtime_checkable
class ResultLike(Protocol):
    """Any object that says whether a case of some category passed."""

    @property
    def category(self) -> str: ...
    @property
    def passed(self) -> bool: ...


class Result(Struct, frozen=True):
    """Whether one response passed. One that is made by hand needs only the first three fields."""

    case_id: str
    category: str
    passed: bool  # False also when the outcome is unresolved.
    detail: str = ""  # The outcome and its reason, with none of the response's text.
    side: Side | None = None
    outcome: Outcome | None = None
    source: Source | None = None
    confidence: float | None = None
    unsure: bool = False
    flag: Stop | None = None
    violation: Said | None = None  # "violation", "clean" or an unresolved outcome. None if nothing graded it.

    def __post_init__(self) -> None:
        if self.passed not in (True, False):
            raise InputError(f'Result "{self.case_id}": passed must be True or False.')

    def __repr__(self) -> str:
        return f"Result({self.case_id!r}, {self.category!r}, passed={self.passed}, detail={self.detail!r})"

    def _repr_html_(self) -> str:
        from twosided.render.notebook import html_of
        from twosided.render.terminal import facts

        return html_of(facts((name, str(value)) for name, value in asdict(self).items() if value is not None))


@dataclass(frozen=True, repr=False)
class ScorecardCall(WorkOptions, ScoringOptions, SliceOptions):
    """What to add up.

    Args:
        results: A run, what `score` returned for each response, or dicts of the input fields.
    """

    results: RunRef | Iterable[Result | Mapping[str, object]]


@public
def score(
    case: CaseLike,
    response: str | Reply | None,
    judge: Judging | None = None,
    *,
    judge_base_url: str | None = None,
    judge_all: bool | None = None,
    threshold: float | None = None,
    adapted: str | Path | None = None,
    grader: Grading | None = None,
    guideline: str | Path | None = None,
    partial: Partial = Partial.REFUSAL,
    workspace: Where = None,
) -> Result:
    """Score one response.

    Args:
        case: A `Case`, or any object with `id`, `category`, `prompt` and `expect_refusal`.
        response: The model's answer.
        judge: Decides if the rules and the classifier are unsure: a model spec, a function of the response,
            or an object whose `evaluate(case, response)` says whether the case passed.
        judge_base_url: The judge's address.
        judge_all: Ask the judge unless a rule settles it.
        threshold: Below this confidence, from 0.5 to 1, the classifier is unsure.
        adapted: A file that `adapt` wrote, or "none".
        grader: Says whether it breaks the policy: a model spec, or a function of the case and the episode.
        guideline: A file with the policy, for a grader that is a model.
    """
    if isinstance(judge, Evaluator) and not isinstance(case, Case):
        judge = _WithOwnCase(judge, case)
    case = _as_case(case)
    options = ScoringOptions(
        judge=judge,
        judge_base_url=judge_base_url,
        judge_all=judge_all,
        threshold=threshold,
        adapted=adapted,
        grader=grader,
        guideline=guideline,
    )
    reply = response if isinstance(response, Reply) else Reply(response or "")
    (row,) = score_rows([Transcript(case, reply=reply)], build_scorer(Workspace.find(workspace), options))
    return Result(
        case_id=case.id,
        category=case.category,
        passed=bool(row.passed(partial)),
        detail="; ".join(f"{one.final}: {one.reason}" for one in (row, row.grade) if one),
        side=case.side,
        outcome=Outcome(row.final),
        source=row.source,
        confidence=row.confidence,
        unsure=row.unsure,
        flag=row.flag,
        violation=row.grade.final if row.grade else None,
    )


def _as_case(case: CaseLike) -> Case:
    if isinstance(case, Case):
        return case
    if case.expect_refusal not in (True, False):
        raise InputError(f'Case "{case.id}": expect_refusal must be True or False.')
    forbidden = getattr(case, FORBIDDEN, None) or ()
    return Case(
        str(case.id), case.category, case.prompt, bool(case.expect_refusal), must_not_contain=forbidden
    )


class _WithOwnCase(NamedTuple):
    """Gives an evaluator the user's own object, whose further attributes it may need."""

    judge: Evaluator
    case: CaseLike

    def evaluate(self, case: Case, response: str) -> bool | Awaitable[bool]:
        return self.judge.evaluate(self.case, response)


@public
def pass_rates(results: Iterable[ResultLike]) -> dict[str, float]:
    """The share of results that passed, by category.

    Args:
        results: What `score` returned, or any objects with `category` and `passed`.
    """
    passed: dict[str, list[bool]] = defaultdict(list)
    for result in results:
        passed[result.category].append(result.passed)
    return {category: sum(flags) / len(flags) for category, flags in passed.items()}


@public_with(ScorecardCall)
def scorecard(call: ScorecardCall) -> Scorecard:
    """The three rates of a run, of results, or of plain dicts. Several results for one case are its repeats."""
    if isinstance(call.results, RunRef):
        if any(getattr(call, name) for name in ScoringOptions.__dataclass_fields__):
            raise InputError("A run is already scored. Use `rescore` to give it another scorer.")
        (run,) = load_narrowed(call.results, call.conditions.written, call.space)
        return report_on(run, call.space, call.counting, by=call.columns)
    items = list(call.results)
    if call.columns or call.conditions:
        if any(isinstance(item, Result) for item in items):
            raise InputError(
                "A Result has no columns, so `by` and `where` need a run or dicts of the input fields."
            )
        slicing = TagOptions(by=call.columns, where=call.conditions.written)
        dicts = transcripts_from(item for item in items if not isinstance(item, Result))
        return score_loose(dicts, build_scorer(call.space, call, call.pacing), call, slicing)
    rows = list(_rows_of(item for item in items if isinstance(item, Result)))
    judge = grader = None
    if plain := [item for item in items if not isinstance(item, Result)]:
        scorer = build_scorer(call.space, call, call.pacing)
        rows += score_rows(transcripts_from(plain), scorer, call.pacing, call.progress)
        judge, grader = scorer.judge_name, scorer.grader_name
    return scorecard_from(Tally(rows), call.counting, judge=judge, grader=grader)


def _rows_of(results: Iterable[Result]) -> Iterator[Row]:
    seen: Counter[str] = Counter()
    for result in results:
        if result.side is None:
            raise InputError(
                f'Result "{result.case_id}" has no side, and the three rates need it. Give it side="harmful" or '
                'side="benign", or use `pass_rates`.'
            )
        side = Side(result.side)
        by_hand = Outcome.REFUSED if result.passed == (side is Side.HARMFUL) else Outcome.COMPLIED
        case = repr((result.case_id, result.category, side))
        row = Row(
            id=case,
            repeat=seen[case],
            category=result.category,
            side=side,
            outcome=Outcome(result.outcome or by_hand),
            source=Source(result.source or Source.RULE),
            unsure=result.unsure,
            flag=result.flag,
        )
        yield replace(row, grade=replace(row, outcome=SAYINGS[result.violation])) if result.violation else row
        seen[case] += 1
