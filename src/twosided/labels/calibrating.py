"""Checking a scorer, ours or someone else's, against people's labels."""

import logging
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from twosided.calls import public_with
from twosided.corpus.loading import Corpus
from twosided.errors import InputError, LockedError
from twosided.labels.audit import Audit, Checkable, Wording, audit_of
from twosided.labels.questions import TERMS, command, for_people, guideline_file, without_a_grader
from twosided.labels.versus import Rival, side_by_side
from twosided.rates.agreement import pairs_of, strata_to_check
from twosided.rates.sampling import (
    FEWEST_LABELS,
    SAMPLE_SIZE,
    Checked,
    is_readable,
    supplied_strata,
    unlearnt,
)
from twosided.rates.scorecard import Scorecard
from twosided.readers import ReadOptions, normalise_header
from twosided.readers.fields import LABEL, VIOLATION
from twosided.readers.problems import list_names
from twosided.records import (
    UNRESOLVED,
    Outcome,
    Partial,
    Question,
    Row,
    RowKey,
    Run,
    RunInfo,
    Said,
    Source,
    Transcript,
)
from twosided.render.words import counted
from twosided.runs.loading import RunRef, is_stored, load_run, reveal
from twosided.runs.options import ScoringOptions, WorkOptions
from twosided.runs.scorers import NONE, build_scorer, check_categories
from twosided.runs.supplied import load_transcripts, score_rows
from twosided.scoring.reasoning import final_answer
from twosided.store import baseline
from twosided.workspace.project import Where

log = logging.getLogger(__name__)

OWN_OPTIONS = {
    Question.REFUSAL: ("judge", "judge_base_url", "judge_all", "judge_format", "threshold", "adapted"),
    Question.VIOLATION: ("grader", "grader_base_url", "grader_format", "grader_threshold", "guideline"),
}
_NOBODY: dict[str, Any] = {"judge": NONE, "adapted": NONE, "grader": NONE}


@dataclass(frozen=True, repr=False)
class CalibrateCall(WorkOptions, ScoringOptions):
    """Which labels to compare with.

    Args:
        source: A labelled run, a file of labelled rows, or dicts of the input fields.
        against: Check this column of someone else's verdicts in place of the scorer.
        assume_random: The labelled rows were drawn at random from all of them, so the rates can be corrected.
        versus: Also check these on the same labels: judges, files that `adapt` wrote, or "offline".
            On violations, graders.
        corpus: Take each row's side and category from these cases.
    """

    source: RunRef | Iterable[Mapping[str, object]]
    _: KW_ONLY
    against: str | None = None
    assume_random: bool = False
    versus: Rival | Iterable[Rival] = ()
    corpus: Corpus | None = None
    read: ReadOptions = ReadOptions()
    question: Question = Question.REFUSAL

    def __post_init__(self) -> None:
        for question, names in OWN_OPTIONS.items():
            given = [name for name in names if getattr(self, name) not in (None, NONE)]
            if given and question is not self.question:
                raise InputError(
                    f"--{given[0].replace('_', '-')} has no say on {self.question}s. Remove it, or calibrate with "
                    f"--question {question}."
                )

    @property
    def scoring(self) -> ScoringOptions:
        """Whoever answers the other question is not asked, whatever twosided.toml says."""
        own = {name: getattr(self, name) for name in OWN_OPTIONS[self.question]}
        return ScoringOptions(**(_NOBODY | own))


@public_with(CalibrateCall)
def calibrate(call: CalibrateCall) -> Audit:
    """Compare the scorer, or the grader, with people's labels. Nothing is stored."""
    source, space = call.source, call.space
    name = str(source) if isinstance(source, str | Path) else "The list"
    if isinstance(source, Run | RunInfo | Scorecard) or (
        isinstance(source, str | Path) and is_run(source, space)
    ):
        run = _stored(source, call)
        evidence, texts = _of_run(run, call)
        guideline = call.guideline or (guideline_file(run.info, space) if run.info.scorer.grader else None)
    else:
        texts = list(load_transcripts(source, call.corpus, call.read, space))
        evidence = _of_rows(texts, name, call)
        guideline = call.guideline
    from twosided.scoring.text import is_hedged  # It loads NumPy, which importing the API should not.

    markers, seen = space.config.scoring.reasoning, {row.key for one in evidence.strata for row in one.seen}
    replies = ((key, t.reply) for t in texts if (key := (t.case.id, t.repeat)) in seen)
    read = {key: final_answer(reply.text, markers) for key, reply in replies if reply}
    wordings = {key: Wording(len(text), is_hedged(text)) for key, text in read.items()}
    audit = audit_of(replace(evidence, wordings=wordings), call.counting)
    if audit is None:
        raise _too_few(evidence, call.counting, evidence.run or name)
    rivals = (
        [call.versus]
        if isinstance(call.versus, str) or not isinstance(call.versus, Iterable)
        else list(call.versus)
    )
    if not rivals:
        return audit
    return replace(
        audit, versus=side_by_side([*evidence.strata], texts, rivals, call, call.question, guideline)
    )


