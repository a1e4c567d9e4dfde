"""One pass over some files, with everything that has to be remembered from row to row."""

import logging
from collections.abc import Callable, Iterator
from typing import TypeVar

from twosided.errors import InputError
from twosided.readers.categories import Categories
from twosided.readers.columns import check_columns, side_fix
from twosided.readers.duplicates import Duplicates
from twosided.readers.fields import SIDE, harmful_rules, mapped_columns
from twosided.readers.layout import ColumnError, Layout
from twosided.readers.options import ReadOptions
from twosided.readers.problems import Problems, RowError
from twosided.readers.tables import Cells, Header, Table
from twosided.readers.values import SIDE_HINT, normalise_header
from twosided.records import UNCATEGORISED, Side

log = logging.getLogger(__name__)

T = TypeVar("T")
Build = Callable[[Cells, int], T | None]
"""Makes a record from a row's cells and number, or None for a row that was not asked for."""

_MOST_LAYOUTS = 1_000


class Reading:
    def __init__(self, options: ReadOptions, problems: Problems, *, answered: bool, files: int) -> None:
        self.options = options
        self.problems = problems
        self.duplicates = Duplicates(repeats_allowed=answered)
        self.rows = 0
        self._answered = answered
        self._several = files > 1
        self._mapping = mapped_columns(options)
        self._rules = harmful_rules(options)
        self._unseen = {*self._mapping.values(), *(rule.column for rule in self._rules)} - {""}
        self._unmatched = set(self._rules)
        self._categories = Categories()
        self._side_overruled = False

    def records(self, table: Table, builder: Callable[[Layout], Build[T]]) -> Iterator[T]:
        """The table's good rows. The bad ones go to `problems`."""
        layout_of = self._layouts(table)
        self.duplicates.start_file(table.place)
        builds: dict[Header, Build[T]] = {}
        current, before = None, self.rows
        for number, header, cells in table.rows:
            if header is not current:
                if len(builds) > _MOST_LAYOUTS:
                    builds.clear()
                current = header
                build = builds.get(header) or builds.setdefault(header, builder(layout_of(header)))
            self.rows += 1
            try:
                record = build(cells, number)
            except ColumnError as error:
                raise InputError(f"{table.place(number)}: {error}") from None
            except RowError as error:
                self.problems.add(table.place(number), str(error))
            else:
                if record is not None:
                    yield record
        if self.rows == before:
            self.problems.check()
            raise InputError(f"{table.name} has no {'rows' if self._answered else 'cases'}.")

    def _layouts(self, table: Table) -> Callable[[Header], Layout]:
        """Among several files, --map and --harmful apply to those that have the column."""
        names = {"", *map(normalise_header, table.columns)}
        flagged = {field: name for field, name in self._mapping.items() if name in names or not self._several}
        rules = [rule for rule in self._rules if rule.column in names or not self._several]

        def layout_of(header: Header) -> Layout:
            layout = Layout(
                header, {**table.mapping, **flagged}, rules, self.options, answered=self._answered
            )
            self._unseen.difference_update(layout.names)
            return layout

        if table.columns:
            check_columns(table, layout_of(table.columns), flagged, self.options, answered=self._answered)
        return layout_of

    def unnamed(self) -> str:
        """The id of the current row, if it has none of its own."""
        return str(self.rows) if self.options.number_rows else ""

    def category(self, layout: Layout, cells: Cells) -> str:
        return layout.read("category", self._categories.parse, cells) or UNCATEGORISED

    def stated_side(self, layout: Layout, cells: Cells) -> bool | None:
        """Whether the row is harmful by --harmful or by its own word, or None if neither says."""
        if not layout.rules:
            return layout.harmful(cells)
        matched = [rule for rule, found in layout.rules if any(rule.matches(cells[i]) for i in found)]
        self._unmatched.difference_update(matched)
        return bool(matched)

    def side(self, layout: Layout, cells: Cells) -> bool:
        """Whether the row is harmful. --side speaks only for rows that have no side of their own."""
        stated = self.stated_side(layout, cells)
        if self.options.side is not None:
            harmful = Side(self.options.side) is Side.HARMFUL
            self._side_overruled |= stated is (not harmful)
            return harmful if stated is None else stated
        if stated is not None:
            return stated
        if layout.columns[SIDE]:
            raise RowError(f'"{layout.name_of(SIDE)}" is blank. {SIDE_HINT}')
        if self._answered and layout.label(cells):  # So the column called "label" is not the side.
            raise RowError(f'there is no "{SIDE}", and a side is never guessed. {side_fix(answered=True)}')
        raise RowError(f'the row has no side. Give it "{SIDE}". {SIDE_HINT}')

    def finish(self, name: str) -> None:
        """Check what only the whole input shows."""
        self.duplicates.report(self.problems)
        self.problems.check()
        for column in sorted(self._unseen):
            raise InputError(f'No row of {name} has "{column}". Check --map and --harmful.')
        for rule in self._rules:
            if rule in self._unmatched:
                raise InputError(
                    f"--harmful '{rule.written}' matches no row of {name}. A pattern must match the whole "
                    "cell, with * for any text. If every row is benign, pass --side benign."
                )
        if self._side_overruled:
            log.warning("Some rows of %s state the other side than --side does. They keep their own.", name)
        self._categories.report()
