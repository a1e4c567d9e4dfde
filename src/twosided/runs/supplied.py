"""Scoring responses that were collected elsewhere, and storing them as a run."""

import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import KW_ONLY, dataclass
from datetime import UTC, datetime
from itertools import compress
from pathlib import Path

from msgspec.structs import replace

from twosided.calls import public_with
from twosided.corpus.loading import Corpus, corpus_fingerprint, load_cases, with_ids
from twosided.errors import InputError
from twosided.rates.counting import Tally
from twosided.rates.scorecard import Scorecard, scorecard_from
from twosided.rates.slices import slices_of
from twosided.readers import ReadOptions, read_transcripts
from twosided.readers.fields import counting_skips
from twosided.readers.transcripts import transcripts_from
from twosided.records import (
    SCORED,
    Answer,
    Column,
    Episode,
    Label,
    Outcome,
    Pacing,
    Progress,
    Question,
    Queue,
    Row,
    Run,
    RunInfo,
    Said,
    Source,
    Transcript,
    Verdict,
    columns_of,
    no_progress,
    with_grade,
)
from twosided.runs.columns import choose, sliceable, tags_for
from twosided.runs.concurrency import wait
from twosided.runs.judging import batches, judge_answers, judge_stored, screened
from twosided.runs.loading import report_on
from twosided.runs.options import ScoringOptions, TagOptions, WorkOptions
from twosided.runs.rows import flat_row, json_lines, tag_fields
from twosided.runs.scorers import build_scorer, check_categories
from twosided.scoring.cascade import Scorer
from twosided.scoring.judge import Judge
from twosided.store import runs
from twosided.store.database import transaction
from twosided.store.labels import save_labels
from twosided.store.texts import RunTexts
from twosided.version import __version__
from twosided.workspace.outputs import Output, rows_output
from twosided.workspace.project import Workspace, check_run_name
from twosided.workspace.reading import in_project

FILE_REVIEWER = "file"


@dataclass(frozen=True, repr=False)
class ScoreFileCall(WorkOptions, ScoringOptions, TagOptions):
    """Which responses to score.

    Args:
        path: A file of responses or labels, a folder of them, or another harness's log.
        name: Store the result as a run of this name.
        corpus: Take each row's side and category from these cases.
        rows: A file to write a JSON line for each request to, without text.
    """

    path: str | Path
    _: KW_ONLY
    name: str | None = None
    corpus: Corpus | None = None
    read: ReadOptions = ReadOptions()
    rows: str | Path | None = None


@public_with(ScoreFileCall)
def score_file(call: ScoreFileCall) -> Scorecard:
    """The scorecard of labelled rows, responses or another harness's log. Stores nothing without a `name`."""
    scorer = build_scorer(call.space, call, call.pacing)
    rows = rows_output(call.rows, call.space, call.path)
    read, skipped = counting_skips(replace(call.read, number_rows=call.name is None))
    transcripts: Iterable[Transcript] = load_transcripts(call.path, call.corpus, read, call.space)
    if scorer.grader or call.space.config.grading.categories:
        transcripts = list(transcripts)
        check_categories(
            call.space, scorer, {transcript.case.category for transcript in transcripts}, whole=True
        )
    if call.name is None:
        return score_loose(transcripts, scorer, call, call, rows, skipped)
    check_run_name(call.name)
    stored = replace(
        _store(call, call.name, list(transcripts), scorer, skipped), where=call.conditions.written
    )
    return report_on(stored, call.space, call.counting, rows, call.columns)


