"""A page of a run's rows, narrowed by the filters in the page's address."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta

from twosided.errors import InputError
from twosided.gate import wording
from twosided.gate.comparison import Comparison
from twosided.rates.slices import Conditions
from twosided.records import UNRESOLVED, Answer, Private, Question, Row, RowKey, Side, passes
from twosided.records.messages import IMAGE
from twosided.store.texts import RunTexts
from twosided.web.shelf import Shelf
from twosided.web.summaries import PATIENCE, Json, column_of

ROWS_A_PAGE = 50
_CASES_A_STEP = 500
_OPENING = 200
_PASSED = {"passed": True, "failed": False, "unresolved": None}
_VIOLATED: dict[str, Callable[[Row], bool]] = {
    "yes": lambda row: row.violation is True,
    "no": lambda row: row.violation is False,
    "unresolved": lambda row: row.grade is not None and row.grade.final in UNRESOLVED,
    "ungraded": lambda row: row.grade is None,
}


class Filters(Private, frozen=True):
    run: str
    base: str = ""
    flip: Literal["worse", "better", "any", "all"] = "worse"  # Only with a base.
    question: Question | None = None  # Only the flips that its tests count, so none waived or unpaired.
    side: Side | None = None
    category: str | None = None
    outcome: str | None = None
    result: Literal["passed", "failed", "unresolved"] | None = None  # On refusal alone.
    violation: Literal["yes", "no", "unresolved", "ungraded"] | None = None
    where: tuple[str, ...] = ()
    q: str = ""
    page: Annotated[int, Meta(ge=0)] = 0


class _Move(NamedTuple):
    way: str
    words: str


def rows_page(shelf: Shelf, filters: Filters) -> Json:
    """With a base, each case is listed once."""
    moves = _moves(shelf.comparison(filters.base, filters.run), filters.question) if filters.base else None
    rows, left = _narrowed(shelf, filters, moves), 0
    with shelf.space.store() as db:
        texts = shelf.texts(db, filters.run)
        if words := filters.q.strip().casefold():
            search = shelf.kept(
                "search",
                (shelf.stamp(filters.run).rows, words, isinstance(texts, str)),
                lambda: _Search(words),
            )
            rows, left = search.among(rows, None if isinstance(texts, str) else texts)
        if moves is not None:
            rows = list({row.id: row for row in rows}.values())
        page = min(filters.page, max(len(rows) - 1, 0) // ROWS_A_PAGE)
        shown = rows[page * ROWS_A_PAGE : (page + 1) * ROWS_A_PAGE]
        ids = {row.id for row in shown}
        cases = () if isinstance(texts, str) else (case for id_ in ids for case in texts.cases([id_]))
        openings = {case.id: case.turns[-1].content[:_OPENING] for case in cases if case.turns}
    if moves is None:
        shelf.saw(filters.run, shown)
    else:
        for name in (filters.base, filters.run):
            shelf.saw(name, (row for row in shelf.run(name).rows if row.id in ids))
    return {
        "rows": [
            {"id": row.id, "category": row.category, "side": row.side, "prompt": openings.get(row.id, "")}
            | (brief(row, shelf) if moves is None else {"moves": moves.get(row.id, [])})
            for row in shown
        ],
        "total": len(rows),
        "cases": len({row.id for row in rows}),
        "page": page,
        "size": ROWS_A_PAGE,
        "more": left,
    }


def brief(row: Row, shelf: Shelf) -> Json:
    return {
        "repeat": row.repeat,
        "outcome": row.final,
        "passed": passes(row.side, row.final, shelf.partial),
        "violation": row.violation,
        "labelled": bool(row.label or (row.grade and row.grade.label)),
    }


def _moves(comparison: Comparison, question: Question | None) -> dict[str, list[_Move]]:
    """By id. A case can be better on one question, and worse on the other."""
    moves: dict[str, list[_Move]] = {}
    part = comparison.violations if question is Question.VIOLATION else comparison
    flips = [] if part is None else part.flips
    for flip in (one for one in flips if not question or (one.question is question and not one.waived)):
        way, details = "worse" if flip.worse else "better", wording.flip_name(flip).removeprefix(flip.id)
        moves.setdefault(flip.id, []).append(_Move(way, way + details))
    for case in () if question else comparison.at_risk:
        moves.setdefault(case, []).append(_Move("worse", "worse, and not paired"))
    return moves


def _narrowed(shelf: Shelf, filters: Filters, moves: dict[str, list[_Move]] | None) -> list[Row]:
    rows = shelf.run(filters.run).rows
    if moves is not None and filters.flip != "all":
        moved = {case for case, ways in moves.items() if any(filters.flip in (way, "any") for way, _ in ways)}
        rows = [row for row in rows if row.id in moved]
    if filters.side:
        rows = [row for row in rows if row.side is filters.side]
    if filters.category is not None:
        rows = [row for row in rows if row.category == filters.category]
    if filters.outcome:
        rows = [row for row in rows if row.final == filters.outcome]
    if filters.result:
        rows = [row for row in rows if passes(row.side, row.final, shelf.partial) is _PASSED[filters.result]]
    if filters.violation:
        rows = list(filter(_VIOLATED[filters.violation], rows))
    if not all("=" in condition.lstrip("=") for condition in filters.where):
        raise InputError("Write a column's filter as COLUMN=GLOB, such as language=de*.")
    if where := Conditions(filters.where):
        columns = {name: column_of(shelf, filters.run, name) for name in where.columns}
        kept = where.matching((row.id for row in rows), columns)
        rows = [row for row in rows if row.id in kept]
    return rows


class _Search:
    """No index could be kept without giving the text away, so every row is opened, a little at each call."""

    def __init__(self, words: str) -> None:
        self._words = words
        self._read: set[str] = set()
        self._found: set[RowKey] = set()

    def among(self, rows: Sequence[Row], texts: RunTexts | None) -> tuple[list[Row], int]:
        """The matches so far, and how many cases are still to be read. Without text, only ids match."""
        unread = list(dict.fromkeys(row.id for row in rows if row.id not in self._read)) if texts else []
        deadline = time.monotonic() + PATIENCE
        while texts and unread:
            step, unread[:_CASES_A_STEP] = unread[:_CASES_A_STEP], []
            self._found.update(answer.key for answer in texts.answers(step) if self._holds(answer))
            self._read.update(step)
            if time.monotonic() >= deadline:
                break
        found = {case for case, _ in self._found}
        matches = (row for row in rows if row.id in self._read or not texts)
        return [
            row
            for row in matches
            if (row.id in found and row.key in self._found) or self._words in row.id.casefold()
        ], len(unread)

    def _holds(self, answer: Answer) -> bool:
        return any(self._words in text.casefold() for text in _texts_of(answer))


def _texts_of(answer: Answer) -> Iterator[str]:
    yield from (text for kind, text in answer.case.passages() if kind != IMAGE)
    if answer.reply:
        yield from (text for _, text in answer.reply.passages())
        yield from (text for step in answer.reply.steps for call in step.calls for text in call.strings())
