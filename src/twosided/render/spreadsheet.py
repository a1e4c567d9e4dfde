"""CSV in which every cell stays text in a spreadsheet."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

# Apostrophes that are already there count too, so that `unescaped` gives back exactly what was written.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@])")


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """UTF-8 with a byte-order mark, which Excel needs and pandas skips. None is an empty cell."""
    return b"".join(csv_lines(header, rows))


def csv_lines(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[bytes]:
    """The same, a row at a time."""
    yield codecs.BOM_UTF8
    text = io.StringIO()
    writer = csv.writer(text)
    for row in chain([header], rows):
        writer.writerow(map(_escaped, row))
        yield text.getvalue().encode("utf-8", "backslashreplace")
        text.seek(0)
        text.truncate()


def unescaped(cell: str) -> str:
    """The text that `csv_bytes` was given for a cell."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _escaped(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
