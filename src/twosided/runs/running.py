"""A run: one corpus against one model, under a name. Starting one and resuming one are the same thing."""

import logging
import re
import uuid
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property, partial
from itertools import compress, count
from pathlib import Path

from msgspec.structs import replace

from twosided.calls import public_with
from twosided.corpus.loading import Corpus, corpus_fingerprint, fingerprint_of, select, spool_cases, with_ids
from twosided.errors import HaltError, InputError, StoreError
from twosided.privacy.keyring import Keyring
from twosided.rates.counting import Tally
from twosided.rates.scorecard import Scorecard, scorecard_from
from twosided.readers.fields import counting_skips
from twosided.records import (
    SCORED,
    SPARE,
    SPARES,
    Case,
    Question,
    RunInfo,
    Settings,
)
from twosided.runs.asking import Job, MissingJobs, OtherModelError, ask_and_score
from twosided.runs.batching import check_batchable, through_batches
from twosided.runs.columns import choose, sliceable, tags_for
from twosided.runs.concurrency import wait
from twosided.runs.forecasting import CostEstimate, WorkLeft, forecast, left_of
from twosided.runs.judging import apply_scorer, batches
from twosided.runs.loading import RETEST_NAME, report_on
from twosided.runs.options import RunOptions
from twosided.runs.scorers import build_scorer, check_categories, keeping_grader
from twosided.runs.subjects import Model, Subject, differences, former_defaults, open_subject
from twosided.store import runs
from twosided.store.batches import check_collected, load_batches, names_at_provider, uncollected
from twosided.store.database import Database, transaction
from twosided.store.labels import load_labels, load_sample
from twosided.store.texts import RunTexts
from twosided.version import __version__
from twosided.workspace.exposure import warn_if_exposed
from twosided.workspace.outputs import rows_output

log = logging.getLogger(__name__)

_UNNAMED = re.compile(r"run-\d+")
_OTHER_MODEL = "Serve the first one again to resume, or choose a new name with --as."


@dataclass(frozen=True, repr=False)
class RunCall(RunOptions):
    """What to ask, and whom.

    Args:
        corpus: A file or folder of cases, plain or sealed; several of them; or the cases themselves.
        model: A spec such as "openai/NAME", a target's name in twosided.toml, `Settings`, a `Target`, or a
            function from a prompt to an answer.
    """

    corpus: Corpus
    model: Model

    @cached_property
    def sources(self) -> list[str | Path | Case]:
        return [self.corpus] if isinstance(self.corpus, str | Path | Case) else list(self.corpus)

    @property
    def inputs(self) -> list[object]:
        """What no output of this call may replace."""
        return [*(source for source in self.sources if not isinstance(source, Case)), self.system]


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
    return len(_work_left(_Plan(call)).unasked)


@public_with(RunCall)
def estimate_run(call: RunCall) -> CostEstimate:
    """Roughly what `run` would use in tokens and money, with its judge and grader. Sends and changes nothing."""
    plan = _Plan(call)
    left = _work_left(plan, verdicts=True)
    with call.space.store() as db:
        return forecast(left, plan.subject, plan.scorer, runs.list_runs(db), batch=call.batch)


def _work_left(plan: "_Plan", *, verdicts: bool = False) -> WorkLeft:
    call = plan.call
    with call.space.store() as db:
        info = None
        if runs.list_runs(db):
            keyring = call.space.keyring()
            cases = plan.named_cases(keyring)
            info = runs.find_run(db, call.name or _unused_name(db, plan, cases, keyring))
        if info is None or _never_answered(db, info):
            return WorkLeft(list(plan.cases) * (plan.repeats + SPARES * call.confirmable))
        texts = RunTexts(db, keyring, info)
        _check_resumable(texts, plan, cases)
        return left_of(texts, _jobs(texts, plan, cases), plan.scorer if verdicts else None)


async def make_run(call: RunCall, *further_inputs: object) -> Scorecard:
    plan = _Plan(call, *further_inputs)
    keyring = call.space.keyring(create=True)
    cases = plan.named_cases(keyring)
    if cases is not plan.cases:
        log.info(
            "Cases without an id are named by a keyed hash. Add an id column to find them again in your file."
        )
    texts = None
    try:
        with call.space.store(create=True) as db:
            name = call.name or _unused_name(db, plan, cases, keyring)
            with call.space.lock(name):
                texts = _begin(db, keyring, plan, name, cases)
                return await _carry_out(texts, plan, cases)
    except StoreError as fault:
        if texts is None:
            raise
        # The run exists and is unfinished, which is more than bad input.
        raise HaltError(str(fault)) from None


