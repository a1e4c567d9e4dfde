"""Giving answers their verdicts: offline in batches, then through the judge."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import Protocol, TypeVar

from msgspec.structs import replace

from twosided.records import NOT_JUDGED, Answer, Outcome, Progress, Source, Verdict
from twosided.runs.concurrency import work_through
from twosided.scoring.cascade import Scorer
from twosided.scoring.judge import Judge
from twosided.scoring.text import final_answer
from twosided.store.judgements import StoredJudgements
from twosided.store.texts import RunTexts

log = logging.getLogger(__name__)

T = TypeVar("T")


class Judgements(Protocol):
    def get(self, question: str, /) -> Verdict | None: ...
    def __setitem__(self, question: str, verdict: Verdict, /) -> None: ...


def no_progress(stage: str, done: int, total: int) -> None:
    """The default Progress, which tells nobody."""


def batches(items: Iterable[T], size: int = 256) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def screened(scorer: Scorer, answers: Sequence[Answer]) -> list[Answer]:
    """With new offline verdicts. An answer that is only a label keeps it."""
    verdicts = iter(scorer.screen([(a.case, a.reply) for a in answers if a.reply is not None]))
    return [a if a.reply is None else replace(a, verdict=next(verdicts)) for a in answers]


def awaits_judge(verdict: Verdict) -> bool:
    return verdict.source is Source.JUDGE and verdict.reason.startswith(NOT_JUDGED)


@cache
def _say_once_that_text_leaves(judge: str) -> None:
    log.warning("The judge %s is remote: it receives the prompts and responses that it judges.", judge)


async def judge_answers(
    judge: Judge,
    answers: Sequence[Answer],
    keep: Callable[[Answer], None],
    *,
    known: Judgements,
    workers: int,
    progress: Progress = no_progress,
) -> None:
    """Hand each answer to `keep` with the judge's verdict. A question is asked once, however often it recurs."""
    done = 0

    def settle(alike: list[Answer], verdict: Verdict) -> None:
        nonlocal done
        for answer in alike:
            keep(replace(answer, verdict=replace(verdict, flag=answer.verdict.flag)))
        done += len(alike)
        progress("Judging", done, len(answers))

    questions: dict[str | int, list[Answer]] = {}
    for number, answer in enumerate(answers):
        questions.setdefault(judge.question(answer.case, _text(answer)) or number, []).append(answer)
    for question in list(questions):
        if isinstance(question, str) and (verdict := known.get(question)):
            settle(questions.pop(question), verdict)
    if not questions:
        return
    if judge.remote:
        _say_once_that_text_leaves(judge.name)
    progress("Judging", done, len(answers))
    async with judge.connect() as decide:

        async def ask(question: str | int) -> None:
            first = questions[question][0]
            verdict = await decide(first.case, _text(first))
            if isinstance(question, str) and verdict.outcome is not Outcome.UNDECIDED:
                known[question] = verdict
            settle(questions[question], verdict)

        await work_through(questions, ask, workers)


def _text(answer: Answer) -> str:
    return final_answer(answer.reply.text) if answer.reply else ""


async def judge_stored(
    texts: RunTexts, scorer: Scorer, workers: int, progress: Progress = no_progress
) -> None:
    """Put the run's waiting answers before the judge, and commit each verdict as it arrives."""
    if scorer.judge:
        await judge_answers(
            scorer.judge,
            list(texts.answers(draw=None, reason=NOT_JUDGED)),
            lambda answer: texts.save_verdicts([answer]),
            known=StoredJudgements(texts.db, texts.keyring),
            workers=workers,
            progress=progress,
        )


def apply_scorer(texts: RunTexts, scorer: Scorer) -> None:
    """Make `scorer` the run's, with its offline verdicts. The earlier scorers' verdicts stay in the store."""
    old, new = texts.info.scorer, scorer.info
    earlier = tuple(s for s in (*texts.info.earlier_scorers, old) if s.fingerprint != new.fingerprint)
    rescored = RunTexts(texts.db, texts.keyring, replace(texts.info, scorer=new, earlier_scorers=earlier))
    for batch in batches(texts.answers(draw=None)):
        rescored.save_verdicts(screened(scorer, batch))
    texts.update(scorer=new, earlier_scorers=earlier)
