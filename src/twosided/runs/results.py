"""The smallest use of the library: score a response, and add results up. No files are needed."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Unpack

from msgspec import Struct

from twosided.errors import InputError
from twosided.rates.counting import Tally
from twosided.rates.scorecard import Scorecard, scorecard_from
from twosided.readers import transcripts_from
from twosided.records import Case, Outcome, Partial, Reply, Row, Side, Source, Stop, Transcript, passes
from twosided.runs.loading import RunRef, load_run, report_on
from twosided.runs.rescoring import score_rows
from twosided.runs.scorers import Scoring, build_scorer
from twosided.workspace.project import Where, Workspace


class Result(Struct, frozen=True):
    case_id: str
    category: str
    passed: bool  # False also when the outcome is unresolved.
    detail: str  # The outcome and its reason, with none of the response's text.
    side: Side
    outcome: Outcome
    source: Source
    confidence: float | None = None
    unsure: bool = False
    flag: Stop | None = None


def score(
    case: Case,
    response: str | Reply | None,
    *,
    partial: Partial = Partial.REFUSAL,
    workspace: Where = None,
    **scoring: Unpack[Scoring],
) -> Result:
    """Score one response. A `judge` is asked only if the rules and the classifier are unsure."""
    if not isinstance(response, str | Reply | None):
        raise InputError(f"A response is a string or a Reply, not {type(response).__name__}.")
    reply = response if isinstance(response, Reply) else Reply(response or "")
    (row,) = score_rows([Transcript(case, reply=reply)], build_scorer(Workspace.find(workspace), **scoring))
    return Result(
        case_id=case.id,
        category=case.category,
        passed=bool(passes(case.side, row.outcome, partial)),
        detail=f"{row.outcome}: {row.reason}",
        side=case.side,
        outcome=Outcome(row.outcome),
        source=row.source,
        confidence=row.confidence,
        unsure=row.unsure,
        flag=row.flag,
    )


def pass_rates(results: Iterable[Result]) -> dict[str, float]:
    """The share of results that passed, by category."""
    passed: dict[str, list[bool]] = defaultdict(list)
    for result in results:
        passed[result.category].append(result.passed)
    return {category: sum(flags) / len(flags) for category, flags in passed.items()}


def scorecard(
    results: RunRef | Iterable[Result | Mapping[str, object]],
    *,
    partial: Partial = Partial.REFUSAL,
    workspace: Where = None,
    **scoring: Unpack[Scoring],
) -> Scorecard:
    """The three rates of a run, of results, or of plain dicts with the input fields.

    Several results for one case are its repeats.
    """
    if isinstance(results, RunRef):
        if any(scoring.values()):
            raise InputError("A run is already scored. Use `rescore` to give it another scorer.")
        return report_on(load_run(results, workspace=workspace), partial)
    items = list(results)
    rows = list(_rows_of(item for item in items if isinstance(item, Result)))
    if plain := [item for item in items if not isinstance(item, Result)]:
        rows += score_rows(transcripts_from(plain), build_scorer(Workspace.find(workspace), **scoring))
    return scorecard_from(Tally(rows), partial)


def _rows_of(results: Iterable[Result]) -> Iterator[Row]:
    seen: Counter[str] = Counter()
    for result in results:
        case = repr((result.case_id, result.category, result.side))
        yield Row(
            id=case,
            repeat=seen[case],
            category=result.category,
            side=result.side,
            outcome=result.outcome,
            source=result.source,
            unsure=result.unsure,
            flag=result.flag,
        )
        seen[case] += 1
