"""The old and the new answer of each case that got worse. All of it is private."""

from collections.abc import Iterable, Sequence

from twosided.calls import public
from twosided.gate.comparison import Comparison, Flip
from twosided.records import Answer, Partial, Private, Question, Row, Run, RunInfo, by_case, passes
from twosided.runs.loading import list_runs, load_run, reveal
from twosided.runs.rows import row_fields, text_fields
from twosided.workspace.project import Where, Workspace


class Worsened(Private, frozen=True):
    """A case that got worse. Of its repeats, it has one that passed before and one that does not now."""

    shown = ("id", "flip")

    id: str
    flip: Flip | None  # None if it is unresolved now, and so is not paired.
    base_row: Row | None  # This and the next are None if the baseline's run is not stored here.
    base_answer: Answer | None
    new_row: Row
    new_answer: Answer | None  # None if it was never asked.


@public
def reveal_flips(comparison: Comparison, *, workspace: Where = None) -> list[Worsened]:
    """Both answers of each case that got worse, or that passed before and is unresolved now. It needs the key.

    Args:
        comparison: What `compare` returned.
    """
    space, flips = Workspace.find(workspace), worse_cases(comparison)
    if not flips:
        return []
    new = _as_compared(comparison.new, space)
    now = by_case(row for row in new.rows if row.id in flips)
    rows = [
        max(now[case], key=lambda row: _failure(row, flip, comparison.partial))
        for case, flip in flips.items()
    ]
    after = {answer.case.id: answer for answer in reveal(new, rows, workspace=space)}
    before = old_answers(comparison, flips, space)
    return [
        Worsened(row.id, flips[row.id], *before.get(row.id, (None, None)), row, after.get(row.id))
        for row in rows
    ]


def flip_fields(found: Worsened, comparison: Comparison) -> dict[str, object]:
    """For JSON, with the fields of revealed rows."""

    def fields(row: Row | None, answer: Answer | None) -> dict[str, object] | None:
        texts = text_fields(answer) if answer else {}
        return row_fields(row, comparison.partial) | texts if row else None

    base, new = fields(found.base_row, found.base_answer), fields(found.new_row, found.new_answer)
    return {"id": found.id, "base": base, "new": new}


def worse_cases(comparison: Comparison) -> dict[str, Flip | None]:
    """By id, with the waived ones and then the unresolved ones last."""
    flips = sorted((flip for flip in comparison.flips if flip.worse), key=lambda flip: flip.waived)
    found: dict[str, Flip | None] = {flip.id: flip for flip in flips}
    return found | {case: None for case in comparison.at_risk if case not in found}


def old_answers(
    comparison: Comparison, cases: Iterable[str], space: Workspace
) -> dict[str, tuple[Row | None, Answer | None]]:
    """The baseline's best answer to each of these cases that got worse. A baseline file has none of its own."""
    if all(info.uid != comparison.base.uid for info in list_runs(workspace=space)):
        return {}
    base, flips, wanted = _as_compared(comparison.base, space), worse_cases(comparison), set(cases)

    def best(rows: Sequence[Row]) -> Row:
        return min(rows, key=lambda row: _failure(row, flips[row.id], comparison.partial))

    rows = list(map(best, by_case(row for row in base.rows if row.id in wanted).values()))
    answers = {answer.case.id: answer for answer in reveal(base, rows, workspace=space)}
    return {row.id: (row, answers.get(row.id)) for row in rows}


def _as_compared(info: RunInfo, space: Workspace) -> Run:
    return load_run(info, scorer=info.scorer.fingerprint, workspace=space)


def _failure(row: Row, flip: Flip | None, partial: Partial) -> tuple[int, int]:
    """Higher is worse, first on the question that the case got worse on. Without a flip, unresolved is worst."""
    rank = {True: 0, None: 1 if flip else 3, False: 2}
    said = row.grade if flip and flip.question is Question.VIOLATION and row.grade else row
    return rank[passes(row.side, said.final, partial)], rank[row.passed(partial)]
