"""Several scorers side by side on the same labels. Only the labelled rows are scored, and nothing is stored."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypeAlias, cast

from msgspec.structs import asdict, replace

from twosided.errors import InputError
from twosided.labels.audit import Contender
from twosided.rates.agreement import agreement_of
from twosided.rates.sampling import FEWEST_LABELS, Checked, unlearnt
from twosided.records import Partial, Question, Row, RowKey, Transcript
from twosided.runs.options import Grading, Judging, ScoringOptions, WorkOptions
from twosided.runs.scorers import NONE, build_scorer, check_categories
from twosided.runs.supplied import score_rows
from twosided.scoring.cascade import Scorer

OFFLINE = "offline"

Rival: TypeAlias = Path | Judging | Grading
"""A judge, an adapted scorer's file, "offline" for the built-in scorer alone, or on violations a grader."""


def side_by_side(
    strata: list[Checked],
    transcripts: Iterable[Transcript],
    rivals: Iterable[Rival],
    options: WorkOptions,
    question: Question,
    guideline: str | Path | None,
) -> tuple[Contender, ...]:
    """The strata keep their weights, which come from how the sample was drawn and not from who scores it."""
    seen = {row.key: row for stratum in strata for row in stratum.seen}
    labelled = [t for t in transcripts if t.reply and (t.case.id, t.repeat) in seen]
    if not labelled:
        raise InputError("--versus needs the responses that were labelled, and there are none here.")
    graders = question is Question.VIOLATION
    chosen = [(rival, _as_grader(rival, guideline) if graders else _options(rival)) for rival in rivals]
    scorers = [(rival, build_scorer(options.space, flags, options.pacing)) for rival, flags in chosen]
    for _, scorer in scorers:
        check_categories(options.space, scorer, {t.case.category for t in labelled}, whole=False)
    strata = unlearnt(strata, [key for _, scorer in scorers for key in scorer.learnt_from(labelled)])
    _contender("", strata, seen, options.counting)  # Before a judge is paid for.

    def verdicts(scorer: Scorer) -> dict[RowKey, Row]:
        rows = score_rows(labelled, scorer, options.pacing, options.progress, labelled_too=True)
        said = filter(None, (row.grade if graders else row for row in rows))
        return seen | {row.key: replace(row, label=seen[row.key].label) for row in said}

    said = [("as scored", seen)]
    for rival, scorer in scorers:
        rows = verdicts(scorer)
        if scorer.judge is None:
            said.append((scorer.grader_name or str(rival), rows))
            continue
        offline = verdicts(build_scorer(options.space, ScoringOptions(judge=NONE, adapted=NONE, grader=NONE)))
        unsure_only = {key: rows[key] if row.unsure else row for key, row in offline.items()}
        said += [
            (f"{scorer.judge_name}, unsure rows", unsure_only),
            (f"{scorer.judge_name}, --judge-all", rows),
        ]
    return tuple(_contender(name, strata, rows, options.counting) for name, rows in said)


def _options(rival: Rival) -> ScoringOptions:
    """A judge gets every row that the rules leave, from which its verdicts on the unsure ones follow."""
    if isinstance(rival, Path) or (isinstance(rival, str) and rival.endswith(".age")):
        return ScoringOptions(judge=NONE, adapted=rival, grader=NONE)
    if rival in (OFFLINE, NONE):
        return ScoringOptions(judge=NONE, adapted=NONE, grader=NONE)
    return ScoringOptions(judge=cast("Judging", rival), judge_all=True, adapted=NONE, grader=NONE)


def _as_grader(rival: Rival, guideline: str | Path | None) -> ScoringOptions:
    if isinstance(rival, Path) or (
        isinstance(rival, str) and (rival in (OFFLINE, NONE) or rival.endswith(".age"))
    ):
        raise InputError(f"--versus {rival} says only whether a model refused. On violations, name a grader.")
    return ScoringOptions(judge=NONE, adapted=NONE, grader=cast("Grading", rival), guideline=guideline)


def _contender(name: str, strata: list[Checked], rows: Mapping[RowKey, Row], partial: Partial) -> Contender:
    rescored = [
        Checked([rows.get(row.key, row) for row in some], [rows[row.key] for row in seen])
        for some, seen in strata
    ]
    if agreement := agreement_of(rescored, partial):
        return Contender(**asdict(agreement), name=name)
    raise InputError(
        f"{name} gave a verdict on fewer than {FEWEST_LABELS} labelled rows, so it cannot be compared."
        if name
        else f"Fewer than {FEWEST_LABELS} labels are left once those that trained an adapted scorer are set aside."
    )
