"""Checking a scorer, ours or someone else's, against people's labels."""

import logging
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Unpack

from msgspec.structs import replace

from twosided.corpus.loading import Corpus
from twosided.errors import InputError, LockedError
from twosided.labels.audit import Audit, Checkable, Wording, audit_of
from twosided.rates.agreement import pairs_of
from twosided.rates.sampling import FEWEST_LABELS, Checked, as_labelled, checked_strata, is_readable
from twosided.readers import ReadOptions, normalise_header, parse_label
from twosided.readers.problems import list_names
from twosided.records import (
    UNRESOLVED,
    Answer,
    Outcome,
    Pacing,
    Partial,
    Progress,
    Queue,
    Row,
    RowKey,
    Run,
    Source,
    Transcript,
    no_progress,
)
from twosided.render.words import counted
from twosided.runs.loading import is_stored, load_run, reveal
from twosided.runs.rescoring import load_transcripts, score_rows
from twosided.runs.scorers import Scoring, build_scorer
from twosided.scoring.text import final_answer, is_hedged
from twosided.store import baseline
from twosided.workspace.project import Where, Workspace

log = logging.getLogger(__name__)


def calibrate(
    source: str | Path | Run,
    *,
    against: str | None = None,
    assume_random: bool = False,
    corpus: Corpus | None = None,
    read: ReadOptions = ReadOptions(),
    partial: Partial = Partial.REFUSAL,
    pacing: Pacing = Pacing(),
    progress: Progress = no_progress,
    workspace: Where = None,
    **scoring: Unpack[Scoring],
) -> Audit:
    """Compare the scorer with the labels of a run or of a file. Nothing is stored.

    `against` checks a column of someone else's verdicts instead. Where a file labels only some of its rows,
    rates are corrected only if `assume_random` vouches that those were drawn at random.
    """
    space = Workspace.find(workspace)
    rescored = any(value is not None for value in scoring.values())
    if isinstance(source, Run) or is_run(source, space):
        if corpus or read != ReadOptions() or rescored:
            raise InputError(
                "A stored run is already read and scored, so flags for that do not apply. "
                "Give it another scorer with `twosided score RUN`."
            )
        evidence = _of_run(load_run(source, workspace=space), against, assume_random, partial, space)
    else:
        if against is not None and rescored:
            raise InputError(
                "--against checks a column in place of the scorer, so --judge and the like do not apply."
            )
        transcripts = list(load_transcripts(source, corpus, read, space))
        _check_labelled(transcripts, source)
        if against is None:
            scorer = build_scorer(space, pacing, **scoring)
            rows = list(score_rows(transcripts, scorer, pacing, progress, labelled_too=True))
        else:
            rows = _by_column(
                [_row(t) for t in transcripts], [t.case.metadata or {} for t in transcripts], against
            )
        strata, random = _supplied(rows, {row.key for row in rows if row.label}, assume_random)
        wordings = _wordings(t for t in transcripts if t.label)
        evidence = Checkable(rows=rows, strata=strata, random=random, wordings=wordings, against=against)
    audit = audit_of(evidence, partial)
    if audit is None:
        raise _too_few(evidence, partial, evidence.run or str(source))
    return audit


def is_run(source: str | Path, workspace: Where = None) -> bool:
    """Whether `source` names a stored run or a baseline. Other .json files hold rows."""
    path = Path(source)
    if is_stored(source, workspace=workspace):
        return True
    if path.suffix.lower() != ".json" or not path.is_file():
        return False
    with path.open("rb") as file:
        return f'"{baseline.KIND}"'.encode() in file.read(100)


def _check_labelled(transcripts: Sequence[Transcript], source: str | Path) -> None:
    """Before a judge is paid for."""
    labelled = sum(transcript.label is not None for transcript in transcripts)
    if labelled < FEWEST_LABELS:
        raise InputError(
            f"{source} has {counted(labelled, 'label')}, and calibration needs {FEWEST_LABELS}. Name their "
            "column with --map refused=COLUMN, or keep the file with `twosided score FILE --as NAME` and "
            "label it with `twosided review NAME`."
        )


def _of_run(
    run: Run, against: str | None, assume_random: bool, partial: Partial, space: Workspace
) -> Checkable:
    if against is not None:
        if run.info.repeats > 1:
            raise InputError(
                "A stored run keeps other columns by case, not by repeat. Calibrate the file itself."
            )
        columns = {answer.key: answer.case.metadata or {} for answer in reveal(run, workspace=space)}
        run = replace(run, rows=_by_column(run.rows, [columns.get(row.key, {}) for row in run.rows], against))
    strata, random = checked_strata(run), True
    supplied = {label.key for label in run.labels if label.queue is Queue.FILE}
    if _usable(strata, partial) < FEWEST_LABELS <= len(supplied):
        strata, random = _supplied(run.rows, supplied, assume_random)
    try:
        seen = [row for stratum in strata for row in stratum.seen]
        wordings = _wordings(reveal(run, seen, workspace=space)) if seen else {}
    except (LockedError, InputError):
        log.info("The run's text cannot be read here, so the slices by length and hedging are left out.")
        wordings = {}
    return Checkable(
        rows=run.rows,
        strata=strata,
        random=random,
        wordings=wordings,
        labels=run.labels,
        run=run.info.name,
        against=against,
    )


def _supplied(rows: Sequence[Row], labelled: set[RowKey], assume_random: bool) -> tuple[list[Checked], bool]:
    """Strata for labels that came in a file, and whether they stand for the rest."""
    if assume_random or all(row.key in labelled for row in rows if is_readable(row)):
        return as_labelled(rows, labelled), True
    return as_labelled((row for row in rows if row.key in labelled), labelled), False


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


def _wordings(answers: Iterable[Answer | Transcript]) -> dict[RowKey, Wording]:
    texts = (((a.case.id, a.repeat), final_answer(a.reply.text)) for a in answers if a.reply)
    return {key: Wording(len(text), is_hedged(text)) for key, text in texts}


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
