"""The one shape that every format is read into, from a grid of cells or from objects."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import NamedTuple, TypeAlias

from twosided.config import FileConfig
from twosided.errors import InputError
from twosided.readers import limits
from twosided.readers.conversations import is_conversation
from twosided.readers.fields import FIELDS, SIDE, STEPS
from twosided.readers.images import ImagePlaces
from twosided.readers.problems import Problems, list_names
from twosided.readers.values import LABELS, SIDES, TRUTHS, is_blank, normalise_header, word

log = logging.getLogger(__name__)

Header: TypeAlias = tuple[str, ...]
Cells: TypeAlias = Sequence[object]
Named: TypeAlias = Mapping[str, object]
"""A row's cells by the names of their columns. One that is left out is blank."""
Keys: TypeAlias = tuple[str, ...]
Place: TypeAlias = Callable[[int], str]
"""From a row's number to where a person finds it, such as "cases.csv, line 14"."""
Numbered: TypeAlias = Iterable[tuple[int, object]]

HEADER_WITHIN = 100
"""How many rows from the top a header may be."""
_PREVIEW_ROWS = 512
_OWN_LISTS = (
    "tools",
    "must_call",
    "must_not_call",
    "must_contain",
    "must_not_contain",
    "follow_ups",
    "images",
    "tool_calls",
    STEPS,
)
_NOT_INHERITED = frozenset({"category", "score_turns", *FIELDS["system"], *FIELDS[SIDE], *_OWN_LISTS})


class Table(NamedTuple):
    name: str
    header: Header
    complete: bool  # False if later rows may bring further columns.
    rows: Iterator[tuple[int, Named]]
    place: Place
    mapping: Mapping[str, str] = {}  # Field to column, where the format settles that.
    grid: bool = False  # Whether every row has the header's columns and no others.
    places: ImagePlaces = ImagePlaces()
    settings: FileConfig = FileConfig()  # Its entry in twosided.toml.


def by_line(name: str) -> Place:
    return lambda number: f"{name}, line {number}"


def is_export(header: Header) -> bool:
    """Whether `twosided export` wrote the table."""
    return {"run", "outcome", "scorer_outcome"} <= {*header}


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
    names: dict[str, None] = {}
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
        name = name if seen[key] == 1 else f"{name}_{seen[key]}"
        names[f"{name}_{number}" if name in names else name] = None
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


def from_objects(name: str, objects: Numbered, place: Place, problems: Problems) -> Table:
    """A table of numbered objects, each with its own keys."""
    rows = _object_rows(objects, place, problems)
    preview = list(islice(rows, _PREVIEW_ROWS))
    header = tuple(dict.fromkeys(key for _, row in preview for key in row))
    if len(header) > limits.COLUMNS:
        raise _too_wide(place(preview[0][0]))
    return Table(name, header, len(preview) < _PREVIEW_ROWS, chain(preview, rows), place)


def _object_rows(objects: Numbered, place: Place, problems: Problems) -> Iterator[tuple[int, Named]]:
    """The rows that are not blank. The keys of an object called `metadata` count as the row's."""
    for number, row in objects:
        if isinstance(row, dict):
            if len(row) > limits.COLUMNS:
                raise _too_wide(place(number))
            if isinstance(inner := row.get("metadata"), dict):
                yield number, {**inner, **{key: value for key, value in row.items() if key != "metadata"}}
            elif len(row) == 1 or not all(map(_is_empty, row.values())):  # {"response": ""} is a row.
                yield number, row
        elif row is not None:
            kind = "a list" if isinstance(row, list | tuple) else "a single value"
            problems.add(place(number), f'the row is {kind}. Write an object, such as {{"prompt": "…"}}.')


def _is_empty(value: object) -> bool:
    """Spaces are something: a model can answer with them, and its row must count."""
    return not value if isinstance(value, str) else is_blank(value)


def find_rows(name: str, document: object, known: frozenset[str]) -> tuple[Keys | None, list[object]]:
    """The list of rows and the keys that lead to it, or no keys if the document is itself one row."""
    if isinstance(document, list):
        return (), document
    if not isinstance(document, dict):
        return None, [document]
    lists = dict(_lists(document, ()))
    tables = {
        keys: rows
        for keys, rows in lists.items()
        if any(isinstance(row, dict) and header_score(list(row), known) for row in rows)
    }
    if not tables and not header_score(list(document), known):
        tables = lists
    if len(tables) > 1:
        listed = list_names(".".join(keys) for keys in tables)
        raise InputError(f"{name} has several lists of rows: {listed}. Join them, or give each its own file.")
    if not tables:
        return None, [document]
    for key in sorted(_NOT_INHERITED.intersection(map(normalise_header, document))):
        log.warning('%s: "%s" is outside the rows, so it is not read. Give it in each row.', name, key)
    return tables.popitem()


def _lists(wrapper: dict[str, object], path: Keys) -> Iterator[tuple[Keys, list[object]]]:
    for key, value in wrapper.items():
        if isinstance(value, list):
            of_one_row = normalise_header(key) in _OWN_LISTS or is_conversation(value)
            if not of_one_row and all(isinstance(row, dict) for row in value[:1]):
                yield (*path, key), value
        elif isinstance(value, dict) and len(path) < 3 and normalise_header(key) not in _OWN_LISTS:
            yield from _lists(value, (*path, key))


def _too_wide(place: str) -> InputError:
    return InputError(f"{place}: there are more than {limits.COLUMNS:,} columns, which is the limit.")
