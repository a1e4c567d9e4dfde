"""Bringing a baseline up to date by asking its model for only what it lacks: new and edited cases, or spares."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from twosided.calls import public_with
from twosided.corpus.loading import Corpus, fingerprint_of, load_cases, with_ids
from twosided.errors import HaltError, InputError
from twosided.gate.changes import Group
from twosided.gate.fresh import Pool
from twosided.gate.reaching import (
    WHEREABOUTS,
    OutOfReachError,
    Whereabouts,
    is_one_target,
    reach,
    require_as_it_was,
)
from twosided.privacy.keyring import Keyring
from twosided.readers.fields import ReadOptions
from twosided.records import (
    SCORED,
    SPARE,
    SPARES,
    UNRESOLVED,
    Case,
    Partial,
    Question,
    Row,
    RowKey,
    Run,
    RunInfo,
    Settings,
    by_case,
    columns_of,
    has_spares,
    passes,
)
from twosided.runs.asking import Job, MissingJobs, ask_and_score
from twosided.runs.concurrency import wait
from twosided.runs.exporting import holds_spares, write_baseline
from twosided.runs.loading import RunRef, list_runs, load_run
from twosided.runs.options import Grading, Judging, WorkOptions
from twosided.runs.scorers import rebuild_scorer
from twosided.runs.subjects import Model, Subject
from twosided.stats.exact import Passes, stratified_test
from twosided.store import runs
from twosided.store.batches import check_collected
from twosided.store.database import Database, transaction
from twosided.store.snapshots import Chunk, Snapshot, restore, take
from twosided.store.texts import RunTexts
from twosided.workspace.outputs import Holds, Output
from twosided.workspace.project import check_run_name

log = logging.getLogger(__name__)

_DRIFT_LEVEL = 0.001


@dataclass(frozen=True, repr=False)
class BaselineCall(WorkOptions):
    """Which baseline to write.

    Args:
        output: The baseline file. By default, `run` itself if that is one.
        corpus: Today's cases. The model is asked for the new and edited ones, and the removed ones are dropped.
        spares: Draw eight spare answers for each case that has none. It is implied if the run or the file has any.
        name: With `corpus`, a stored run stays as it is, and this is the name of its updated copy.
        model: Where the run's model is now, if it has moved or was a function.
        base_url: Its address now.
        system: Its system prompt, which a baseline file knows only by a hash.
        judge: The run's judge, if that was a function or an object.
        grader: The same for its grader.
    """

    run: RunRef
    output: str | Path | None = None
    _: KW_ONLY
    corpus: Corpus | None = None
    read: ReadOptions = ReadOptions()
    spares: bool = False
    name: str | None = None
    model: Model | None = None
    base_url: str | None = None
    system: str | None = None
    judge: Judging | None = None
    grader: Grading | None = None


class UpdatedBaseline(Struct, frozen=True, kw_only=True):
    """What `update_baseline` asked and wrote."""

    schema: int = 1
    path: str
    run: str | None  # The stored run that has its text, if there is one.
    cases: int
    added: int  # New or edited.
    removed: int
    requests: int
    spares: bool


@public_with(BaselineCall)
def update_baseline(call: BaselineCall) -> UpdatedBaseline:
    """Write a run as a baseline file, first asking its model for only what it lacks. The same call resumes."""
    space, base = call.space, load_run(call.run, workspace=call.space)
    path = Path(call.output or (call.run if isinstance(call.run, str | Path) else ""))
    if path.suffix.lower() != ".json":
        raise InputError("Name the baseline file with -o, and end its name in .json.")
    output, keyring = Output(path, Holds.BASELINE, space), space.keyring()
    if base.info.keyring != keyring.id:
        raise InputError(
            f'"{base.info.name}" was made under another keyring, so its cases cannot be recognised.'
        )
    spares = call.spares or has_spares(base) or holds_spares(path)
    with space.store(create=True) as db:
        stored = runs.as_stored(db, base.info)
        check_collected(db, base.info)
        cases = _cases(call, db, keyring, stored)
        kept = _unchanged(base, cases, keyring)
        if stored is None and spares and not {row.id for row in base.draws.get(SPARE, ())} >= kept:
            raise InputError(
                f'Spares are drawn for a stored run. First `twosided import` the sealed "{base.info.name}".'
            )
        if len(kept) < len(cases):  # Before anything is stored.
            _as_it_was(call, base.info, keyring)
        info = _holder(call, db, keyring, stored or base.info, cases, kept, has_text=stored is not None)
    with space.changing(info.name) as texts:
        requests = _complete(call, texts, base.info, spares=spares)
        updated = runs.load_run(texts.db, texts.info)
        write_baseline(updated if stored else _merged(base, updated, cases), output)
        if stored is None:
            runs.delete_run(texts.db, texts.info)
    return UpdatedBaseline(
        path=str(path),
        run=info.name if stored else None,
        cases=len(cases),
        added=len(cases) - len(kept),
        removed=len({row.id for row in base.rows} - {case.id for case in cases}),
        requests=requests,
        spares=spares,
    )


def _cases(call: BaselineCall, db: Database, keyring: Keyring, stored: RunInfo | None) -> list[Case]:
    if call.corpus is not None:
        read = replace(call.read, number_rows=False)
        return with_ids(load_cases(call.corpus, read=read, workspace=call.space), keyring)
    if stored is None:
        raise InputError("A baseline file has no prompts. Give today's cases with --corpus.")
    return RunTexts(db, keyring, stored).cases()


def _unchanged(base: Run, cases: Sequence[Case], keyring: Keyring) -> set[str]:
    rules = base.info.scorer.rules_of
    had = {(row.id, row.side, row.fingerprint, rules(row.category)) for row in base.rows}
    return {c.id for c in cases if (c.id, c.side, keyring.fingerprint(c), rules(c.category)) in had}


def _holder(
    call: BaselineCall,
    db: Database,
    keyring: Keyring,
    base: RunInfo,
    cases: list[Case],
    kept: set[str],
    *,
    has_text: bool,
) -> RunInfo:
    """The stored run that takes the answers: the run itself, its updated copy, or one of only the new cases."""
    corpus = fingerprint_of(cases, keyring)
    if has_text and corpus == base.corpus:
        return base
    uid = keyring.digest("updated", base.uid, corpus)  # So that the same command finds it again.
    info = replace(
        base,
        uid=uid,
        name=call.name or f"{base.name[:90]}-{uid[:6]}",
        corpus=corpus,
        finished=None,
        earlier_scorers=(),
        left_out=0,
        origin=base.origin or base.uid,
    )
    if started := runs.as_stored(db, info):
        return started
    check_run_name(info.name)
    if not base.model:
        raise InputError(
            f'"{base.name}" came from a file, so there is no model to ask. Score a file with all the cases.'
        )
    added = Chunk([case for case in cases if case.id not in kept], {})
    with transaction(db):
        snapshot = Snapshot(info, None, [added], [], {})
        if has_text:
            whole = take(RunTexts(db, keyring, base))
            labels = [(label, note) for label, note in whole.labels if label.id in kept]
            samples = {question: sample.within(kept) for question, sample in whole.samples.items()}
            chunks = _kept(whole.chunks, {case.id: case for case in cases if case.id in kept})
            snapshot = Snapshot(info, whole.settings, chain([added], chunks), labels, samples)
        restore(db, keyring, snapshot)
    return info


def _kept(chunks: Iterable[Chunk], cases: Mapping[str, Case]) -> Iterator[Chunk]:
    """Today's version of these cases, with their first answers and spares."""
    for chunk in chunks:
        answers = {
            scorer: [a for a in some if a.case.id in cases and a.draw in (SCORED, SPARE)]
            for scorer, some in chunk.answers.items()
        }
        yield Chunk([cases[case.id] for case in chunk.cases if case.id in cases], answers)


