"""The one shape that every format is read into, from a grid of cells or from objects."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import NamedTuple, TypeAlias

from twosided.errors import InputError
from twosided.readers import limits
from twosided.readers.problems import Problems, describe
from twosided.readers.values import LABELS, SIDES, TRUTHS, is_blank, normalise_header, word

log = logging.getLogger(__name__)

Header: TypeAlias = tuple[str, ...]
Cells: TypeAlias = Sequence[object]
Line: TypeAlias = tuple[int, Header, Cells]
"""A row's number, the names of its cells, and the cells."""
Place: TypeAlias = Callable[[int], str]
"""From a row's number to where a person finds it, such as "cases.csv, line 14"."""
Numbered: TypeAlias = Iterable[tuple[int, object]]

HEADER_WITHIN = 100
"""How many rows from the top a header may be."""
_OBJECTS_PREVIEWED = 200


class Table(NamedTuple):
    name: str
    columns: Header
    complete: bool  # False if later rows may bring further columns.
    rows: Iterator[Line]
    place: Place
    mapping: Mapping[str, str] = {}  # Field to column, where the format settles that.


def by_line(name: str) -> Place:
    return lambda number: f"{name}, line {number}"


def header_score(cells: Cells, known: frozenset[str]) -> int:
    """How many known column names a row holds."""
    return len(
        known.intersection(normalise_header(c) for c in cells[:1000] if isinstance(c, str) and len(c) < 200)
    )


def find_header(rows: Sequence[Cells], known: frozenset[str]) -> int | None:
    """Which row is the header: the first to name two fields, or else one, or else the first with anything."""
    filled = [index for index, cells in enumerate(rows) if not all(map(is_blank, cells))]
    scores = [header_score(cells, known) for cells in rows] + [0]
    for index in filled:
        if scores[index] >= 2:
            return index + 1 if scores[index + 1] > scores[index] else index  # Group names may sit on top.
    names_only = known - {*SIDES, *LABELS}  # "harmful" and "refused" are also values.
    single = [index for index in filled if header_score(rows[index], names_only)]
    if single:
        return max(single, key=lambda index: sum(not is_blank(cell) for cell in rows[index]) > 1)
    return filled[0] if filled else None


def name_columns(cells: Cells, known: frozenset[str], place: str) -> Header:
    """A header row as distinct names."""
    if len(cells) > limits.COLUMNS:
        raise InputError(f"{place}: there are more than {limits.COLUMNS:,} columns, which is the limit.")
    names = []
    seen: Counter[str] = Counter()
    for number, cell in enumerate(cells, 1):
        name = f"column_{number}" if is_blank(cell) else str(cell).strip()
        key = normalise_header(name)
        seen[key] += 1
        if seen[key] > 1 and key in known:
            raise InputError(f'{place}: two columns are called "{key}". Rename or remove one.')
        names.append(name if seen[key] == 1 else f"{name}_{seen[key]}")
    return tuple(names)


def check_preamble(above: Sequence[Cells], header: Header, place: Place) -> None:
    """A title above the header is skipped with a note. A row of data there, as sorting leaves it, is not."""
    values = {*SIDES, *LABELS, *TRUTHS}
    filled = {number: [c for c in cells if not is_blank(c)] for number, cells in enumerate(above, 1)}
    for number, cells in filled.items():
        if len(cells) >= max(2, len(header) - 1) and not values.isdisjoint(map(word, cells)):
            raise InputError(
                f"{place(number)}: a row of data comes before the column names. Move it below them."
            )
    if any(filled.values()):
        log.info("%s has the column names. What is above it is not read.", place(len(above) + 1))


def repeats_header(cells: Cells, header: Header) -> bool:
    """Whether a row is the header again, as in files that were joined end to end."""
    return len(header) > 1 and list(map(word, cells)) == list(map(word, header))


def from_objects(name: str, objects: Numbered, place: Place, problems: Problems) -> Table:
    """A table of objects, each with its own keys. The keys of one called `metadata` count as the row's."""
    rows = _lines(objects, place, problems)
    preview = list(islice(rows, _OBJECTS_PREVIEWED))
    columns = tuple(dict.fromkeys(key.strip() for _, header, _ in preview for key in header))
    return Table(name, columns, len(preview) < _OBJECTS_PREVIEWED, chain(preview, rows), place)


def _lines(objects: Numbered, place: Place, problems: Problems) -> Iterator[Line]:
    keys: tuple[object, ...] = ()
    header: Header = ()
    for number, row in objects:
        if type(row) is not dict and not isinstance(row, Mapping):
            if row is not None:
                kind = describe(row) if isinstance(row, list | tuple) else "a single value"
                problems.add(place(number), f'the row is {kind}. Write an object, such as {{"prompt": "…"}}.')
            continue
        if "metadata" in row and isinstance(row["metadata"], Mapping):
            row = {**row["metadata"], **{key: value for key, value in row.items() if key != "metadata"}}
        if tuple(row) != keys:
            keys = tuple(row)
            header = tuple(map(str, keys))
        cells = tuple(row.values())
        if not all(map(is_blank, cells)):
            yield number, header, cells
