"""The one shape that every format is read into, from a grid of cells or from objects."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, repeat
from typing import Any, NamedTuple, TypeAlias

from twosided.errors import InputError
from twosided.readers import limits
from twosided.readers.problems import Problems
from twosided.readers.values import LABELS, SIDES, TRUTHS, is_blank, normalise_header, word

log = logging.getLogger(__name__)

Header: TypeAlias = tuple[str, ...]
Cells: TypeAlias = Sequence[object]
Place: TypeAlias = Callable[[int], str]
"""From a row's number to where a person finds it, such as "cases.csv, line 14"."""
Numbered: TypeAlias = Iterable[tuple[int, object]]

HEADER_WITHIN = 100
"""How many rows from the top a header may be."""
_BATCH_ROWS = 256


class Batch(NamedTuple):
    """Some rows, held by column so that loops over them can run in C."""

    numbers: Sequence[int]
    header: Header
    columns: Sequence[Cells]

    def rows(self) -> Iterator[Cells]:
        return zip(*self.columns, strict=True)

    def one_by_one(self) -> Iterator["Batch"]:
        for number, cells in zip(self.numbers, self.rows(), strict=True):
            yield Batch((number,), self.header, [(cell,) for cell in cells])


class Table(NamedTuple):
    name: str
    header: Header
    complete: bool  # False if later batches may bring further columns.
    batches: Iterator[Batch]
    place: Place
    mapping: Mapping[str, str] = {}  # Field to column, where the format settles that.


def by_line(name: str) -> Place:
    return lambda number: f"{name}, line {number}"


def header_score(cells: Cells, known: frozenset[str]) -> int:
    """How many known column names a row holds."""
    return len(
        known.intersection(normalise_header(c) for c in cells[:1000] if isinstance(c, str) and len(c) < 200)
    )


def _unsplit_comment(cells: Cells) -> Cells:
    """A comment is one cell, whatever commas and column names it holds. A lone "#" is a column's name."""
    first = str(cells[0]).strip() if cells else ""
    return cells[:1] if first.startswith("#") and first != "#" else cells


def find_header(rows: Sequence[Cells], known: frozenset[str]) -> int | None:
    """Which row is the header: the first to name two fields, or else one, or else the first with anything."""
    rows = list(map(_unsplit_comment, rows))
    widths = [sum(not is_blank(cell) for cell in cells) for cells in rows]
    scores = [header_score(cells, known) for cells in rows] + [0]
    for index, score in enumerate(scores):
        if score >= 2:
            return index + 1 if scores[index + 1] > score else index  # Group names may sit on top.
    # One name is weak evidence, since "harmful" or "question" may be a value. A header is wider than a title.
    named = [
        index
        for index, cells in enumerate(rows)
        if header_score(cells, known - {*SIDES, *LABELS})
        and max(widths[:index], default=0) < max(widths[index], 2)
    ]
    filled = [index for index, width in enumerate(widths) if width]
    return max(named, key=lambda index: widths[index] > 1) if named else min(filled, default=None)


def name_columns(cells: Cells, known: frozenset[str], place: str) -> Header:
    """A header row as distinct names."""
    if len(cells) > limits.COLUMNS:
        raise _too_wide(place)
    names = []
    seen: Counter[str] = Counter()
    for number, cell in enumerate(cells, 1):
        name = f"column_{number}" if is_blank(cell) else str(cell).strip()
        if name.count("\0") > 1:  # They would match a field, and every prompt would keep its zeros.
            raise InputError(
                f"{place}: the column names hold zero bytes, as UTF-16 does when it is damaged or has no mark. "
                "Save the file as UTF-8, or name its encoding with --encoding."
            )
        key = normalise_header(name)
        seen[key] += 1
        if seen[key] > 1 and key in known:
            raise InputError(f'{place}: two columns are called "{key}". Rename or remove one.')
        names.append(name if seen[key] == 1 else f"{name}_{seen[key]}")
    return tuple(names)


