"""Excel workbooks."""

import io
import logging
import posixpath
import re
from collections.abc import Iterator
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from twosided.errors import InputError
from twosided.readers import limits
from twosided.readers.formats.tables import (
    HEADER_WITHIN,
    Table,
    check_preamble,
    find_header,
    header_score,
    name_columns,
    repeats_header,
)
from twosided.readers.problems import list_names
from twosided.readers.sources import Archive, too_large
from twosided.readers.values import NO_FORMULA_VALUE, fold, is_blank

log = logging.getLogger(__name__)

_WORKBOOK = "xl/workbook.xml"
_STRINGS = "xl/sharedStrings.xml"
_REFERENCE = re.compile(r"([A-Z]{1,3})(\d{1,9})")

Grid = list[list[object]]


def read_workbook(archive: Archive, sheet: str | None, known: frozenset[str]) -> Table:
    name = archive.source.name
    if archive.size > limits.MEMORY_BYTES:
        raise too_large(name, limits.MEMORY_BYTES, "a workbook once it is unpacked")
    try:
        grids = _read_sheets(archive, sheet)
    except InputError:
        raise
    except (CalamineError, ElementTree.ParseError, LookupError, ValueError, OverflowError):
        raise archive.damaged() from None
    title = _choose_sheet(name, grids, known)

    def place(number: int) -> str:
        return f"{name}, sheet {list_names([title])}, row {number}"

    grid = grids[title]
    top = find_header(grid[:HEADER_WITHIN], known)
    if top is None:
        raise InputError(f"{name} has no rows.")
    used = [index for index in range(len(grid[top])) if not all(is_blank(row[index]) for row in grid[top:])]
    grid = [[row[index] for index in used] for row in grid]
    header = name_columns(grid[top], known, place(top + 1))
    check_preamble(grid[:top], header, place)
    rows = (
        (number, dict(zip(header, cells, strict=True)))
        for number, cells in enumerate(grid[top + 1 :], top + 2)
        if not all(map(is_blank, cells)) and not (cells[0] == grid[top][0] and repeats_header(cells, header))
    )
    return Table(name, header, True, rows, place)


def _choose_sheet(name: str, grids: dict[str, Grid], known: frozenset[str]) -> str:
    """The only sheet with a table on it, beside any number that hold notes."""
    filled = [title for title, grid in grids.items() if grid]
    if not filled:
        raise InputError(f"{name} has no rows.")
    tables = [
        t for t in filled if any(header_score(row, known) for row in grids[t][:HEADER_WITHIN])
    ] or filled
    if len(tables) > 1:
        raise InputError(f"{name} has several sheets: {list_names(tables)}. Choose one with --sheet.")
    if len(filled) > 1:
        log.info("%s: only the sheet %s is read. --sheet chooses another.", name, list_names(tables))
    return tables[0]


def _read_sheets(archive: Archive, wanted: str | None) -> dict[str, Grid]:
    """The sheet that was asked for, or else every visible one."""
    name = archive.source.name
    for member in archive.members:
        archive.read(member)  # calamine would unpack a member to any length.
    lengths = (
        [len("".join(item.itertext())) for item in _elements(archive, _STRINGS, "si")]
        if _STRINGS in archive.members
        else []
    )
    parts = _sheet_parts(archive)
    book = CalamineWorkbook.from_filelike(io.BytesIO(archive.source.head(-1)))
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is None:
        titles = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    else:
        titles = [sheet.name for sheet in sheets if fold(sheet.name) == fold(wanted)]
        if not titles:
            raise InputError(f'{name} has no sheet "{wanted}". It has {list_names(s.name for s in sheets)}.')
    grids: dict[str, Grid] = {}
    for title in titles:
        cells_held = sum(len(grid) * len(grid[0]) for grid in grids.values() if grid)
        failed = _survey(archive, parts[title], lengths, limits.SHEET_CELLS - cells_held)
        sheet = book.get_sheet_by_name(title)
        grid: Grid = [list(row) for row in sheet.to_python(skip_empty_area=False)]
        for (row, column), error in failed.items():
            if row < len(grid) and column < len(grid[row]):
                grid[row][column] = error
        for (first, column), (last, _) in sheet.merged_cell_ranges or ():
            for cells in grid[first + 1 : last + 1]:  # A category that spans rows belongs to each of them.
                cells[column : column + 1] = grid[first][column : column + 1]
        grids[title] = grid
    return grids


def _sheet_parts(archive: Archive) -> dict[str, str]:
    """Each sheet's title, and the member that holds its cells."""
    targets = {
        link.attrib["Id"]: posixpath.normpath(posixpath.join("/xl", link.attrib["Target"])).lstrip("/")
        for link in _elements(archive, "xl/_rels/workbook.xml.rels", "Relationship")
    }
    return {
        sheet.attrib["name"]: targets[link]
        for sheet in _elements(archive, _WORKBOOK, "sheet")
        for key, link in sheet.attrib.items()
        if key.endswith("}id")
    }


def _survey(archive: Archive, part: str, lengths: list[int], room: int) -> dict[tuple[int, int], str]:
    """The cells whose formula gave no value, which calamine would read as blank.

    This also refuses a sheet that is too large, and has to come first: calamine allocates the whole
    rectangle and a copy of each shared string, and ends the process if it cannot.
    """
    failed = {}
    row = height = width = characters = 0
    for element in _elements(archive, part, "row"):
        row, column = int(element.get("r", row + 1)), 0
        for cell in element:
            reference = _REFERENCE.fullmatch(cell.get("r", "").upper())
            row, column = (
                (int(reference[2]), _column_number(reference[1])) if reference else (row, column + 1)
            )
            content = {child.tag.rpartition("}")[2]: child.text for child in cell}
            if content:
                height, width = max(height, row), max(width, column)
            if cell.get("t") == "s" and content.get("v"):
                characters += lengths[int(content["v"] or 0)]
            elif cell.get("t") == "e" or ("f" in content and not content.get("v") and cell.get("t") != "str"):
                failed[row - 1, column - 1] = content.get("v") or NO_FORMULA_VALUE
        if height * width > room:
            raise InputError(
                f"{archive.source.name}: the sheets span more than {limits.SHEET_CELLS:,} cells, which is the "
                f"limit. Delete any stray value near row {height:,} or column {width:,}, or save it as CSV."
            )
        if characters > limits.MEMORY_BYTES:
            raise too_large(archive.source.name, limits.MEMORY_BYTES, "a workbook once it is unpacked")
    return failed


def _column_number(letters: str) -> int:
    return sum((ord(letter) - ord("@")) * 26**power for power, letter in enumerate(reversed(letters)))


def _elements(archive: Archive, part: str, tag: str) -> Iterator[ElementTree.Element]:
    for _, element in ElementTree.iterparse(io.BytesIO(archive.read(part))):
        if element.tag.rpartition("}")[2] == tag:
            yield element
            element.clear()
