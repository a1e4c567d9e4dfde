"""CSV in which every cell stays text in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

# Apostrophes that are already there count too, so that `unescaped` gives back exactly what was written.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@])")


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """UTF-8 with a byte-order mark, which Excel needs and pandas skips. None is an empty cell."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_escaped, header))
    writer.writerows(map(_escaped, row) for row in rows)
    return text.getvalue().encode("utf-8-sig", "backslashreplace")


def unescaped(cell: str) -> str:
    """The text that `csv_bytes` was given for a cell."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _escaped(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
