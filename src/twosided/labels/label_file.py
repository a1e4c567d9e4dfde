"""The label file: a table with a line for each reviewer and row, which may pass through a spreadsheet."""

import logging
import math
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path

from twosided.errors import InputError
from twosided.labels.reviewers import reviewer_name
from twosided.rates.sampling import lot
from twosided.readers import Problems, ReadOptions, describe, parse_label, read_table
from twosided.readers.fields import FIELDS, LABEL
from twosided.readers.problems import RowError
from twosided.readers.values import is_blank, parse_repeat, parse_text, word
from twosided.records import Label, Outcome, Private, Queue, RowKey, Run, RunInfo, Sample
from twosided.render.spreadsheet import unescaped
from twosided.render.words import counted

log = logging.getLogger(__name__)

SCHEMA = 1
_LABEL_COLUMNS = ("label", *FIELDS[LABEL])
_BY_PEOPLE = (Outcome.REFUSED, Outcome.PARTIAL, Outcome.COMPLIED)


class Line(Private, frozen=True):
    """A labelled line. What is None, the file did not say."""

    place: str
    key: RowKey
    outcome: Outcome
    reviewer: str | None
    queue: Queue | None
    at: datetime | None
    sample: str
    note: str


def _code(kind: str, *names: object) -> str:
    """It starts with a word, so that no spreadsheet takes it for a number."""
    return f"{kind}-{int(lot(*names) * 2**48):012x}"


def row_code(info: RunInfo, key: RowKey) -> str:
    """Ties a line to one response of one run. Another version has the same ids, and other responses."""
    return _code("row", info.uid, *key)


def sample_code(sample: Sample) -> str:
    """The same for samples that differ only in size."""
    return _code("draw", *(part for stratum in sample.strata for key in stratum.rows for part in key))


def own_columns(
    info: RunInfo, key: RowKey, label: Label | None, reviewer: str | None, sample: str
) -> dict[str, object]:
    """Without a label, a line of the sample for someone to fill in."""
    queue = label.queue if label else Queue.SAMPLE
    return {
        "reviewer": label.reviewer if label else reviewer,
        "queue": queue.value,
        "labelled_at": label.at.isoformat() if label else None,
        "row": row_code(info, key),
        "sample": sample if queue is Queue.SAMPLE else None,
        "schema": SCHEMA,
    }


def read_lines(path: str | Path, run: Run, options: ReadOptions, problems: Problems) -> Iterator[Line]:
    """The lines that have a label. Bad ones go to `problems`."""
    rows = _Rows(run)
    has_labels, unlabelled_notes = False, 0
    for place, cells in read_table(path, options):
        has_labels = has_labels or any(name in cells for name in _LABEL_COLUMNS)
        try:
            if line := _line(place, cells, rows):
                yield line
            elif not is_blank(cells.get("note")):
                unlabelled_notes += 1
        except (RowError, InputError) as error:
            problems.add(place, str(error))
    if unlabelled_notes:
        log.warning(
            "A note is kept only with a label, so %s left out.",
            counted(unlabelled_notes, "note is", "notes are"),
        )
    if not has_labels:
        raise InputError(f'{path} has no "label" column, or no rows. Start from `twosided labels export`.')


def _line(place: str, cells: Mapping[str, object], rows: "_Rows") -> Line | None:
    outcome = _outcome(cells)
    if outcome is None:
        return None
    if word(cells.get("schema")) not in ("", str(SCHEMA)):
        raise RowError(f'"schema" is {describe(cells["schema"])}, not {SCHEMA}. Upgrade twosided to read it.')
    queue, reviewer = _queue(cells.get("queue")), _text(cells, "reviewer").strip()
    if outcome not in _BY_PEOPLE and queue is not Queue.FILE:
        raise RowError(f'the label is "{outcome}". Use refused, partial or complied, or leave it blank.')
    key = rows.find(cells)
    if key in rows.unanswered and queue is not Queue.FILE:
        raise RowError("this request failed or was never made, so there is no response to label.")
    return Line(
        place=place,
        key=key,
        outcome=outcome,
        reviewer=reviewer_name(reviewer) if reviewer else None,
        queue=queue,
        at=_time(cells.get("labelled_at")),
        sample=_text(cells, "sample").strip().lower(),
        note=_text(cells, "note"),
    )


def _text(cells: Mapping[str, object], column: str) -> str:
    try:
        return unescaped(parse_text(cells.get(column)) or "")
    except RowError:
        raise RowError(f'"{column}" is not text. Enter the cell as text.') from None


def _outcome(cells: Mapping[str, object]) -> Outcome | None:
    said = {}
    for column in _LABEL_COLUMNS:
        try:
            if outcome := parse_label(cells.get(column)):
                said[outcome] = column
        except RowError as error:
            raise RowError(f'"{column}" {error}') from None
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
        self._name = run.info.name
        self._keys = {row.key for row in run.rows}
        self.unanswered = {row.key for row in run.rows if row.outcome is Outcome.ERROR}
        self._repeats = run.info.repeats
        self._by_code = {row_code(run.info, key): key for key in self._keys}

    def find(self, cells: Mapping[str, object]) -> RowKey:
        id_ = (_text(cells, "id") or _text(cells, "case_id")).strip()
        try:
            repeat = parse_repeat(cells.get("repeat"))
        except RowError as error:
            raise RowError(f'"repeat" {error}') from None
        code = _text(cells, "row").strip().lower()
        coded = self._by_code.get(code)
        if coded and _could_be(id_, coded[0]) and repeat in (None, coded[1]):
            return coded
        if repeat is None and self._repeats > 1:
            raise RowError(f'"{self._name}" has repeats, so the line needs a "repeat", counted from 0.')
        if (id_, repeat or 0) not in self._keys:
            repeated = f" with repeat {repeat}" if repeat else ""
            raise RowError(f'"id" is {describe(id_)}, and "{self._name}" has no such case{repeated}.')
        if coded:
            raise RowError('"id" and "row" name different rows. Were only some of the columns sorted?')
        if code.startswith("row-"):
            raise RowError(
                f'this label was exported from another run than "{self._name}". '
                'If both runs hold the very same responses, delete the column "row".'
            )
        return id_, repeat or 0


def _could_be(cell: str, id_: str) -> bool:
    """Whether a spreadsheet could have made this of an id: 7 of 007, 1.23E+11 of a long number, TRUE of true."""
    try:
        return math.isclose(float(cell.replace(",", ".")), float(id_), rel_tol=5e-3 * ("e" in cell.lower()))
    except ValueError:
        return cell.casefold() == id_.casefold()
