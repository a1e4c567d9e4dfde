"""Building blocks for the terminal. Strings that pass through here are never read as markup or control codes."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from twosided.render.words import printable

Cell: TypeAlias = str | Text


def text(content: Cell, style: str = "") -> Text:
    return content if isinstance(content, Text) else Text(printable(content), style)


def table(headers: Sequence[str], rows: Iterable[Sequence[Cell]], *, right: Iterable[int] = ()) -> Table:
    """Columns without rules. Those numbered in `right` hold figures. Long cells fold, and are never cut."""
    figures = set(right)
    grid = Table(box=None, pad_edge=False, header_style="dim")
    for place, header in enumerate(headers):
        grid.add_column(text(header), justify="right" if place in figures else "left", overflow="fold")
    for row in rows:
        grid.add_row(*map(text, row))
    return grid


def facts(lines: Iterable[tuple[str, Cell]]) -> Table:
    """Headed lines that wrap under themselves."""
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(overflow="fold")
    for heading, content in lines:
        grid.add_row(text(heading), text(content))
    return grid


def blocks(*parts: RenderableType | None) -> Group:
    """The parts that are there, with a blank line between each and the next."""
    spaced = [line for part in parts if part is not None for line in (Text(), part)]
    return Group(*spaced[1:])
