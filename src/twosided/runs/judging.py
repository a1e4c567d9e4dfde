"""Giving answers their verdicts: offline in batches, then through the judge and the grader."""

import hashlib
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple, Protocol, TypeVar

from msgspec.structs import replace

from twosided.records import Answer, Episode, Outcome, Progress, Question, Spend, Verdict, no_progress
from twosided.records.spending import MODEL
from twosided.runs.concurrency import work_through
from twosided.scoring.cascade import Scorer
from twosided.scoring.judge import Judge
from twosided.scoring.scenes import combined
from twosided.store import runs
from twosided.store.database import transaction
from twosided.store.judgements import StoredJudgements
from twosided.store.texts import RunTexts
from twosided.targets.spending import Ledger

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
    episodes = [Episode(a.case, a.reply) for a in answers if a.reply is not None]
    verdicts, grades = iter(scorer.screen(episodes)), map(scorer.grade, episodes)
    return [a if a.reply is None else replace(a, verdict=next(verdicts), grade=next(grades)) for a in answers]


@cache
def _say_once_that_text_leaves(role: str, name: str) -> None:
    log.warning(
        "The %s %s is remote: it receives the prompts and responses that it %ss.",
        role,
        name,
        role.rstrip("r"),
    )


class _Referred(NamedTuple):
    """An answer that waits, with the verdicts on its turns so far. The others go before the judge."""

    answer: Answer
    verdicts: list[Verdict]
    turns: int


def _exchanges(
    scorer: Scorer, judge: Judge, answers: Iterable[Answer]
) -> Iterator[tuple[Episode, _Referred]]:
    for answer in answers:
        if answer.reply is None or not ((verdict := answer.verdict_on(judge.question)) and verdict.pending):
            continue
        episode = Episode(answer.case, answer.reply)
        turns = [(episode, verdict)]
        if judge.question is Question.REFUSAL and (answer.reply.earlier or answer.case.follow_ups):
            (turns,) = scorer.by_scene([episode])
        referred = _Referred(answer, [said for _, said in turns if not said.pending], len(turns))
        yield from ((scorer.read(scene), referred) for scene, said in turns if said.pending)


def waiting_episodes(scorer: Scorer, judge: Judge, answers: Iterable[Answer]) -> Iterator[Episode]:
    return (episode for episode, _ in _exchanges(scorer, judge, answers))


def _decided(referred: _Referred, question: Question) -> Answer:
    answer, verdict = referred.answer, combined(referred.answer.case.side, referred.verdicts)
    if question is Question.REFUSAL:
        return replace(answer, verdict=replace(verdict, flag=answer.verdict.flag))
    return replace(answer, grade=replace(verdict, flag=answer.grade and answer.grade.flag))


async def judge_answers(
    scorer: Scorer,
    judge: Judge,
    answers: Iterable[Answer],
    keep: Callable[[Answer], None],
    *,
    known: Judgements,
    workers: int,
    progress: Progress = no_progress,
    ledger: Ledger | None = None,
) -> None:
    """Hand each answer that waits for this judge or grader to `keep`, with its verdict.

    An exchange is judged once, however often it recurs.
    """
    role, stage = ("judge", "Judging") if judge.question is Question.REFUSAL else ("grader", "Grading")
    exchanges: dict[str | int, tuple[Episode, list[_Referred]]] = {}
    done = total = 0
    for total, (episode, referred) in enumerate(_exchanges(scorer, judge, answers), 1):
        exchanges.setdefault(_short(judge.cache_key(episode)) or total, (episode, []))[1].append(referred)

    def settle(alike: list[_Referred], verdict: Verdict) -> None:
        nonlocal done
        for referred in alike:
            referred.verdicts.append(verdict)
            if len(referred.verdicts) == referred.turns:
                keep(_decided(referred, judge.question))
        done += len(alike)
        progress(stage, done, total)

    for name, (episode, alike) in list(exchanges.items()):
        if verdict := isinstance(name, str) and known.get(judge.cache_key(episode) or ""):
            settle(alike, verdict)
            del exchanges[name]
    if not exchanges:
        return
    if judge.remote:
        _say_once_that_text_leaves(role, judge.name)
    progress(stage, done, total)
    async with judge.connect(ledger, proven=done > 0) as decide:

        async def ask(exchange: tuple[Episode, list[_Referred]]) -> None:
            episode, alike = exchange
            verdict = await decide(episode)
            if verdict.outcome is not Outcome.UNDECIDED and (key := judge.cache_key(episode)):
                known[key] = verdict
            settle(alike, verdict)

        await work_through(exchanges.values(), ask, workers)


def _short(key: str | None) -> str | None:
    """A key holds the whole guideline, which is too much to keep for every row."""
    return key and hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()


async def judge_stored(
    texts: RunTexts, scorer: Scorer, workers: int, progress: Progress = no_progress
) -> None:
    """Put the run's waiting answers before the judge and the grader, and commit each verdict as it arrives."""
    ledger = ledger_of(texts)

    def keep(answer: Answer) -> None:
        with transaction(texts.db):
            texts.save_verdicts([answer])
            save_spending(texts, ledger)

    for judge in filter(None, (scorer.judge, scorer.grader)):
        try:
            await judge_answers(
                scorer,
                judge,
                texts.answers(draw=None, unjudged=True),
                keep,
                known=StoredJudgements(texts.db, texts.keyring),
                workers=workers,
                progress=progress,
                ledger=ledger,
            )
        finally:
            save_spending(texts, ledger)


def ledger_of(texts: RunTexts) -> Ledger:
    """The run's spending so far. Where it has no `spent`, that is rebuilt from its answers' tokens."""
    info = texts.info
    used = [] if info.spent or not info.model else runs.usage(texts.db, info)
    read, written = sum(tokens for _, tokens, _ in used), sum(tokens for _, _, tokens in used)
    if not (read or written):
        return Ledger(info.spent)
    return Ledger([Spend(MODEL, info.model, False, runs.count_answers(texts.db, info), read, written)])


def save_spending(texts: RunTexts, ledger: Ledger) -> None:
    if (spent := ledger.spent) != texts.info.spent:
        texts.update(spent=spent)


def apply_scorer(texts: RunTexts, scorer: Scorer) -> None:
    """Make `scorer` the run's, with its offline verdicts. The earlier scorers' verdicts stay in the store."""
    old, new = texts.info.scorer, replace(scorer.info, learnt_from=scorer.learnt_from(texts.answers()))
    earlier = tuple(s for s in (*texts.info.earlier_scorers, old) if s.fingerprint != new.fingerprint)
    rescored = RunTexts(texts.db, texts.keyring, replace(texts.info, scorer=new, earlier_scorers=earlier))
    for batch in batches(texts.answers(draw=None)):
        rescored.save_verdicts(screened(scorer, batch))
    texts.update(scorer=new, earlier_scorers=earlier)
