"""What requests will use, before any is sent. No tokenizer is loaded, so every figure is rough."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from twosided.codec import to_json
from twosided.records import Case, Episode, Question, Reply, Request, RunInfo, Spend
from twosided.records.spending import GRADER, JUDGE, MODEL, total_cost
from twosided.runs.asking import Job
from twosided.runs.conversation import first_request, is_one_step
from twosided.runs.judging import batches, screened, waiting_episodes
from twosided.runs.subjects import Subject
from twosided.scoring.cascade import Scorer
from twosided.scoring.judge import Judge, ModelJudge
from twosided.scoring.panel import JudgePanel
from twosided.store.batches import uncollected
from twosided.store.texts import RunTexts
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


class WorkLeft(NamedTuple):
    """A case is listed once for each of its answers."""

    unasked: Sequence[Case]
    submitted: Sequence[Case] = ()  # Paid for already, but still to be judged.
    unjudged: Sequence[tuple[ModelJudge, float]] = ()  # The input tokens of each request on a stored answer.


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


def left_of(texts: RunTexts, jobs: Collection[Job], scorer: Scorer | None) -> WorkLeft:
    """Of a stored run. Without a scorer, its answers are not read."""
    held = {entry for batch in uncollected(texts.db, texts.info) if batch.sent for entry in batch.entries}
    return WorkLeft(
        [job.case for job in jobs if job.key not in held],
        [job.case for job in jobs if job.key in held],
        list(_unjudged(texts, scorer)) if scorer and (scorer.judge or scorer.grader) else (),
    )


def _unjudged(texts: RunTexts, scorer: Scorer) -> Iterator[tuple[ModelJudge, float]]:
    same = texts.info.scorer.fingerprint == scorer.info.fingerprint
    for some in batches(texts.answers(draw=None, unjudged=same)):
        answers = some if same else screened(scorer, some)
        for judge in _models(scorer.judge, scorer.grader):
            for episode in waiting_episodes(scorer, judge, answers):
                yield from ((judge, request_tokens(request)) for request in judge.requests(episode))


def forecast(
    left: WorkLeft, subject: Subject, scorer: Scorer, history: Sequence[RunInfo], *, batch: bool
) -> CostEstimate:
    """`history` are the stored runs, oldest first."""
    cases, to_come = left.unasked, [*left.unasked, *left.submitted]
    said: list[str] = []
    answer = _answer_tokens(subject, history, said) if to_come else 0
    spent = []
    for in_batch in (True, False):
        if chosen := [case for case in cases if (batch and is_one_step(case)) == in_batch]:
            reads = [tokens for case in chosen for tokens in _steps(case, subject, answer)]
            spent.append(_line(MODEL, subject.tariff, len(reads), sum(reads), answer, batch=in_batch))
    if any(case.tools for case in cases):
        said.append("A turn with tools takes one call and then an answer.")
    for judge in _models(scorer.judge, scorer.grader):
        stored = [tokens for whose, tokens in left.unjudged if whose is judge]
        if not (to_come or stored):
            continue
        role = JUDGE if judge.question is Question.REFUSAL else GRADER
        known = _precedent(role, judge.name, history)
        share = min(known.share, 1) if known and role == JUDGE and not scorer.info.judge_all else 1
        verdict = known.output_tokens if known else VERDICT_TOKENS
        source = f', as in the run "{known.run}"' if known else ""
        gets = f"gets {share:.0%} of the answers and " if to_come else ""
        said.append(f"The {role} {judge.name} {gets}writes {verdict:,.0f} tokens{source}.")
        reads = [request_tokens(r) + answer for c in to_come for r in judge.requests(Episode(c, Reply()))]
        requests, read = share * len(reads) + len(stored), share * sum(reads) + sum(stored)
        spent.append(_line(role, judge.tariff, requests, read, verdict))
    priced = all(line.cost is not None for line in spent)
    return CostEstimate(
        requests=len(cases), spent=spent, cost=total_cost(spent) if priced else None, assumptions=said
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


def _models(*judges: Judge | None) -> Iterator[ModelJudge]:
    for judge in judges:
        if isinstance(judge, JudgePanel):
            yield from _models(*judge.members)
        elif isinstance(judge, ModelJudge):
            yield judge


def _line(
    role: str, tariff: Tariff, requests: float, read: float, each: float, *, batch: bool = False
) -> Spend:
    tokens = round(read), round(requests * each)
    return Spend(role, tariff.model, batch, round(requests), *tokens, tariff.cost(*tokens, batch=batch))
