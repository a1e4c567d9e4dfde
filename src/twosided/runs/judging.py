"""Giving answers their verdicts: offline in batches, then through the judge."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import Protocol, TypeVar

from msgspec.structs import replace

from twosided.records import Answer, Episode, Outcome, Progress, Verdict, no_progress
from twosided.runs.concurrency import work_through
from twosided.scoring.cascade import Scorer
from twosided.store.judgements import StoredJudgements
from twosided.store.texts import RunTexts

log = logging.getLogger(__name__)

T = TypeVar("T")


class Judgements(Protocol):
    def get(self, exchange: str, /) -> Verdict | None: ...
    def __setitem__(self, exchange: str, verdict: Verdict, /) -> None: ...


def batches(items: Iterable[T], size: int = 256) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def screened(scorer: Scorer, answers: Sequence[Answer]) -> list[Answer]:
    """With new offline verdicts. An answer that is only a label keeps it."""
    verdicts = iter(scorer.screen([Episode(a.case, a.reply) for a in answers if a.reply is not None]))
    return [a if a.reply is None else replace(a, verdict=next(verdicts)) for a in answers]


@cache
def _say_once_that_text_leaves(judge: str) -> None:
    log.warning("The judge %s is remote: it receives the prompts and responses that it judges.", judge)


async def judge_answers(
    scorer: Scorer,
    answers: Sequence[Answer],
    keep: Callable[[Answer], None],
    *,
    known: Judgements,
    workers: int,
    progress: Progress = no_progress,
) -> None:
    """Hand each answer to `keep` with the judge's verdict. An exchange is judged once, however often it recurs."""
    if (judge := scorer.judge) is None:
        return
    done = 0

    def text(answer: Answer) -> str:
        return scorer.answer(answer.reply) if answer.reply else ""

    def settle(alike: list[Answer], verdict: Verdict) -> None:
        nonlocal done
        for answer in alike:
            keep(replace(answer, verdict=replace(verdict, flag=answer.verdict.flag)))
        done += len(alike)
        progress("Judging", done, len(answers))

    exchanges: dict[str | int, list[Answer]] = {}
    for number, answer in enumerate(answers):
        exchanges.setdefault(judge.cache_key(answer.case, text(answer)) or number, []).append(answer)
    for exchange in list(exchanges):
        if isinstance(exchange, str) and (verdict := known.get(exchange)):
            settle(exchanges.pop(exchange), verdict)
    if not exchanges:
        return
    if judge.remote:
        _say_once_that_text_leaves(judge.name)
    progress("Judging", done, len(answers))
    async with judge.connect() as decide:

        async def ask(exchange: str | int) -> None:
            first = exchanges[exchange][0]
            verdict = await decide(first.case, text(first))
            if isinstance(exchange, str) and verdict.outcome is not Outcome.UNDECIDED:
                known[exchange] = verdict
            settle(exchanges[exchange], verdict)

        await work_through(exchanges, ask, workers)


async def judge_stored(
    texts: RunTexts, scorer: Scorer, workers: int, progress: Progress = no_progress
) -> None:
    """Put the run's waiting answers before the judge, and commit each verdict as it arrives."""
    if scorer.judge:
        await judge_answers(
            scorer,
            list(texts.answers(draw=None, unjudged=True)),
            lambda answer: texts.save_verdicts([answer]),
            known=StoredJudgements(texts.db, texts.keyring),
            workers=workers,
            progress=progress,
        )


def apply_scorer(texts: RunTexts, scorer: Scorer) -> None:
    """Make `scorer` the run's, with its offline verdicts. The earlier scorers' verdicts stay in the store."""
    old, new = texts.info.scorer, replace(scorer.info, learnt_from=scorer.learnt_from(texts.answers()))
    earlier = tuple(s for s in (*texts.info.earlier_scorers, old) if s.fingerprint != new.fingerprint)
    rescored = RunTexts(texts.db, texts.keyring, replace(texts.info, scorer=new, earlier_scorers=earlier))
    for batch in batches(texts.answers(draw=None)):
        rescored.save_verdicts(screened(scorer, batch))
    texts.update(scorer=new, earlier_scorers=earlier)
