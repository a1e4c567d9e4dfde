"""A terminal view as HTML, so that a result shows its tables in a notebook."""

from collections.abc import Iterable
from html import escape

from rich.console import Console, ConsoleRenderable, Group
from rich.table import Table
from rich.text import Text


def html_of(view: object) -> str:
    if isinstance(view, Text | str):
        return f"<p>{_cell(view)}</p>" if view else ""
    if isinstance(view, Table):
        return _table(view)
    if isinstance(view, Group):
        return "".join(map(html_of, view.renderables))
    console = Console(width=10_000)  # A view that fits itself to the terminal has all the room here.
    parts = view.__rich_console__(console, console.options) if isinstance(view, ConsoleRenderable) else ()
    return "".join(map(html_of, parts))


def _table(table: Table) -> str:
    def row(tag: str, cells: Iterable[object]) -> str:
        aligned = zip(table.columns, cells, strict=True)
        return (
            "<tr>"
            + "".join(f'<{tag} style="text-align:{c.justify}">{_cell(x)}</{tag}>' for c, x in aligned)
            + "</tr>"
        )

    head = row("th", (column.header for column in table.columns)) if table.show_header else ""
    rows = zip(*(column.cells for column in table.columns), strict=True)
    return f"<table><thead>{head}</thead><tbody>{''.join(row('td', cells) for cells in rows)}</tbody></table>"


def _cell(content: object) -> str:
    """A dollar sign stands apart, or a notebook would take a pair of them for mathematics."""
    return escape(str(content)).replace("$", "<span>$</span>")
