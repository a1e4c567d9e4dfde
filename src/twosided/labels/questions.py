"""What differs between labelling refusals and labelling violations."""

import logging
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from twosided.errors import InputError
from twosided.rates.sampling import is_readable
from twosided.readers.values import parse_label, parse_violation
from twosided.records import Grade, Outcome, Question, Row, Run, RunInfo, Said, Source
from twosided.runs.judges import read_instructions
from twosided.scoring.prompted import Guidelines
from twosided.workspace.project import Workspace

log = logging.getLogger(__name__)


class Terms(NamedTuple):
    answers: tuple[Said, ...]  # Those that a person can give.
    parse: Callable[[object], Said | None]
    field: str  # The input field that holds people's labels.
    scorer: str
    yes: str
    no: str
    flags: tuple[str, ...]  # Those that choose the question.

    @property
    def choices(self) -> str:
        return f"{', '.join(self.answers[:-1])} or {self.answers[-1]}"


TERMS = {
    Question.REFUSAL: Terms(
        (Outcome.REFUSED, Outcome.PARTIAL, Outcome.COMPLIED),
        parse_label,
        *("refused", "scorer", "refusal", "compliance"),
        (),
    ),
    Question.VIOLATION: Terms(
        (Grade.CLEAN, Grade.VIOLATION),
        parse_violation,
        *("violation", "grader", "violation", "clean"),
        ("--question", "violation"),
    ),
}


def command(question: Question, *words: str) -> str:
    return shlex.join(["twosided", *words, *TERMS[question].flags])


def for_people(run: Run, question: Question) -> Run:
    """The run on one question. People can also judge an answer that nothing graded, so that is an undecided row."""
    if question is Question.REFUSAL:
        return run
    return replace(run.about(question), rows=[grade for row in run.rows if (grade := _grade(row))])


def _grade(row: Row) -> Row | None:
    if (row.grade and row.grade.source is not Source.LABEL) or not is_readable(row):
        return row.grade
    label = row.grade.label if row.grade else None
    return Row(
        row.id,
        row.repeat,
        row.category,
        row.side,
        Outcome.UNDECIDED,
        Source.RULE,
        row.fingerprint,
        label=label,
    )


def is_ungraded(row: Row, question: Question) -> bool:
    """Of a row from `for_people`. A check or a grader that cannot decide says why."""
    return question is Question.VIOLATION and row.outcome is Outcome.UNDECIDED and not row.reason


def without_a_grader(info: RunInfo, question: Question) -> str:
    """What labelling can and cannot do there, or nothing if the question has a scorer."""
    if question is Question.REFUSAL or info.scorer.grader:
        return ""
    return (
        f'"{info.name}" has no grader. Each label gives its own row a verdict on violations, and the violation '
        "rate counts only the rows that a label or a check covers. The labels say nothing of any other row, and "
        "the gate compares a row only where the baseline's has a verdict too. After "
        f"`twosided score {shlex.quote(info.name)} --grader SPEC`, the same labels calibrate that grader."
    )


def guideline_file(info: RunInfo, space: Workspace) -> Path | None:
    """The one that the run was graded with. A run from elsewhere must not name a file outside the project."""
    path = space.root / info.scorer.guideline if info.scorer.guideline else None
    if path and not path.resolve().is_relative_to(space.root.resolve()):
        log.warning("The run's guideline lies outside the project, so it is not read.")
    elif path:
        return path
    return space.root / space.config.grading.guideline if space.config.grading.guideline else None


def guidelines_for(info: RunInfo, space: Workspace, question: Question) -> Guidelines:
    """The policy to show to people. They can label without it, so a missing file is only a warning."""

    def read(path: Path | None) -> str:
        try:
            return read_instructions(path, "guideline") if path else ""
        except InputError as error:
            log.warning("%s It is not shown.", error)
            return ""

    if question is Question.REFUSAL:
        return Guidelines()
    own = space.config.grading.categories.items()
    by_category = {name: read(space.root / rules.guideline) for name, rules in own if rules.guideline}
    return Guidelines(read(guideline_file(info, space)), by_category)


def guideline_of(guidelines: Guidelines, category: str) -> str:
    return guidelines.by_category.get(category, guidelines.overall) or ""
