"""Finding the stored run that a call continues, or making a new one. One name never mixes two experiments."""

import logging
import re
import uuid
from collections.abc import Collection
from datetime import UTC, datetime
from functools import partial
from itertools import count

from twosided.corpus.loading import corpus_fingerprint, fingerprint_of
from twosided.errors import InputError
from twosided.privacy.keyring import Keyring
from twosided.records import (
    SPARE,
    SPARES,
    Case,
    Question,
    RunInfo,
)
from twosided.runs.asking import MissingJobs
from twosided.runs.columns import sliceable, tags_for
from twosided.runs.judging import batches
from twosided.runs.planning import RunPlan, never_answered
from twosided.runs.subjects import differences
from twosided.store import runs
from twosided.store.batches import check_collected, names_at_provider, uncollected
from twosided.store.database import Database, transaction
from twosided.store.labels import load_sample
from twosided.store.texts import RunTexts
from twosided.version import __version__

log = logging.getLogger(__name__)

_UNNAMED = re.compile(r"run-\d+")


def unused_name(db: Database, plan: RunPlan, cases: Collection[Case], keyring: Keyring) -> str:
    """The next of run-1, run-2…, unless this same run is unfinished, as the last of them or with a batch open."""
    stored = {info.name: info for info in runs.list_runs(db)}
    number = next(n for n in count(1) if f"run-{n}" not in stored)
    last = stored.get(f"run-{number - 1}")
    waiting = [info for name, info in stored.items() if _UNNAMED.fullmatch(name) and uncollected(db, info)]
    if last and (last.finished or not (_is_known_again(last, plan) or never_answered(db, last))):
        last = None
    for info in (*waiting, *([last] if last else [])):
        wanted = (plan.subject_of(info).describe(keyring), plan.repeats, fingerprint_of(cases, keyring))
        if (info.settings, info.repeats, info.corpus) == wanted or never_answered(db, info):
            return info.name
    if waiting:
        log.warning('This is a new run, while "%s" still has batches to collect.', waiting[-1].name)
    return f"run-{number}"


def _is_known_again(info: RunInfo, plan: RunPlan) -> bool:
    return plan.resumes and bool(plan.scorer.info.grader or not info.scorer.grader)


def begin(db: Database, keyring: Keyring, plan: RunPlan, name: str, cases: Collection[Case]) -> RunTexts:
    info = runs.find_run(db, name)
    with transaction(db):
        if info and never_answered(db, info):
            runs.delete_run(db, info)
            info = None
        if info is None:
            texts, added = _create(db, keyring, plan, name), cases
        else:
            texts = RunTexts(db, keyring, info)
            added = check_resumable(texts, plan, cases)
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


def _create(db: Database, keyring: Keyring, plan: RunPlan, name: str) -> RunTexts:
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


def check_resumable(texts: RunTexts, plan: RunPlan, cases: Collection[Case]) -> Collection[Case]:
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


def _check_reusable(texts: RunTexts, plan: RunPlan, cases: Collection[Case]) -> None:
    """The name of a complete run's model may serve other weights by now."""
    if not plan.call.reuse:
        raise InputError(
            f"{complete_since(texts.info)}, so gating it would not test today's model. "
            "Choose a new name with --as, or pass --reuse to gate the stored answers."
        )
    if plan.call.confirmable and MissingJobs(texts, cases, {SPARE: SPARES}):
        raise InputError(
            f"{complete_since(texts.info)}, and spares drawn now could come from other weights. "
            "Choose a new name with --as to draw the answers and their spares together, or add spares that are "
            "checked against its answers with `twosided baseline RUN --spares`."
        )


def complete_since(info: RunInfo) -> str:
    return f'The run "{info.name}" has been complete since {info.finished:%Y-%m-%d %H:%M} UTC'
