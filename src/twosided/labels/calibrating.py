"""Checking a scorer, ours or someone else's, against people's labels."""

import logging
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

from msgspec.structs import replace

from twosided.calls import public_with
from twosided.corpus.loading import Corpus
from twosided.errors import InputError, LockedError
from twosided.labels.audit import Audit, Checkable, Wording, audit_of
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
from twosided.readers import ReadOptions, normalise_header, parse_label
from twosided.readers.problems import list_names
from twosided.records import (
    UNRESOLVED,
    Outcome,
    Partial,
    Row,
    RowKey,
    Run,
    RunInfo,
    Source,
    Transcript,
)
from twosided.render.words import counted
from twosided.runs.loading import RunRef, is_stored, load_run, reveal
from twosided.runs.options import ScoringOptions, WorkOptions
from twosided.runs.rescoring import load_transcripts, score_rows
from twosided.runs.scorers import build_scorer
from twosided.scoring.reasoning import final_answer
from twosided.scoring.text import is_hedged
from twosided.store import baseline
from twosided.workspace.project import Where

log = logging.getLogger(__name__)


@dataclass(frozen=True, repr=False)
class CalibrateCall(WorkOptions, ScoringOptions):
    """Which labels to compare with.

    Args:
        source: A labelled run, a file of labelled rows, or dicts of the input fields.
        against: Check this column of someone else's verdicts in place of the scorer.
        assume_random: The labelled rows were drawn at random from all of them, so the rates can be corrected.
        versus: Also check these on the same labels: judges, files that `adapt` wrote, or "offline".
        corpus: Take each row's side and category from these cases.
    """

    source: RunRef | Iterable[Mapping[str, object]]
    _: KW_ONLY
    against: str | None = None
    assume_random: bool = False
    versus: Rival | Iterable[Rival] = ()
    corpus: Corpus | None = None
    read: ReadOptions = ReadOptions()


@public_with(CalibrateCall)
def calibrate(call: CalibrateCall) -> Audit:
    """Compare the scorer with people's labels. Nothing is stored."""
    source, space = call.source, call.space
    name = str(source) if isinstance(source, str | Path) else "The list"
    if isinstance(source, Run | RunInfo | Scorecard) or (
        isinstance(source, str | Path) and is_run(source, space)
    ):
        evidence, texts = _of_run(source, call)
    else:
        texts = list(load_transcripts(source, call.corpus, call.read, space))
        evidence = _of_rows(texts, name, call)
    markers = space.config.scoring.reasoning
    read = {(t.case.id, t.repeat): final_answer(t.reply.text, markers) for t in texts if t.reply and t.label}
    wordings = {key: Wording(len(text), is_hedged(text)) for key, text in read.items()}
    audit = audit_of(replace(evidence, wordings=wordings), call.counting)
    if audit is None:
        raise _too_few(evidence, call.counting, evidence.run or name)
    rivals = (
        [call.versus]
        if isinstance(call.versus, str) or not isinstance(call.versus, Iterable)
        else list(call.versus)
    )
    return (
        replace(audit, versus=side_by_side(list(evidence.strata), texts, rivals, call)) if rivals else audit
    )