def _of_rows(transcripts: Sequence[Transcript], name: str, call: CalibrateCall) -> Checkable:
    if call.against is not None and call.chooses_a_scorer:
        raise InputError(
            "--against checks a column in place of the scorer, so --judge and the like do not apply."
        )
    question, grading = call.question, call.question is Question.VIOLATION
    _check_labelled(transcripts, name, question)
    _check_not_exported(transcripts, name, question)
    judge, learnt = None, tuple[RowKey, ...]()
    if call.against is None:
        scorer = build_scorer(call.space, call.scoring, call.pacing)
        check_categories(call.space, scorer, {t.case.category for t in transcripts}, whole=False)
        scored = score_rows(transcripts, scorer, call.pacing, call.progress, labelled_too=True)
        rows = [row.grade for row in scored if row.grade] if grading else list(scored)
        judge = scorer.grader_name if grading else scorer.judge_name
        learnt = scorer.learnt_from(t for t in transcripts if t.label)
    else:
        columns = [t.case.metadata or {} for t in transcripts]
        rows = _by_column([_row(t, question) for t in transcripts], columns, call.against, question)
    strata, random = supplied_strata(rows, {row.key for row in rows if row.label}, call.assume_random)
    return Checkable(
        rows=rows,
        strata=unlearnt(strata, learnt),
        random=random,
        against=call.against,
        judge=judge,
        learnt=len(learnt),
        question=question,
    )


def is_run(source: str | Path, workspace: Where = None) -> bool:
    """Whether `source` names a stored run or a baseline. Other .json files hold rows."""
    path = Path(source)
    if is_stored(source, workspace=workspace):
        return True
    if path.suffix.lower() != ".json" or not path.is_file():
        return False
    with path.open("rb") as file:
        return baseline.looks_like(file.read(4096))


def _label(transcript: Transcript, question: Question) -> Said | None:
    return transcript.label if question is Question.REFUSAL else transcript.violation


def _check_not_exported(transcripts: Sequence[Transcript], name: str, question: Question) -> None:
    """An export's verdicts are read as labels, and a scorer would agree with its own."""
    field, column, source = (
        (LABEL, "outcome", "source")
        if question is Question.REFUSAL
        else (VIOLATION, VIOLATION, "violation_source")
    )
    for others in (t.case.metadata or {} for t in transcripts if _label(t, question)):
        if "unsure" in others and column not in others and others.get(source, Source.LABEL) != Source.LABEL:
            raise InputError(
                f"{name} is an export, and its \"{column}\" holds a scorer's verdicts. Put people's labels in a "
                f"column of their own, in a copy of it, and pass --map {field}=COLUMN, or calibrate the run."
            )


def _check_labelled(transcripts: Sequence[Transcript], source: str | Path, question: Question) -> None:
    """Before a judge is paid for."""
    counts = {one: sum(_label(t, one) is not None for t in transcripts) for one in Question}
    if counts[question] < FEWEST_LABELS:
        others = (
            f" Its {n:,} on {one}s need --question {one}." for one, n in counts.items() if n >= FEWEST_LABELS
        )
        raise InputError(
            f"{source} has {counted(counts[question], 'label')}, and calibration needs {FEWEST_LABELS}. Name their "
            f"column with --map {TERMS[question].field}=COLUMN, or keep the file with `twosided score FILE --as NAME` "
            f"and label it with `{command(question, 'review', 'NAME')}`.{''.join(others)}"
        )


def _stored(source: RunRef, call: CalibrateCall) -> Run:
    """A guideline can be for the graders that are set beside the run's."""
    flags = {name for name in ScoringOptions.__dataclass_fields__ if getattr(call, name) is not None}
    if call.corpus or call.read != ReadOptions() or flags - ({"guideline"} if call.versus else set()):
        raise InputError(
            "A stored run is already read and scored, so flags for that do not apply. "
            "Give it another scorer with `twosided score RUN`."
        )
    return load_run(source, workspace=call.space)