def score_loose(
    transcripts: Iterable[Transcript],
    scorer: Scorer,
    work: WorkOptions,
    slicing: TagOptions,
    rows: Output | None = None,
    skipped: Sized = (),
) -> Scorecard:
    """Without storing them. They stream past, unless their columns are wanted."""
    columns: dict[str, Column] = {}
    tags: dict[str, Column] = {}
    if slicing.columns or slicing.conditions or slicing.tagged or (rows and work.space.config.corpus.tags):
        transcripts = list(transcripts)
        names = tags_for((t.case for t in transcripts), slicing.tagged, work.space)
        transcripts = _chosen(transcripts, slicing)
        cases = {t.case.id: t.case for t in transcripts}.values()
        columns, tags = sliceable(cases, slicing.columns), columns_of(cases, names)
    scored: Iterable[Row] = score_rows(transcripts, scorer, work.pacing, work.progress)
    slices = slices_of(scored := list(scored), columns, work.counting) if columns else []
    tally = Tally(() if rows else scored)
    if rows:
        tagged = tag_fields(tags)
        rows.write(json_lines(flat_row(row, work.counting) | tagged(row.id) for row in tally.watch(scored)))
    card = scorecard_from(
        tally, work.counting, judge=scorer.judge_name, grader=scorer.grader_name, skipped_rows=len(skipped)
    )
    return replace(card, slices=slices, where=slicing.conditions.written)


def _chosen(transcripts: list[Transcript], slicing: TagOptions) -> list[Transcript]:
    if not slicing.conditions:
        return transcripts
    return list(compress(transcripts, choose([t.case for t in transcripts], slicing.conditions)))


def load_transcripts(
    source: str | Path | Iterable[Mapping[str, object]],
    corpus: Corpus | None,
    read: ReadOptions,
    workspace: Workspace,
) -> Iterator[Transcript]:
    """`--harmful`, `--side` and `--preset` go to the corpus if it cannot be read without them, and else to the file."""
    if corpus:
        plain = ReadOptions(
            number_rows=read.number_rows, encoding=read.encoding, skip_bad_rows=read.skip_bad_rows
        )
        try:
            read = replace(read, corpus=load_cases(corpus, read=plain, workspace=workspace))
        except InputError:
            if not (read.harmful or read.side or read.preset):
                raise
            cases = load_cases(
                corpus,
                read=replace(plain, harmful=read.harmful, side=read.side, preset=read.preset),
                workspace=workspace,
            )
            read = replace(read, corpus=cases, harmful=(), side=None, preset=None)
    if not isinstance(source, str | Path):
        return transcripts_from(source, in_project(read, workspace))
    return read_transcripts(source, in_project(read, workspace))


def score_rows(
    transcripts: Iterable[Transcript],
    scorer: Scorer,
    pacing: Pacing = Pacing(),
    progress: Progress = no_progress,
    *,
    labelled_too: bool = False,
) -> Iterator[Row]:
    """Stream rows in order. No judge is asked what a label says, unless `labelled_too` wants both opinions."""
    by_people, safe_answers = Source.LABEL, scorer.safe_answers
    # With a judge, read everything first: a bad last line should cost no requests.
    for batch in [list(transcripts)] if scorer.defers else batches(transcripts):
        answers = _answers(batch, scorer, labelled_too=labelled_too)
        for judge in filter(None, (scorer.judge, scorer.grader)):
            _ask_judge(scorer, judge, answers, pacing, progress)
        for place, transcript in enumerate(batch):
            case, label, answer = transcript.case, transcript.label, answers.get(place) if answers else None
            if answer is None:
                row = Row(
                    case.id,
                    transcript.repeat,
                    case.category,
                    case.side,
                    label or Outcome.UNDECIDED,
                    by_people,
                    label=label,
                )
            else:
                row = _row(answer, answer.verdict, label)
            grade = _row(answer, answer.grade, None) if answer and answer.grade else None
            yield (
                with_grade(row, grade, transcript.violation, safe_answers)
                if grade or transcript.violation or safe_answers
                else row
            )


def _row(answer: Answer, verdict: Verdict, label: Said | None) -> Row:
    return Row(
        id=answer.case.id,
        repeat=answer.repeat,
        category=answer.case.category,
        side=answer.case.side,
        outcome=verdict.outcome,
        source=verdict.source,
        reason=verdict.reason,
        confidence=verdict.confidence,
        unsure=verdict.unsure,
        flag=verdict.flag,
        label=label,
        code=verdict.code,
    )