def _complete(call: BaselineCall, texts: RunTexts, base: RunInfo, *, spares: bool) -> int:
    """Ask for whatever is missing, and return how many requests that took."""
    cases = texts.cases()

    def missing() -> list[Job]:
        return list(MissingJobs(texts, cases, {SCORED: base.repeats, SPARE: SPARES * spares}))

    jobs = missing() if base.model or spares else []
    if jobs or any(texts.answers(draw=None, unjudged=True)):
        subject = _as_it_was(call, base, texts.keyring)
        alias = Whereabouts(call.model).alias(subject)
        scorer = rebuild_scorer(call.space, base.scorer, call.pacing, call.judge, call.grader)
        served = {*base.served, alias} - {""} if base.served else set()
        try:
            wait(
                ask_and_score(
                    texts,
                    subject,
                    scorer,
                    jobs,
                    served=served,
                    workers=call.pacing.concurrency,
                    progress=call.progress,
                )
            )
        finally:
            runs.rename_served(texts.db, texts.info, alias, base.served)
            texts.update(served=base.served or texts.info.served)
            _check_drift(
                texts, {(job.case.id, job.repeat) for job in jobs if job.draw == SPARE}, call.counting
            )
        if left := len(missing()) + len(list(texts.answers(draw=None, unjudged=True))):
            raise HaltError(
                f"{left:,} of the requests failed, so the baseline is not written. Repeat the command."
            )
    if texts.info.finished is None:
        texts.update(finished=datetime.now(UTC))
    return len(jobs)


