"""CSV and TSV."""

import csv
import io
import logging
import re
from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import TYPE_CHECKING

from twosided.errors import InputError
from twosided.readers import limits
from twosided.readers.formats.tables import (
    HEADER_WITHIN,
    Header,
    Named,
    Table,
    by_line,
    check_preamble,
    find_header,
    header_score,
    is_export,
    name_columns,
    repeats_header,
)
from twosided.readers.problems import Problems
from twosided.readers.sources import Text
from twosided.render.spreadsheet import unescaped

if TYPE_CHECKING:
    from _csv import Reader

log = logging.getLogger(__name__)

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\uffff"  # Not a character, so a file of one column keeps the commas in its cells.
_DECLARATION = re.compile(r'"?sep=([^\w"\r\n])"?[,;\t]*[\r\n]', re.IGNORECASE)
_QUOTING = 'Put the whole cell in double quotes, and write "" for a quote inside it.'


def has_header(text: Text, known: frozenset[str]) -> bool:
    return any(header_score(cells, known) >= 2 for _, cells in _split_head(text, known))


def read_delimited(text: Text, known: frozenset[str], problems: Problems) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_CHARACTERS))
    place = by_line(text.name)
    head = _split_head(text, known)
    skipped = find_header([cells for _, cells in head], known)
    if skipped is None:
        raise InputError(f"{text.name} has no rows.")
    delimiter, cells = head[skipped]
    reader = csv.reader(
        islice(text.lines(), skipped, None),
        delimiter=delimiter if len(cells) > 1 else _NO_DELIMITER,
        skipinitialspace=len(cells) > 1 and all(cell.startswith(" ") for cell in cells[1:] if cell),
        strict=True,
    )
    try:
        cells = next(reader)
    except csv.Error as error:
        raise InputError(f"{place(skipped + 1)}: {_explain(error)}") from None
    while cells and not cells[-1].strip():
        cells.pop()
    header = name_columns(cells, known, place(skipped + 1))
    check_preamble([cells for _, cells in head[:skipped]], header, place)
    rows = _rows(reader, header, skipped, text.name, problems)
    if is_export(header):
        rows = (
            (number, {name: cell and unescaped(str(cell)) for name, cell in row.items()})
            for number, row in rows
        )
    return Table(text.name, header, True, rows, place, grid=True)


def _split_head(text: Text, known: frozenset[str]) -> list[tuple[str, list[str]]]:
    """Each of the first lines on its own, split by the delimiter that makes it look most like a header.

    `csv.Sniffer` prefers any comma, so it misreads `id;prompt;notes, if any` and the title `Cases, draft;;`.
    """
    declared = _DECLARATION.match(text.head)
    head: list[tuple[str, list[str]]] = [("", [])] if declared else []
    tried, named = declared[1] if declared else _DELIMITERS, False
    for line in islice(io.StringIO(text.head, newline=""), len(head), HEADER_WITHIN):
        if named and line.count('"') % 2:  # A cell of several lines, which could hold a table of its own.
            break
        splits = [(delimiter, next(csv.reader([line[:100_000]], delimiter=delimiter))) for delimiter in tried]
        head.append(max(splits, key=lambda split: (header_score(split[1], known), len(split[1]))))
        named = named or header_score(head[-1][1], known) > 0
    return head


def _rows(
    reader: "Reader", header: Header, skipped: int, name: str, problems: Problems
) -> Iterator[tuple[int, Named]]:
    place = by_line(name)
    width, last_name = len(header), header[-1] if header else None
    short: list[int] = []
    following = skipped + reader.line_num + 1
    while True:
        try:
            for cells in reader:
                number, following = following, skipped + reader.line_num + 1
                if len(cells) == width and cells[0].strip() and cells[-1] != last_name:
                    yield number, dict(zip_longest(header, cells))
                elif _is_filler(cells, header):
                    continue
                elif "".join(cells[width:]).strip():
                    problems.add(
                        place(number),
                        f"the row has {len(cells)} cells and the header has {width}. "
                        f"A cell may hold the delimiter. {_QUOTING}",
                    )
                else:
                    if len(cells) < width:
                        short.append(number)
                    yield number, dict(zip_longest(header, cells[:width]))
            break
        except csv.Error as error:
            # After a broken row of several lines, nothing shows where the next one starts.
            if skipped + reader.line_num > following or "limit" in str(error):
                raise InputError(f"{place(following)}: {_explain(error)}") from None
            problems.add(place(following), _explain(error))
            following += 1
    if short:
        log.warning(
            "%s: the row has fewer cells than the header (%d in all do). The last ones are read as blank.",
            place(short[0]),
            len(short),
        )


def _is_filler(cells: list[str], header: Header) -> bool:
    if len(header) == 1 and cells == [""]:  # Written as "", so an empty value and not an empty line.
        return False
    return not "".join(cells).strip() or repeats_header(cells[: len(header)], header)


def _explain(error: csv.Error) -> str:
    if "limit" in str(error):
        return f"a cell is over the limit of {limits.CELL_CHARACTERS:,} characters. Is a quote left open?"
    if "end of data" in str(error):
        return f"a quote opens here and never closes. Is the file cut short? {_QUOTING}"
    return f"text follows a closing quote. {_QUOTING}"