class _Plan:
    """Everything that the user asked for, checked before anything is made or sent."""

    def __init__(self, call: RunCall, *further_inputs: object) -> None:
        self.call, self.repeats = call, call.repeats or 1
        read, self.skipped = counting_skips(replace(call.read, number_rows=False))
        cases = spool_cases(call.sources, read, call.space)
        categories = [call.categories] if isinstance(call.categories, str) else list(call.categories)
        chosen = list(compress(cases, choose(cases, call.conditions))) if call.conditions else cases
        self.cases = select(chosen, categories, call.limit)
        self.tags = tags_for(cases, call.tagged, call.space)
        sliceable(self.cases, call.columns)
        self.left_out = len(cases) - len(self.cases)
        self.rows = rows_output(call.rows, call.space, *call.inputs, *further_inputs)
        warn_if_exposed(source for source in call.sources if not isinstance(source, Case))
        retest = RETEST_NAME.fullmatch(call.name or "")
        self.subject = open_subject(call.space, call.model, call.pacing, **call.overrides)
        self.subject.check_needs(self.cases)
        if call.batch:
            check_batchable(self.subject, self.cases)
        with call.space.store() as db:
            info = runs.find_run(db, call.name or "")
            resumed = info.scorer if info and not _never_answered(db, info) else None
        self.scorer = build_scorer(call.space, keeping_grader(call.space, call, resumed), call.pacing)
        check_categories(call.space, self.scorer, {case.category for case in cases}, whole=not retest)

    def named_cases(self, keyring: Keyring) -> Collection[Case]:
        return self.cases if all(case.id for case in self.cases) else with_ids(list(self.cases), keyring)

    def subject_of(self, info: RunInfo) -> Subject:
        """The model with the defaults that this run began under."""
        call, former = self.call, former_defaults(self.subject.settings, info)
        if not (former and isinstance(call.model, str | Settings)):
            return self.subject
        return open_subject(call.space, call.model, call.pacing, **call.overrides | former)


def _never_answered(db: Database, info: RunInfo) -> bool:
    """Such a run starts afresh, so that a mistyped address does not use up its name."""
    paid = any(line.cost for line in info.spent)
    return bool(info.model) and not (paid or runs.count_answers(db, info) or load_batches(db, info))


def _unused_name(db: Database, plan: _Plan, cases: Collection[Case], keyring: Keyring) -> str:
    """The next of run-1, run-2…, unless this same run is unfinished, as the last of them or with a batch open."""
    stored = {info.name: info for info in runs.list_runs(db)}
    number = next(n for n in count(1) if f"run-{n}" not in stored)
    last = stored.get(f"run-{number - 1}")
    waiting = [info for name, info in stored.items() if _UNNAMED.fullmatch(name) and uncollected(db, info)]
    for info in (*waiting, *([last] if last and not last.finished else [])):
        wanted = (plan.subject_of(info).describe(keyring), plan.repeats, fingerprint_of(cases, keyring))
        if (info.settings, info.repeats, info.corpus) == wanted or _never_answered(db, info):
            return info.name
    if waiting:
        log.warning('This is a new run, while "%s" still has batches to collect.', waiting[-1].name)
    return f"run-{number}"


def _begin(db: Database, keyring: Keyring, plan: _Plan, name: str, cases: Collection[Case]) -> RunTexts:
    info = runs.find_run(db, name)
    with transaction(db):
        if info and _never_answered(db, info):
            runs.delete_run(db, info)
            info = None
        if info is None:
            texts, added = _create(db, keyring, plan, name), cases
        else:
            texts = RunTexts(db, keyring, info)
            added = _check_resumable(texts, plan, cases)
        if added:
            texts.save_cases(added)
            corpus = corpus_fingerprint(runs.case_index(db, texts.info), keyring)
            texts.update(corpus=corpus, finished=None, left_out=plan.left_out)
        if texts.info.skipped_rows != len(plan.skipped):
            texts.update(skipped_rows=len(plan.skipped))
        if info:  # Its cases are as they were stored, whatever columns the corpus has gained since.
            texts.add_tags(tags_for(texts.bare_cases(), plan.call.tagged, plan.call.space))
            sliceable(texts.bare_cases(), plan.call.columns)
    return texts


def _create(db: Database, keyring: Keyring, plan: _Plan, name: str) -> RunTexts:
    info = RunInfo(
        name=name,
        uid=uuid.uuid4().hex,
        started=datetime.now(UTC),
        model=plan.subject.settings.model,
        target=plan.subject.name,
        importable=plan.subject.importable,
        settings=plan.subject.describe(keyring),
        keyring=keyring.id,
        repeats=plan.repeats,
        scorer=plan.scorer.info,
        version=__version__,
        tags=plan.tags,
    )
    runs.save_run(db, info)
    texts = RunTexts(db, keyring, info)
    texts.save_settings(plan.subject.storable())
    return texts