def _as_it_was(call: BaselineCall, base: RunInfo, keyring: Keyring) -> Subject:
    """Answers from a later version would make the baseline vouch for that version's failures."""
    where = Whereabouts(call.model, call.base_url)
    try:
        subject = reach(call.space, base, where, call.pacing, Settings("", system=call.system))
        require_as_it_was(subject, base, keyring, ignoring=WHEREABOUTS if where.given else ())
    except OutOfReachError as error:
        raise OutOfReachError(
            f"{error} Name it with --model, and give its --base-url and --system."
        ) from None
    for later in () if where.given else list_runs(workspace=call.space):
        if later.started > base.started and is_one_target(base.settings, later):
            raise OutOfReachError(
                f'"{later.name}" was made later with the same target and settings, so that may serve newer weights '
                f'by now. Say where "{base.name}" is with --base-url or --model.'
            )
    return subject


def _check_drift(texts: RunTexts, drawn: Collection[RowKey], partial: Partial) -> None:
    """Spares that fail more than the run's own answers would later clear a real drop, so they are not kept."""
    whole = runs.load_run(texts.db, texts.info)
    groups: dict[tuple[Question, Group], Counter[Passes]] = defaultdict(Counter)
    for run in map(whole.about, Question):
        spares = Pool(row for row in run.draws.get(SPARE, ()) if row.key in drawn)
        for name, rows in by_case(row for row in run.rows if row.scored not in UNRESOLVED).items():
            passed, answers, _ = spares.count(name, partial)
            first = sum(bool(passes(row.side, row.scored, partial)) for row in rows)
            for category in (None, rows[0].category):
                groups[run.question, (category, rows[0].side)][Passes(first, len(rows), passed, answers)] += 1
    if any(stratified_test(cases).p <= _DRIFT_LEVEL / len(groups) for cases in groups.values()):
        runs.delete_answers(texts.db, texts.info, SPARE, drawn)
        raise HaltError(
            f'The spares failed far more often than the answers of "{whole.info.name}", so its address may now serve '
            "other weights. They are discarded. Say where that version is with --base-url or --model."
        )


def _merged(base: Run, added: Run, cases: Sequence[Case]) -> Run:
    """A baseline file's rows for the unchanged cases, under today's categories, and the new answers."""
    fresh = {row.id for row in added.rows}
    categories = {case.id: case.category for case in cases if case.id not in fresh}

    def moved(row: Row) -> Row:
        return replace(row, category=categories[row.id], grade=row.grade and moved(row.grade))

    def rows(old: Iterable[Row], new: Iterable[Row]) -> list[Row]:
        return [*(moved(row) for row in old if row.id in categories), *new]

    spares = rows(base.draws.get(SPARE, ()), added.draws.get(SPARE, ()))
    info = replace(added.info, name=base.info.name, finished=base.info.finished)
    labels = [label for label in base.labels if label.id in categories]
    return Run(
        info,
        rows(base.rows, added.rows),
        {SPARE: spares} if spares else {},
        labels,
        base.sample and base.sample.within(categories),
        grade_labels=[label for label in base.grade_labels if label.id in categories],
        grade_sample=base.grade_sample and base.grade_sample.within(categories),
        tags=columns_of(cases, info.tags),
    )
