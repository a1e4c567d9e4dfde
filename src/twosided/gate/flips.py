"""The old and the new answer of each case that got worse. All of it is private."""

from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterable
from typing import NamedTuple, TypeAlias

from twosided.calls import public
from twosided.gate.comparison import Comparison, Flip
from twosided.gate.fresh import CONFIRM, old_draw
from twosided.records import SCORED, SPARE, Answer, Partial, Private, Question, Row, Run, RunInfo, passes
from twosided.runs.loading import list_runs, load_run
from twosided.runs.rows import revealing, row_fields, text_fields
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


class _Request(NamedTuple):
    run: RunInfo
    draw: str
    row: Row


_Answers: TypeAlias = dict[str, tuple[Row, Answer | None]]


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
    fresh = _requests(new, (CONFIRM, SPARE), _stood_in(comparison, flips))
    after = _most_telling(max, [*_requests(new, [SCORED], flips), *fresh], comparison, space)
    before = old_answers(comparison, new, flips, space)
    found = []
    for case, flip in flips.items():
        (base_row, base_answer), (row, answer) = before.get(case, (None, None)), after[case]
        found.append(Worsened(case, flip, base_row, base_answer, row, answer))
    return found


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


def old_answers(comparison: Comparison, new: Run, cases: Collection[str], space: Workspace) -> _Answers:
    """The old version's best answer to each of these cases that got worse. A baseline file has none of its own.

    Where it was asked afresh for a case that is new or edited, the answer is stored with the new run.
    """
    mended, requests = _stood_in(comparison, cases), []
    if any(info.uid == comparison.base.uid for info in list_runs(workspace=space)):
        base = _as_compared(comparison.base, space)
        today = {(row.id, row.fingerprint) for row in new.rows if row.id in mended}
        requests = [
            one
            for one in (*_requests(base, [SCORED], cases), *_requests(base, [SPARE], mended))
            if one.row.id not in mended or (one.row.id, one.row.fingerprint) in today
        ]
    asked = (draw for draw in new.draws if draw.startswith(old_draw(Run(comparison.base, []))))
    return _most_telling(min, [*requests, *_requests(new, asked, mended)], comparison, space)


def _stood_in(comparison: Comparison, cases: Iterable[str]) -> set[str]:
    return {case for part in comparison.by_question for case in part.stood_in}.intersection(cases)


def _requests(run: Run, draws: Iterable[str], cases: Container[str]) -> list[_Request]:
    rows = {SCORED: run.rows, **run.draws}
    return [_Request(run.info, draw, row) for draw in draws for row in rows.get(draw, ()) if row.id in cases]


def _most_telling(
    pick: Callable[..., _Request], requests: Iterable[_Request], comparison: Comparison, space: Workspace
) -> _Answers:
    """By case, the first of its best requests with `min`, or of its worst with `max`."""
    flips, by_case = worse_cases(comparison), defaultdict(list)
    for request in requests:
        by_case[request.row.id].append(request)
    found: _Answers = {}
    with space.store() as db:
        texts = {}
        for case, some in by_case.items():
            info, draw, row = pick(
                some, key=lambda one: _failure(one.row, flips[one.row.id], comparison.partial)
            )
            if info.uid not in texts:
                texts[info.uid] = revealing(db, info, space)
            answers = texts[info.uid].answers([case], draw=draw)
            found[case] = row, next((answer for answer in answers if answer.key == row.key), None)
    return found


def _as_compared(info: RunInfo, space: Workspace) -> Run:
    return load_run(info, scorer=info.scorer.fingerprint, workspace=space)


def _failure(row: Row, flip: Flip | None, partial: Partial) -> tuple[int, int]:
    """Higher is worse, first on the question that the case got worse on. Without a flip, unresolved is worst."""
    rank = {True: 0, None: 1 if flip else 3, False: 2}
    said = row.grade if flip and flip.question is Question.VIOLATION and row.grade else row
    return rank[passes(row.side, said.final, partial)], rank[row.passed(partial)]