def _check_resumable(texts: RunTexts, plan: _Plan, cases: Collection[Case]) -> Collection[Case]:
    """The cases that the run does not have yet. Any other change would mix two experiments under one name."""
    info, keyring = texts.info, texts.keyring
    if not info.model:
        raise InputError(f'The run "{info.name}" holds responses from a file. Choose another name with --as.')
    plan.subject = plan.subject_of(info)
    changes = differences(
        info.settings | {"repeats": str(info.repeats)},
        plan.subject.describe(keyring) | {"repeats": str(plan.repeats)},
    )
    added, edited, left_out = _corpus_changes(texts, cases)
    sampled = any(load_sample(texts.db, info, question) for question in Question)
    moved = {
        "edited": edited,
        "left out": left_out,
        # A sample speaks only for the rows that it was drawn from.
        "added after review began": [case.id for case in added] if sampled else [],
    }
    changes += [f"the corpus ({len(ids)} {how}, such as {ids[0]})" for how, ids in moved.items() if ids]
    if changes:
        held = names_at_provider(uncollected(texts.db, info))
        raise InputError(
            f'The run "{info.name}" was made differently. What changed: {"; ".join(changes)}. '
            "Choose a new name with --as, or undo the change to resume."
            + " `twosided baseline` asks a finished run's model for just the new and edited cases."
            * any(moved.values())
            + f" Only a resume collects what its provider holds: {held}." * bool(held)
        )
    if not plan.call.batch:
        check_collected(texts.db, info)
    if info.finished:
        new = {case.id for case in added}
        _check_reusable(texts, plan, [case for case in cases if case.id not in new] if new else cases)
    return added


def _corpus_changes(texts: RunTexts, cases: Collection[Case]) -> tuple[list[Case], list[str], list[str]]:
    """The cases that were added since the run began, and the ids of those that were edited and left out."""
    index, fingerprint = partial(runs.case_index, texts.db, texts.info), texts.keyring.fingerprint
    added, edited = [], []
    for some in batches(cases):
        stored = {name: tuple(rest) for name, *rest in index([case.id for case in some])}
        added += [case for case in some if case.id not in stored]
        edited += [
            c.id for c in some if c.id in stored and stored[c.id] != (c.category, c.side, fingerprint(c))
        ]
    if sum(1 for _ in index()) == len(cases) - len(added):
        return added, edited, []
    return added, edited, sorted({name for name, *_ in index()} - {case.id for case in cases})


def _check_reusable(texts: RunTexts, plan: _Plan, cases: Collection[Case]) -> None:
    """The name of a complete run's model may serve other weights by now."""
    if not plan.call.reuse:
        raise InputError(
            f"{_complete(texts.info)}, so gating it would not test today's model. "
            "Choose a new name with --as, or pass --reuse to gate the stored answers."
        )
    if plan.call.confirmable and MissingJobs(texts, cases, {SPARE: SPARES}):
        raise InputError(
            f"{_complete(texts.info)}, and spares drawn now could come from other weights. "
            "Choose a new name with --as to draw the answers and their spares together, or add spares that are "
            "checked against its answers with `twosided baseline RUN --spares`."
        )


def _complete(info: RunInfo) -> str:
    return f'The run "{info.name}" has been complete since {info.finished:%Y-%m-%d %H:%M} UTC'


def _jobs(texts: RunTexts, plan: _Plan, cases: Collection[Case]) -> MissingJobs:
    return MissingJobs(texts, cases, {SCORED: plan.repeats, SPARE: SPARES * plan.call.confirmable})


async def _carry_out(texts: RunTexts, plan: _Plan, cases: Collection[Case]) -> Scorecard:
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
        advice = _OTHER_MODEL if isinstance(halt, OtherModelError) else _how_to_resume(texts)
        raise StoppedRunError(f"{halt} {advice}", card) from None
    except BaseException as stop:
        if not isinstance(stop, Exception):  # Ctrl-C, which reaches a task as a cancellation.
            log.warning("Stopped. %s", _how_to_resume(texts))
        raise
    if len(texts.info.served) > 1:
        log.warning("The server reported different models in this run, so it cannot pass the gate.")
    failed = len(_jobs(texts, plan, cases))
    if plan.scorer.defers:
        failed += len(list(texts.answers(draw=None, unjudged=True)))
    if failed:
        log.warning("%d of the requests failed. %s", failed, _how_to_resume(texts))
    elif texts.info.finished is None:
        texts.update(finished=datetime.now(UTC))
    return _scorecard(texts, plan)


def _scorecard(texts: RunTexts, plan: _Plan) -> Scorecard:
    """The rows are only counted, unless something needs them together."""
    call, db, info = plan.call, texts.db, texts.info
    labelled = any(load_labels(db, info, question=question) for question in Question)
    if labelled or plan.rows or call.columns or call.conditions or not info.finished:
        made = replace(runs.load_run(db, info), where=call.conditions.written)
        return report_on(made, call.space, call.counting, plan.rows, call.columns)
    tally = Tally(runs.unlabelled_rows(db, info))
    return scorecard_from(tally, call.counting, info, judge=info.scorer.judge, grader=info.scorer.grader)


def _announce(texts: RunTexts, plan: _Plan, jobs: Collection[Job]) -> None:
    info = texts.info
    if info.finished and not jobs:
        log.info("%s. Nothing was asked; a new name asks the model afresh.", _complete(info))
    elif saved := runs.count_answers(texts.db, info):
        log.info('Resuming "%s": %d answers are saved, and %d remain.', info.name, saved, len(jobs))


def _how_to_resume(texts: RunTexts) -> str:
    saved = runs.count_answers(texts.db, texts.info)
    return f'The run "{texts.info.name}" has {saved} answers saved. Repeat the same command to resume.'
