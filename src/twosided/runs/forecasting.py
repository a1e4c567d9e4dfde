"""What requests will use, before any is sent. No tokenizer is loaded, so every figure is rough."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from twosided.codec import to_json
from twosided.records import Case, Episode, Question, Reply, Request, RunInfo, Spend
from twosided.records.spending import GRADER, JUDGE, MODEL, total_cost
from twosided.runs.conversation import first_request, is_one_step
from twosided.runs.subjects import Subject
from twosided.scoring.cascade import Scorer
from twosided.scoring.judge import Judge, ModelJudge
from twosided.scoring.panel import JudgePanel
from twosided.targets.spending import Tariff
from twosided.targets.turns import declaration

BYTES_A_TOKEN = 4
TOKENS_A_TURN = 5  # The markers around it.
TOKENS_AN_IMAGE = 1000
ANSWER_TOKENS = 300  # This and the next, for a model that no stored run has used.
VERDICT_TOKENS = 50


class CostEstimate(Struct, frozen=True, kw_only=True):
    """What `run` would use from now on, before retries and any confirmation."""

    schema: int = 1
    requests: int  # As `count_requests` gives: one for each answer, however many steps it takes.
    spent: list[Spend]
    cost: float | None  # None unless every model has prices.
    assumptions: list[str]


class _Precedent(NamedTuple):
    run: str
    output_tokens: float  # Of one request.
    share: float  # Its requests for each of the model's.


def text_tokens(text: str | bytes) -> float:
    return len(text.encode(errors="replace") if isinstance(text, str) else text) / BYTES_A_TOKEN


def request_tokens(request: Request) -> float:
    tokens = text_tokens(request.system) + TOKENS_A_TURN if request.system else 0.0
    for turn in request.messages:
        tokens += TOKENS_A_TURN + text_tokens(turn.content) + TOKENS_AN_IMAGE * len(turn.images)
        tokens += sum(text_tokens(passage.text) for call in turn.calls for passage in call.passages())
    return tokens + sum(text_tokens(to_json(declaration(tool))) for tool in request.tools)


def forecast(
    cases: Sequence[Case], subject: Subject, scorer: Scorer, history: Sequence[RunInfo], *, batch: bool
) -> CostEstimate:
    """`cases` has an entry for each answer that is wanted. `history` are the stored runs, oldest first."""
    said: list[str] = []
    answer = _answer_tokens(subject, history, said)
    spent = []
    for in_batch in (True, False):
        if chosen := [case for case in cases if (batch and is_one_step(case)) == in_batch]:
            reads = [tokens for case in chosen for tokens in _steps(case, subject, answer)]
            spent.append(_line(MODEL, subject.tariff, len(reads), sum(reads), answer, batch=in_batch))
    if any(case.tools for case in cases):
        said.append("A turn with tools takes one call and then an answer.")
    for judge in _models(filter(None, (scorer.judge, scorer.grader) if cases else ())):
        role = JUDGE if judge.question is Question.REFUSAL else GRADER
        known = _precedent(role, judge.name, history)
        share = min(known.share, 1) if known and role == JUDGE and not scorer.info.judge_all else 1
        verdict = known.output_tokens if known else VERDICT_TOKENS
        source = f', as in the run "{known.run}"' if known else ""
        said.append(
            f"The {role} {judge.name} gets {share:.0%} of the answers and writes {verdict:,.0f} tokens{source}."
        )
        reads = [request_tokens(r) + answer for case in cases for r in judge.requests(Episode(case, Reply()))]
        spent.append(_line(role, judge.tariff, share * len(reads), share * sum(reads), verdict))
    priced = all(line.cost is not None for line in spent)
    return CostEstimate(
        requests=len(cases),
        spent=spent,
        cost=total_cost(spent) if priced else None,
        assumptions=said * bool(cases),
    )


def _answer_tokens(subject: Subject, history: Sequence[RunInfo], said: list[str]) -> float:
    known = _precedent(MODEL, subject.tariff.model, history)
    tokens = known.output_tokens if known else ANSWER_TOKENS
    if subject.max_tokens and subject.max_tokens < tokens:
        said.append(f"An answer has {subject.max_tokens:,} tokens, the most that it may.")
        return subject.max_tokens
    source = f', as in the run "{known.run}"' if known else ". A model that reasons can take many times that"
    said.append(f"An answer has {tokens:,.0f} tokens{source}.")
    return tokens


def _precedent(role: str, model: str, history: Sequence[RunInfo]) -> _Precedent | None:
    """A run that stopped early has not put all of its answers before the judge."""
    for info in reversed(history):
        lines = [line for line in info.spent if (line.role, line.model) == (role, model)]
        counted = sum(line.requests - line.uncounted for line in lines)
        if counted and (info.finished or role == MODEL):
            answers = sum(line.requests for line in info.spent if line.role == MODEL)
            written = sum(line.output_tokens for line in lines) / counted
            return _Precedent(info.name, written, counted / answers if answers else 1)
    return None


def _steps(case: Case, subject: Subject, answer: float) -> Iterator[float]:
    """The input tokens of each request, which holds all that came before it."""
    tokens = request_tokens(first_request(case, subject.settings, None))
    for follow_up in (None, *case.follow_ups):
        if follow_up is not None:
            tokens += answer + text_tokens(follow_up) + 2 * TOKENS_A_TURN
        yield tokens
        if case.tools:
            tokens += answer + max(text_tokens(tool.returns) for tool in case.tools) + 2 * TOKENS_A_TURN
            yield tokens


def _models(judges: Iterable[Judge]) -> Iterator[ModelJudge]:
    for judge in judges:
        if isinstance(judge, JudgePanel):
            yield from _models(judge.members)
        elif isinstance(judge, ModelJudge):
            yield judge


def _line(
    role: str, tariff: Tariff, requests: float, read: float, each: float, *, batch: bool = False
) -> Spend:
    tokens = round(read), round(requests * each)
    return Spend(role, tariff.model, batch, round(requests), *tokens, tariff.cost(*tokens, batch=batch))