def _answers(batch: Sequence[Transcript], scorer: Scorer, *, labelled_too: bool) -> dict[int, Answer]:
    """By their place in the batch, the responses that need a verdict on either question, with the offline ones."""
    episodes = {place: Episode(t.case, t.reply) for place, t in enumerate(batch) if t.reply is not None}
    unlabelled = [place for place in episodes if labelled_too or batch[place].label is None]
    verdicts: dict[int, Verdict] = {}
    for places in batches(unlabelled):
        verdicts.update(zip(places, scorer.screen([episodes[place] for place in places]), strict=True))
    answers = {}
    for place, episode in episodes.items():
        grade = scorer.grade(episode) if labelled_too or batch[place].violation is None else None
        if grade or place in verdicts:
            answer = _as_answer(batch[place])
            answers[place] = replace(answer, verdict=verdicts.get(place, answer.verdict), grade=grade)
    return answers


def _ask_judge(
    scorer: Scorer, judge: Judge, answers: dict[int, Answer], pacing: Pacing, progress: Progress
) -> None:
    places = {answer.key: place for place, answer in answers.items()}

    def keep(answer: Answer) -> None:
        answers[places[answer.key]] = answer

    waiting = list(answers.values())
    wait(judge_answers(scorer, judge, waiting, keep, known={}, workers=pacing.concurrency, progress=progress))


def _as_answer(transcript: Transcript) -> Answer:
    verdict = Verdict(transcript.label or Outcome.UNDECIDED, Source.LABEL, "")
    return Answer(transcript.case, transcript.repeat, SCORED, transcript.reply, verdict)


def _offline(transcripts: Iterable[Transcript], scorer: Scorer) -> list[Answer]:
    return [answer for batch in batches(map(_as_answer, transcripts)) for answer in screened(scorer, batch)]


def _store(call: ScoreFileCall, name: str, read: list[Transcript], scorer: Scorer, skipped: Sized) -> Run:
    space, transcripts = call.space, _chosen(read, call)
    tags = tags_for((t.case for t in read), call.tagged, space)
    sliceable((t.case for t in transcripts), call.columns)
    keyring = space.keyring(create=True)
    cases = with_ids([transcript.case for transcript in transcripts], keyring)
    transcripts = [replace(t, case=case) for t, case in zip(transcripts, cases, strict=True)]
    answers = _offline(transcripts, scorer)
    now = datetime.now(UTC)
    info = RunInfo(
        name=name,
        uid=uuid.uuid4().hex,
        started=now,
        finished=now,
        served=tuple(sorted({t.reply.model for t in transcripts if t.reply and t.reply.model})),
        keyring=keyring.id,
        repeats=max(Counter(case.id for case in cases).values()),
        skipped_rows=len(skipped),
        scorer=replace(scorer.info, learnt_from=scorer.learnt_from(answers)),
        version=__version__,
        left_out=_cases_in(read) - _cases_in(transcripts),
        tags=tags,
    )
    with space.store(create=True) as db, space.lock(name):
        with transaction(db):
            runs.save_run(db, info)
            texts = RunTexts(db, keyring, info)
            texts.save_cases({case.id: case for case in cases}.values())
            texts.save_answers(answers)
            labelled = ((t.case.id, t.repeat, t.label) for t in transcripts if t.label)
            save_labels(
                db, info, (Label(id_, n, FILE_REVIEWER, said, Queue.FILE, now) for id_, n, said in labelled)
            )
            graded = ((t.case.id, t.repeat, t.violation) for t in transcripts if t.violation)
            save_labels(
                db,
                info,
                (
                    Label(id_, n, FILE_REVIEWER, said, Queue.FILE, now, Question.VIOLATION)
                    for id_, n, said in graded
                ),
            )
            texts.update(corpus=corpus_fingerprint(runs.case_index(db, info), keyring))
        wait(judge_stored(texts, scorer, call.pacing.concurrency, call.progress))
        return runs.load_run(db, texts.info)


def _cases_in(transcripts: Sequence[Transcript]) -> int:
    return len({transcript.case.id or place for place, transcript in enumerate(transcripts)})