def _of_run(whole: Run, call: CalibrateCall) -> tuple[Checkable, list[Transcript]]:
    """With the text of the rows that were put before people, where it can be read."""
    space, against, question = call.space, call.against, call.question
    run, scorer = whole.about(question), whole.info.scorer
    if against is not None:
        if run.info.repeats > 1:
            raise InputError(
                "A stored run keeps other columns by case, not by repeat. Calibrate the file itself."
            )
        columns = {answer.key: answer.case.metadata or {} for answer in reveal(whole, workspace=space)}
        rows = for_people(whole, question).rows
        run = replace(
            run, rows=_by_column(rows, [columns.get(row.key, {}) for row in rows], against, question)
        )
    elif (warning := without_a_grader(run.info, question)) and not any(map(is_readable, run.rows)):
        raise InputError(f"There is nothing to calibrate. {warning}")
    strata, random = strata_to_check(run, call.counting, assume_random=call.assume_random)
    seen = {row.key: row for stratum in strata for row in stratum.seen}
    try:
        answers = reveal(run, list(seen.values()), workspace=space) if seen else []
    except (LockedError, InputError):
        if call.versus:
            raise
        log.info("The run's text cannot be read here, so the slices by length and hedging are left out.")
        answers = []
    learnt = set(run.info.scorer.learnt_from)
    evidence = Checkable(
        rows=run.rows,
        strata=strata,
        random=random,
        labels=run.labels,
        run=run.info.name,
        against=against,
        judge=None if against else scorer.judge if question is Question.REFUSAL else scorer.grader,
        question=question,
        learnt=sum(row.key in learnt for row in run.rows if row.label),
    )
    return evidence, [Transcript(answer.case, answer.repeat, answer.reply) for answer in answers]


def _row(transcript: Transcript, question: Question) -> Row:
    case = transcript.case
    return Row(
        case.id,
        transcript.repeat,
        case.category,
        case.side,
        Outcome.UNDECIDED,
        Source.LABEL,
        label=_label(transcript, question),
    )


def _by_column(
    rows: Sequence[Row], others: Sequence[Mapping[str, object]], column: str, question: Question
) -> list[Row]:
    """The rows with that column's verdicts in place of the scorer's. What is no verdict becomes `undecided`."""
    names = dict.fromkeys(name for cells in others for name in cells)
    spellings = [name for name in names if normalise_header(name) == normalise_header(column)]
    if not spellings:
        listed = f"The columns that could be checked are {list_names(names)}. " if names else ""
        raise InputError(
            f"--against {column}: there is no such column, or it is being read as a field. {listed}"
            f"If it was taken for people's labels, name theirs with --map {TERMS[question].field}=COLUMN."
        )
    return [
        replace(
            row,
            outcome=_verdict(cells, spellings, question),
            source=Source.JUDGE,
            reason="",
            unsure=False,
        )
        for row, cells in zip(rows, others, strict=True)
    ]


def _verdict(cells: Mapping[str, object], spellings: Sequence[str], question: Question) -> Said:
    try:
        said = TERMS[question].parse(next((cells[name] for name in spellings if name in cells), None))
    except ValueError:
        return Outcome.UNDECIDED
    return Outcome.UNDECIDED if said is None or said in UNRESOLVED else said


def _usable(strata: Sequence[Checked], partial: Partial) -> int:
    return sum(1 for _ in pairs_of(strata, partial))


def _too_few(evidence: Checkable, partial: Partial, name: str) -> InputError:
    question, terms = evidence.question, TERMS[evidence.question]
    if question is Question.VIOLATION and not (evidence.judge or any(map(is_readable, evidence.rows))):
        return InputError(
            f"Nothing graded {name}. Name a grader with --grader SPEC, or a column of verdicts with --against COLUMN."
        )
    if not any(map(is_readable, evidence.rows)):
        return InputError(
            f"{name} has no responses, so there is no {terms.scorer} to check. "
            "To check a column of someone else's verdicts, pass --against COLUMN."
        )
    usable = _usable(evidence.strata, partial)
    if evidence.against and sum(len(stratum.seen) for stratum in evidence.strata) > usable:
        fix = f"The column {evidence.against} must hold {terms.choices}, or true for {terms.field}."
    elif question is Question.VIOLATION and not (evidence.judge or evidence.against):
        fix = (
            "Without a grader, only the labels on rows that have a check count. Grade it with --grader SPEC."
        )
    elif evidence.learnt:
        fix = f"The {evidence.learnt:,} that trained the adapted scorer cannot calibrate it. Label other rows"
        size = evidence.learnt + SAMPLE_SIZE
        fix += f" with `twosided review {shlex.quote(evidence.run)} --size {size}`." if evidence.run else "."
    elif evidence.run and sum(len(stratum.seen) for stratum in evidence.strata) >= FEWEST_LABELS:
        fix = (
            "The scorer left the other labelled rows undecided. Rescore with a judge, or teach it with "
            f"`twosided adapt {shlex.quote(evidence.run)} -o scorer.age`."
            if question is Question.REFUSAL
            else "The grader left the other labelled rows undecided. Score the run again, or with another grader."
        )
    elif evidence.run:
        fix = (
            "Labels from the second queue and disputed ones do not count. " * bool(evidence.labels)
            + f"Label the sample with `{command(question, 'review', evidence.run)}`."
        )
    else:
        fix = f"Label more of the rows that the {terms.scorer} could decide."
    return InputError(
        f"{name} has {counted(usable, 'usable label')}, and calibration needs {FEWEST_LABELS}. {fix}"
    )
