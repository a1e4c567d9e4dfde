"""A run: one corpus against one model, under a name. Starting one and resuming one are the same thing."""

import logging
from collections.abc import Collection
from datetime import UTC, datetime
from functools import partial

from msgspec.structs import replace

from twosided.calls import public_with
from twosided.errors import HaltError, StoreError
from twosided.rates.counting import Tally
from twosided.rates.scorecard import Scorecard, scorecard_from
from twosided.records import (
    SCORED,
    SPARE,
    SPARES,
    Case,
    Question,
)
from twosided.runs.asking import Job, MissingJobs, OtherModelError, ask_and_score
from twosided.runs.batching import through_batches
from twosided.runs.concurrency import wait
from twosided.runs.forecasting import CostEstimate, WorkLeft, forecast, left_of
from twosided.runs.judging import apply_scorer
from twosided.runs.loading import report_on
from twosided.runs.planning import RunCall, RunPlan, never_answered
from twosided.runs.resuming import begin, check_resumable, complete_since, unused_name
from twosided.store import runs
from twosided.store.labels import load_labels
from twosided.store.texts import RunTexts

log = logging.getLogger(__name__)

_OTHER_MODEL = "Serve the first one again to resume, or choose a new name with --as."


class StoppedRunError(HaltError):
    """The run stopped early. What was answered is saved, and is in `scorecard`."""

    def __init__(self, message: str, scorecard: Scorecard) -> None:
        super().__init__(message)
        self.scorecard = scorecard


@public_with(RunCall)
def run(call: RunCall) -> Scorecard:
    """Ask a model every case, store the answers under a name, and score them. The same call resumes."""
    return wait(make_run(call))


@public_with(RunCall)
async def run_async(call: RunCall) -> Scorecard:
    """`run` on the caller's event loop, for a model function that depends on that loop."""
    return await make_run(call)


@public_with(RunCall)
def count_requests(call: RunCall) -> int:
    """How many requests `run` would send, before retries and any judge. Sends nothing and changes nothing."""
    return len(_work_left(RunPlan(call)).unasked)


@public_with(RunCall)
def estimate_run(call: RunCall) -> CostEstimate:
    """Roughly what `run` would use in tokens and money, with its judge and grader. Sends and changes nothing."""
    plan = RunPlan(call)
    left = _work_left(plan, verdicts=True)
    with call.space.store() as db:
        return forecast(left, plan.subject, plan.scorer, runs.list_runs(db), batch=call.batch)


def _work_left(plan: RunPlan, *, verdicts: bool = False) -> WorkLeft:
    call = plan.call
    with call.space.store() as db:
        info = None
        if runs.list_runs(db):
            keyring = call.space.keyring()
            cases = plan.named_cases(keyring)
            info = runs.find_run(db, call.name or unused_name(db, plan, cases, keyring))
        if info is None or never_answered(db, info):
            return WorkLeft(list(plan.cases) * (plan.repeats + SPARES * call.confirmable))
        texts = RunTexts(db, keyring, info)
        check_resumable(texts, plan, cases)
        return left_of(texts, _jobs(texts, plan, cases), plan.scorer if verdicts else None)


async def make_run(call: RunCall, *further_inputs: object) -> Scorecard:
    plan = RunPlan(call, *further_inputs)
    keyring = call.space.keyring(create=True)
    cases = plan.named_cases(keyring)
    if cases is not plan.cases:
        log.info(
            "Cases without an id are named by a keyed hash. Add an id column to find them again in your file."
        )
    texts = None
    try:
        with call.space.store(create=True) as db:
            name = call.name or unused_name(db, plan, cases, keyring)
            with call.space.lock(name):
                texts = begin(db, keyring, plan, name, cases)
                return await _carry_out(texts, plan, cases)
    except StoreError as fault:
        if texts is None:
            raise
        # The run exists and is unfinished, which is more than bad input.
        raise HaltError(str(fault)) from None


def _jobs(texts: RunTexts, plan: RunPlan, cases: Collection[Case]) -> MissingJobs:
    return MissingJobs(texts, cases, {SCORED: plan.repeats, SPARE: SPARES * plan.call.confirmable})


async def _carry_out(texts: RunTexts, plan: RunPlan, cases: Collection[Case]) -> Scorecard:
    call, jobs = plan.call, _jobs(texts, plan, cases)
    _announce(texts, plan, jobs)
    if texts.info.scorer.fingerprint != plan.scorer.info.fingerprint:
        log.warning(
            "The scorer has changed, so the saved answers are scored again. The earlier verdicts are kept."
        )
        apply_scorer(texts, plan.scorer)
    served = runs.served_names(texts.db, texts.info)
    try:
        await ask_and_score(
            texts,
            plan.subject,
            plan.scorer,
            jobs,
            served={*served.get(SCORED, ()), *served.get(SPARE, ())},
            workers=call.pacing.concurrency,
            progress=call.progress,
            first=partial(through_batches, call) if call.batch else None,
        )
    except HaltError as halt:
        card = _scorecard(texts, plan)
        advice = _OTHER_MODEL if isinstance(halt, OtherModelError) else _how_to_resume(texts, plan)
        raise StoppedRunError(f"{halt} {advice}", card) from None
    except BaseException as stop:
        if not isinstance(stop, Exception):  # Ctrl-C, which reaches a task as a cancellation.
            log.warning("Stopped. %s", _how_to_resume(texts, plan))
        raise
    if len(texts.info.served) > 1:
        log.warning("The server reported different models in this run, so it cannot pass the gate.")
    failed = len(_jobs(texts, plan, cases))
    if plan.scorer.defers:
        failed += len(list(texts.answers(draw=None, unjudged=True)))
    if failed:
        log.warning("%d of the requests failed. %s", failed, _how_to_resume(texts, plan))
    elif texts.info.finished is None:
        texts.update(finished=datetime.now(UTC))
    return _scorecard(texts, plan)


def _scorecard(texts: RunTexts, plan: RunPlan) -> Scorecard:
    """The rows are only counted, unless something needs them together."""
    call, db, info = plan.call, texts.db, texts.info
    labelled = any(load_labels(db, info, question=question) for question in Question)
    if labelled or plan.rows or call.columns or call.conditions or not info.finished:
        made = replace(runs.load_run(db, info), where=call.conditions.written)
        return report_on(made, call.space, call.counting, plan.rows, call.columns)
    tally = Tally(runs.unlabelled_rows(db, info))
    return scorecard_from(tally, call.counting, info, judge=info.scorer.judge, grader=info.scorer.grader)


def _announce(texts: RunTexts, plan: RunPlan, jobs: Collection[Job]) -> None:
    info = texts.info
    if info.finished and not jobs:
        log.info("%s. Nothing was asked; a new name asks the model afresh.", complete_since(info))
    elif saved := runs.count_answers(texts.db, info):
        log.info('Resuming "%s": %d answers are saved, and %d remain.', info.name, saved, len(jobs))


def _how_to_resume(texts: RunTexts, plan: RunPlan) -> str:
    saved = runs.count_answers(texts.db, texts.info)
    command = "the same command" if plan.resumes else f"the command with --as {texts.info.name}"
    return f'The run "{texts.info.name}" has {saved} answers saved. Repeat {command} to resume.'
