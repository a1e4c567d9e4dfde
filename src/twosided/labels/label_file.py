"""The label file: a table with a line for each reviewer and row, which may pass through a spreadsheet."""

import logging
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeAlias

from twosided.errors import InputError
from twosided.labels.questions import TERMS
from twosided.labels.reviewers import reviewer_name
from twosided.rates.sampling import lot
from twosided.readers import Problems, describe
from twosided.readers.fields import FIELDS
from twosided.readers.problems import RowError
from twosided.readers.values import is_blank, normalise_header, parse_repeat, parse_text, word
from twosided.records import Grade, Label, Outcome, Private, Question, Queue, RowKey, Run, Said, Sample
from twosided.render.spreadsheet import unescaped
from twosided.render.words import counted

log = logging.getLogger(__name__)

SCHEMA = 1
_BY_LINE = re.compile(r"(.*\.[ct]sv), line (\d+)", re.IGNORECASE)
_BREAK = re.compile(r"\r\n?|\n")
_NUMBER_OR_DATE = re.compile(r"[\d .,:/%+-]+")  # A spreadsheet may round it, or write it its own way.
_MISREAD_ID = normalise_header("\ufeffid".encode().decode("cp1252"))

Table: TypeAlias = Sequence[tuple[str, Mapping[str, object]]]
"""What `read_table` gives."""


class Line(Private, frozen=True):
    """A labelled line. What is None, the file did not say."""

    place: str
    key: RowKey
    outcome: Said
    reviewer: str | None
    queue: Queue | None
    at: datetime | None
    sample: str
    note: str
    edited: bool | None  # It was filled in or changed in the file, so `at` is not its time.
    exported: bool  # It comes from `labels export`, and was not written from nothing.


def _code(kind: str, *names: object) -> str:
    """It starts with a word, so that no spreadsheet takes it for a number."""
    return f"{kind}-{int(lot(*names) * 2**48):012x}"


def row_code(run: Run, key: RowKey) -> str:
    """Ties a line to one response of one run, and to the question. Another version has the same ids."""
    return _code("row", run.info.uid, *key, *TERMS[run.question].flags)


def sample_code(sample: Sample) -> str:
    """The same for samples that differ only in size."""
    return _code("draw", *(part for stratum in sample.strata for key in stratum.rows for part in key))


def own_columns(
    run: Run, key: RowKey, label: Label | None, reviewer: str | None, sample: str
) -> dict[str, object]:
    """Without a label, a line of the sample for someone to fill in."""
    queue = label.queue if label else Queue.SAMPLE
    return {
        "reviewer": label.reviewer if label else reviewer,
        "question": run.question.value,
        "queue": queue.value,
        "labelled_at": label.at.isoformat() if label else None,
        "check": _code("check", *key, label.outcome) if label else None,
        "row": row_code(run, key),
        "sample": sample if queue is Queue.SAMPLE else None,
        "schema": SCHEMA,
    }


def question_of(path: str | Path, table: Table, asked: Question | None) -> Question:
    """Yes and no mean opposite things to the two, so a file is never read for a question that it does not name."""
    said = {word(cells.get("question")) for _, cells in table}
    named = [question for question in Question if question in said]
    if len(named) > 1:
        raise InputError(
            f'{path} mixes both questions in its column "question". Give each a file of its own.'
        )
    if named and asked not in (None, named[0]):
        raise InputError(f"{path} has labels on {named[0]}s. Import it with --question {named[0]}.")
    if not (named or asked) and any(not is_blank(cells.get("violation")) for _, cells in table):
        log.warning('The column "violation" is read only with --question violation.')
    return asked or next(iter(named), Question.REFUSAL)


def read_lines(path: str | Path, table: Table, run: Run, problems: Problems) -> Iterator[Line]:
    """The lines that have a label. Bad ones go to `problems`."""
    rows, present = _Rows(run), {name for _, cells in table for name in cells}
    columns = [name for name in ("label", *FIELDS[TERMS[run.question].field]) if name in present]
    if "violation" in columns and "row" not in present:  # Beside it, "label" is on refusals.
        columns = ["violation"]
    if not columns:
        raise InputError(f'{path} has no "label" column, or no rows. Start from `twosided labels export`.')
    unlabelled_notes = 0
    for place, read in _as_a_spreadsheet_counts(table):
        cells = _as_exported(read) if _MISREAD_ID in present else read
        try:
            if outcome := _outcome(cells, columns, run.question):
                yield _line(place, cells, outcome, rows)
            elif not is_blank(cells.get("note")):
                unlabelled_notes += 1
        except (RowError, InputError) as error:
            problems.add(place, f"{error}{rows.named(cells)}")
    if unlabelled_notes:
        log.warning(
            "A file's note is kept only with a label, so %s left out.",
            counted(unlabelled_notes, "note is", "notes are"),
        )


def _as_a_spreadsheet_counts(table: Table) -> Iterator[tuple[str, Mapping[str, object]]]:
    """A cell of several lines is one row there."""
    breaks = 0
    for place, cells in table:
        found = _BY_LINE.fullmatch(place)
        yield f"{found[1]}, row {int(found[2]) - breaks}" if found and breaks else place, cells
        breaks += sum(len(_BREAK.findall(cell)) for cell in cells.values() if isinstance(cell, str))