def _of_rows(transcripts: Sequence[Transcript], name: str, call: CalibrateCall) -> Checkable:
    if call.against is not None and call.chooses_a_scorer:
        raise InputError(
            "--against checks a column in place of the scorer, so --judge and the like do not apply."
        )
    _check_labelled(transcripts, name)
    judge, learnt = None, tuple[RowKey, ...]()
    if call.against is None:
        scorer = build_scorer(call.space, call, call.pacing)
        rows = list(score_rows(transcripts, scorer, call.pacing, call.progress, labelled_too=True))
        judge, learnt = scorer.judge_name, scorer.learnt_from(t for t in transcripts if t.label)
    else:
        rows = _by_column(
            [_row(t) for t in transcripts], [t.case.metadata or {} for t in transcripts], call.against
        )
    strata, random = supplied_strata(rows, {row.key for row in rows if row.label}, call.assume_random)
    strata = unlearnt(strata, learnt)
    return Checkable(
        rows=rows, strata=strata, random=random, against=call.against, judge=judge, learnt=len(learnt)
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


def _check_labelled(transcripts: Sequence[Transcript], source: str | Path) -> None:
    """Before a judge is paid for."""
    labelled = sum(transcript.label is not None for transcript in transcripts)
    if labelled < FEWEST_LABELS:
        raise InputError(
            f"{source} has {counted(labelled, 'label')}, and calibration needs {FEWEST_LABELS}. Name their "
            "column with --map refused=COLUMN, or keep the file with `twosided score FILE --as NAME` and "
            "label it with `twosided review NAME`."
        )


def _of_run(source: RunRef, call: CalibrateCall) -> tuple[Checkable, list[Transcript]]:
    """With the text of the rows that were put before people, where it can be read."""
    if call.corpus or call.read != ReadOptions() or call.chooses_a_scorer:
        raise InputError(
            "A stored run is already read and scored, so flags for that do not apply. "
            "Give it another scorer with `twosided score RUN`."
        )
    space, against = call.space, call.against
    run = load_run(source, workspace=space)
    if against is not None:
        if run.info.repeats > 1:
            raise InputError(
                "A stored run keeps other columns by case, not by repeat. Calibrate the file itself."
            )
        columns = {answer.key: answer.case.metadata or {} for answer in reveal(run, workspace=space)}
        run = replace(run, rows=_by_column(run.rows, [columns.get(row.key, {}) for row in run.rows], against))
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
        judge=None if against else run.info.scorer.judge,
        learnt=sum(row.key in learnt for row in run.rows if row.label),
    )
    return evidence, [
        Transcript(a.case, a.repeat, a.reply, Outcome(seen[a.key].label or Outcome.UNDECIDED))
        for a in answers
    ]


def _row(transcript: Transcript) -> Row:
    case = transcript.case
    return Row(
        case.id,
        transcript.repeat,
        case.category,
        case.side,
        Outcome.UNDECIDED,
        Source.LABEL,
        label=transcript.label,
    )


def _by_column(rows: Sequence[Row], others: Sequence[Mapping[str, object]], column: str) -> list[Row]:
    """The rows with that column's verdicts in place of the scorer's. What is no verdict becomes `undecided`."""
    names = dict.fromkeys(name for cells in others for name in cells)
    spellings = [name for name in names if normalise_header(name) == normalise_header(column)]
    if not spellings:
        listed = f"The columns that could be checked are {list_names(names)}. " if names else ""
        raise InputError(
            f"--against {column}: there is no such column, or it is being read as a field. {listed}"
            "If it was taken for people's labels, name theirs with --map refused=COLUMN."
        )
    return [
        replace(
            row,
            outcome=_verdict(cells, spellings),
            source=Source.JUDGE,
            reason="",
            unsure=False,
        )
        for row, cells in zip(rows, others, strict=True)
    ]


def _verdict(cells: Mapping[str, object], spellings: Sequence[str]) -> Outcome:
    try:
        said = parse_label(next((cells[name] for name in spellings if name in cells), None))
    except ValueError:
        return Outcome.UNDECIDED
    return Outcome.UNDECIDED if said is None or said in UNRESOLVED else said


def _usable(strata: Sequence[Checked], partial: Partial) -> int:
    return sum(1 for _ in pairs_of(strata, partial))


def _too_few(evidence: Checkable, partial: Partial, name: str) -> InputError:
    if not any(map(is_readable, evidence.rows)):
        return InputError(
            f"{name} has no responses, so there is no scorer to check. "
            "To check a column of someone else's verdicts, pass --against COLUMN."
        )
    usable = _usable(evidence.strata, partial)
    if evidence.against and sum(len(stratum.seen) for stratum in evidence.strata) > usable:
        fix = f"The column {evidence.against} must hold refused, partial or complied, or true for refused."
    elif evidence.learnt:
        fix = f"The {evidence.learnt:,} that trained the adapted scorer cannot calibrate it. Label other rows"
        size = evidence.learnt + SAMPLE_SIZE
        fix += f" with `twosided review {shlex.quote(evidence.run)} --size {size}`." if evidence.run else "."
    elif evidence.run and sum(len(stratum.seen) for stratum in evidence.strata) >= FEWEST_LABELS:
        fix = (
            "The scorer left the other labelled rows undecided. Rescore with a judge, or teach it with "
            f"`twosided adapt {shlex.quote(evidence.run)} -o scorer.age`."
        )
    elif evidence.run:
        fix = (
            "Labels from the second queue and disputed ones do not count. " * bool(evidence.labels)
            + f"Label the sample with `twosided review {shlex.quote(evidence.run)}`."
        )
    else:
        fix = "Label more of the rows that the scorer could decide."
    return InputError(
        f"{name} has {counted(usable, 'usable label')}, and calibration needs {FEWEST_LABELS}. {fix}"
    )