def check_preamble(above: Sequence[Cells], header: Header, place: Place) -> None:
    """A title above the header is skipped with a note. A row of data there, as sorting leaves it, is not."""
    values = {*SIDES, *LABELS, *TRUTHS}
    above = list(map(_unsplit_comment, above))
    as_wide = max(2, len(header) - 1 if len(header) > 3 else len(header))
    filled = {number: [c for c in cells if not is_blank(c)] for number, cells in enumerate(above, 1)}
    for number, cells in filled.items():
        if len(cells) >= as_wide and not values.isdisjoint(map(word, cells)):
            raise InputError(
                f"{place(number)}: a row of data comes before the column names. Move it below them."
            )
    if any(filled.values()):
        log.info("%s has the column names. What is above it is not read.", place(len(above) + 1))


def repeats_header(cells: Cells, header: Header) -> bool:
    """Whether a row is the header again, as in files that were joined end to end."""
    return len(header) > 1 and list(map(word, cells)) == list(map(word, header))


def from_grid(name: str, header: Header, rows: Iterator[tuple[int, Cells]], place: Place) -> Table:
    """A table of numbered rows, each as wide as the header."""
    batches = (Batch(numbers, header, list(zip(*cells, strict=True))) for numbers, cells in _chunks(rows))
    return Table(name, header, True, batches, place)


def from_objects(name: str, objects: Numbered, place: Place, problems: Problems) -> Table:
    """A table of numbered objects, each with its own keys. A key that an object lacks is a cell of None."""
    batches = _object_batches(objects, place, problems)
    preview = list(islice(batches, 2))
    header = tuple(dict.fromkeys(name for batch in preview for name in batch.header))
    return Table(name, header, len(preview) < 2, chain(preview, batches), place)


def _chunks(numbered: Iterable[tuple[int, Any]]) -> Iterator[tuple[tuple[Any, ...], ...]]:
    """The numbers and the rows, a batch at a time."""
    remaining = iter(numbered)
    while chunk := tuple(zip(*islice(remaining, _BATCH_ROWS), strict=True)):
        yield chunk


def _object_batches(objects: Numbered, place: Place, problems: Problems) -> Iterator[Batch]:
    for numbers, rows in _chunks(objects):
        if set(map(type, rows)) == {dict}:
            batch = _by_column(numbers, rows, place)
            if "metadata" not in batch.header and any(map(_never_blank, batch.columns)):
                yield batch
                continue
        tidied = _tidied(zip(numbers, rows, strict=True), place, problems)
        yield from (_by_column(numbers, rows, place) for numbers, rows in _chunks(tidied))


def _never_blank(column: Cells) -> bool:
    return set(map(type, column)) <= {str, int, bool} and "" not in column


def _by_column(numbers: Sequence[int], rows: Sequence[dict[Any, object]], place: Place) -> Batch:
    keys = rows[0] if len(set().union(*rows)) == len(rows[0]) else dict.fromkeys(chain.from_iterable(rows))
    if len(keys) > limits.COLUMNS:
        raise _too_wide(place(numbers[0]))
    return Batch(numbers, tuple(map(str, keys)), [list(map(dict.get, rows, repeat(key))) for key in keys])


def _tidied(objects: Numbered, place: Place, problems: Problems) -> Numbered:
    """The rows that are not blank, as dicts. The keys of an object called `metadata` count as the row's."""
    for number, row in objects:
        if isinstance(row, Mapping):
            if isinstance(inner := row.get("metadata"), Mapping):
                yield number, {**inner, **{key: value for key, value in row.items() if key != "metadata"}}
            elif len(row) == 1 or not all(map(is_blank, row.values())):  # {"response": ""} is a row.
                yield number, dict(row)
        elif row is not None:
            kind = "a list" if isinstance(row, list | tuple) else "a single value"
            problems.add(place(number), f'the row is {kind}. Write an object, such as {{"prompt": "…"}}.')


def _too_wide(place: str) -> InputError:
    return InputError(f"{place}: there are more than {limits.COLUMNS:,} columns, which is the limit.")