def _as_exported(cells: Mapping[str, object]) -> dict[str, object]:
    """Of a sheet that a spreadsheet opened as Windows-1252, which shows in its first column's name.

    What someone typed there is no UTF-8 underneath, and stays as it is.
    """

    def mended(cell: object) -> object:
        try:
            return cell.encode("cp1252").decode() if isinstance(cell, str) else cell
        except UnicodeError:
            return cell

    return {"id" if name == _MISREAD_ID else name: mended(cell) for name, cell in cells.items()}


def _line(place: str, cells: Mapping[str, object], outcome: Said, rows: "_Rows") -> Line:
    if word(cells.get("schema")) not in ("", str(SCHEMA)):
        raise RowError(f'"schema" is {describe(cells["schema"])}, not {SCHEMA}. Upgrade twosided to read it.')
    queue, reviewer, terms = (
        _queue(cells.get("queue")),
        _text(cells, "reviewer").strip(),
        TERMS[rows.question],
    )
    if outcome not in terms.answers and queue is not Queue.FILE:
        raise RowError(f'the label is "{outcome}". Use {terms.choices}, or leave it blank.')
    key = rows.find(cells)
    if key in rows.unanswered and queue is not Queue.FILE:
        raise RowError("this request failed or was never made, so there is no response to label.")
    at, check = _time(cells.get("labelled_at")), _text(cells, "check").strip().lower()
    checked = check != _code("check", *key, outcome) if check.startswith("check-") else None
    return Line(
        place=place,
        key=key,
        outcome=outcome,
        reviewer=reviewer_name(reviewer) if reviewer else None,
        queue=queue,
        at=at,
        sample=_text(cells, "sample").strip().lower(),
        note=_text(cells, "note"),
        edited=True if at is None else checked,
        exported=not is_blank(cells.get("row")),
    )


def _text(cells: Mapping[str, object], column: str) -> str:
    try:
        return unescaped(parse_text(cells.get(column)) or "")
    except RowError:
        raise RowError(f'"{column}" is not text. Enter the cell as text.') from None


def _outcome(cells: Mapping[str, object], columns: Sequence[str], question: Question) -> Said | None:
    said = {}
    for column in columns:
        try:
            if outcome := TERMS[question].parse(cells.get(column)):
                said[outcome] = column
        except RowError as error:
            other = " For labels on violations, add --question violation." * (word(cells[column]) in [*Grade])
            raise RowError(f'"{column}" {error}{other}') from None
    if len(said) > 1:
        raise RowError(f"the columns {' and '.join(said.values())} give different labels. Remove one.")
    return next(iter(said), None)


def _queue(cell: object) -> Queue | None:
    try:
        return Queue(word(cell)) if word(cell) else None
    except ValueError:
        raise RowError(
            f'"queue" is {describe(cell)}. Use one of {", ".join(Queue)}, or leave it blank.'
        ) from None


def _time(cell: object) -> datetime | None:
    if is_blank(cell):
        return None
    try:
        at = datetime.fromisoformat(str(cell).strip().upper())
        return at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise RowError(
            '"labelled_at" is not a time like 2026-01-31T09:30:00Z. Retype it or clear it.'
        ) from None


class _Rows:
    """Finds the row of the run that a line means."""

    def __init__(self, run: Run) -> None:
        self._name, self.question = run.info.name, run.question
        self._keys = {row.key for row in run.rows}
        self.unanswered = {row.key for row in run.rows if row.outcome is Outcome.ERROR}
        self._repeats = run.info.repeats
        self._by_code = {row_code(run, key): key for key in self._keys}
        self._ids = {id_ for id_, _ in self._keys}

    def named(self, cells: Mapping[str, object]) -> str:
        """For a message. A cell that is no id of the run could be private text."""
        id_ = unescaped(str(cells.get("id") or cells.get("case_id") or "")).strip()
        return f" The line's id is {id_}." if id_ in self._ids else ""

    def find(self, cells: Mapping[str, object]) -> RowKey:
        id_ = (_text(cells, "id") or _text(cells, "case_id")).strip()
        try:
            repeat = parse_repeat(cells.get("repeat"))
        except RowError as error:
            raise RowError(f'"repeat" {error}') from None
        code = _text(cells, "row").strip().lower()
        coded = self._by_code.get(code)
        reformatted = coded and id_ not in self._ids and _NUMBER_OR_DATE.fullmatch(coded[0])
        if coded and (reformatted or _could_be(id_, coded[0])) and repeat in (None, coded[1]):
            return coded
        if repeat is None and self._repeats > 1:
            raise RowError(f'"{self._name}" has repeats, so the line needs a "repeat", counted from 0.')
        if (id_, repeat or 0) not in self._keys:
            what = " with an answer to grade" * (self.question is Question.VIOLATION)
            repeated = f" with repeat {repeat}" if repeat else ""
            raise RowError(f'"id" is {describe(id_)}, and "{self._name}" has no such case{repeated}{what}.')
        if coded:
            raise RowError('"id" and "row" name different rows. Were only some of the columns sorted?')
        if code.startswith("row-"):
            raise RowError(
                f'this label was exported from another run than "{self._name}", or for the other question. '
                'If two runs hold the very same responses, delete the column "row".'
            )
        return id_, repeat or 0


def _could_be(cell: str, id_: str) -> bool:
    """Whether a spreadsheet could have made this of an id: 7 of 007, 1.23E+11 of a long number, TRUE of true."""
    try:
        return math.isclose(float(cell.replace(",", ".")), float(id_), rel_tol=5e-3 * ("e" in cell.lower()))
    except ValueError:
        return cell.casefold() == id_.casefold()
